"""N-gram models, with the standard smoothings."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.errors import InputError, listing, whole_number
from nevidence.learners.strings.grams import CHUNK, START, Branches, Counted, count_grams
from nevidence.learners.strings.predictor import SymbolPredictor
from nevidence.loops import bucket, pad
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.events import Ragged
from nevidence.tasks.strings import Strings

MAX_ORDER = 20
DISCOUNTING = ("absolute_discounting", "kneser_ney")
INTERPOLATING = ("witten_bell", *DISCOUNTING)
SMOOTHINGS = ("none", "lidstone", *INTERPOLATING)


class Level(NamedTuple):
    """P(symbol | context) = the gram's share + the context's escape × P at the level below."""

    branches: Branches
    log_shares: Float[Array, " gram"]
    log_escapes: Float[Array, " context"]


Levels: TypeAlias = list[Level]
Context: TypeAlias = Int[Array, " level"]


class Stream(NamedTuple):
    """Strings in a row, each followed by the end, so that a long one makes no other cost more."""

    symbols: Int[Array, " place"]
    lengths: Int[Array, " string"]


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

    def encode(self, data: Strings) -> list[Counted]:
        return count_grams(data, int(self.order), self.smoothing == "kneser_ney")

    def learn(self, encoded: list[Counted], key: PRNGKeyArray) -> Levels:
        kinds, levels = len(encoded[0].counts), []
        for length, (branches, counts, totals) in enumerate(jax.tree.map(jnp.asarray, encoded), 1):
            followers, discount, added = jnp.diff(branches.starts), 0, 0
            if self.smoothing == "lidstone":
                added = kinds * (1 if self.pseudocount is None else self.pseudocount)
            elif self.smoothing == "witten_bell" and length > 1:
                added = followers
            elif self.smoothing in DISCOUNTING and length > 1:
                discount = 0.75 if self.discount is None else self.discount
            log_totals = jnp.log(jnp.where(totals > 0, totals + added, 1))
            log_escapes = jnp.where(totals > 0, _log(added + discount * followers) - log_totals, 0)
            of_grams = jnp.repeat(log_totals, followers, total_repeat_length=len(counts))
            levels.append(Level(branches, _log(counts - discount) - of_grams, log_escapes))
        return levels

    def first_context(self, state: Levels) -> Context:
        return jnp.full(len(state), START, jnp.int32)

    def next_context(self, state: Levels, context: Context, symbol: Int[Array, ""]) -> Context:
        kinds = len(state[0].log_shares)
        grams = [symbol] + [
            level.branches.find(context[k], symbol, kinds) for k, level in enumerate(state) if k
        ]
        return jnp.stack([START, *(gram + 1 for gram in grams[:-1])]).astype(jnp.int32)

    def expect(self, state: Levels, context: Context) -> Float[Array, " symbol+1"]:
        kinds, terms = len(state[0].log_shares), []
        for k, ((starts, symbols), log_shares, log_escapes) in enumerate(state):
            grams = starts[context[k]] + jnp.arange(kinds)
            followers = jnp.where(grams < starts[context[k] + 1], symbols[grams], kinds)
            shares = jnp.full(kinds, -jnp.inf).at[followers].set(log_shares[grams], mode="drop")
            terms.append((shares, log_escapes[context[k]]))
        return self._mix(terms, kinds)

    def encode_strings(self, data: Strings, rows: Ragged) -> Stream:
        end = len(data.alphabet)
        flat, sizes = rows.with_member(end).flat, rows.sizes
        symbols = pad(flat, bucket(len(flat), 1024), fill=end)
        return Stream(symbols, pad(sizes, bucket(len(sizes), 64), dtype=np.int32))

    def predict(self, state: Levels, query: Any) -> Float[Array, " string"]:
        if not isinstance(query, Stream):
            return super().predict(state, query)
        is_end = query.symbols == len(state[0].log_shares) - 1
        owners = jnp.cumsum(is_end) - is_end
        return jax.ops.segment_sum(_along(self, state, query.symbols), owners, len(query.lengths))

    def surprisal_batches(
        self, state: Levels, data: Strings, rows: Ragged
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        before = rows.starts[:-1] + np.arange(len(rows.sizes))
        cuts = np.flatnonzero(np.diff(before // (CHUNK * 15 // 16))) + 1  # All fit one shape.
        for chosen in np.split(np.arange(len(before)), cuts):
            some = rows.take(chosen)
            values = np.asarray(_along(self, state, self.encode_strings(data, some).symbols))
            yield chosen, -values[: len(some.flat) + len(chosen)]

    def _mix(self, terms: Sequence[tuple[Array, Array]], kinds: int) -> Array:
        """The log probability, from each level's log share and log escape."""
        total: Any = -float(np.log(kinds))
        for log_share, log_escape in terms if self.smoothing in INTERPOLATING else terms[-1:]:
            total = jnp.logaddexp(log_share, log_escape + total)
        return total


@jax.jit
def _along(learner: Ngram, state: Levels, symbols: Int[Array, " place"]) -> Float[Array, " place"]:
    """The log probability at all places of a stream at once, a level at a time."""
    kinds, grams = len(state[0].log_shares), symbols
    terms = [(state[0].log_shares[grams], state[0].log_escapes[START])]
    for level in state[1:]:
        contexts = jnp.roll(jnp.where(symbols == kinds - 1, START, grams + 1), 1)
        grams = level.branches.find(contexts, symbols, kinds)
        terms.append((level.log_shares[grams], level.log_escapes[contexts]))
    return learner._mix(terms, kinds)


def _log(value: Array) -> Array:
    """-inf for what is not positive, with a finite gradient."""
    return jnp.where(value > 0, jnp.log(jnp.where(value > 0, value, 1)), -jnp.inf)
