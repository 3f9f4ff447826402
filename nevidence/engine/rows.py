"""The CPU kernel of linear learners: each event reads and updates only its cues' rows.

Columns are independent, so they hold whatever there is to learn at once: outcomes, combinations
of outcomes, and rates. The same loop also runs *backwards*. The final weights are

    W = sum_t P_t rate x_t y_t',    where P_t is the product of the later (I - rate x x'),

so to find B' W, start from -B in place of the weights, meet the events last to first with no
targets, and add up each event's correction under its outcomes. The columns are then combinations
of cues, and the engine picks the direction with fewer.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, UInt32

from nevidence.loops import bucket, get, pad, put, pytree, static, take
from nevidence.tasks.events import Ragged

T = TypeVar("T")

MAX_UNROLLED = 8
ROWS_A_PASS = 4, 8  # For short events and for long ones. Their cache misses overlap.


@pytree
class Members:
    """The cues, or the outcomes, of each distinct event.

    Event e has `flat[starts[e]:starts[e + 1]]`. If all have one small `width`, there are no
    `starts`.
    """

    flat: UInt32[Array, " member"]
    starts: UInt32[Array, " event+1"] | None
    width: int = static()  # With `starts`, how many rows to add in one pass.

    def fold(self, event: Array, body: Callable[[Array, T], T], value: T) -> T:
        """Apply `body` to each member of an event, in turn."""
        if self.starts is None:
            for i in range(self.width):
                value = body(get(self.flat, event * self.width + i), value)
            return value
        first, end = get(self.starts, event), get(self.starts, event + 1)
        return jax.lax.fori_loop(first, end, lambda i, v: body(get(self.flat, i), v), value)

    def total(self, event: Array, table: Float[Array, "row column"]) -> Float[Array, " column"]:
        """The sum of an event's rows, several to a pass. The table's last row must be zero."""
        zeros = jnp.zeros_like(table[0])
        if self.starts is None:
            return self.fold(event, lambda row, total: total + get(table, row), zeros)
        first, end = get(self.starts, event), get(self.starts, event + 1)

        def more(carry: tuple[Array, Array]) -> tuple[Array, Array]:
            at, total = carry
            for i in range(self.width):
                total += get(table, jnp.where(at + i < end, get(self.flat, at + i), len(table) - 1))
            return at + self.width, total

        return jax.lax.while_loop(lambda carry: carry[0] < end, more, more((first, zeros)))[1]


def members(lists: Ragged, events: int = 0, total: int = 0) -> Members:
    """Pad to hold at least so many events, and members in total."""
    sizes = lists.sizes
    room, width = bucket(max(len(sizes), events), 64), int(sizes.max())
    if 0 < sizes.min() == width <= MAX_UNROLLED:
        return Members(pad(lists.flat, room * width, dtype=np.uint32), None, width)
    starts = pad(lists.starts, room + 1, fill=len(lists.flat), dtype=np.uint32)
    size = bucket(max(len(lists.flat), total), 256)
    return Members(
        pad(lists.flat, size, dtype=np.uint32), starts, ROWS_A_PASS[bool(sizes.mean() > 32)]
    )


class Tables(NamedTuple):
    """Forwards, the weights and the targets. Backwards, what is left of -B, and W' B so far."""

    by_cue: Float[Array, "cue column"]
    by_outcome: Float[Array, "outcome column"]
    log: Float[Array, "time entry"] | None = None


@pytree
class RowKernel:
    """A linear rule over numbered events, as loops that XLA compiles to in-place vector code.

    Attributes:
        cues: Each event's cues.
        outcomes: Each event's outcomes.
        backwards: The direction. Backwards allows only `salience` of the options below.
        salience: Scales each cue's change.
        absent_rates: The rates of the columns whose target is 0.
        asymptotes: Scales each column's target.
        watched: Cells of the weights to log after each event, behind its summed squared error.
        cues_compete: Whether the error is that of the cues' sum, or each weight's own.
    """

    cues: Members
    outcomes: Members
    backwards: bool = static()
    salience: Float[Array, " cue"] | None = None
    absent_rates: Float[Array, " column"] | None = None
    asymptotes: Float[Array, " column"] | None = None
    watched: UInt32[Array, " cell"] | None = None
    cues_compete: bool = static(default=True)

    def learn(
        self,
        tables: Tables,
        rates: Float[Array, " column"],
        event_at: Callable[[Array], Array],
        start: Array,
        stop: Array,
    ) -> Tables:
        """Learn from `event_at(time)` for each time from `start` up to `stop`."""
        once = jnp.minimum(stop, 1)

        def step(time: Array, tables: Tables) -> Tables:
            event, gains = event_at(time), rates
            targets = (
                jnp.zeros_like(rates)
                if self.backwards
                else self.outcomes.total(event, tables.by_outcome)
            )
            if self.absent_rates is not None:
                gains = jnp.where(targets != 0, rates, self.absent_rates)
            if self.asymptotes is not None:
                targets *= self.asymptotes
            error = targets - self.cues.total(event, tables.by_cue)
            change = gains * error

            def learn_cue(cue: Array, table: Array) -> Array:
                row = get(table, cue)
                own = change if self.cues_compete else gains * (targets - row)
                return put(
                    table,
                    cue,
                    row + (own if self.salience is None else own * get(self.salience, cue)),
                )

            def collect(outcome: Array, table: Array) -> Array:
                return put(table, outcome, get(table, outcome) + change)

            def update(_: Any, tables: Tables) -> Tables:
                by_cue, by_outcome, log = tables
                if self.backwards:
                    by_outcome = self.outcomes.fold(event, collect, by_outcome)
                by_cue = self.cues.fold(event, learn_cue, by_cue)
                if log is not None and self.watched is not None:
                    cells = take(by_cue.ravel(), self.watched)
                    log = put(log, time, jnp.concatenate([_added(error**2), cells]))
                return Tables(by_cue, by_outcome, log)

            # A loop that runs once keeps XLA from fusing the reads into the writes, for which it
            # would copy the whole table at every event.
            return jax.lax.fori_loop(jnp.zeros_like(once), once, update, tables)

        return jax.lax.fori_loop(start, stop, step, tables)


def _added(values: Float[Array, " column"]) -> Float[Array, "1"]:
    """A sum by additions of slices, as `one_kernel` cannot hold a reduction."""
    for width in math.gcd(len(values), 16), 1:
        values = functools.reduce(jnp.add, jnp.split(values, len(values) // width))
    return values


def padded_columns(columns: int) -> int:
    """Rows of 128 floats or more are vectorised. Those of 16 to 127 are not, and run slower."""
    return bucket(columns) if columns <= 8 else bucket(columns, 128)
