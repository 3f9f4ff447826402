"""A design's measures as a differentiable function of the learner, for fitting.

The seeds' orders are fixed, so the mean over them is a smooth function of the parameters.
"""

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev
from scipy.special import expit

from nevidence.engine import devices
from nevidence.engine.batch import tabulate
from nevidence.engine.estimate import Schedule, is_flat, only_noise
from nevidence.engine.formulations import stepwise
from nevidence.engine.ordering import seed_keys, timeline
from nevidence.engine.queries import as_queries, prediction_terms
from nevidence.engine.simulate import estimate, refusals
from nevidence.engine.sweep import Sweep, grid, stack
from nevidence.errors import InputError, LearningError, listing
from nevidence.learners.base import BatchLearner, Learner, linear_rule
from nevidence.learners.error_driven.delta import DeltaRule
from nevidence.learners.stability import STABLE
from nevidence.parameters import Range, bind
from nevidence.readouts import Readout
from nevidence.representations.encoding import Encoding

SEEDS_AT_ONCE = 16
RATE_NODES, SAMPLER_NODES = 160, 20
MAX_TAPE, COPIES_OF_COUNTS = 100_000_000, 10
PIECES, DEGREE = 64, 8
VALUES_AT_ONCE = 1 << 17


class Measures(NamedTuple):
    """The function, the ranges in which to seek an optimum, and the numbers its gradient keeps."""

    function: Callable[[Learner], Float[Array, "measure item"]]
    limits: dict[str, Range]
    cells: int = 0


