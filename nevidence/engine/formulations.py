"""Two ways to take many seeds of an online learner through a design.

`Stepwise` calls any learner's own `step`. `Linear` hands a linear rule to the device's kernel.
"""

import abc
import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Key, PRNGKeyArray, UInt32

from nevidence.engine import devices
from nevidence.engine.devices import chunk_bytes
from nevidence.engine.estimate import Schedule
from nevidence.engine.queries import Queries, as_queries, factor, prediction_terms, weight_terms
from nevidence.engine.rows import RowKernel, Tables, members, padded_columns
from nevidence.engine.sweep import Sweep
from nevidence.engine.triangular import TriangularKernel, padded_members
from nevidence.errors import InputError
from nevidence.learners.base import bound, start_key
from nevidence.learners.stability import ceiling, unless_diverged
from nevidence.loops import bucket, get, one_kernel, pad, put, pytree, static
from nevidence.parameters import float_type
from nevidence.representations.encoding import Encoding, Indices
from nevidence.tasks.events import Ragged

MAX_CELLS = 250_000_000
CPU_COLUMNS = 512  # Keeps the rows of a small design in the core's own cache.
CPU_CACHE_BYTES = 1 << 20
BLOCKS = 64, 16


class Formulation(abc.ABC):
    """Some settings of a learner, ready to be trained in any order and then queried."""

    @abc.abstractmethod
    def start(self, key: PRNGKeyArray | None = None) -> Any:
        """One seed's state before training. A learner that starts at random needs its key."""

    @abc.abstractmethod
    def advance(self, state: Any, order: UInt32[Array, " time"], start: Array, stop: Array) -> Any:
        """The state after the events `order[start:stop]`."""

    @abc.abstractmethod
    def read(self, state: Any) -> Float[Array, "query setting"]:
        """The answers to the queries."""

    @property
    def is_sequential(self) -> bool:
        """Whether seeds take turns on a core, rather than advance together."""
        return False

    def run(
        self,
        orders: UInt32[Array, "seed time"],
        keys: Key[Array, " seed"],
        stops: UInt32[Array, " point"],
        seeds: Array,
    ) -> Float[Array, "seed point query setting"]:
        """Train the first `seeds` seeds, and query them after each number of events in `stops`."""
        if self.is_sequential:
            return _in_turn(self, orders, stops, seeds)
        return jax.vmap(self.run_seed, (0, None, 0))(orders, stops, keys)

    def run_seed(
        self,
        order: UInt32[Array, " time"],
        stops: UInt32[Array, " point"],
        key: PRNGKeyArray | None = None,
    ) -> Float[Array, "point query setting"]:
        def segment(carry: tuple[Any, Array], stop: Array) -> tuple[tuple[Any, Array], Array]:
            state = self.advance(carry[0], order, carry[1], stop)
            return (state, stop), self.read(state)

        return jax.lax.scan(segment, (self.start(key), jnp.uint32(0)), stops)[1]


@one_kernel
def _in_turn(formulation: Formulation, orders: Array, stops: Array, seeds: Array) -> Array:
    def run(seed: Array, results: Array) -> Array:
        return put(results, seed, formulation.run_seed(get(orders, seed), stops))

    one = jax.eval_shape(formulation.run_seed, orders[0], stops)
    empty = jnp.zeros((len(orders), *one.shape), one.dtype)
    return jax.lax.fori_loop(jnp.uint32(0), seeds, run, empty)


@dataclasses.dataclass(frozen=True)
class Part:
    """A formulation for a slice of a sweep's settings, and what one seed of it costs."""

    settings: slice
    formulation: Formulation
    bytes_per_seed: int


