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
from nevidence.engine.sweep import Sweep
from nevidence.errors import InputError, LearningError
from nevidence.learners.structure import IterativeLearner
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
    if kind.takes_turns and not devices.on_cpu():
        return jax.default_device(jax.local_devices(backend="cpu")[0])
    return contextlib.nullcontext()


def run_all(
    learners: Sweep,
    encoded: Any,
    seeds: int,
    seed: int,
    stops: Int[np.ndarray, " point"],
    saved: Checkpoint,
) -> tuple[Any, Float[np.ndarray, "run point"]]:
    """Each run's last state, and its objective after each number of sweeps in `stops`.

    Runs are in order of setting, and then of seed.
    """
    total, encoded = learners.size * seeds, jax.device_put(encoded)
    size = _runs_a_call(learners, encoded, total)

    def batch(first: int) -> Runs:
        setting, index = np.divmod(np.minimum(np.arange(first, first + size), total - 1), seeds)
        some = Sweep(learners.layout, learners.values[setting])
        return Runs(some, index.astype(np.uint32), np.uint32(seed))  # type: ignore[arg-type]

    batches, lanes = [*map(batch, range(0, total, size))], devices.workers()
    spans: list[Any] = [*itertools.pairwise([0, *map(int, stops)])] if len(stops) else [None]
    states: list[Any] = [None] * len(batches)
    trace = np.zeros((len(batches), size, len(stops)))

    def step(task: tuple[int, int]) -> None:
        index, point = task
        runs, state = batches[index], states[index]
        if point == 0:
            state = _start(runs, encoded)
        if span := spans[point]:
            state, trace[index, :, point] = _advance(runs, state, encoded, *span)
            for run in np.flatnonzero(~np.isfinite(trace[index, :, point])):
                raise LearningError(
                    f"{runs.learners.describe(run)} diverges at seed {runs.seeds[run]}: its "
                    f"{learners.layout.kind.objective_name} is not finite after {span[1]:,} sweeps."
                )
        states[index] = jax.device_get(state) if point == len(spans) - 1 else state

    rounds = [
        [(index, point) for index in range(first, min(first + lanes, len(batches)))]
        for first in range(0, len(batches), lanes)
        for point in range(len(spans))
    ]
    done = 0
    if found := saved.load("runs"):
        done, trace[:] = int(found["done"]), found["trace"]
        begun = 1 + rounds[done - 1][-1][0]
        states[:begun] = restored([_start.eval_shape(batches[0], encoded)] * begun, found)
    for count, tasks in enumerate(
        progress(rounds[done:], len(rounds) - done, "Learning"), done + 1
    ):
        list(devices.in_parallel(step, tasks, None if len(tasks) > 1 else 1))
        if saved.is_due():
            saved.save("runs", states, done=count, trace=trace)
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
def _advance(runs: Runs, states: Any, encoded: Any, start: Array, stop: Array) -> tuple[Any, Array]:
    def advance(learner: IterativeLearner, key: Array, state: Any) -> tuple[Any, Array]:
        state = learner.advance(state, encoded, key, start, stop)
        return state, learner.objective(state, encoded)

    return runs.each(advance, states)


@jax.jit
def predict(learner: Any, state: Any, query: Any) -> Array:
    return learner.predict(state, query)