class Problem(NamedTuple):
    """A learner on a design, and the read-out whose measures are wanted."""

    encoding: Encoding
    learner: Any
    readout: Readout
    schedule: Schedule

    def at(self, learners: Sweep) -> Float[np.ndarray, "setting measure item"]:
        """The measures by the engine, or the first reason that they cannot be trusted."""
        step, parts, is_noise = max(1, VALUES_AT_ONCE // len(self.encoding.trials)), [], True
        for first in range(0, learners.size, step):
            some = Sweep(learners.layout, learners.values[first : first + step])
            if not (failures := refusals(self.encoding, some)):
                found = estimate(self.encoding, some, self.schedule, self.readout.reads_support)
                failures = found.failures
            if failures:
                raise failures[min(failures)]
            parts.append(found.mean)
            is_noise &= is_flat(found).mean() > 0.9
        if self.readout.stretches and is_noise:
            raise only_noise()
        return np.concatenate(parts)


def measures(problem: Problem, spans: Mapping[str, Callable[[], tuple[float, float]]]) -> Measures:
    """Each item's score and any supports, where only the parameters in `spans` will change.

    Each of those gives the range that holds nearly all of its prior.
    """
    learner = problem.learner
    if axes := grid(learner)[1]:
        raise InputError(f"To be fitted, {listing(axes)} must be one number, not an array.")
    if not spans:
        fixed = problem.at(stack([learner]))[0]
        return Measures(lambda _: jnp.asarray(fixed), {})
    if type(learner) is DeltaRule:
        return _over_rates(problem)
    if not isinstance(learner, BatchLearner) or not learner.samples:
        _check_tape(problem)
    if not isinstance(learner, BatchLearner):
        if problem.readout.stretches:
            problem.at(stack([learner]))
        return _through_steps(problem.encoding, learner, problem.schedule)
    if not learner.samples:
        problem.at(stack([learner]))
        return _through_learning(problem.encoding, learner, problem.schedule)
    if len(spans) > 1:
        raise InputError(f"A sampled learner can have one free parameter, not {listing(spans)}.")
    ((name, span),) = spans.items()
    return _over_prior(problem, name, *span())


def _check_tape(problem: Problem) -> None:
    encoding = problem.encoding
    if isinstance(problem.learner, BatchLearner):
        cells = COPIES_OF_COUNTS * len({*encoding.event_cues}) * len(encoding.cues)
    else:
        cells = _tape(encoding, problem.schedule)
    if cells > MAX_TAPE:
        raise InputError(
            f"To fit this learner's parameters on {encoding.design.name}, a gradient would keep "
            f"{cells:,} numbers, over the limit of {MAX_TAPE:,}. The rate of DeltaRule, a read-out "
            "and the lapse can be fitted on larger designs."
        )


def _tape(encoding: Encoding, schedule: Schedule) -> int:
    """One seed's weights after every event."""
    return encoding.num_events * schedule.epochs * len(encoding.cues) * len(encoding.outcomes)


def _over_rates(problem: Problem) -> Measures:
    """The mean is a polynomial in the rate, so the tuned kernels can tabulate it to rounding.

    The table is over the log odds of the rate's share of the largest safe one. Below it the mean is
    proportional to the rate.
    """
    encoding, events = problem.encoding, problem.encoding.num_events * problem.schedule.epochs
    shown = {event for trial in encoding.trials for each in trial for event in each}
    safe = 2 / max(len(encoding.event_cues[event]) for event in shown)
    ends = np.log(1e-4 / events), np.log(1e4 * events)
    rates = safe * expit(_nodes(RATE_NODES, *ends))
    table = problem.at(Sweep(stack([problem.learner]).layout, rates[:, None]))
    read = _interpolation(table / rates[:, None, None], *ends)

    def function(learner: Any) -> Float[Array, "measure item"]:
        share = jnp.clip(learner.rate / safe, *expit(ends))
        found = learner.rate * read(jnp.log(share / (1 - share)))
        return jnp.where(learner.rate <= safe, found, jnp.nan)

    return Measures(function, {"rate": Range(0, safe)}, 50 * DEGREE * table[0].size)


def _over_prior(problem: Problem, name: str, low: float, high: float) -> Measures:
    """A sampler's results, tabulated over one parameter. Beyond the table they stay as they end."""
    one, ends = stack([problem.learner]), np.arcsinh(np.array([low, high]) / (unit := abs(low)))
    column, values = one.layout.names.index(name), np.repeat(one.values, SAMPLER_NODES, 0)
    values[:, column] = unit * np.sinh(_nodes(SAMPLER_NODES, *ends))
    try:
        read = _interpolation(problem.at(Sweep(one.layout, values)), *ends)
    except LearningError as error:
        raise LearningError(f"{error} Or give {name} a narrower range or prior.") from None

    def function(learner: Learner) -> Float[Array, "measure item"]:
        return read(jnp.arcsinh(jnp.clip(_numbers(learner)[column], low, high) / unit))

    return Measures(function, {name: Range(low, high)})


def _nodes(count: int, low: float, high: float) -> Float[np.ndarray, " node"]:
    return low + (high - low) * (1 + chebyshev.chebpts1(count)) / 2


def _interpolation(
    table: Float[np.ndarray, "node measure item"], low: float, high: float
) -> Callable[[Array], Float[Array, "measure item"]]:
    """Chebyshev interpolation from `_nodes`, rewritten as short polynomials that are quick."""
    degree, local = len(table) - 1, _nodes(DEGREE + 1, 0, 1)
    series = np.linalg.inv(chebyshev.chebvander(chebyshev.chebpts1(len(table)), degree))
    points = 2 * (np.arange(PIECES)[:, None] + local) / PIECES - 1
    weights = np.linalg.solve(np.vander(local), chebyshev.chebvander(points, degree) @ series)
    pieces = jax.device_put(np.tensordot(weights, table, 1))

    def read(point: Array) -> Float[Array, "measure item"]:
        place = PIECES * (point - low) / (high - low)
        piece = jnp.clip(place.astype(int), 0, PIECES - 1)
        return functools.reduce(lambda a, b: a * (place - piece) + b, pieces[piece])

    return read


def _through_steps(encoding: Encoding, learner: Learner, schedule: Schedule) -> Measures:
    one, total = stack([learner]), encoding.num_events * schedule.epochs
    plan: Any = jax.device_put(next(stepwise(encoding, one, True, schedule.epochs)).formulation)
    line = timeline(encoding, schedule.order, schedule.epochs, devices.on_cpu())
    at_once = int(np.clip(MAX_TAPE // 4 // _tape(encoding, schedule), 1, SEEDS_AT_ONCE))
    one_order = schedule.order == "given" and len(line.events) == 1
    seeds = 1 if one_order and not learner.starts_at_random else schedule.seeds  # type: ignore[attr-defined]
    keys = seed_keys(schedule.seed, jnp.arange(seeds, dtype=jnp.uint32))
    orders = jax.jit(lambda line, keys: line.draw(keys))(line, keys)

    def function(learner: Learner) -> Float[Array, "measure item"]:
        own = dataclasses.replace(plan, learners=Sweep(one.layout, _numbers(learner)[None]))

        @jax.checkpoint
        def run(seed: tuple[Array, Array]) -> Array:
            return own.read(own.advance(own.start(seed[1]), seed[0], 0, total))[:, 0]

        mean = jax.lax.map(run, (orders, keys), batch_size=at_once).mean(0)
        if (rule := linear_rule(bind(learner, *encoding.names))) and rule.cues_compete:
            load = jnp.max(plan.cues @ (rule.salience * jnp.ones(len(encoding.cues))))
            gain = load * jnp.maximum(jnp.max(rule.rate), jnp.max(rule.absent_rate))
            mean = jnp.where(gain > STABLE, jnp.nan, mean)
        return mean[: 3 * len(encoding.trials)].reshape(3, -1)

    return Measures(function, {}, at_once * _tape(encoding, schedule))


def _through_learning(encoding: Encoding, learner: BatchLearner, schedule: Schedule) -> Measures:
    contexts, terms = prediction_terms(encoding, supports=True)
    counts = tabulate(encoding, contexts, schedule.epochs)
    counts, queries = jax.device_put((counts, as_queries(terms, counts.counts.shape[1])))

    def function(learner: Any) -> Float[Array, "measure item"]:
        state = learner.learn(counts, jax.random.key(schedule.seed))
        table = jax.vmap(functools.partial(learner.predict, state))(counts.cues)
        return queries(table[..., None])[: len(terms), 0].reshape(3, -1)

    return Measures(function, {}, 100 * counts.cues.size)


def _numbers(learner: Learner) -> Float[Array, " parameter"]:
    leaves = jax.tree.leaves(learner)
    return jnp.stack(
        [jnp.asarray(x, float) for x in leaves if isinstance(x, float) or hasattr(x, "dtype")]
    )