@pytree
class Stepwise(Formulation):
    """Dense vectors through the learner's own `step`, vmapped over settings."""

    learners: Sweep
    cues: Float[Array, "event cue"]
    outcomes: Float[Array, "event outcome"]
    contexts: Float[Array, "context cue"]
    queries: Queries
    steps: Float[Array, ""]
    names: tuple[tuple[str, ...], ...] = static()  # Empty unless the learner has a use for them.

    def each(self, function: Callable[..., Any], *batched: Any) -> Any:
        return self.learners.vmap(
            lambda one, *rest: function(bound(one, *self.names), *rest), *batched
        )

    def start(self, key: PRNGKeyArray | None = None) -> Any:
        sizes = self.cues.shape[1], self.outcomes.shape[1]

        def first(learner: Any) -> Any:
            if not learner.starts_at_random:
                return learner.init(*sizes)
            assert key is not None
            return learner.start(*sizes, start_key(key))

        states = self.each(first)
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, leaf.dtype), states)

    def advance(self, state: Any, order: UInt32[Array, " time"], start: Array, stop: Array) -> Any:
        def step(time: Array, state: Any) -> Any:
            event = self.cues[order[time]], self.outcomes[order[time]]
            return self.each(lambda learner, s: learner.step(s, *event)[0], state)

        return jax.lax.fori_loop(start, stop, step, state)

    def read(self, state: Any) -> Float[Array, "query setting"]:
        def predict(learner: Any, state: Any) -> Float[Array, "context outcome"]:
            found = jax.vmap(lambda cues: learner.predict(state, cues))(self.contexts)
            return unless_diverged(found, ceiling(learner, self.cues, self.outcomes, self.steps))

        return self.queries(jnp.moveaxis(self.each(predict, state), 0, -1))


