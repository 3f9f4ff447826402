"""Take a structure learner through its data, at every setting and seed."""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from nevidence.engine import devices
from nevidence.engine.checkpoint import Checkpoint, restored
from nevidence.engine.ordering import seed_keys
from nevidence.engine.settling import Course
from nevidence.engine.sweep import Sweep
from nevidence.errors import InputError, LearningError
from nevidence.learners.structure import ChainLearner, IterativeLearner
from nevidence.loops import pytree
from nevidence.progress_bar import progress

MAX_STATE_BYTES = 8 << 30


@pytree
class Runs:
    """Some runs that one compiled call makes: a setting and a seed for each."""

    learners: Sweep
    seeds: UInt32[Array, " run"]
    base_seed: UInt32[Array, ""]

    def each(self, function: Callable[..., Any], *batched: Any) -> Any:
        """`function(learner, key, *rest)` for every run."""
        layout = self.learners.layout

        def one(inputs: tuple[Any, ...]) -> Any:
            return function(layout.fill(inputs[0]), *inputs[1:])

        inputs = self.learners.values, seed_keys(self.base_seed, self.seeds), *batched
        if len(self.seeds) == 1:
            return jax.tree.map(lambda x: x[None], one(jax.tree.map(lambda x: x[0], inputs)))
        return jax.lax.map(one, inputs) if layout.kind.takes_turns else jax.vmap(one)(inputs)


def device_for(kind: Any) -> contextlib.AbstractContextManager[Any]:
    """Scalar loops are far slower on a GPU than on one core."""
    return devices.on_host(kind.takes_turns)


def run_all(
    learners: Sweep,
    encoded: Any,
    seeds: int,
    seed: int,
    course: Course,
    saved: Checkpoint,
) -> tuple[Any, Float[np.ndarray, "run point"]]:
    """Each run's last state, and its objective at each stop of the course: NaN past its end.

    Runs are in order of setting, and then of seed.
    """
    total, encoded = learners.size * seeds, jax.device_put(encoded)
    size = _runs_a_call(learners, encoded, total)

    def batch(first: int) -> Runs:
        setting, index = np.divmod(np.minimum(np.arange(first, first + size), total - 1), seeds)
        some = Sweep(learners.layout, learners.values[setting])
        return Runs(some, index.astype(np.uint32), np.uint32(seed))  # type: ignore[arg-type]

    batches, lanes = [*map(batch, range(0, total, size))], devices.workers()
    spans: list[Any] = [*itertools.pairwise([0, *map(int, course.stops)])] or [None]
    states: list[Any] = [None] * len(batches)
    trace = np.full((len(batches), size, len(course.stops)), np.nan)
    lasts = np.full((len(batches), size), len(spans) - 1)
    checks = {int(window[-1]) for window in course.windows}

    def step(task: tuple[int, int]) -> None:
        index, point = task
        runs, state = batches[index], states[index]
        if point == 0:
            state = _start(runs, encoded)
        if span := spans[point]:
            goes = point <= lasts[index]
            stops = np.where(goes, span[1], span[0]).astype(np.int32)
            state, values = _advance(runs, state, encoded, np.int32(span[0]), stops)
            trace[index, goes, point] = np.asarray(values)[goes]
            for run in np.flatnonzero(~np.isfinite(values)):
                raise LearningError(
                    f"{runs.learners.describe(run)} diverges at seed {runs.seeds[run]}: its "
                    f"{learners.layout.kind.objective_name} is not finite after {span[1]:,} sweeps."
                )
        if point in checks:
            lasts[index] = course.ends(trace[index])[0]
        states[index] = jax.device_get(state) if point == lasts[index].max() else state

    def code() -> str:
        runs, times = batches[0], (np.int32(0), np.zeros(size, np.int32))
        programs = [_start.lower(runs, encoded)]
        if spans[0]:
            programs.append(_advance.lower(runs, _start.eval_shape(runs, encoded), encoded, *times))
        return "".join(each.as_text() for each in programs)

    rounds = [
        [(index, point) for index in range(first, min(first + lanes, len(batches)))]
        for first in range(0, len(batches), lanes)
        for point in range(len(spans))
    ]
    done, saved.code = 0, code
    if found := saved.load("runs"):
        done, trace[:] = int(found["done"]), found["trace"]
        lasts[:] = found["lasts"]
        begun = 1 + rounds[done - 1][-1][0]
        states[:begun] = restored([_start.eval_shape(batches[0], encoded)] * begun, found)
    usual = np.searchsorted(course.stops, learners.at(0).length) if spans[0] else 0
    wanted = (
        (count, tasks)
        for count, each in enumerate(rounds[done:], done + 1)
        if (tasks := [(index, point) for index, point in each if point <= lasts[index].max()])
    )
    for count, tasks in progress(wanted, sum(r[0][1] <= usual for r in rounds[done:]), "Learning"):
        list(devices.in_parallel(step, tasks, None if len(tasks) > 1 else 1))
        if saved.is_due():
            saved.save("runs", states, done=count, trace=trace, lasts=lasts)
    together = jax.tree.map(lambda *parts: np.concatenate(parts)[:total], *states)
    return together, trace.reshape(len(batches) * size, -1)[:total]


def _runs_a_call(learners: Sweep, encoded: Any, total: int) -> int:
    """As many as fit, but few enough to occupy every worker."""
    one = Runs(Sweep(learners.layout, learners.values[:1]), np.zeros(1, np.uint32), np.uint32(0))  # type: ignore[arg-type]
    shapes = jax.tree.leaves(_start.eval_shape(one, encoded))
    each = max(1, sum(leaf.size * leaf.dtype.itemsize for leaf in shapes))
    if each * total > MAX_STATE_BYTES:
        raise InputError(
            f"{total:,} runs would keep {each * total / 2**30:,.1f} GB, over the limit of "
            f"{MAX_STATE_BYTES >> 30} GB. Ask for fewer seeds or settings, or a smaller model."
        )
    most, lanes = max(1, devices.chunk_bytes() // each), devices.workers()
    return math.ceil(total / (lanes * math.ceil(total / (lanes * most))))


@jax.jit
def _start(runs: Runs, encoded: Any) -> Any:
    is_iterative = issubclass(runs.learners.layout.kind, IterativeLearner)
    return runs.each(lambda one, key: (one.start if is_iterative else one.learn)(encoded, key))


@functools.partial(jax.jit, donate_argnums=1)
def _advance(
    runs: Runs, states: Any, encoded: Any, start: Array, stops: Int[Array, " run"]
) -> tuple[Any, Array]:
    def advance(learner: IterativeLearner, key: Array, state: Any, own: Array) -> tuple[Any, Array]:
        stop = own if isinstance(learner, ChainLearner) else stops[0]  # Only chains end apart.
        state = learner.advance(state, encoded, key, start, stop)
        return state, learner.objective(state, encoded)

    return runs.each(advance, states, stops)
