"""A linear rule over a corpus: choose the direction and the kernel, and feed it blocks."""

import abc
import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from nevidence.engine import devices
from nevidence.engine.checkpoint import digest
from nevidence.engine.passes import Matrix, Pass
from nevidence.engine.rows import RowKernel, Tables, members, padded_columns
from nevidence.engine.triangular import TriangularKernel, padded_members
from nevidence.learners.base import LinearRule
from nevidence.loops import bucket, get, one_kernel, pad
from nevidence.tasks.events import SEGMENT_EVENTS, Events, Segment

CACHE_BYTES = 12 << 20  # What one core's block of rows may take of the shared cache.
GPU_BLOCK, CPU_BLOCK = 512, 128
MAX_PADDED_MEMBERS = 200_000_000


class Vectors(NamedTuple):
    """The real-valued vector of each cue, and of each outcome, where they have them."""

    cues: Float[np.ndarray, "cue dimension"] | None = None
    outcomes: Float[np.ndarray, "outcome dimension"] | None = None


def linear_pass(
    events: Events, rule: LinearRule, initial: Matrix | None, vectors: Vectors
) -> "LinearPass":
    """The pass with the kernel that suits the device, if that can express the rule."""
    on_gpu = not devices.on_cpu() and rule.is_delta_rule and _pads_well(events)
    kind = TriangularPass if on_gpu or vectors.cues is not None else RowPass
    return kind(events, rule, initial, vectors)


class LinearPass(Pass):
    """Forwards, a block holds some outcomes' columns. Backwards, it holds some cues'.

    Args:
        events: The events.
        rule: With a vector in each field, over the weights' rows or columns.
        initial: Weights to start from, which may lack the last rows and columns.
        vectors: Real-valued cues or outcomes.
        traced: Run forwards, over these outcomes alone.
    """

    device: Any
    width: int

    def __init__(
        self,
        events: Events,
        rule: LinearRule,
        initial: Matrix | None,
        vectors: Vectors,
        traced: Int[np.ndarray, " outcome"] | None = None,
    ) -> None:
        self.events, self.rule, self.initial, self.vectors = events, rule, initial, vectors
        self.dtype, rows, outcomes = rule.rate.dtype, len(rule.salience), len(rule.rate)
        is_plain = initial is None and vectors.outcomes is None and traced is None
        self.backwards = bool(rule.has_one_rate and is_plain and rows < outcomes)
        self.columns = np.arange(rows if self.backwards else outcomes) if traced is None else traced
        self.height, self.scale = (
            bucket(rows + 1, 64),
            1 if np.ptp(rule.salience) else rule.salience[0],
        )
        self.lay_out(rows, outcomes)
        self.parts = [slice(i, i + self.width) for i in range(0, len(self.columns), self.width)]
        self.blocks = [
            (slice(None), self.columns[part]) if self.backwards else (part, slice(None))
            for part in self.parts
        ]
        self.capacity = bucket(min(SEGMENT_EVENTS, max(events.lengths)), 1024)

    @abc.abstractmethod
    def lay_out(self, rows: int, outcomes: int) -> None:
        """Choose the device, the width of a block and the order of the columns."""

    @abc.abstractmethod
    def kernel(self, block: int, kernel: Any, padded: Any) -> tuple[Any, np.ndarray]:
        """The shared kernel fitted to one block, and its rates."""

    def code(self) -> str:
        return digest("rule", self.rule)

    def skipped(self, block: int) -> int:
        """How many of the pass's first events cannot change a block."""
        return 0

    def slots(self, block: int) -> Int[np.ndarray, " outcome+1"] | None:
        """Each outcome's row of targets, where those of other blocks get the row of zeros."""
        if self.backwards or self.vectors.outcomes is not None:
            return None
        slots = np.full(len(self.rule.rate) + 1, self.width, np.int32)
        slots[self.chosen(block)] = np.arange(len(self.chosen(block)))
        return slots

    def chosen(self, block: int) -> Int[np.ndarray, " column"]:
        return self.columns[self.parts[block]]

    def start(self, block: int) -> Tables:
        chosen, rule = self.chosen(block), self.rule
        by_cue, own = np.zeros((self.height, self.width), self.dtype), np.arange(len(chosen))
        if self.backwards:
            by_cue[chosen, own] = -(rule.salience[chosen] if np.ptp(rule.salience) else 1)
            by_outcome = np.zeros((bucket(len(rule.rate) + 1, 64), self.width), self.dtype)
        elif self.vectors.outcomes is None:
            by_outcome = np.eye(self.width + 1, self.width, dtype=self.dtype)
        else:
            targets = self.vectors.outcomes[:, chosen]
            by_outcome = pad(targets, bucket(len(targets) + 1, 64), self.width)
        if self.initial is not None:
            known = chosen < len(self.initial)
            by_cue[: self.initial.shape[1], own[known]] = self.initial[chosen[known]].T
        return Tables(by_cue, by_outcome)  # type: ignore[arg-type]

    def advance(
        self, block: int, state: Tables, prepared: Any, order: np.ndarray, time: int
    ) -> Tables:
        kernel, rates = self.kernel(block, *prepared)
        first = np.clip(self.skipped(block) - time, 0, len(order))
        state = jax.device_put(state, self.device)
        times = pad(order, self.capacity, dtype=np.uint32), np.array([first, len(order)], np.uint32)
        return jax.block_until_ready(_advance(state, kernel, rates, *times))

    def finish(self, block: int, state: Tables) -> Matrix:
        size, rule = len(self.chosen(block)), self.rule
        if not self.backwards:
            return np.asarray(state.by_cue)[: len(rule.salience), :size].T
        part = np.asarray(state.by_outcome)[: len(rule.rate), :size]
        return part if (rule.target == 1).all() else part * rule.target[:, None]


