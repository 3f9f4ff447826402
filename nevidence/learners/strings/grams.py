"""Count the n-grams that occur, as a trie with one level for each length."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from nevidence.errors import InputError
from nevidence.loops import bucket, pad
from nevidence.parameters import float_type
from nevidence.tasks.strings import Strings

MAX_GRAMS = 200_000_000
CHUNK = 1 << 20
START = 0


class Branches(NamedTuple):
    """The n-grams of one length, in order of context and then of last symbol.

    Context `START` comes before a string's first symbol. Context g + 1 is gram g of the level
    below. Above the first level, which lists all symbols, the last gram stands for any unseen one.
    """

    starts: Int[Array, " context+1"]
    symbols: Int[Array, " gram"]

    def find(self, context: Int[Array, "*n"], symbol: Int[Array, "*n"], kinds: int) -> Array:
        """The gram, by binary search among the at most `kinds` that continue the context."""
        first, stop, steps = self.starts[context], self.starts[context + 1], kinds.bit_length()

        def halve(step: Array, gram: Array) -> Array:
            later = gram + (1 << (steps - 1 - step)).astype(gram.dtype)
            fits = (later < stop) & (self.symbols.at[later].get(mode="clip") <= symbol)
            return jnp.where(fits, later, gram)

        gram = jax.lax.fori_loop(0, steps, halve, first)
        is_seen = (gram < stop) & (self.symbols[gram] == symbol)
        return jnp.where(is_seen, gram, len(self.symbols) - 1)


class Counted(NamedTuple):
    """A level's grams with their counts, and the sum of those for each context."""

    branches: Branches
    counts: Float[Array, " gram"]
    totals: Float[Array, " context"]


def count_grams(data: Strings, order: int, continuations: bool) -> list[Counted]:
    """The levels from 1 to `order`. Each symbol, and each string's end, ends one gram of each.

    With `continuations`, a gram below the top level counts the kinds of symbol that precede it.
    """
    kinds = len(data.alphabet) + 1
    stream = data.rows.with_member(kinds - 1)
    cuts = np.searchsorted(stream.starts, np.arange(0, len(stream.flat), CHUNK))
    edges = np.unique([*cuts, len(data)])
    symbols = np.split(stream.flat, stream.starts[edges[1:-1]])
    grams, keys, suffixes = list(symbols), [np.arange(kinds)], []
    for _ in range(order - 1):
        found, shorter = _lengthen(grams, symbols, kinds)
        keys.append(found)
        suffixes.append(shorter)
        if sum(map(len, keys)) > MAX_GRAMS:
            raise InputError(f"{data.name} has over {MAX_GRAMS:,} n-grams. Lower the order.")
    counts, sizes = [np.zeros(len(keys[-1]))], stream.sizes
    for part, first, stop in zip(grams, edges, edges[1:], strict=False):
        weights = np.repeat(data.counts[first:stop].astype(float), sizes[first:stop])
        np.add.at(counts[0], part, weights)
    for shorter, below in zip(suffixes[::-1], keys[-2::-1], strict=True):
        counts.insert(0, np.bincount(shorter, None if continuations else counts[0], len(below)))
    levels: list[Counted] = []
    for found, tally in zip(keys, counts, strict=True):
        room = bucket(len(found) + 1, 256) if levels else kinds
        contexts = len(levels[-1].counts) + 1 if levels else 1
        context, symbol = np.divmod(found, kinds)
        starts = np.concatenate([[0], np.bincount(context, minlength=contexts).cumsum()])
        branches = Branches(starts.astype(np.int32), pad(symbol, room, dtype=np.int32))  # type: ignore[arg-type]
        totals = np.bincount(context, tally, contexts).astype(float_type())
        levels.append(Counted(branches, pad(tally, room, dtype=float_type()), totals))  # type: ignore[arg-type]
    return levels


def _lengthen(
    grams: list[np.ndarray], symbols: list[np.ndarray], kinds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Replace the gram that ends at each place with the one that is a symbol longer.

    Returns each new gram as context × kinds + symbol, and the old gram that is its suffix.
    Working in chunks keeps the wide keys small beside the corpus.
    """
    keys, suffixes = [], []
    for index, (old, part) in enumerate(zip(grams, symbols, strict=True)):
        contexts = np.roll(np.where(part == kinds - 1, START, old + 1), 1)
        codes, found = pd.factorize(contexts.astype(np.int64) * kinds + part, size_hint=1 << 12)
        keys.append(found)
        suffixes.append(np.empty(len(found), np.int32))
        suffixes[-1][codes] = old
        grams[index] = codes.astype(np.int32)
    distinct, numbers = np.unique(np.concatenate(keys), return_inverse=True)
    shorter = np.empty(len(distinct), np.int32)
    shorter[numbers] = np.concatenate(suffixes)
    for index, own in enumerate(np.split(numbers, np.cumsum([*map(len, keys)])[:-1])):
        grams[index] = own.astype(np.int32)[grams[index]]
    return distinct, shorter
