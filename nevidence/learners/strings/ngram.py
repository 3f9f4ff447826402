"""N-gram models, with the standard smoothings."""

from collections.abc import Iterator
from typing import Any, NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.errors import InputError, listing, whole_number
from nevidence.learners.strings.grams import CHUNK, FIRST_SYMBOL, ROOT, Counted, Trie, count_grams
from nevidence.learners.strings.predictor import SymbolPredictor
from nevidence.loops import bucket, pad, pytree, static, take
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.events import Ragged
from nevidence.tasks.strings import Strings

MAX_ORDER = 20
DISCOUNTING = ("absolute_discounting", "kneser_ney")
INTERPOLATING = ("witten_bell", *DISCOUNTING)
SMOOTHINGS = ("none", "lidstone", *INTERPOLATING)


class Smoothed(NamedTuple):
    """P(symbol | context) = its node's share + the context's escape × P(symbol | less context)."""

    trie: Trie
    log_shares: Float[Array, " node"]
    log_escapes: Float[Array, " context"]


Context: TypeAlias = Int[Array, " order"]
"""The node of the last 0, 1, 2 ... symbols."""


@pytree
class Stream:
    """Strings in a row, each followed by the end, so that a long one makes no other cost more."""

    symbols: Int[Array, " place"]
    owners: Int[Array, " place"]
    num_strings: int = static()


