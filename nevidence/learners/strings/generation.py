"""Strings from any predictor of symbols: a sample, or the most probable.

Both grow many prefixes at once through one compiled call, whose shape depends on the model alone.
"""

import itertools
from typing import Any

import jax
import numpy as np
from jaxtyping import Array, Float, Int

from nevidence.errors import LearningError
from nevidence.learners.strings.base import String

BATCH = 512
BATCH_CELLS = 1 << 20
MAX_PREFIXES = 1_000_000
MAX_CELLS = 500_000_000
MAX_WAITING = 20_000_000
MAX_CONTEXT_BYTES = 1 << 30
TIE = 1e-4  # Log probabilities this close, as a share of their size, may differ only by rounding.


class Grower:
    """A model at one state. `context` and `expected` are those of the empty prefix, as one row."""

    def __init__(self, learner: Any, state: Any) -> None:
        self.name, self.model = type(learner).__name__, jax.device_put((learner, state))
        self.context, self.expected = self._fetch(_begin(*self.model), 1)
        self.end = self.expected.shape[1] - 1
        self.batch = int(np.clip(BATCH_CELLS // (self.end + 1), 1, BATCH))

    def grow(
        self, contexts: Any, rows: Int[np.ndarray, " row"], symbols: Int[np.ndarray, " row"]
    ) -> tuple[Any, Float[np.ndarray, "row symbol+1"]]:
        """Add a symbol to at most `batch` rows: their new contexts, and what each expects."""
        filled = np.minimum(np.arange(self.batch), len(rows) - 1)
        chosen = jax.tree.map(lambda leaf: leaf[rows[filled]], contexts)
        return self._fetch(_grow(*self.model, chosen, symbols[filled].astype(np.int32)), len(rows))

    def _fetch(self, result: Any, size: int) -> tuple[Any, np.ndarray]:
        contexts, expected = jax.tree.map(lambda leaf: np.asarray(leaf)[:size], result)
        if not np.isfinite(expected.max(1)).all():
            raise LearningError(f"{self.name} has no defined probabilities for the next symbol.")
        return contexts, expected.astype(float)


@jax.jit
def _begin(learner: Any, state: Any) -> tuple[Any, Array]:
    context = learner.first_context(state)
    return jax.tree.map(lambda leaf: leaf[None], (context, learner.expect(state, context)))


@jax.jit
def _grow(learner: Any, state: Any, contexts: Any, symbols: Array) -> tuple[Any, Array]:
    def one(context: Any, symbol: Array) -> tuple[Any, Array]:
        context = learner.next_context(state, context, symbol)
        return context, learner.expect(state, context)

    return jax.vmap(one)(contexts, symbols)


def sample(grower: Grower, size: int, seed: int, longest: int) -> list[String]:
    """Independent strings, in the order drawn, less those over `longest` symbols."""
    random, found = np.random.default_rng(seed), []
    for first in range(0, size, 32 * grower.batch):
        found += _sample_group(grower, min(32 * grower.batch, size - first), random, longest)
    return found


def _sample_group(
    grower: Grower, size: int, random: np.random.Generator, longest: int
) -> list[String]:
    def choose(expected: np.ndarray, count: int) -> np.ndarray:
        edges = np.exp(expected).cumsum(1)
        return (edges <= random.random((count, 1)) * edges[:, -1:]).sum(1)

    contexts = jax.tree.map(lambda leaf: np.repeat(leaf, size, 0), grower.context)
    alive, symbols, history = np.arange(size), choose(grower.expected, size), []
    for length in range(longest + 1):
        alive, symbols = alive[symbols != grower.end], symbols[symbols != grower.end]
        history.append(np.stack([alive, symbols]))
        if length == longest or not len(alive):
            break
        for first in range(0, len(alive), grower.batch):
            part = slice(first, first + grower.batch)
            grown, expected = grower.grow(contexts, alive[part], symbols[part])
            _store(contexts, alive[part], grown)
            symbols[part] = choose(expected, len(expected))
    owners, symbols = np.concatenate(history, 1)
    flat = symbols[np.argsort(owners, kind="stable")].tolist()
    edges = itertools.pairwise([0, *np.bincount(owners, minlength=size).cumsum().tolist()])
    return [tuple(flat[a:b]) for a, b in edges if b - a <= longest]


def most_probable(grower: Grower, count: int, longest: int) -> list[String]:
    """Best-first search, which is exact because no string is more probable than its prefix.

    It ends when every waiting prefix is less probable than the `count`th best whole string.
    """
    search = _Search(grower, count, longest)
    while len(search.scores):
        search.advance()
    return [*map(search.spell, np.flatnonzero(search.whole[: search.size] >= search.bar).tolist())]


class _Search:
    """Grown prefixes are numbered, from the empty one.

    A waiting prefix has a log probability in `scores`, and parent × symbols + symbol in `waiting`.
    """

    def __init__(self, grower: Grower, count: int, longest: int) -> None:
        self.grower, self.count, self.longest = grower, count, longest
        each = max(1, sum(leaf.nbytes for leaf in jax.tree.leaves(grower.context)))
        self.room = room = min(MAX_PREFIXES, MAX_CELLS // grower.end, MAX_CONTEXT_BYTES // each)
        self.contexts = jax.tree.map(
            lambda leaf: np.empty((room, *leaf.shape[1:]), leaf.dtype), grower.context
        )
        self.origins, self.lengths = np.zeros((2, room), int)
        self.whole, self.best = np.empty(room), np.empty(0)
        self.size, self.bar = 0, -np.finfo(float).max
        self.scores, self.waiting = self._record(grower.context, grower.expected)

    def advance(self) -> None:
        """Grow the best prefixes: more at a time as the queue lengthens, to sort it seldom."""
        batch, is_next = self.grower.batch, np.zeros(len(self.scores), bool)
        most = min(len(self.scores), max(batch, self.size // 4))
        chosen = np.argpartition(-self.scores, most - 1)[:most]
        is_next[chosen] = True
        parts = [(self.scores[~is_next], self.waiting[~is_next])]
        for part in np.split(chosen, range(batch, most, batch)):
            new = slice(self.size, self.size + len(part))
            if new.stop > self.room or sum(len(each) for each, _ in parts) > MAX_WAITING:
                raise LearningError(
                    f"{self.grower.name} spreads its probability too thinly: its {self.count:,} "
                    f"most probable strings are not settled after {self.size:,} prefixes. "
                    "Ask for fewer or shorter strings."
                )
            parents, symbols = np.divmod(self.waiting[part], self.grower.end)
            self.origins[new], self.lengths[new] = self.waiting[part], self.lengths[parents] + 1
            contexts, expected = self.grower.grow(self.contexts, parents, symbols)
            parts.append(self._record(contexts, self.scores[part, None] + expected))
        scores, waiting = map(np.concatenate, zip(*parts, strict=True))
        self.scores, self.waiting = scores[scores >= self.bar], waiting[scores >= self.bar]

    def _record(self, contexts: Any, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Keep newly grown prefixes, and return those of their children that may yet matter."""
        new, end = slice(self.size, self.size + len(scores)), self.grower.end
        _store(self.contexts, new, contexts)
        self.size, self.whole[new] = new.stop, scores[:, end]
        self.best = np.sort(np.concatenate([self.best, scores[:, end]]))[-self.count :]
        if len(self.best) == self.count:
            self.bar = max(self.bar, self.best[0] - TIE * (1 + abs(self.best[0])))
        is_open = (scores[:, :end] >= self.bar) & (self.lengths[new, None] < self.longest)
        return scores[:, :end][is_open], new.start * end + np.flatnonzero(is_open)

    def spell(self, prefix: int) -> String:
        symbols = []
        while prefix:
            prefix, symbol = divmod(int(self.origins[prefix]), self.grower.end)
            symbols.append(symbol)
        return tuple(symbols[::-1])


def _store(contexts: Any, rows: Any, values: Any) -> None:
    for leaf, value in zip(jax.tree.leaves(contexts), jax.tree.leaves(values), strict=True):
        leaf[rows] = value
