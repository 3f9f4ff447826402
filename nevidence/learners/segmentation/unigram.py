"""Word segmentation with independent words."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from nevidence.learners.segmentation import base
from nevidence.learners.segmentation.substrings import UNIQUE, Substrings, index_substrings
from nevidence.loops import add_each, get, scalar_kernel
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.utterances import Utterances


class Lexicon(NamedTuple):
    """A segmentation, the tokens of each repeated substring in it, and all its tokens."""

    boundaries: base.Boundaries
    counts: Int[Array, " number"]
    tokens: Int[Array, ""]


class UnigramSegmenter(base.LexicalSegmenter):
    """Words come from one Dirichlet process: P(w) = (n_w + a P0(w)) / (n + a).

    Goldwater, Griffiths & Johnson (2009). Each word ends its utterance with a probability that
    has the prior Beta(end_prior / 2, end_prior / 2).

    Attributes:
        concentration: a, the readiness to make up words.
        stop: The chance that a new word ends after each symbol.
        end_prior: The weight of the prior on utterance ends.
    """

    usual_sweeps: ClassVar[int] = 2000
    has_pairs: ClassVar[bool] = False
    concentration: Scalar = parameter(20.0, positive=True)
    stop: Scalar = parameter(0.5, positive=True, high=0.999)
    end_prior: Scalar = parameter(2.0, positive=True)

    def encode(self, data: Utterances) -> Substrings:
        return index_substrings(data, self.has_pairs)

    def init(self, encoded: Substrings, key: PRNGKeyArray) -> Lexicon:
        boundaries = base.random_boundaries(encoded, key)
        is_word, number, _ = _tokens(encoded, boundaries)
        counts = jnp.zeros(encoded.counters, jnp.int32).at[number].add(is_word.astype(jnp.int32))
        return Lexicon(boundaries, counts, is_word.sum(dtype=jnp.int32))

    def sweep(
        self, state: Lexicon, encoded: Substrings, key: PRNGKeyArray, time: Int[Array, ""]
    ) -> Lexicon:
        log_new = self._log_new(jnp.arange(encoded.longest), encoded.alphabet)
        priors = log_new, jnp.exp(log_new), self.concentration, self.end_prior
        after, thresholds = base.following(state.boundaries), self.thresholds(encoded, key, time)
        return _sweep(state, after, encoded, thresholds, *priors)

    def objective(self, state: Lexicon, encoded: Substrings) -> Float[Array, ""]:
        is_word, number, length = _tokens(encoded, state.boundaries)
        alike, half = base.tokens_like(state.counts, number), self.end_prior / 2
        shares = base.log_repeats(self._log_new(length, encoded.alphabet), alike) / alike
        words = jnp.sum(shares, where=is_word)
        words -= base.log_repeats(jnp.log(self.concentration), state.tokens)
        ends = gammaln(encoded.utterances + half) + gammaln(
            state.tokens - encoded.utterances + half
        )
        return words + ends - 2 * gammaln(half) - base.log_repeats(jnp.log(2 * half), state.tokens)

    def predict(self, state: Lexicon, query: base.Candidates) -> Float[Array, " word"]:
        known = jnp.log(query.look_up(state.counts, state.boundaries))
        new = self._log_new(query.length, query.alphabet)
        return jnp.logaddexp(known, new) - jnp.log(state.tokens + self.concentration)

    def _log_new(self, length: Array, alphabet: Array) -> Array:
        return jnp.log(self.concentration) + self.log_spelling(length, alphabet)


def _tokens(index: Substrings, boundaries: base.Boundaries) -> tuple[Array, Array, Array]:
    """Whether a word starts at each place, and its number and length."""
    start, stop = jnp.arange(len(boundaries), dtype=jnp.uint32), base.following(boundaries)
    is_word = boundaries & ~index.is_edge & (start < index.size)
    return is_word, index.number(start, stop), stop - start


def _exceeds(above: Array, below: Array, bar: Array) -> Array:
    """log(above / below) > bar. A float's bits give its log to 0.06, which mostly settles it."""
    bits = [jax.lax.bitcast_convert_type(x.astype(jnp.float32), jnp.int32) for x in (above, below)]
    gap = (bits[0] - bits[1]) * (math.log(2) / 2**23) - bar
    return jax.lax.cond(abs(gap) > 0.07, lambda: gap > 0, lambda: jnp.log(above / below) > bar)


@scalar_kernel
def _sweep(
    state: Lexicon,
    after: UInt32[Array, " place"],
    index: Substrings,
    thresholds: Float[Array, " place"],
    log_new: Float[Array, " length"],
    new: Float[Array, " length"],
    concentration: Array,
    end_prior: Array,
) -> Lexicon:
    def decide(tally: Any, was: Array, places: base.Places) -> Array:
        (counts, tokens), (_, start, place, stop, _) = tally, places
        spans = (start, stop), (start, place), (place, stop)
        numbers = [index.number(*span) for span in spans]
        split, same = was.astype(jnp.int32), (numbers[1] == numbers[2]).astype(jnp.int32)
        own = 1 - split, split + split * same, split + split * same - same
        factors, logs = [], []
        for number, (first, end), mine in zip(numbers, spans, own, strict=True):
            others = jnp.where(number == UNIQUE, 0, get(counts, number) - mine)
            # A long new word's weight underflows, so it goes in as a logarithm.
            known = jnp.minimum(others, 1).astype(new.dtype)  # A branch would be mispredicted.
            factors.append(others + known * get(new, end - first) + (1 - known))
            logs.append((1 - known) * get(log_new, end - first))
        n = tokens - split
        apart = factors[1] * factors[2] * (n - index.utterances + end_prior / 2)
        joined = factors[0] * (n + concentration) * (n + end_prior)
        now = _exceeds(apart, joined, get(thresholds, place) + logs[0] - logs[1] - logs[2])
        return (now != was).astype(jnp.uint32)

    def flip(tally: Any, was: Array, places: base.Places, _: Array) -> Any:
        (counts, tokens), (_, start, place, stop, _) = tally, places
        numbers = [index.number(*span) for span in [(start, stop), (start, place), (place, stop)]]
        change = jnp.where(was, -1, 1).astype(jnp.int32)
        return add_each(counts, numbers, [-change, change, change]), tokens + change

    boundaries, tally = base.walk(index, state.boundaries, after, tuple(state[1:]), decide, flip)
    return Lexicon(boundaries, *tally)
