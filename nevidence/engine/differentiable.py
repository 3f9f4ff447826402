"""A design's measures as a differentiable function of the learner, for fitting.

The seeds' orders are fixed, so the mean over them is a smooth function of the parameters.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float
from numpy.polynomial import chebyshev
from scipy.interpolate import CubicSpline

from nevidence.engine import devices
from nevidence.engine.batch import tabulate
from nevidence.engine.estimate import Schedule
from nevidence.engine.formulations import stepwise
from nevidence.engine.ordering import seed_keys, timeline
from nevidence.engine.queries import as_queries, prediction_terms
from nevidence.engine.simulate import estimate, refusals
from nevidence.engine.stability import STABLE
from nevidence.engine.sweep import Sweep, grid, stack
from nevidence.errors import InputError, listing
from nevidence.learners.base import BatchLearner, Learner, linear_rule
from nevidence.learners.error_driven.delta import DeltaRule
from nevidence.parameters import Range, bind, parameters
from nevidence.representations.encoding import Encoding

SEEDS_AT_ONCE = 16
RATE_NODES, SAMPLER_NODES, SPLINE_PIECES = 128, 12, 2048


class Measures(NamedTuple):
    """The function, the ranges on which it holds, and the numbers that its gradient keeps."""

    function: Callable[[Learner], Float[Array, "measure item"]]
    limits: dict[str, Range]
    cells: int = 0


def measures(
    encoding: Encoding, learner: Learner, schedule: Schedule, free: Sequence[str]
) -> Measures:
    """Each item's score and two supports, where only the parameters in `free` will change."""
    if axes := grid(learner)[1]:
        raise InputError(f"To be fitted, {listing(axes)} must be one number, not an array.")
    if not free:
        fixed = checked(encoding, stack([learner]), schedule)[0]
        return Measures(lambda _: jnp.asarray(fixed), {})
    if type(learner) is DeltaRule:
        # The mean is a polynomial in the rate, so the tuned kernels can tabulate it to rounding.
        safe = 2 / max(map(len, encoding.event_cues))
        return _tabulated(encoding, learner, schedule, "rate", 1e-4 * safe, 0.9 * safe, RATE_NODES)
    if not isinstance(learner, BatchLearner):
        return _through_steps(encoding, learner, schedule)
    if not learner.samples:
        return _through_learning(encoding, learner, schedule)
    if len(free) > 1:
        raise InputError(f"A sampled learner can have one free parameter, not {listing(free)}.")
    start = next(float(each.value) for each in parameters(learner) if each.name == free[0])
    return _tabulated(encoding, learner, schedule, free[0], start / 5, start * 5, SAMPLER_NODES)


def checked(
    encoding: Encoding, learners: Sweep, schedule: Schedule
) -> Float[np.ndarray, "setting measure item"]:
    if not (failures := refusals(encoding, learners)):
        failures = (found := estimate(encoding, learners, schedule, supports=True)).failures
    if failures:
        raise failures[min(failures)]
    return found.mean


def _tabulated(
    encoding: Encoding,
    learner: Learner,
    schedule: Schedule,
    name: str,
    low: float,
    high: float,
    nodes: int,
) -> Measures:
    """Chebyshev interpolation in the logarithm of one parameter, read through a fine spline."""
    one, (first, last) = stack([learner]), np.log([low, high])
    column, angles = one.layout.names.index(name), np.pi * (np.arange(nodes) + 0.5) / nodes
    values = np.repeat(one.values, nodes, 0)
    values[:, column] = np.exp(first + (last - first) * (1 + np.cos(angles)) / 2)
    table = checked(encoding, Sweep(one.layout, values), schedule)
    series = chebyshev.chebfit(np.cos(angles), table.reshape(nodes, -1), nodes - 1)
    fine = chebyshev.chebval(np.linspace(-1, 1, SPLINE_PIECES + 1), series).T
    pieces = jax.device_put(CubicSpline(np.arange(len(fine)), fine).c.swapaxes(0, 1))

    def function(learner: Learner) -> Float[Array, "measure item"]:
        place = SPLINE_PIECES * (jnp.log(_numbers(learner)[column]) - first) / (last - first)
        piece = jnp.clip(place.astype(int), 0, SPLINE_PIECES - 1)
        return functools.reduce(lambda a, b: a * (place - piece) + b, pieces[piece]).reshape(3, -1)

    return Measures(function, {name: Range(low, high)})


def _through_steps(encoding: Encoding, learner: Learner, schedule: Schedule) -> Measures:
    one, total = stack([learner]), encoding.num_events * schedule.epochs
    plan: Any = jax.device_put(next(stepwise(encoding, one, supports=True)).formulation)
    line = timeline(encoding, schedule.order, schedule.epochs, devices.on_cpu())
    one_order = schedule.order == "given" and len(line.events) == 1
    seeds = 1 if one_order and not learner.starts_at_random else schedule.seeds  # type: ignore[attr-defined]
    keys = seed_keys(schedule.seed, jnp.arange(seeds, dtype=jnp.uint32))
    orders = jax.jit(lambda line, keys: line.draw(keys))(line, keys)

    def function(learner: Learner) -> Float[Array, "measure item"]:
        own = dataclasses.replace(plan, learners=Sweep(one.layout, _numbers(learner)[None]))

        @jax.checkpoint
        def run(seed: tuple[Array, Array]) -> Array:
            return own.read(own.advance(own.start(seed[1]), seed[0], 0, total))[:, 0]

        mean = jax.lax.map(run, (orders, keys), batch_size=SEEDS_AT_ONCE).mean(0)
        if (rule := linear_rule(bind(learner, *encoding.names))) and rule.cues_compete:
            load = jnp.max(plan.cues @ (rule.salience * jnp.ones(len(encoding.cues))))
            gain = load * jnp.maximum(jnp.max(rule.rate), jnp.max(rule.absent_rate))
            mean = jnp.where(gain > STABLE, jnp.nan, mean)
        return mean[: 3 * len(encoding.trials)].reshape(3, -1)

    return Measures(
        function, {}, SEEDS_AT_ONCE * total * len(encoding.cues) * len(encoding.outcomes)
    )


def _through_learning(encoding: Encoding, learner: BatchLearner, schedule: Schedule) -> Measures:
    checked(encoding, stack([learner]), schedule)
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
