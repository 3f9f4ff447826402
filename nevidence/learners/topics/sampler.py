"""A sweep of collapsed Gibbs sampling that visits only the topics that each word has.

With c_k = (n_dk + alpha) / (n_k + V beta), a token's chance of topic k is in proportion to
n_kw c_k + beta c_k. The first term is zero for all but a few topics, and the sum of the second
is kept up to date and seldom drawn from (Yao, Mimno & McCallum 2009). A token's present topic is
tried first, so that one that stays writes nothing.
"""

import itertools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, UInt32

from nevidence.loops import get, put, pytree, scalar_kernel, when

ZERO: Any = np.uint32(0)
ONE: Any = np.uint32(1)
BLOCK = np.uint32(4)  # Loops take this many slots a turn, which saves mispredicted branches.
NO_TOPIC = np.uint32(2**20)


class Items(NamedTuple):
    """What takes a topic, by document: tokens, or groups of `sizes` tokens of one word."""

    words: UInt32[Array, " item"]
    starts: UInt32[Array, " document+1"]
    sizes: Int[Array, " item"] | None = None


class Assignment(NamedTuple):
    """Each item's topic, with the counts n_k, n_dk and n_kw that follow.

    A word has `counts[j]` tokens in topic `topics[j]`, for j from its first slot up to its entry
    in `ends`. Its spare slots have a count of zero, and `NO_TOPIC`. So has the very last slot,
    which takes the writes that a move does not need.
    """

    by_item: UInt32[Array, " item"]
    by_topic: Int[Array, " topic"]
    by_document: Int[Array, " document*topic"]
    topics: UInt32[Array, " slot"]
    counts: Int[Array, " slot"]
    ends: UInt32[Array, " word"]


class _Work(NamedTuple):
    found: Assignment
    factors: Float[Array, " topic"]  # The document's c_k.
    factor_sum: Float[Array, ""]


class _Draw(NamedTuple):
    next_item: UInt32[Array, ""]
    offset: UInt32[Array, ""]  # The slots read so far for the next item.
    listed: Float[Array, ""]  # The weight in those slots, of topics other than the item's own.
    own: UInt32[Array, ""]  # The slot of its own.
    excess: Float[Array, ""]  # How far the draw passes the weight of staying.


