"""Take a learner once through a long sequence of events, a block of columns at a time."""

import abc
import functools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from nevidence.engine import devices
from nevidence.engine.checkpoint import Checkpoint, restored
from nevidence.progress_bar import progress
from nevidence.tasks.events import SEGMENT_EVENTS, Events, Segment

Matrix = Float[np.ndarray, "outcome cue"]

KEPT_BYTES = 256 << 20  # Segments that take less stay ready for the next blocks.


class Piece(NamedTuple):
    """A range of one segment's times."""

    segment: int
    start: int
    stop: int


def pieces(events: Events, epochs: int, size: int) -> list[Piece]:
    return [
        Piece(segment, start, min(start + size, length))
        for segment, length in [*enumerate(events.lengths)] * epochs
        for start in range(0, length, size)
    ]


class Pass(abc.ABC):
    """A way to compute the weights in independent blocks.

    Attributes:
        blocks: The rows or columns of the result that each block fills.
        backwards: Whether the events come last to first.
        threads: How many blocks advance at once.
        piece_size: The most events between two chances to show progress or to save.
        is_additive: Whether the learner's last predictions are sums of the weights.
    """

    blocks: Sequence[tuple[Any, Any]]
    backwards: bool = False
    threads: int = 1
    is_additive: bool = True
    piece_size: int = SEGMENT_EVENTS

    def code(self) -> str:
        """What the pass runs of the learner's own code, as text."""
        return ""

    @abc.abstractmethod
    def start(self, block: int) -> Any:
        """A block's state before any event."""

    @abc.abstractmethod
    def prepare(self, segment: Segment) -> Any:
        """What all blocks need of a segment."""

    @abc.abstractmethod
    def advance(self, block: int, state: Any, prepared: Any, order: np.ndarray, time: int) -> Any:
        """A block's state after the events in `order`, which the pass meets after `time` others."""

    @abc.abstractmethod
    def finish(self, block: int, state: Any) -> Matrix:
        """A block's part of the weights."""


def run_pass(
    plan: Pass, events: Events, epochs: int, result: Matrix | None, checkpoint: Checkpoint
) -> None:
    """Fill `result`. A checkpoint holds the finished blocks, and the state of those under way."""
    todo = pieces(events, epochs, plan.piece_size)[:: -1 if plan.backwards else 1]
    waves = np.array_split(
        range(len(plan.blocks)), range(plan.threads, len(plan.blocks), plan.threads)
    )
    times = np.cumsum([0] + [piece.stop - piece.start for piece in todo])
    unsaved: list[int] = []
    checkpoint.code = plan.code

    size = 8 * sum(events.room) * len(events.lengths)

    @functools.lru_cache(None if size < KEPT_BYTES else 1)
    def load(index: int) -> tuple[Segment, Any]:
        return (segment := events.segment(index)), plan.prepare(segment)

    def each(function: Any, *lists: Any) -> list[Any]:
        tasks = zip(*lists, strict=True)
        return [*devices.in_parallel(lambda task: function(*task), tasks, plan.threads)]

    def store(block: int, state: Any) -> None:
        if result is not None:
            result[plan.blocks[block]] = plan.finish(block, state)

    def steps() -> Iterator[None]:
        for wave in map(np.ndarray.tolist, waves):
            if result is not None and _restore(checkpoint, wave, plan, result):
                yield from [None] * len(todo)
                continue
            states, name = each(plan.start, wave), f"state-{wave[0]}-{wave[-1]}-{plan.piece_size}"
            done = 0
            if saved := checkpoint.load(name):
                done, states = int(saved["done"]), restored(states, saved)
                yield from [None] * done
            del saved
            for count, piece in enumerate(todo[done:], done + 1):
                segment, prepared = load(piece.segment)
                order = segment.times(piece.start, piece.stop)[:: -1 if plan.backwards else 1]
                advance = functools.partial(
                    plan.advance, prepared=prepared, order=order, time=times[count - 1]
                )
                states = each(advance, wave, states)
                if checkpoint.is_due() and result is not None:
                    while unsaved:
                        checkpoint.save(
                            f"block-{(block := unsaved.pop())}", part=result[plan.blocks[block]]
                        )
                    checkpoint.save(name, states, done=count)
                    checkpoint.discard("state-*", name)
                yield None
            each(store, wave, states)
            unsaved.extend(wave)

    for _ in progress(steps(), len(waves) * len(todo), "Training"):
        pass


def _restore(checkpoint: Checkpoint, wave: list[int], plan: Pass, result: Matrix) -> bool:
    for block in wave:
        if (saved := checkpoint.load(f"block-{block}")) is None:
            return False
        result[plan.blocks[block]] = saved["part"]
    return True
