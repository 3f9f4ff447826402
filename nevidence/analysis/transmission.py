"""The Markov chain of iterated learning, worked out exactly. Griffiths (2009, equation 2)."""

import itertools
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float
from scipy.special import gammaln

from nevidence.analysis.channels.finite import Inference, inference, preference, reproduction
from nevidence.analysis.iterated import MAX_BOTTLENECK, MAX_GENERATIONS, MAX_RESULT, settings_for
from nevidence.errors import InputError, flag, whole_number
from nevidence.learners.bayesian.beta_binomial import BetaBinomial
from nevidence.learners.bayesian.hypotheses import FiniteHypotheses
from nevidence.progress_bar import progress
from nevidence.tasks.hypotheses import Hypotheses
from nevidence.tasks.starts import Tallies

MAX_LANGUAGES = 2000
MAX_CELLS = 500_000_000  # Sets of data times the numbers that each needs.
CHUNK_CELLS = 1_000_000
DOUBLINGS = 80

Matrix = Float[np.ndarray, "teacher learner"]


def transmission(
    task: Hypotheses | Tallies,
    learner: FiniteHypotheses | BetaBinomial,
    *,
    bottleneck: int = 10,
    maximise: bool = False,
    generations: int = 20,
) -> xr.Dataset:
    """What `iterate` would give with endless chains, in float64.

    P(h' | h) = sum over d of P(h' | d) P(d | h), over every set of data d of the bottleneck's size.
    For tallies the chain is over the counts. The arguments are those of `iterate`.

    Returns:
        The `transition` matrix, from `hypothesis` or `count` to `next`; the `stationary`
        distribution and the `prior`; the `rate`, which is the size of the second eigenvalue, and
        the `half_life` in generations that follows from it; and `share` and `distance_to_prior`
        by `generation`. Unless `unique`, where chains end depends on where they begin, and
        `stationary` is their end from the task's start.

    Raises:
        InputError: A setting is wrong, or there are too many sets of data to go through.
    """
    bottleneck = whole_number("bottleneck", bottleneck, 1, MAX_BOTTLENECK)
    generations = whole_number("generations", generations, 1, MAX_GENERATIONS)
    flag("maximise", maximise)
    if not isinstance(task, Hypotheses | Tallies):
        raise InputError("Only hypotheses and tallies have an exact chain. Use iterate for others.")
    learners, axes = settings_for(task, learner)
    axis, labels = "count", np.arange(bottleneck + 1)
    if isinstance(task, Hypotheses):
        axis, labels = "hypothesis", np.array(task.names)
    if reason := too_large(task, bottleneck):
        raise InputError(f"{reason} Use iterate, which simulates the chains.")
    if (cells := learners.size * len(labels) * (len(labels) + generations)) > MAX_RESULT:
        raise InputError(f"The result would hold {cells:,} numbers; the limit is {MAX_RESULT:,}.")
    found = [
        _analyse(*_chain(task, learners.at(setting), bottleneck, maximise), generations)
        for setting in progress(range(learners.size), learners.size, "Solving")
    ]
    dims = {"transition": [axis, "next"], "stationary": [axis], "prior": [axis]}
    dims |= {"share": ["generation", axis], "distance_to_prior": ["generation"]}
    variables = {
        name: (
            [*axes, *dims.get(name, [])],
            np.reshape([each[name] for each in found], (*map(len, axes.values()), *np.shape(one))),
        )
        for name, one in found[0].items()
    }
    about = {"task": task.name, "learner": learners.describe(0, axes), "bottleneck": bottleneck}
    coordinates = axes | {axis: labels, "next": labels, "generation": np.arange(generations + 1)}
    return xr.Dataset(variables, coordinates, about | {"maximise": int(maximise)})


def too_large(task: Hypotheses | Tallies, bottleneck: int) -> str | None:
    """Why the chain cannot be worked out, if so."""
    size = len(task.names) if isinstance(task, Hypotheses) else bottleneck + 1
    if size > MAX_LANGUAGES:
        return f"An exact chain is limited to {MAX_LANGUAGES:,} languages, and this has {size:,}."
    if isinstance(task, Hypotheses):
        data = task.observed.size
        log_sets = gammaln(data + bottleneck) - gammaln(data) - gammaln(bottleneck + 1)
        if log_sets + math.log(size + data + bottleneck) > math.log(MAX_CELLS):
            return (
                f"A bottleneck of {bottleneck:,} allows about 10^{log_sets / math.log(10):.0f} "
                "sets of data, which are too many for an exact chain."
            )
    return None


def _chain(task: Any, learner: Any, bottleneck: int, maximise: bool) -> tuple[Matrix, Any, Any]:
    """The transition matrix, the prior and the distribution of generation 0."""
    if isinstance(task, Tallies):
        matrix, prior = reproduction(task, learner, bottleneck, maximise)
        return matrix, prior, np.bincount(task.counts, minlength=len(prior)) / len(task.counts)
    model = inference(task, learner, maximise)
    matrix = np.zeros((len(task.names),) * 2)
    for counts in _sets_of_data(model, bottleneck):
        logs = counts @ model.log_likelihood.T
        orders = gammaln(bottleneck + 1) - gammaln(counts + 1).sum(1, keepdims=True)
        choice = preference(logs + model.log_prior, maximise)
        matrix += np.exp(logs + orders).T @ (choice / choice.sum(1, keepdims=True))
    return matrix, np.exp(model.log_prior), model.first


def _sets_of_data(model: Inference, bottleneck: int) -> Iterator[Float[np.ndarray, "set datum"]]:
    """How often each datum occurs, in every set. Their order does not matter to a Bayesian."""
    hypotheses, data = model.likelihood.shape
    sets = itertools.combinations_with_replacement(range(data), bottleneck)
    size = max(1, CHUNK_CELLS // (hypotheses + data + bottleneck))
    while some := [*itertools.islice(sets, size)]:
        cells = np.array(some) + data * np.arange(len(some))[:, None]
        yield 1.0 * np.bincount(cells.ravel(), minlength=len(some) * data).reshape(-1, data)


def _analyse(matrix: Matrix, prior: Any, first: Any, generations: int) -> dict[str, Any]:
    shares = np.array([*itertools.accumulate([matrix] * generations, np.matmul, initial=first)])
    limit, unique = _limit(matrix)
    sizes = np.sort(abs(np.linalg.eigvals(matrix)))
    rate = 0.0 if len(sizes) == 1 else min(sizes[-2], 1.0) if unique else 1.0
    return {
        "transition": matrix,
        "stationary": first @ limit,
        "prior": prior,
        "unique": unique,
        "rate": rate,
        "half_life": math.inf if rate > 1 - 1e-13 else rate and math.log(0.5) / math.log(rate),
        "share": shares,
        "distance_to_prior": abs(shares - prior).sum(1) / 2,
    }


def _limit(matrix: Matrix) -> tuple[Matrix, bool]:
    """Where each language ends up, and whether that is the same for all.

    Squaring only adds and multiplies, so it stays accurate for chains that hardly ever move, whose
    eigenvectors are lost in rounding. Standing still half of the time removes any period.
    """
    power = (matrix + np.eye(len(matrix))) / 2
    for _ in range(DOUBLINGS):
        power = np.where(power > 1e-150, power, 0)  # Products of smaller ones are slow.
        power = power @ power
        power /= power.sum(1, keepdims=True)
        if np.ptp(power, axis=0).max() < 1e-13:
            return power, True
    return power, False
