"""The GPU kernel of linear learners: a block of events is one triangular solve.

Each event's change depends on the earlier ones only through the cues that they share, so for a
block with cues X and targets Y, the changes V solve

    (I + rate tril(X X', -1)) V = rate (Y - X W),    and then    W += X' V.

This is exact, and takes a few kernel launches per block rather than per event. It has the two
directions of `rows`.
"""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nevidence.engine.rows import Tables
from nevidence.loops import bucket, pytree, static
from nevidence.tasks.events import Ragged

ABSENT = np.iinfo(np.int32).max  # Past the end of any table: reads give 0, and writes are dropped.


@pytree
class TriangularKernel:
    """The delta rule over numbered events, `block` events at a time."""

    cues: Int[Array, "event member"]
    outcomes: Int[Array, "event member"]
    backwards: bool = static()
    block: int = static()
    span: int | None = static()  # A bound on stop - start, with which the host need not wait.
    cue_vectors: Float[Array, "cue dimension"] | None = None  # x is then the sum of its cues' rows.

    def learn(
        self,
        tables: Tables,
        rates: Float[Array, " setting"],
        event_at: Callable[[Array], Array],
        start: Array,
        stop: Array,
    ) -> Tables:
        """As `RowKernel.learn`, with the columns running through `rates` over and over."""
        size, dtype = self.block, rates.dtype

        def step(index: Array, tables: Tables) -> Tables:
            by_cue, by_outcome, _ = tables
            times = (
                start + jnp.asarray(index * size, start.dtype) + jnp.arange(size, dtype=start.dtype)
            )
            events, is_real = jax.vmap(event_at)(times), (times < stop)[:, None]
            cues = jnp.where(is_real, self.cues[events], ABSENT)
            outcomes = jnp.where(is_real, self.outcomes[events], ABSENT)
            if self.cue_vectors is None:
                present = _add(
                    jnp.zeros((len(by_cue), size), dtype), cues, jnp.eye(size, dtype=dtype)
                )
                overlap, errors = _sum(present, cues), -_sum(by_cue, cues)
            else:
                inputs = _sum(self.cue_vectors, cues)
                overlap, errors = _product(inputs, inputs.T), -_product(inputs, by_cue)
            if not self.backwards:
                errors += _sum(by_outcome, outcomes)

            def solve(rate: Array, errors: Float[Array, "time column"]) -> Array:
                return jax.lax.linalg.triangular_solve(
                    rate * overlap, rate * errors, left_side=True, lower=True, unit_diagonal=True
                )

            changes = jax.vmap(solve, (0, 2), 2)(rates, errors.reshape(size, -1, len(rates)))
            changes = changes.reshape(size, -1)
            if self.backwards:
                by_outcome = _add(by_outcome, outcomes, changes)
            if self.cue_vectors is None:
                return Tables(_add(by_cue, cues, changes), by_outcome)
            return Tables(by_cue + _product(inputs.T, changes), by_outcome)

        blocks = ((self.span or stop - start) + size - 1) // size
        return jax.lax.fori_loop(0, blocks if self.span else jnp.int32(blocks), step, tables)


def padded_members(lists: Ragged, events: int = 0) -> Int[Any, "event member"]:
    sizes, owners = lists.sizes, lists.owners
    width = max(1, int(sizes.max()))
    shape = bucket(max(len(sizes), events), 64), width if width <= 8 else bucket(width)
    table = np.full(shape, ABSENT, np.int32)
    table[owners, np.arange(len(owners)) - lists.starts[owners]] = lists.flat
    return table


def _product(left: Array, right: Array) -> Array:
    return jnp.matmul(left, right, precision="highest")


def _sum(
    table: Float[Array, "row column"], members: Int[Array, "time member"]
) -> Float[Array, "time column"]:
    return table.at[members].get(mode="fill", fill_value=0).sum(1)


def _add(
    table: Float[Array, "row column"],
    members: Int[Array, "time member"],
    changes: Float[Array, "time column"],
) -> Float[Array, "row column"]:
    return table.at[members].add(changes[:, None], mode="drop")
