"""A number for every substring of a corpus that occurs twice or more.

A substring that occurs once needs no counter: take its one token away, and none is left. So the
index grows with the corpus's repetitions, and a word may be of any length.
"""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, UInt32

from nevidence.errors import InputError
from nevidence.loops import bucket, get, pad, pytree, static, take
from nevidence.parameters import float_type
from nevidence.tasks.utterances import EDGE, Utterances

UNIQUE = 0
MAX_ENTRIES = 300_000_000


@pytree
class Substrings:
    """The index of a stream of utterances. Its arrays are padded, so that corpora share code.

    Attributes:
        size: The places in the stream.
        is_free: Whether a boundary before each place is the learner's to choose.
        is_edge: Whether the place holds the edge of an utterance.
        offsets: Where the numbers of the substrings that start at each place begin.
        numbers: Those numbers, for the lengths 1, 2, ... as far as they repeat. Last comes
            `UNIQUE`.
        utterances: How many there are.
        alphabet: How many symbols there are.
        counters: The size of a table with a cell for every number.
        longest: No word is as long as this.
    """

    size: UInt32[Array, ""]
    is_free: Bool[Array, " place"]
    is_edge: Bool[Array, " place"]
    offsets: UInt32[Array, " place+1"]
    numbers: UInt32[Array, " entry"]
    utterances: Float[Array, ""]
    alphabet: Float[Array, ""]
    counters: int = static()
    longest: int = static()

    def number(self, start: Any, stop: Any) -> Any:
        """The number of `stream[start:stop]`, or `UNIQUE`."""
        entry = at(self.offsets, start) + (stop - start) - 1
        # Choosing the entry, rather than its value, spares a branch that would be mispredicted.
        repeats = entry < at(self.offsets, start + 1)
        return at(self.numbers, jnp.where(repeats, entry, len(self.numbers) - 1))

    def pair(self, start: Any, middle: Any, stop: Any) -> Any:
        """The number of two words in a row: that of their joint string, plus the first's length."""
        whole = self.number(start, stop)
        return jnp.where(whole == UNIQUE, UNIQUE, whole + (middle - start))


def at(table: Array, index: Any) -> Array:
    """Look up one cell inside a kernel, or many outside."""
    return get(table, index) if jnp.ndim(index) == 0 else take(table, index)


@functools.lru_cache(2)
def index_substrings(data: Utterances, pairs: bool) -> Substrings:
    """Extend the repeated substrings by a symbol at a time.

    With `pairs` they may begin and end with an edge, and each leaves numbers free for its splits.
    """
    stream = data.stream.astype(np.int64)
    starts = np.flatnonzero((stream != EDGE) | pairs)
    kinds, found = np.zeros(len(starts), np.int64), []
    counters, entries, length = UNIQUE + 1, 0, 0
    while len(starts):
        kinds = pd.factorize(kinds * (len(data.alphabet) + 1) + stream[starts + length])[0]
        repeats, length = np.bincount(kinds) > 1, length + 1
        starts, kinds = starts[repeats[kinds]], (np.cumsum(repeats) - 1)[kinds[repeats[kinds]]]
        stride = length if pairs else 1
        found.append((starts.astype(np.uint32), (counters + stride * kinds).astype(np.uint32)))
        counters, entries = counters + stride * int(repeats.sum()), entries + len(starts)
        if max(counters, entries) > MAX_ENTRIES:
            raise InputError(
                f"{data.name} repeats so many long stretches that its index is over the limit of "
                f"{MAX_ENTRIES:,} entries. Cut it into shorter utterances."
            )
        if pairs:
            is_open = (stream[starts + length - 1] != EDGE) | (length == 1)
            is_open &= starts + length < len(stream)
        else:
            is_open = stream[starts + length] != EDGE
        starts, kinds = starts[is_open], kinds[is_open]
    places, edges = bucket(len(stream) + 1, 4096), np.flatnonzero(stream == EDGE)
    depths = np.zeros(places + 1, np.uint32)
    for starts, _ in found:
        depths[starts + 1] += 1
    offsets = np.cumsum(depths, dtype=np.uint32)
    numbers = np.full(bucket(entries + 1, 2**15), UNIQUE, np.uint32)
    for length, (starts, each) in enumerate(found):
        numbers[offsets[starts] + length] = each
    fields: Any = (
        np.uint32(len(stream)),
        pad(~data.is_fixed, places),
        pad(stream == EDGE, places),
        offsets,
        numbers,
        *np.array([len(data), len(data.alphabet)], float_type()),
    )
    return Substrings(*fields, bucket(counters, 2**15), bucket(int(np.diff(edges).max()), 128))  # type: ignore[call-arg]
