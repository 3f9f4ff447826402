"""The Chinese restaurant franchise of a bigram model, as counts alone.

Each word has a restaurant, whose customers are the words that follow it. Only the number of
customers n and of tables t is kept for each pair. Given those, a customer sits alone with the
probability s(n - 1, t - 1) / s(n, t), where s are the Stirling numbers of the first kind.
"""

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, Int, UInt32

from nevidence.errors import InputError
from nevidence.learners.segmentation.substrings import MAX_ENTRIES, UNIQUE, Substrings, at
from nevidence.loops import add_each, bucket, get, pytree
from nevidence.parameters import float_type
from nevidence.tasks.utterances import Utterances


class Stirling(NamedTuple):
    """log(s(n, t) / (n - 1)!), and the probability that a customer sits alone."""

    log_ratio: Float[Array, "customers tables"]
    alone: Float[Array, "customers tables"]

    def log_count(self, customers: Array, tables: Array) -> Array:
        return jnp.asarray(self.log_ratio).at[customers, tables].get(mode="clip") + gammaln(
            customers
        )


@functools.lru_cache(1)
def stirling(data: Utterances, max_tables: int) -> Stirling:
    """A pair of words occurs no more often than the two symbols at its joint."""
    joints = data.stream[:-1].astype(np.int64) * (len(data.alphabet) + 1) + data.stream[1:]
    rows = bucket(int(np.unique_counts(joints).counts.max()) + 1, 512)
    columns = min(rows, max_tables)
    if rows * columns > MAX_ENTRIES:
        raise InputError(
            f"{data.name} has pairs so frequent that seating them is over the limit of "
            f"{MAX_ENTRIES:,} cells. Use a part of it, or a lower pair_concentration."
        )
    logs, alone = np.zeros((2, rows, columns), float_type())
    row = np.where(np.arange(columns) == 1, 0, -np.inf)
    for n in range(2, rows):
        real = slice(1, min(n + 1, columns))
        opened = row[: real.stop - 1] - np.log(n - 1)
        row[real] = logs[n, real] = np.logaddexp(row[real], opened)
        alone[n, real] = np.exp(opened - row[real])
    return Stirling(logs, alone)  # type: ignore[arg-type]


class Customer(NamedTuple):
    """The numbers of a pair and of its two words, and the second's length, or 0 for an edge."""

    number: UInt32[Array, ""]
    context: UInt32[Array, ""]
    word: UInt32[Array, ""]
    length: UInt32[Array, ""]


Move: TypeAlias = tuple[Customer, int, Float[Array, ""]]
"""A customer, whether it takes a seat (1) or leaves (-1), and a uniform draw."""


class Seating(NamedTuple):
    """Counts under the numbers of words and of pairs. A word's tables are in all restaurants."""

    tokens: Int[Array, " number"]
    tables: Int[Array, " number"]
    all_tables: Int[Array, ""]
    most_tables: Int[Array, ""]  # That one pair has ever had.

    def after(self, moves: Sequence[Move], flags: UInt32[Array, ""]) -> "Seating":
        """Make the moves. Bit i of `flags` says that move i opens or closes a table."""
        pairs, signs, _ = zip(*moves, strict=True)
        numbers, contexts, words, _ = zip(*pairs, strict=True)
        changes = [sign * (flags >> bit & 1).astype(jnp.int32) for bit, sign in enumerate(signs)]
        tokens = add_each(self.tokens, numbers + contexts, signs * 2)
        tables, most = add_each(self.tables, numbers + words, changes * 2), self.most_tables
        for number in numbers:
            most = jnp.maximum(most, (number != UNIQUE) * get(tables, number))
        return Seating(tokens, tables, self.all_tables + sum(changes), most)


@pytree
class Franchise:
    """All that the probabilities of seats depend on, besides the counts."""

    index: Substrings
    alone: Float[Array, "customers tables"]
    log_new: Float[Array, " length"]
    new: Float[Array, " length"]
    concentration: Any
    pair_concentration: Any

    def customer(self, start: Array, middle: Array, stop: Array) -> Customer:
        index = self.index
        words = index.number(start, middle), index.number(middle, stop)
        length = jnp.where(at(index.is_edge, middle), 0, stop - middle)
        return Customer(index.pair(start, middle, stop), *words, length)

    def weigh(self, seating: Seating, moves: Sequence[Move]) -> tuple[Array, UInt32[Array, ""]]:
        """Play the moves through without making them.

        Returns the log probability of the customers that come less that of those that go, each
        given the others present at the time, and the flags of `Seating.after`.
        """
        odds, log_part, flags = (
            jnp.ones_like(self.new[0]),
            jnp.zeros_like(self.new[0]),
            jnp.uint32(0),
        )
        made: list[tuple[Customer, int, Array]] = []

        def now(table: Array, pair: Customer, field: str, less: Any = 0) -> Array:
            number = getattr(pair, field)
            count = get(table, number) - less
            for other, customers, tables in made:
                change = tables if table is seating.tables else customers
                count += jnp.where(getattr(other, field) == number, change, 0)
            return jnp.where(number == UNIQUE, 0, count)

        for bit, (pair, sign, chance) in enumerate(moves):
            leaves, closes = int(sign < 0), jnp.int32(0)
            alike = now(seating.tokens, pair, "number", leaves)
            if leaves:
                tables = now(seating.tables, pair, "number").astype(jnp.uint32)
                alone = get(get(self.alone, alike.astype(jnp.uint32) + 1), tables)
                closes = ((alike == 0) | (chance < alone)).astype(jnp.int32)
            drawn = now(seating.tables, pair, "word", closes)
            all_tables = seating.all_tables + sum(each[2] for each in made) - closes
            # A long new word's weight underflows, so it goes in as a logarithm.
            log_part += sign * jnp.where(drawn > 0, 0, get(self.log_new, pair.length))
            fresh = jnp.where(drawn > 0, drawn + get(self.new, pair.length), 1)
            fresh *= self.pair_concentration / (all_tables + self.concentration)
            others = now(seating.tokens, pair, "context", leaves) + self.pair_concentration
            odds *= others / (alike + fresh) if leaves else (alike + fresh) / others
            changes = closes if leaves else (chance * (alike + fresh) <= fresh).astype(jnp.int32)
            flags |= changes.astype(jnp.uint32) << bit
            made.append((pair, sign, sign * changes))
        return jnp.log(odds) + log_part, flags
