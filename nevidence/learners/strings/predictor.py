"""Models of strings that predict one symbol after another."""

import abc
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from nevidence.errors import LearningError
from nevidence.learners.strings.base import Padded, String, StringModel, check_request, padded
from nevidence.learners.strings.generation import Grower, most_probable, sample
from nevidence.loops import bucket, pad
from nevidence.tasks.events import Ragged
from nevidence.tasks.strings import Strings

END = "<end>"
BATCH_SYMBOLS = 1 << 17


class SymbolPredictor(StringModel):
    """P(string) = the product of P(symbol | those before), and then of P(end | the string).

    A *context* is whatever the model keeps of the symbols so far, as a pytree of fixed shape.
    """

    @abc.abstractmethod
    def first_context(self, state: Any) -> Any:
        """The context before any symbol."""

    @abc.abstractmethod
    def next_context(self, state: Any, context: Any, symbol: Int[Array, ""]) -> Any:
        """The context after one more symbol. What it makes of the end is never used."""

    @abc.abstractmethod
    def expect(self, state: Any, context: Any) -> Float[Array, " symbol+1"]:
        """The log probability of each next symbol, and last that of the end."""

    def surprisals(self, state: Any, query: Padded) -> Float[Array, "string time"]:
        """-log P of each symbol and of the end, and 0 after that."""
        state = jax.tree.map(jnp.asarray, state)

        def step(context: Any, symbol: Array) -> tuple[Any, Array]:
            return self.next_context(state, context, symbol), -self.expect(state, context)[symbol]

        def one(symbols: Array) -> Array:
            return jax.lax.scan(step, self.first_context(state), symbols)[1]

        is_real = jnp.arange(query.symbols.shape[1])[None] <= query.lengths[:, None]
        return jnp.where(is_real, jax.lax.map(one, query.symbols, batch_size=256), 0)

    def predict(self, state: Any, query: Any) -> Float[Array, " string"]:
        return -self.surprisals(state, query).sum(1)

    def draw(self, state: Any, data: Strings, size: int, seed: int, longest: int) -> list[String]:
        check_request(size, longest)
        return sample(Grower(self, state), int(size), seed, int(longest))

    def likely(self, state: Any, data: Strings, count: int, longest: int) -> list[String]:
        check_request(count, longest)
        return most_probable(Grower(self, state), int(count), int(longest))

    def surprisal_batches(
        self, state: Any, data: Strings, rows: Ragged
    ) -> Iterator[tuple[Int[np.ndarray, " chosen"], Float[np.ndarray, " place"]]]:
        """Some strings at a time, by place, and the surprisals of their symbols and ends in a row.

        Strings of like length go together, in few shapes.
        """
        sizes, end = rows.sizes, len(data.alphabet)
        left = np.argsort(-sizes, kind="stable")
        while len(left):
            width = max(16, 1 << int(sizes[left[0]]).bit_length())
            chosen, left = np.split(left, [max(1, BATCH_SYMBOLS // width)])
            symbols, lengths = padded(rows.take(chosen), end)
            room = bucket(len(chosen), 64)
            query = Padded(pad(symbols, room, width, fill=end), pad(lengths, room))
            values = np.asarray(_surprisals(self, state, query))[: len(chosen)]
            yield chosen, values[np.arange(width) <= sizes[chosen, None]]

    def surprisal_table(self, state: Any, data: Strings, query: Any = None) -> pd.DataFrame:
        """A row for each symbol and end of a query, or of the training strings, counted from 1."""
        rows = data.rows if query is None else data.number(query)[1]
        stream = rows.with_member(len(data.alphabet))
        sizes, bits = stream.sizes, np.empty(len(stream.flat))
        for chosen, values in self._checked_batches(state, data, rows):
            shift = stream.starts[chosen] - (sizes[chosen].cumsum() - sizes[chosen])
            bits[np.repeat(shift, sizes[chosen]) + np.arange(len(values))] = values / np.log(2)
        return pd.DataFrame(
            {
                "string": stream.owners + 1,
                "position": np.arange(len(bits)) - stream.starts[stream.owners] + 1,
                "symbol": np.array([*data.alphabet, END], object)[stream.flat],
                "surprisal_bits": bits.clip(0) + 0.0,  # Rounding can take certainty below 0.
            }
        )

    def total_surprisal(self, state: Any, data: Strings, strings: Strings) -> float:
        sizes, total = strings.rows.sizes + 1, 0.0
        for chosen, values in self._checked_batches(state, data, strings.rows):
            sums = np.add.reduceat(values, sizes[chosen].cumsum() - sizes[chosen], dtype=float)
            total += np.sum(sums * strings.counts[chosen])
        return total

    def scores(self, state: Any, encoded: Any, data: Strings) -> dict[str, float]:
        return {"perplexity": self.perplexity(state, data), **super().scores(state, encoded, data)}

    def tables(self, state: Any, encoded: Any, data: Strings) -> dict[str, pd.DataFrame]:
        name = "surprisals" if data.test is None else "test_surprisals"
        return {name: self.surprisal_table(state, data, data.test)}

    def _checked_batches(
        self, state: Any, data: Strings, rows: Ragged
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for chosen, values in self.surprisal_batches(jax.device_put(state), data, rows):
            if np.isnan(values).any():
                raise LearningError(f"{type(self).__name__} has an undefined surprisal.")
            yield chosen, values


@jax.jit
def _surprisals(learner: SymbolPredictor, state: Any, query: Padded) -> Array:
    return learner.surprisals(state, query)
