"""A parametric bootstrap of the context model on Nosofsky's faces, beside SciPy in a loop."""

import sys
import time
from collections.abc import Iterator

import jax
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import ndtr

import nevidence as ne
from benchmarks.measure import DATA, Row, once, race
from nevidence.analysis.fitting.descent import loss
from nevidence.analysis.fitting.point import Fit
from nevidence.engine.devices import cores

FACES = DATA / "nosofsky1991_faces"
FREE = ["sensitivity", "learner.attention", "recogniser.attention", "noise", "bias", "criterion"]
DIMENSIONS = ["x1", "x2", "x3", "x4"]
TRIALS, SEED = 160, 0
RESAMPLES, PEER_RESAMPLES, MANY = 1000, 200, 20_000
TOLERANCE = 1e-3  # In log likelihood.


def run() -> Iterator[Row]:
    if not FACES.is_dir():
        print("The faces are absent: set NEVIDENCE_DATA to the data's folder.", file=sys.stderr)
        return
    stimuli = pd.read_csv(FACES / "stimuli.csv").rename(columns={"face": "stimulus"})
    observed = pd.read_csv(FACES / "responses.csv").query("group == 'exp1a_all'")
    responses = pd.concat(
        pd.DataFrame({"stimulus": observed["face"], "task": task, "proportion": observed[column]})
        for task, column in (("classification", "p_cat1"), ("recognition", "p_old"))
    ).assign(trials=TRIALS)
    table = stimuli.assign(category=stimuli["category"].where(stimuli["category"] > 0))
    model = ne.Categorisation(ne.ContextModel(), table, dimensions=DIMENSIONS)

    jax.clear_caches()
    start = time.perf_counter()
    fit = ne.fit(model, responses, FREE, bootstrap=RESAMPLES, seed=SEED)
    ours = time.perf_counter() - start

    peer, estimate = Peer(stimuli), fit.estimates.to_numpy()[0]
    datasets = resampled(fit)[:PEER_RESAMPLES]
    start = time.perf_counter()
    losses = np.array([peer.fit(estimate, yes) for yes in datasets])
    theirs = (time.perf_counter() - start) * RESAMPLES / PEER_RESAMPLES / cores()
    job = f"{RESAMPLES:,} bootstrap fits of the context model, with the first fit and compilation"
    yield race(job, ours, f"SciPy's SLSQP, scaled from {PEER_RESAMPLES} fits", theirs, 20)

    own = [peer.loss(each, yes) for each, yes in zip(fit.resamples[0], datasets, strict=False)]
    good = int(np.sum(own <= losses + TOLERANCE))
    converged = int(np.isfinite(fit.resamples[0]).all(1).sum())
    yield Row(
        f"Of those, likelihoods as high as SciPy's on the same data, to {TOLERANCE:g}",
        f"{good} of {PEER_RESAMPLES}; {converged:,} of {RESAMPLES:,} converged",
        target="all",
        met=good == PEER_RESAMPLES and converged == RESAMPLES,
    )

    again = once(lambda: ne.fit(model, responses, FREE, bootstrap=RESAMPLES, seed=SEED + 1))
    yield race("The same again, with another seed", again, "SciPy, scaled", theirs)
    jax.clear_caches()
    least = once(lambda: compile_gradient(fit))
    yield race("Only compiling the likelihood's gradient", least, "SciPy's 1,000 fits", theirs)

    jax.clear_caches()
    ours = once(lambda: ne.fit(model, responses, FREE, bootstrap=MANY, seed=SEED))
    yield race(
        f"{MANY:,} such fits, with compilation", ours, "SciPy, scaled", theirs * MANY / RESAMPLES
    )


def compile_gradient(fit: Fit) -> None:
    """What any optimiser in JAX has to wait for."""
    study = fit.study
    data = {name: each[0] for name, each in (study.rows | {"_weights": study.weights}).items()}
    gradient = jax.grad(lambda z: loss(study.space, "likelihood", z, 0 * z[:1], data))
    with jax.enable_x64(True):
        jax.jit(jax.vmap(gradient)).lower(np.zeros((study.lanes, study.space.dimensions))).compile()


def resampled(fit: Fit) -> np.ndarray:
    """The counts of yes that the bootstrap drew. Were they others, our fits would lose on them."""
    sets = np.zeros(RESAMPLES, int)
    with jax.enable_x64(True):
        rows = fit.study.simulate(fit.estimates.to_numpy()[sets], sets, np.random.default_rng(SEED))
    return np.round(rows["response"][:, 0] * TRIALS)


class Peer:
    """The same likelihood in vectorised NumPy, with the squared differences worked out once."""

    def __init__(self, stimuli: pd.DataFrame) -> None:
        points, categories = stimuli[DIMENSIONS].to_numpy(), stimuli["category"].to_numpy()
        self.squares = (points[:, None] - points[categories > 0]) ** 2
        self.signs = np.where(categories[categories > 0] == 1, 1.0, -1.0)

    def loss(self, values: np.ndarray, yes: np.ndarray) -> float:
        sensitivity, (noise, bias, criterion) = values[0], values[9:]
        classified = np.exp(-sensitivity * np.sqrt(self.squares @ values[1:5])) @ self.signs
        familiar = np.exp(-sensitivity * np.sqrt(self.squares @ values[5:9])).sum(1)
        margins = np.concatenate([classified - bias, familiar - criterion])
        chance = ndtr(margins / (noise * len(self.signs) ** 0.5)).clip(1e-15, 1 - 1e-15)
        return -(yes @ np.log(chance) + (TRIALS - yes) @ np.log1p(-chance))

    def fit(self, start: np.ndarray, yes: np.ndarray) -> float:
        """The loss is taken per trial, so that the first steps are of a sensible size."""
        shares = np.zeros((2, len(start)))
        shares[0, 1:5] = shares[1, 5:9] = 1
        found = minimize(
            lambda values: self.loss(values, yes) / TRIALS,
            start,
            method="SLSQP",
            bounds=[(1e-6, None), *[(0, 1)] * 8, (1e-6, None), (None, None), (None, None)],
            constraints={"type": "eq", "fun": lambda x: shares @ x - 1, "jac": lambda _: shares},
            options={"ftol": 1e-7},
        )
        return found.fun * TRIALS
