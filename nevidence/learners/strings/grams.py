"""Count the n-grams that occur, as a trie."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from nevidence.errors import InputError
from nevidence.loops import bucket, pytree, static, take
from nevidence.parameters import float_type
from nevidence.tasks.strings import Strings

MAX_GRAMS = 200_000_000
CHUNK = 1 << 20
ROOT, FIRST_SYMBOL = 0, 2


@pytree
class Trie:
    """Nodes in order of length, then of parent, then of last symbol.

    Each length begins with its opening, the context of a string's first symbol. The first opening
    is the root, whose children are all the symbols. The last node stands for any unseen gram, and
    the last context for it and for any other node past the end of `firsts`.

    Attributes:
        symbols: Each node's last symbol.
        firsts: Each context's first child.
        followers: Its number of children.
        kinds: The number of symbols, with the end.
    """

    symbols: Int[Array, " node"]
    firsts: Int[Array, " context"]
    followers: Int[Array, " context"]
    openings: Int[Array, " order"]
    kinds: int = static()

    def find(self, context: Int[Array, "*n"], symbol: Int[Array, "*n"]) -> Int[Array, "*n"]:
        """The context's child, by binary search."""
        first, steps = take(self.firsts, context), self.kinds.bit_length()
        stop = first + take(self.followers, context)

        def halve(step: Array, node: Array) -> Array:
            later = node + (1 << (steps - 1 - step)).astype(node.dtype)
            fits = (later < stop) & (take(self.symbols, jnp.minimum(later, stop)) <= symbol)
            return jnp.where(fits, later, node)

        node = jax.lax.fori_loop(0, steps, halve, first)
        is_seen = (node < stop) & (take(self.symbols, node) == symbol)
        return jnp.where(is_seen, node, len(self.symbols) - 1)


class Counted(NamedTuple):
    """Each node's parent and count, and the sum of the counts of each context's children."""

    trie: Trie
    parents: Int[Array, " node"]
    counts: Float[Array, " node"]
    totals: Float[Array, " context"]


def count_grams(data: Strings, order: int, continuations: bool) -> Counted:
    """Grams of 1 to `order` symbols. Each symbol, and each string's end, ends one of each length.

    With `continuations`, a gram under `order` counts the kinds of symbol that precede it.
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
    counts: list[np.ndarray] = [np.zeros(len(keys[-1]))]
    sizes = stream.sizes
    for part, first, stop in zip(grams, edges, edges[1:], strict=False):
        weights = np.repeat(data.counts[first:stop].astype(float), sizes[first:stop])
        np.add.at(counts[0], part, weights)
    for shorter, below in zip(suffixes[::-1], keys[-2::-1], strict=True):
        counts.insert(0, np.bincount(shorter, None if continuations else counts[0], len(below)))
    return _assemble(keys, counts, kinds)


def _assemble(keys: list[np.ndarray], tallies: list[np.ndarray], kinds: int) -> Counted:
    """All lengths in one set of arrays, so that the code to compile is the same for any order."""
    openings = np.cumsum([0, 1, *(len(each) + 1 for each in keys)])
    nodes, contexts = bucket(int(openings[-1]) + 1, 1024), bucket(int(openings[-2]) + 1, 1024)
    symbols, parents = np.zeros((2, nodes), np.int32)
    firsts, followers = np.zeros((2, contexts), np.int32)
    counts, totals = np.zeros(nodes, float_type()), np.zeros(contexts, float_type())
    for length, (found, tally) in enumerate(zip(keys, tallies, strict=True)):
        below, here, above = openings[length : length + 3]
        context, symbols[here + 1 : above] = np.divmod(found, kinds)
        parents[here + 1 : above], counts[here + 1 : above] = below + context, tally
        followers[below:here] = sizes = np.bincount(context, minlength=here - below)
        firsts[below:here] = here + 1 + sizes.cumsum() - sizes
        totals[below:here] = np.bincount(context, tally, here - below)
    trie = Trie(symbols, firsts, followers, openings[:-2].astype(np.int32), kinds)  # type: ignore[arg-type]
    return Counted(trie, parents, counts, totals)  # type: ignore[arg-type]


def _lengthen(
    grams: list[np.ndarray], symbols: list[np.ndarray], kinds: int
) -> tuple[np.ndarray, np.ndarray]:
    """Replace the gram that ends at each place with the one that is a symbol longer.

    Returns each new gram as context × kinds + symbol, and the old gram that is its suffix.
    Context 0 is the opening, and context g + 1 the old gram g.
    Working in chunks keeps the wide keys small beside the corpus.
    """
    keys, suffixes = [], []
    for index, (old, part) in enumerate(zip(grams, symbols, strict=True)):
        contexts = np.roll(np.where(part == kinds - 1, 0, old + 1), 1)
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