@pytree
class Sweep:
    """Draws each item's topic in turn, given all the others'.

    For tokens this is the exact Gibbs sweep. Groups serve the search for a start: each moves as
    one, by a token's chances, and may begin in `NO_TOPIC`.

    Attributes:
        firsts: Each word's first slot. See `room_for`.
        uniforms: The random number that each item uses.
        squared: Whether the chances are squared. A sweep of tokens leaves it out.
    """

    items: Items
    firsts: UInt32[Array, " word"]
    uniforms: Float[Array, " item"]
    alpha: Float[Array, ""]
    beta: Float[Array, ""]
    squared: Bool[Array, ""] | None = None

    def __call__(self, found: Assignment) -> Assignment:
        return scalar_kernel(Sweep._documents)(self, found)

    def _documents(self, found: Assignment) -> Assignment:
        num_topics, zero = np.uint32(len(found.by_topic)), jnp.zeros_like(self.alpha)

        def document(index: Array, work: _Work) -> _Work:
            row, found = index * num_topics, work.found

            def prepare(topic: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
                value = self._factor(found, row, topic)
                return put(carry[0], topic, value), carry[1] + value

            prepared = jax.lax.fori_loop(ZERO, num_topics, prepare, (work.factors, zero))
            stop = get(self.items.starts, index + 1)

            def to_next_move(carry: tuple[Array, _Work]) -> tuple[Array, _Work]:
                draw = self._next_mover(carry[1], row, carry[0], stop)
                return draw.next_item, self._move(carry[1], row, draw)

            carry = get(self.items.starts, index), _Work(found, *prepared)
            return jax.lax.while_loop(lambda carry: carry[0] < stop, to_next_move, carry)[1]

        work = _Work(found, jnp.zeros(num_topics, zero.dtype), zero)
        return jax.lax.fori_loop(ZERO, np.uint32(len(self.items.starts) - 1), document, work).found

    def _next_mover(self, work: _Work, row: Array, item: Array, stop: Array) -> _Draw:
        """Pass the items that stay. A turn reads one block of slots, as nested loops cost more."""
        found, floor = work.found, self._raised(self.beta)

        def turn(draw: _Draw) -> _Draw:
            word, old, size, placed = self._item(found, draw.next_item)
            slots, resumed = _block(get(self.firsts, word) + draw.offset), draw.offset > 0
            listed = draw.listed * resumed + sum(self._listed(work, old, slot) for slot in slots)
            own = draw.own * resumed + sum(j * (get(found.topics, j) == old) for j in slots)
            others = listed + floor * (work.factor_sum - get(work.factors, old) * placed)
            stay = self._above_floor(get(found.counts, own) - size) + floor
            stay = jnp.where(placed, stay * self._factor(found, row, old, size), 0)
            excess = get(self.uniforms, draw.next_item) * (stay + others) - stay
            done = slots[-1] + ONE >= get(found.ends, word)
            offset = (draw.offset + BLOCK) * ~done
            return _Draw(draw.next_item + done, offset, listed, own, excess)

        def goes_on(draw: _Draw) -> Array:
            return (draw.next_item < stop) & ((draw.excess < 0) | (draw.offset > 0))

        zero = jnp.zeros_like(floor)
        return jax.lax.while_loop(goes_on, turn, _Draw(item, ZERO, zero, ZERO, zero - 1))

    def _destination(self, work: _Work, word: Array, old: Array, excess: Array) -> Any:
        """The topic that a draw falls on, and its slot, which may be the first spare one."""
        topics, num_topics = work.found.topics, np.uint32(len(work.factors))
        first, end = get(self.firsts, word), get(work.found.ends, word)

        def unlisted(topic: Array) -> Array:
            is_other = _differs(topic, old, excess.dtype) * (topic < num_topics)
            return self._raised(self.beta) * get(work.factors, topic) * is_other

        slot, rest = _spend(excess, first, end, lambda slot: self._listed(work, old, slot))
        topic, _ = _spend(rest, ZERO, num_topics, unlisted)
        new = jnp.where(rest < 0, get(topics, slot), topic)
        return new, jax.lax.while_loop(
            lambda slot: (slot < end) & (get(topics, slot) != new),
            lambda slot: slot + ONE,
            jnp.where(rest < 0, slot, first),
        )

    def _move(self, work: _Work, row: Array, draw: _Draw) -> _Work:
        """Move the item just drawn for. If it empties a slot, the word's last slot fills that."""
        found, item, scrap = work.found, draw.next_item - ONE, np.uint32(len(work.found.topics) - 1)
        word, old, size, placed = self._item(found, item)
        new, slot = self._destination(work, word, old, draw.excess)
        own = jnp.where(placed, draw.own, scrap)
        joined, left = get(found.counts, slot) + size, get(found.counts, own) - size
        last = jnp.maximum(get(found.ends, word), slot + ONE) - ONE
        last_topic = jnp.where(last == slot, new, get(found.topics, last))
        last_count = jnp.where(last == slot, joined, get(found.counts, last))
        slots = slot, own, jnp.where(left == 0, last, scrap)
        topics = new, jnp.where(left == 0, last_topic, old), NO_TOPIC
        counts = joined, jnp.where(left == 0, last_count, left), np.int32(0)
        end = last + (left != 0)

        pair, changes = (jnp.where(placed, old, new), new), (-size * placed, size)
        in_topic = [get(found.by_topic, k) + n for k, n in zip(pair, changes, strict=True)]
        in_row = [get(found.by_document, row + k) + n for k, n in zip(pair, changes, strict=True)]
        factors = [*map(self._ratio, in_row, in_topic)]
        gains = [factor - get(work.factors, k) for k, factor in zip(pair, factors, strict=True)]
        factor_sum = work.factor_sum + gains[0] * placed + gains[1]

        def write(work: _Work) -> _Work:
            found = Assignment(
                put(work.found.by_item, item, new),
                _put_each(work.found.by_topic, pair, in_topic),
                _put_each(work.found.by_document, [row + k for k in pair], in_row),
                _put_each(work.found.topics, slots, topics),
                _put_each(work.found.counts, slots, counts),
                put(work.found.ends, word, end),
            )
            return _Work(found, _put_each(work.factors, pair, factors), factor_sum)

        # Rounding can carry a draw past the last topic, which may be the item's own.
        return when((draw.excess >= 0) & (new != old), write, work)

    def _item(self, found: Assignment, item: Array) -> tuple[Array, Array, Any, Any]:
        """An item's word, topic and size, and whether it has a topic."""
        word, topic = get(self.items.words, item), get(found.by_item, item)
        if self.items.sizes is None:
            return word, topic, np.int32(1), np.True_
        return word, topic, get(self.items.sizes, item), topic != NO_TOPIC

    def _listed(self, work: _Work, old: Array, slot: Array) -> Array:
        topic = get(work.found.topics, slot)
        weight = self._above_floor(get(work.found.counts, slot)) * get(work.factors, topic)
        return weight * _differs(topic, old, weight.dtype)

    def _factor(self, found: Assignment, row: Array, topic: Array, less: Any = 0) -> Array:
        counts = get(found.by_document, row + topic), get(found.by_topic, topic)
        return self._ratio(counts[0] - less, counts[1] - less)

    def _ratio(self, in_document: Array, in_topic: Array) -> Array:
        return self._raised((in_document + self.alpha) / (in_topic + self.beta * len(self.firsts)))

    def _raised(self, value: Array) -> Array:
        return value if self.squared is None else value * jnp.where(self.squared, value, 1)

    def _above_floor(self, count: Array) -> Array:
        """`_raised(count + beta) - _raised(beta)`."""
        count = count.astype(self.beta.dtype)
        if self.squared is None:
            return count
        return count * jnp.where(self.squared, count + 2 * self.beta, 1)


def room_for(frequencies: Int[np.ndarray, " word"], topics: int) -> Int[np.ndarray, " word"]:
    """Each word's slots, in whole blocks. A token joins its new topic before it leaves the old."""
    return -(-np.minimum(frequencies + 1, topics) // int(BLOCK)) * int(BLOCK)


def _differs(topic: Array, other: Array, dtype: Any) -> Array:
    """1 or 0, by arithmetic. A comparison would become a branch, and be mispredicted."""
    return jnp.minimum((topic ^ other).astype(jnp.int32).astype(dtype), 1)


def _block(start: Array) -> list[Array]:
    return [start + offset for offset in np.arange(BLOCK, dtype=np.uint32)]


def _put_each(array: Array, indices: Sequence[Any], values: Sequence[Any]) -> Array:
    for index, value in zip(indices, values, strict=True):
        array = put(array, index, value)
    return array


def _spend(
    amount: Array, start: Any, stop: Any, cost: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """Take costs from an amount until it is negative: the last index taken, and what is left."""

    def take(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        index, rest = carry
        *totals, whole = itertools.accumulate(map(cost, _block(index)))
        return index + ONE + sum((rest >= t).astype(ONE.dtype) for t in totals), rest - whole

    after, rest = jax.lax.while_loop(lambda c: (c[0] < stop) & (c[1] >= 0), take, (start, amount))
    return jnp.minimum(after, stop) - ONE, rest