def stepwise(encoding: Encoding, learners: Sweep, supports: bool, epochs: int) -> Iterator[Part]:
    sizes = len(encoding.cues), len(encoding.outcomes)
    contexts, terms = prediction_terms(encoding, supports)
    check_cells(encoding, len(encoding.event_cues) * sum(sizes))
    ready = bound(one := learners.at(0), *encoding.names)
    shared: Any = (
        dense(encoding.event_cues, sizes[0]),
        dense(encoding.event_outcomes, sizes[1]),
        dense(contexts, sizes[0]),
        as_queries(terms, sizes[1]),
        np.asarray(encoding.num_events * epochs, float_type()),
        ((), ()) if ready is one else encoding.names,
    )
    state = jax.eval_shape(lambda: ready.init(*sizes))
    cells = sum(math.prod(leaf.shape) for leaf in jax.tree.leaves(state))
    check_cells(encoding, cells)
    each = 4 * (3 * cells + len(contexts) * sizes[1])
    room = CPU_CACHE_BYTES if devices.on_cpu() else chunk_bytes() // 256
    for settings, some in learners.split(max(1, room // each)):
        cost = each * some.size * (chunk_bytes() // CPU_CACHE_BYTES // 4 if devices.on_cpu() else 1)
        yield Part(settings, Stepwise(some, *shared), cost)


@pytree
class Linear(Formulation):
    """A linear rule on the combinations of cues or outcomes in `basis`, at each rate."""

    kernel: RowKernel | TriangularKernel
    rates: Float[Array, " setting"]
    basis: Float[Array, "member combination"]
    queries: Queries
    rows: int = static()  # Of the table that starts at zero, and is queried.

    @property
    def is_sequential(self) -> bool:
        return isinstance(self.kernel, RowKernel)

    def start(self, key: PRNGKeyArray | None = None) -> Tables:
        basis = self._widen(jnp.repeat(self.basis, len(self.rates), axis=1))
        zeros = jnp.zeros((self.rows, basis.shape[1]), basis.dtype)
        return Tables(-basis, zeros) if self.kernel.backwards else Tables(zeros, basis)

    def advance(
        self, state: Tables, order: UInt32[Array, " time"], start: Array, stop: Array
    ) -> Tables:
        def event_at(time: Array) -> Array:
            return get(order, stop - 1 - time if self.kernel.backwards else time)

        rates = self.rates
        if self.is_sequential:
            rates = self._widen(jnp.tile(rates[None], self.basis.shape[1]))[0]
        return self.kernel.learn(state, rates, event_at, start, stop)

    def read(self, state: Tables) -> Float[Array, "query setting"]:
        table = state.by_outcome if self.kernel.backwards else state.by_cue
        shape = self.basis.shape[1], len(self.rates)
        return self.queries(table[:, : math.prod(shape)].reshape(-1, *shape))

    def _widen(self, table: Float[Array, "row column"]) -> Float[Array, "row padded"]:
        columns = table.shape[1]
        extra = padded_columns(columns) - columns if self.is_sequential else 0
        return jnp.pad(table, ((0, 0), (0, extra)))


def linear(
    encoding: Encoding, rates: Float[np.ndarray, " setting"], supports: bool, schedule: Schedule
) -> Iterator[Part]:
    plan = _plan(encoding, supports, bool(schedule.curve), devices.on_cpu(), rates.dtype)
    (height, width), each = plan.basis.shape, 0
    if isinstance(plan.kernel, RowKernel):
        most, fixed = CPU_COLUMNS // width, 0
    else:
        # With few rates the time goes to launches, and with many to the solves' arithmetic.
        block = BLOCKS[len(rates) > 8]
        span = None if schedule.curve else bucket(encoding.num_events * schedule.epochs)
        kernel = dataclasses.replace(plan.kernel, block=block, span=span)
        plan, rows = dataclasses.replace(plan, kernel=kernel), height + plan.rows
        each, fixed = 4 * (2 * block * block + (2 * rows + 4 * block) * width), 4 * block * rows
        most = chunk_bytes() // 256 // each
    size = min(max(1, most), bucket(len(rates)))
    cost = fixed + each * size
    for first in range(0, len(rates), size):
        some = dataclasses.replace(plan, rates=pad(rates[first : first + size], size))
        yield Part(slice(first, first + size), some, cost)


@functools.lru_cache(16)
def _plan(encoding: Encoding, supports: bool, curve: bool, cpu: bool, dtype: np.dtype) -> Linear:
    """Run in the direction with fewer columns. Only forwards passes through a learning curve."""
    terms = weight_terms(encoding, supports)
    factors, backwards = factor(terms, transpose=False), False
    if len(factors.basis) > 1 and not curve:
        other = factor(terms, transpose=True)
        if len(other.basis) < len(factors.basis):
            factors, backwards = other, True
    sizes = bucket(len(encoding.cues) + 1, 64), bucket(len(encoding.outcomes) + 1, 64)
    height, rows = sizes if backwards else sizes[::-1]
    width = bucket(len(factors.basis))
    check_cells(encoding, sum(sizes) * width)
    basis: Any = np.zeros((height, width), dtype)
    for column, entries in enumerate(factors.basis):
        for row, weight in entries:
            basis[row, column] = weight
    cues, outcomes = map(Ragged.from_lists, (encoding.event_cues, encoding.event_outcomes))
    kernel = (
        RowKernel(members(cues), members(outcomes), backwards)
        if cpu
        else TriangularKernel(padded_members(cues), padded_members(outcomes), backwards, 0, None)
    )
    return Linear(
        kernel, basis[0, :0], basis, as_queries(factors.terms, width, 64 if supports else 16), rows
    )


def dense(rows: list[Indices], columns: int) -> Any:
    """Sets of numbers as rows of ones and zeros."""
    table = np.zeros((len(rows), columns), float_type())
    for row, present in zip(table, rows, strict=True):
        row[list(present)] = 1
    return table


def check_cells(encoding: Encoding, cells: int) -> None:
    if cells > MAX_CELLS:
        raise InputError(
            f"{encoding.design.name} has {len(encoding.cues):,} cues and "
            f"{len(encoding.outcomes):,} outcomes under {encoding.name}. This learner would need "
            f"a table of {cells:,} cells, over the limit of {MAX_CELLS:,}."
        )