class TriangularPass(LinearPass):
    """The plain delta rule as matrix products: for a GPU, and for cues that are real vectors."""

    def lay_out(self, rows: int, outcomes: int) -> None:
        each = self.dtype.itemsize * (rows + outcomes * self.backwards + 32 * GPU_BLOCK)
        most = max(128, min(8192, 4 * devices.chunk_bytes() // each))
        self.device = devices.devices()[0]
        self.width = bucket(-(-len(self.columns) // -(-len(self.columns) // most)))

    def prepare(self, segment: Segment) -> Any:
        vectors: Any = self.vectors.cues
        vectors = None if vectors is None else pad(vectors, len(vectors), self.height)
        cues, outcomes = (padded_members(each, self.events.room[0]) for each in segment[:2])  # type: ignore[arg-type]
        block = CPU_BLOCK if self.device.platform == "cpu" else GPU_BLOCK
        kernel = TriangularKernel(cues, outcomes, self.backwards, block, None, vectors)
        return jax.device_put(kernel, self.device), outcomes

    def kernel(self, block: int, kernel: Any, padded: Any) -> tuple[Any, np.ndarray]:
        if (slots := self.slots(block)) is not None:
            kernel = dataclasses.replace(kernel, outcomes=slots.take(padded, mode="clip"))
        return kernel, np.full(1, self.scale * self.rule.rate[0])


class RowPass(LinearPass):
    """Any linear rule as loops over rows, with a block on each CPU core."""

    def lay_out(self, rows: int, outcomes: int) -> None:
        self.device, self.threads = devices.host(), devices.cores()
        cached = CACHE_BYTES // (self.dtype.itemsize * rows)
        most = max(1, min(4, cached // 128)) * 128 * self.threads
        even = -(-len(self.columns) // (self.threads * -(-len(self.columns) // most)))
        self.width = -(-even // 32) * 32 if even > 128 else padded_columns(even)
        self.width = max(self.width, min(8, bucket(len(self.columns))))
        if self.backwards:  # Cues that wait equally long share a block.
            self.columns = np.argsort(self.idle, kind="stable")

    def prepare(self, segment: Segment) -> Any:
        events, cues, outcomes = self.events.room
        lists = members(segment.cues, events, cues), members(segment.outcomes, events, outcomes)
        kernel = RowKernel(*lists, self.backwards, cues_compete=self.rule.cues_compete)
        return jax.device_put(kernel, self.device), kernel.outcomes

    def kernel(self, block: int, kernel: Any, padded: Any) -> tuple[Any, np.ndarray]:
        rule, chosen, changes = self.rule, self.chosen(block), {}
        if np.ptp(rule.salience):
            changes["salience"] = pad(rule.salience, self.height)
        if self.backwards:
            return dataclasses.replace(kernel, **changes), np.full(
                self.width, self.scale * rule.rate[0]
            )
        if (rule.rate != rule.absent_rate).any():
            changes["absent_rates"] = pad(self.scale * rule.absent_rate[chosen], self.width)
        if (rule.target != 1).any():
            changes["asymptotes"] = pad(rule.target[chosen], self.width)
        if (slots := self.slots(block)) is not None:
            changes["outcomes"] = dataclasses.replace(padded, flat=slots.astype("u4")[padded.flat])
        return dataclasses.replace(kernel, **changes), pad(
            self.scale * rule.rate[chosen], self.width
        )

    def skipped(self, block: int) -> int:
        is_blank = self.initial is None and self.vectors.outcomes is None
        return self.idle[self.chosen(block)].min() if is_blank else 0

    @functools.cached_property
    def idle(self) -> Int[np.ndarray, " column"]:
        """How many events the pass meets before a column's cue or outcome: it can skip them."""
        size, total = (
            len(self.rule.salience if self.backwards else self.rule.rate),
            len(self.events),
        )
        waits, time = np.full(size, total), 0
        for segment, length in zip(self.events.segments(), self.events.lengths, strict=True):
            repeats = (
                np.ones(len(segment.order), int) if segment.repeats is None else segment.repeats
            )
            ends, lists = (
                time + np.cumsum(repeats),
                segment.cues if self.backwards else segment.outcomes,
            )
            of_event = np.full(len(lists.sizes), total)
            np.minimum.at(
                of_event, segment.order, total - ends if self.backwards else ends - repeats
            )
            np.minimum.at(waits, lists.flat, np.repeat(of_event, lists.sizes))
            time += length
        return waits


def _pads_well(events: Events) -> bool:
    """The GPU's kernel pads all events to the longest, which one giant event would spoil."""
    sizes = (part.sizes for segment in events.segments() for part in segment[:2])
    return all(len(each) * int(each.max()) <= MAX_PADDED_MEMBERS for each in sizes)  # type: ignore[union-attr]


@functools.partial(jax.jit, donate_argnums=0)
def _advance(tables: Tables, kernel: Any, rates: Array, order: Array, span: Array) -> Tables:
    def learn(tables: Tables, kernel: Any, rates: Array, order: Array, span: Array) -> Tables:
        return kernel.learn(tables, rates, functools.partial(get, order), span[0], span[1])

    return (one_kernel(learn) if isinstance(kernel, RowKernel) else learn)(
        tables, kernel, rates, order, span
    )