class Ngram(SymbolPredictor):
    """Predict each symbol w from the `order` - 1 before it, h, by counting.

        none:                  P(w | h) = c(hw) / c(h)
        lidstone:              P(w | h) = (c(hw) + a) / (c(h) + a V)
        witten_bell:           P(w | h) = (c(hw) + T(h) P(w | h')) / (c(h) + T(h))
        absolute_discounting:  P(w | h) = (max(c(hw) - d, 0) + d T(h) P(w | h')) / c(h)

    V counts the symbols and the end, T(h) the kinds of symbol seen after h, and h' is h less its
    first symbol. The recursion ends at single symbols' relative frequencies. `kneser_ney` is
    absolute discounting in which a shorter gram's count is the kinds of symbol seen before it.
    After an unseen h, the first two are uniform and the rest use h'. Chen & Goodman (1999).

    Attributes:
        order: The n of the n-grams.
        smoothing: One of the five above.
        pseudocount: a, for `lidstone`. By default 1, which is Laplace's rule.
        discount: d, for `absolute_discounting` and `kneser_ney`. By default 0.75.
    """

    order: int = eqx.field(default=3, static=True)
    smoothing: str = eqx.field(default="kneser_ney", static=True)
    pseudocount: Scalar | None = parameter(None, low=0, high=1e9)
    discount: Scalar | None = parameter(None, low=0, high=1)

    def __check_init__(self) -> None:
        whole_number("order", self.order, 1, MAX_ORDER)
        if self.smoothing not in SMOOTHINGS:
            raise InputError(
                f"smoothing must be one of {listing(SMOOTHINGS)}, not {self.smoothing!r}."
            )
        for name, users in ("pseudocount", ["lidstone"]), ("discount", DISCOUNTING):
            if getattr(self, name) is not None and self.smoothing not in users:
                raise InputError(
                    f"{name} is for the smoothing {listing(users)}, not {self.smoothing!r}."
                )

    def encode(self, data: Strings) -> Counted:
        return count_grams(data, int(self.order), self.smoothing == "kneser_ney")

    def learn(self, encoded: Counted, key: PRNGKeyArray) -> Smoothed:
        trie, parents, counts, totals = encoded
        backs_off, discount = jnp.arange(len(totals)) != ROOT, jnp.zeros(())
        added: Any = 0
        if self.smoothing == "lidstone":
            added = trie.kinds * (1 if self.pseudocount is None else self.pseudocount)
        elif self.smoothing == "witten_bell":
            added = backs_off * trie.followers
        elif self.smoothing in DISCOUNTING:
            discount += 0.75 if self.discount is None else self.discount
        log_totals = jnp.log(jnp.where(totals > 0, totals + added, 1))
        log_spare = _log(added + discount * backs_off * trie.followers)
        log_shares = _log(counts - discount * (parents != ROOT)) - take(log_totals, parents)
        return Smoothed(trie, log_shares, jnp.where(totals > 0, log_spare - log_totals, 0))

    def first_context(self, state: Smoothed) -> Context:
        return jnp.asarray(state.trie.openings)

    def next_context(self, state: Smoothed, context: Context, symbol: Int[Array, ""]) -> Context:
        return jnp.append(context[:1], state.trie.find(context[:-1], symbol))

    def expect(self, state: Smoothed, context: Context) -> Float[Array, " symbol+1"]:
        trie, places = state.trie, jnp.arange(state.trie.kinds)

        def lengthen(total: Array, node: Array) -> tuple[Array, None]:
            children = take(trie.firsts, node) + places
            is_child = places < take(trie.followers, node)
            symbols = jnp.where(is_child, take(trie.symbols, children), trie.kinds)
            unseen = jnp.full(trie.kinds, len(trie.symbols) - 1)
            return self._mix(
                state, node, unseen.at[symbols].set(children, mode="drop"), total
            ), None

        return jax.lax.scan(lengthen, self._mix(state, ROOT, FIRST_SYMBOL + places), context[1:])[0]

    def encode_strings(self, data: Strings, rows: Ragged) -> Stream:
        stream = rows.with_member(len(data.alphabet))
        room, strings = bucket(len(stream.flat), 1024), len(stream.sizes)
        symbols = pad(stream.flat, room, fill=len(data.alphabet))
        return Stream(symbols, pad(stream.owners, room, fill=strings), strings)

    def predict(self, state: Smoothed, query: Any) -> Float[Array, " string"]:
        if not isinstance(query, Stream):
            return super().predict(state, query)
        values = _along(self, state, query.symbols)
        return jax.ops.segment_sum(values, query.owners, query.num_strings)

    def surprisal_batches(
        self, state: Smoothed, data: Strings, rows: Ragged
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        before = rows.starts[:-1] + np.arange(len(rows.sizes))
        cuts = np.flatnonzero(np.diff(before // (CHUNK * 15 // 16))) + 1  # All fit one shape.
        for chosen in np.split(np.arange(len(before)), cuts):
            some = rows.take(chosen)
            values = np.asarray(_along(self, state, self.encode_strings(data, some).symbols))
            yield chosen, -values[: len(some.flat) + len(chosen)]

    def _mix(self, state: Smoothed, context: Any, node: Array, shorter: Any = None) -> Array:
        """The log probability of a context's child, given that after the next shorter context."""
        if shorter is None or self.smoothing not in INTERPOLATING:
            shorter = -float(np.log(state.trie.kinds))
        escaped = take(state.log_escapes, context) + shorter
        return jnp.logaddexp(take(state.log_shares, node), escaped)


@jax.jit
def _along(
    learner: Ngram, state: Smoothed, symbols: Int[Array, " place"]
) -> Float[Array, " place"]:
    """The log probability at all places of a stream at once, by ever longer contexts."""

    def lengthen(carry: tuple[Array, Array], opening: Array) -> tuple[tuple[Array, Array], None]:
        contexts = jnp.roll(jnp.where(symbols == state.trie.kinds - 1, opening, carry[0]), 1)
        nodes = state.trie.find(contexts, symbols)
        return (nodes, learner._mix(state, contexts, nodes, carry[1])), None

    nodes = FIRST_SYMBOL + symbols
    start = nodes, learner._mix(state, ROOT, nodes)
    return jax.lax.scan(lengthen, start, state.trie.openings[1:])[0][1]


def _log(value: Array) -> Array:
    """-inf for what is not positive, with a finite gradient."""
    return jnp.where(value > 0, jnp.log(jnp.where(value > 0, value, 1)), -jnp.inf)
