"""Models of strings that predict one symbol after another."""

import abc
from typing import Any

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from nevidence.learners.strings.base import Padded, String, StringModel
from nevidence.tasks.strings import Strings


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

        def step(context: Any, symbol: Array) -> tuple[Any, Array]:
            return self.next_context(state, context, symbol), -self.expect(state, context)[symbol]

        def one(symbols: Array) -> Array:
            return jax.lax.scan(step, self.first_context(state), symbols)[1]

        is_real = jnp.arange(query.symbols.shape[1])[None] <= query.lengths[:, None]
        return jnp.where(is_real, jax.lax.map(one, query.symbols, batch_size=256), 0)

    def predict(self, state: Any, query: Padded) -> Float[Array, " string"]:
        return -self.surprisals(state, query).sum(1)

    def draw(self, state: Any, data: Strings, size: int, seed: int, longest: int) -> list[String]:
        raise NotImplementedError

    def likely(self, state: Any, data: Strings, count: int, longest: int) -> list[String]:
        raise NotImplementedError
