"""Word segmentation in which each word depends on the one before."""

import dataclasses
from typing import ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.draws import seed_of, uniform
from nevidence.errors import whole_number
from nevidence.learners.segmentation import base
from nevidence.learners.segmentation.seating import Franchise, Move, Seating, Stirling, stirling
from nevidence.learners.segmentation.substrings import Substrings, index_substrings
from nevidence.loops import get, scalar_kernel, when
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.utterances import Utterances


class Bigrams(NamedTuple):
    """A segmentation, and the counts of its words and pairs."""

    boundaries: base.Boundaries
    seating: Seating


Encoded = tuple[Substrings, Stirling]


class BigramSegmenter(base.LexicalSegmenter):
    """A hierarchical Dirichlet process over pairs of words (Goldwater, Griffiths & Johnson 2009):

    P(w | v) = (n_vw + b P1(w)) / (n_v + b),    P1(w) = (t_w + a base(w)) / (t + a),

    where t_w counts the times that w was drawn from the lexicon P1. An utterance's edge is a word
    with the base probability `edge`; the others have (1 - edge) P0(w).

    Attributes:
        concentration: a, the readiness to make up words.
        pair_concentration: b, the readiness to make up pairs.
        stop: The chance that a new word ends after each symbol.
        edge: The base probability of an edge.
        max_tables: Room for one pair's draws from the lexicon. `learn` adds more when needed.
    """

    usual_sweeps: ClassVar[int] = 10_000
    has_pairs: ClassVar[bool] = True
    concentration: Scalar = parameter(3000.0, positive=True)
    pair_concentration: Scalar = parameter(100.0, positive=True)
    stop: Scalar = parameter(0.2, positive=True, high=0.999)
    edge: Scalar = parameter(0.5, positive=True, high=0.999)
    max_tables: int = eqx.field(default=256, static=True, kw_only=True)

    def __check_init__(self) -> None:
        whole_number("max_tables", self.max_tables, 2, 1_000_000)

    def encode(self, data: Utterances) -> Encoded:
        return index_substrings(data, self.has_pairs), stirling(data, int(self.max_tables))

    def init(self, encoded: Encoded, key: PRNGKeyArray) -> Bigrams:
        first, second = jax.random.split(key)
        boundaries = base.random_boundaries(encoded[0], first)
        seating = _seat(self._franchise(encoded), base.following(boundaries), seed_of(second))
        return Bigrams(boundaries, seating)

    def sweep(
        self, state: Bigrams, encoded: Encoded, key: PRNGKeyArray, time: Int[Array, ""]
    ) -> Bigrams:
        keys, franchise = jax.random.split(key, 3), self._franchise(encoded)
        after, thresholds = (
            base.following(state.boundaries),
            self.thresholds(encoded[0], keys[0], time),
        )
        boundaries, seating = _flip(franchise, state, after, thresholds, seed_of(keys[1]))
        seating = _reseat(franchise, base.following(boundaries), seating, seed_of(keys[2]))
        return Bigrams(boundaries, seating)

    def objective(self, state: Bigrams, encoded: Encoded) -> Float[Array, ""]:
        """The log probability of the words and of each pair's number of tables."""
        franchise, seating = self._franchise(encoded), state.seating
        start = jnp.arange(len(state.boundaries), dtype=jnp.uint32)
        after = base.following(state.boundaries)
        pair = franchise.customer(start, after, after[after])
        customers, tables, before, after_any, drawn = (
            base.tokens_like(*each)
            for each in (
                (seating.tokens, pair.number),
                (seating.tables, pair.number),
                (seating.tokens, pair.context),
                (seating.tokens, pair.word),
                (seating.tables, pair.word),
            )
        )
        log_pair = jnp.log(self.pair_concentration)
        shares = encoded[1].log_count(customers, tables) / customers
        shares += base.log_repeats(franchise.log_new[pair.length], drawn) / after_any
        shares -= base.log_repeats(log_pair, before) / before
        total = jnp.sum(shares, where=state.boundaries & (start + 1 < encoded[0].size))
        lexicon = base.log_repeats(jnp.log(self.concentration), seating.all_tables)
        return total + seating.all_tables * log_pair - lexicon

    def predict(self, state: Bigrams, query: base.Candidates) -> Float[Array, " word"]:
        known = jnp.log(query.look_up(state.seating.tables, state.boundaries))
        new = self._log_new(query.length, query.alphabet)
        return jnp.logaddexp(known, new) - jnp.log(state.seating.all_tables + self.concentration)

    def enlarged(self, state: Bigrams) -> Self | None:
        is_full = state.seating.most_tables >= self.max_tables
        return dataclasses.replace(self, max_tables=4 * self.max_tables) if is_full else None

    def _log_new(self, length: Array, alphabet: Array) -> Array:
        """log(a base(w)), where the length 0 stands for an edge."""
        word = jnp.log1p(-self.edge) + self.log_spelling(length, alphabet)
        return jnp.log(self.concentration) + jnp.where(length > 0, word, jnp.log(self.edge))

    def _franchise(self, encoded: Encoded) -> Franchise:
        log_new = self._log_new(jnp.arange(encoded[0].longest), encoded[0].alphabet)
        concentrations = self.concentration, self.pair_concentration
        return Franchise(encoded[0], encoded[1].alone, log_new, jnp.exp(log_new), *concentrations)


