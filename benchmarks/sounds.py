"""Phonetic categories, beside scikit-learn's mixture and at ten times the sounds."""

import runpy
import tempfile
import time
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.mixture import BayesianGaussianMixture

import nevidence as ne
from benchmarks.measure import Row, once, python, seconds
from nevidence.learners.phonetic.base import pairwise

EXPERIMENT = Path(__file__).parent.parent / "experiments/phonetic_categories.py"
TOKENS, SWEEPS, FEW_SWEEPS = 3000, 100, 20
LEARNERS = ne.InfiniteMixture, ne.LexicalDistributional
SCRIPT = "import nevidence as ne, sys; ne.learn(ne.read_sounds(sys.argv[1]), ne.{}(sweeps={}))"


def run() -> Iterator[Row]:
    experiment, random = runpy.run_path(str(EXPERIMENT)), np.random.default_rng(0)
    large = experiment["speak"](experiment["invented"](random), 10 * TOKENS, random)
    small = large[large["token"] <= TOKENS]
    sounds = ne.read_sounds(small)

    start = time.perf_counter()
    peer = variational(sounds.values)
    theirs = time.perf_counter() - start
    name = f"scikit-learn, {peer.n_iter_} steps{'' if peer.converged_ else ', not converged'}"
    learned, ours = timed(small, ne.InfiniteMixture(sweeps=SWEEPS))
    job = f"{SWEEPS} sweeps of the mixture on {len(small):,} sounds"
    yield Row(job, seconds(ours), f"{name}: {seconds(theirs)}")  # No ratio: their scores differ.
    guesses = learned.predict(sounds.values).argmax("category")[0], peer.predict(sounds.values)
    scores = [f"{pairwise(each, sounds.categories)['pairwise_f']:.3f}" for each in guesses]
    yield Row("Pairwise F of each sound's likeliest category", scores[0], scores[1])

    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, "small.csv"), Path(folder, "large.csv")]
        small.to_csv(paths[0], index=False)
        large.to_csv(paths[1], index=False)
        for kind in LEARNERS:
            times = [
                timed(each, kind(sweeps=FEW_SWEEPS))[1] / FEW_SWEEPS for each in (small, large)
            ]
            job = f"A sweep of {kind.__name__} on {len(small):,} sounds, and on {len(large):,}"
            yield Row(job, ", ".join(map(seconds, times)), ratio=f"{times[1] / times[0]:.1f}×")
            script = SCRIPT.format(kind.__name__, FEW_SWEEPS)
            before, after = (python("-c", script, path).gigabytes for path in paths)
            memory, ratio = f"{before:.2f} GB, {after:.2f} GB", after / before
            yield Row("Its peak memory", memory, "", f"{ratio:.1f}×", "at most 10×", ratio <= 10)


def timed(corpus: pd.DataFrame, learner: ne.InfiniteMixture | ne.LexicalDistributional) -> tuple:
    """A run, and the time that it takes once compiled."""
    sounds = ne.read_sounds(corpus)
    learned = ne.learn(sounds, learner)
    return learned, once(lambda: ne.learn(sounds, learned[0].learner))


def variational(values: np.ndarray) -> BayesianGaussianMixture:
    """The mixture's default prior, cut off at the number of categories that ours starts with."""
    ours, width = ne.InfiniteMixture(), values.shape[1]
    spread, strength = float(ours.spread), float(ours.strength)
    peer = BayesianGaussianMixture(
        n_components=ours.initial,
        weight_concentration_prior=float(ours.concentration),
        mean_precision_prior=spread**2,
        degrees_of_freedom_prior=width + 1 + strength,
        covariance_prior=strength * spread**2 * np.diag(values.var(0)),
        max_iter=2000,
        random_state=0,
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return peer.fit(values)
