"""100,000 chains of learners, beside vectorised NumPy on as many threads as there are cores."""

import functools
import itertools
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import betabinom

import nevidence as ne
from benchmarks.measure import Row, python, race, warm
from nevidence.engine.devices import cores
from nevidence.tasks.hypotheses import read_hypotheses
from nevidence.tasks.starts import read_function, read_tallies

CHAINS, GENERATIONS, BATCH = 100_000, 20, 2000
ALPHA, NOISE, RATE, VARIANCE = 0.5, 0.05, 0.1, 0.1
X = np.linspace(0, 1, 11)
MEMORY = (
    "import sys, nevidence as ne;"
    "ne.iterate(ne.hsu_griffiths(3), ne.DeltaRule(), ne.SentenceFirst(), chains=int(sys.argv[1]))"
)

Peer = Callable[[np.random.Generator], np.ndarray]
"""Runs a batch of chains that fits in the cache, and returns each generation's mean."""


def run() -> Iterator[Row]:
    for job, ours, peers in cases():
        for name, peer in peers.items():
            if (gap := abs(ours() - threaded(peer)).max()) > 0.02:
                raise RuntimeError(f"{job}: {name} differs from us by {gap:.3f}.")
        time = warm(ours)
        for name, peer in peers.items():
            theirs = warm(functools.partial(threaded, peer))
            yield race(f"{CHAINS:,} chains of {GENERATIONS}: {job}", time, name, theirs, 2)
    few, many = (python("-c", MEMORY, chains).gigabytes for chains in (CHAINS, 10 * CHAINS))
    job = "Peak memory of the delta rule's chains, and of ten times as many"
    yield Row(job, f"{few:.2f} GB, {many:.2f} GB", target="flat", met=many < 1.2 * few)


def cases() -> Iterator[tuple[str, Callable[[], np.ndarray], dict[str, Peer]]]:
    def ours(*parts: Any, bottleneck: int) -> np.ndarray:
        result = ne.iterate(*parts, chains=CHAINS, generations=GENERATIONS, bottleneck=bottleneck)
        return result["share" if "share" in result else "mean"].to_numpy()[1:]

    parts: Any = read_tallies(5), ne.BetaBinomial(ALPHA)
    peers: dict[str, Peer] = {"NumPy": beta_binomial, "NumPy with a table": tabulated}
    yield "beta-binomial", functools.partial(ours, *parts, bottleneck=10), peers
    languages = [*itertools.product("abcd", repeat=4)]
    rows = [(i, m, s, 1 + i % 7) for i, each in enumerate(languages) for m, s in enumerate(each)]
    task = read_hypotheses(pd.DataFrame(rows, columns=["hypothesis", "meaning", "signal", "prior"]))
    parts, peers = (task, ne.FiniteHypotheses(NOISE)), {"NumPy": functools.partial(bayes, task)}
    yield "256 hypotheses", functools.partial(ours, *parts, bottleneck=4), peers
    design = ne.hsu_griffiths(1)
    parts = design, ne.DeltaRule(RATE), ne.SentenceFirst()
    peers = {"NumPy": functools.partial(delta_rule, design)}
    yield "the delta rule", functools.partial(ours, *parts, bottleneck=20), peers
    parts = read_function(pd.DataFrame({"x": X, "y": 1 - X})), ne.BayesianLinearRegression()
    yield "regression", functools.partial(ours, *parts, bottleneck=10), {"NumPy": regression}


def threaded(peer: Peer) -> np.ndarray:
    with ThreadPoolExecutor(cores()) as pool:
        return np.mean([*pool.map(peer, np.random.default_rng(0).spawn(CHAINS // BATCH))], 0)


def beta_binomial(random: np.random.Generator) -> np.ndarray:
    counts, found = np.full(BATCH, 5), []
    for _ in range(GENERATIONS):
        counts = random.binomial(10, random.beta(counts + ALPHA / 2, 10 - counts + ALPHA / 2))
        found.append(np.bincount(counts, minlength=11))
    return np.array(found) / BATCH


@functools.cache
def cumulative() -> np.ndarray:
    seen = np.arange(11)
    table = betabinom.cdf(seen[:10, None], 10, seen + ALPHA / 2, 10 - seen + ALPHA / 2)
    return table.astype(np.float32)


def tabulated(random: np.random.Generator) -> np.ndarray:
    """With the share integrated out, as we have it."""
    counts, found = np.full(BATCH, 5), []
    for _ in range(GENERATIONS):
        counts = (cumulative().take(counts, 1) <= random.random(BATCH, np.float32)).sum(0)
        found.append(np.bincount(counts, minlength=11))
    return np.array(found) / BATCH


def bayes(task: Any, random: np.random.Generator) -> np.ndarray:
    size = len(task.names)
    chances = ((1 - NOISE) * task.probabilities + NOISE / 4).astype(np.float32)
    spoken, columns = task.probabilities.argmax(2), chances.reshape(size, -1).T.copy()
    held, found, prior = random.integers(size, size=BATCH), [], task.prior.astype(np.float32)
    for _ in range(GENERATIONS):
        meanings, slips = random.integers(4, size=(2, 4, BATCH))
        signals = np.where(random.random((4, BATCH)) < NOISE, slips, spoken[held, meanings])
        first, *others = 4 * meanings + signals
        joint = columns[first] * prior
        for data in others:
            joint *= columns[data]
        running = np.cumsum(joint, 1, out=joint)
        held = (running > random.random((BATCH, 1), np.float32) * running[:, -1:]).argmax(1)
        found.append(np.bincount(held, minlength=size))
    return np.array(found) / BATCH


def delta_rule(design: ne.Design, random: np.random.Generator) -> np.ndarray:
    """Sentence first: two constants, the features and the item predict the label."""
    table, chains = design.to_frame(), np.arange(BATCH)
    cues = pd.get_dummies(table[[*design.features, "item"]]).assign(a=1, b=1).to_numpy(np.float32)
    urn = np.repeat(np.arange(len(table)), table["count"])
    language, found = np.tile(table["label"] == "grammatical", (BATCH, 1)), []
    for _ in range(GENERATIONS):
        weights = np.zeros((2, BATCH, cues.shape[1]), np.float32)
        for items in random.choice(urn, (20, BATCH)):
            positive, x = random.random(BATCH, np.float32) < language[chains, items], cues[items]
            error = np.array([positive, ~positive]) - np.einsum("obc,bc->ob", weights, x)
            weights += (RATE * error)[..., None] * x
        support = np.maximum(weights @ cues.T, 1e-30)
        language = support[0] / support.sum(0)
        found.append(language.mean(0))
    return np.array(found)


def regression(random: np.random.Generator) -> np.ndarray:
    """Written out for one slope and one intercept, which is quicker than `numpy.linalg`."""
    grid = X.astype(np.float32)
    (slope, intercept), found = np.array([[-1], [1]], np.float32), []
    for _ in range(GENERATIONS):
        x, noise = random.choice(grid, (10, BATCH)), random.standard_normal((12, BATCH), np.float32)
        y = slope * x + intercept + VARIANCE**0.5 * noise[:10]
        a = np.sqrt((x * x).sum(0) / VARIANCE + 1)
        b = x.sum(0) / VARIANCE / a
        c = np.sqrt(10 / VARIANCE + 1 - b * b)
        u = (x * y).sum(0) / VARIANCE / a
        intercept = ((y.sum(0) / VARIANCE - b * u) / c + noise[10]) / c
        slope = (u + noise[11] - b * intercept) / a
        values = grid[:, None] * slope + intercept
        found.append((values.mean(1), values.std(1)))
    return np.array(found)[:, 0]