def _each_pair(
    franchise: Franchise, after: Array, seating: Seating, seed: Array, signs: tuple[int, ...]
) -> Seating:
    """Have each pair of words leave (-1) or take a seat (1), as `signs` say."""

    def move(carry: tuple[Array, Seating]) -> tuple[Array, Seating]:
        start, seating = carry
        middle = get(after, start)
        pair = franchise.customer(start, middle, get(after, middle))
        moves = [(pair, sign, uniform(seed, 2 * start + i)) for i, sign in enumerate(signs)]
        flags = franchise.weigh(seating, moves)[1]
        # A condition that XLA could foresee would cost `when` its loop.
        changes = (flags == 1) | (flags == 2) if sum(signs) == 0 else start < middle
        return middle, when(changes, lambda each: each.after(moves, flags), seating)

    first = jnp.uint32(0), seating
    return jax.lax.while_loop(lambda carry: carry[0] + 1 < franchise.index.size, move, first)[1]


@scalar_kernel
def _seat(franchise: Franchise, after: Array, seed: Array) -> Seating:
    zeros, zero = jnp.zeros(franchise.index.counters, jnp.int32), jnp.int32(0)
    return _each_pair(franchise, after, Seating(zeros, zeros, zero, zero), seed, (1,))


@scalar_kernel
def _reseat(franchise: Franchise, after: Array, seating: Seating, seed: Array) -> Seating:
    return _each_pair(franchise, after, seating, seed, (-1, 1))


@scalar_kernel
def _flip(
    franchise: Franchise, state: Bigrams, after: Array, thresholds: Array, seed: Array
) -> tuple[base.Boundaries, Seating]:
    """Offer each boundary a flip, with new seats for its pairs.

    A flip is accepted by Barker's rule, on the probabilities of the pairs as they are seated in
    turn. This leaves the exact posterior invariant.
    """

    def moves(places: base.Places, sign: int) -> list[Move]:
        earlier, start, place, stop, later = places
        joined = [(earlier, start, stop), (start, stop, later)]
        split = [(earlier, start, place), (start, place, stop), (place, stop, later)]
        old, new = (joined, split)[::sign]
        steps = [(each, -1) for each in old[::-1]] + [(each, 1) for each in new]
        return [
            (franchise.customer(*each), way, uniform(seed, 5 * place + i))
            for i, (each, way) in enumerate(steps)
        ]

    def decide(seating: Seating, was: Array, places: base.Places) -> Array:
        def offer(sign: int) -> Array:
            log_odds, flags = franchise.weigh(seating, moves(places, sign))
            return jnp.where(log_odds > sign * get(thresholds, places[2]), flags | 1 << 5, 0)

        return jax.lax.cond(was, lambda: offer(-1), lambda: offer(1))

    def flip(seating: Seating, was: Array, places: base.Places, flags: Array) -> Seating:
        either = jax.tree.map(
            lambda *both: jnp.where(was, *both), moves(places, -1), moves(places, 1)
        )
        return seating.after(either, flags)

    return base.walk(franchise.index, state.boundaries, after, state.seating, decide, flip)
