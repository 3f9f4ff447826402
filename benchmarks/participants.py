"""Fit Collins and Frank's 79 participants one by one, beside SciPy's optimiser in a loop."""

import sys
import time
from collections.abc import Callable, Iterator
from typing import Any

import jax
import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.stats import qmc

import nevidence as ne
from benchmarks.measure import DATA, Row, race, seconds
from nevidence.engine.devices import cores

TRIALS = DATA / "collins2012_learning/trials.csv"
COLUMNS = ["participant", "block", "set_size", "stimulus", "correct_action", "choice"]
STARTS, CAPACITIES = 4, (2, 3, 4, 5)
BOUNDS = {
    "rate": (0, 1),
    "stickiness": (-1, 1),
    "reliance": (0, 1),
    "decay": (0, 1),
    "lapse": (0, 1),
}
FIRST = [0.05, 0, 0.9, 0.15, 0.02]

Loss = Callable[[np.ndarray, int], float]


def run() -> Iterator[Row]:
    if not TRIALS.is_file():
        print("The trials are absent: set NEVIDENCE_DATA to the data's folder.", file=sys.stderr)
        return
    trials = pd.read_csv(TRIALS).query("rt_s > 0.15")[COLUMNS]
    elapsed, likelihoods = _ours(trials)
    job = f"{len(likelihoods)} participants, {STARTS} starts for each capacity, with compilation"
    for name, make, people, target in (
        ("SciPy, NumPy trial loop", _trial_loop, 1, 20),
        ("SciPy, our closed form in NumPy", _closed_form, 10, None),
    ):
        some = trials[trials.participant.isin(likelihoods.index[:people])]
        start = time.perf_counter()
        theirs = {person: _scipy(make(own)) for person, own in some.groupby("participant")}
        # One process, scaled up by the number of trials and credited with all cores.
        scaled = (time.perf_counter() - start) * len(trials) / len(some) / cores()
        if (pd.Series(theirs) - likelihoods).max() > 1e-3:
            raise AssertionError(f"{name} found a better fit")
        yield race(job, elapsed, name, scaled, target)

    copies = [trials.assign(participant=trials.participant + 1000 * copy) for copy in range(10)]
    longer, more = _ours(pd.concat(copies, ignore_index=True))
    found = f"{seconds(longer)}, {longer / elapsed:.1f} times as long"
    yield Row(
        f"{len(more)} participants", found, "", "", "at most 10 times", longer <= 10 * elapsed
    )


def _ours(trials: pd.DataFrame) -> tuple[float, pd.Series]:
    jax.clear_caches()
    start, free = time.perf_counter(), BOUNDS | {"capacity": ne.OneOf(*CAPACITIES)}
    summary = ne.fit(ne.FeedbackLearning(), trials, free, starts=STARTS).summary
    elapsed = time.perf_counter() - start
    if not summary.converged.all():
        raise AssertionError("some fits did not converge")
    return elapsed, summary.log_likelihood.set_axis(summary.participant.astype(int))


def _scipy(loss: Loss) -> float:
    """L-BFGS-B with its own finite differences, from as many starts as ours."""
    bounds = np.array([*BOUNDS.values()], float) + np.array([1e-9, -1e-9])
    starts = [FIRST, *qmc.scale(qmc.Halton(len(FIRST), rng=0).random(STARTS - 1), *bounds.T)]
    fits = (minimize(loss, start, (k,), bounds=bounds) for k in CAPACITIES for start in starts)
    return -min(each.fun for each in fits)


def _trial_loop(trials: pd.DataFrame) -> Loss:
    blocks = [
        (
            int(own.set_size.iloc[0]),
            (own[["stimulus", "choice", "correct_action"]] - 1).values.tolist(),
        )
        for _, own in trials.groupby("block")
    ]
    one_hot = np.eye(3)

    def loss(parameters: np.ndarray, capacity: int) -> float:
        (rate, stickiness, reliance, decay, lapse), chances = parameters.tolist(), []
        for size, rows in blocks:
            tables, bonus = np.full((2, size, 3), 1 / 3), np.zeros(3)
            (values, memory), weight = tables, reliance * min(1, capacity / size)
            for stimulus, choice, correct in rows:
                slow, fast = np.exp(25 * (tables[:, stimulus] + bonus)).tolist()
                chances.append(
                    weight * fast[choice] / sum(fast) + (1 - weight) * slow[choice] / sum(slow)
                )
                memory += decay * (1 / 3 - memory)
                if choice == correct:
                    values[stimulus, choice] += rate * (1 - values[stimulus, choice])
                    memory[stimulus, choice] = 1
                bonus = stickiness * one_hot[choice]
        return -np.log(lapse / 3 + (1 - lapse) * np.array(chances)).sum()

    return loss


def _closed_form(trials: pd.DataFrame) -> Loss:
    hit, items = trials.choice == trials.correct_action, [trials.block, trials.stimulus]
    trial, previous = trials.groupby("block").cumcount(), trials.groupby("block").choice.shift()
    columns: list[Any] = [
        hit.groupby(items).cumsum() - hit,
        (trial - 1 - trial.where(hit).groupby(items).ffill().groupby(items).shift()).fillna(0),
        hit,
        previous == trials.choice,
        previous == trials.correct_action,
        previous.notna() & (previous != trials.correct_action),
        trials.set_size,
    ]
    rewards, lag, is_hit, repeats, was_correct, was_other, size = np.array(columns, float)

    def loss(parameters: np.ndarray, capacity: int) -> float:
        rate, stickiness, reliance, decay, lapse = parameters
        extra = np.expm1(25 * stickiness)
        leads = np.array([1 - (1 - rate) ** rewards, (rewards > 0) * (1 - decay) ** lag])
        odds = np.exp(-50 / 3 * leads)
        total = 1 + extra * was_correct + (2 + extra * was_other) * odds
        slow, fast = (1 + extra * repeats) * np.where(is_hit, 1, odds) / total
        mixed = slow + reliance * np.minimum(1, capacity / size) * (fast - slow)
        return -np.log(lapse / 3 + (1 - lapse) * mixed).sum()

    return loss
