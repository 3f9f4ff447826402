"""Layers that read a sequence one input at a time. They hold sizes only, and no weights."""

import abc
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.errors import InputError, whole_number

MAX_UNITS = 4096
MAX_WIDTH = 1000


class CellWeights(NamedTuple):
    """net = x `inputs` + r `memory` + `bias`, for the input x and what the cell recalls, r."""

    inputs: Float[Array, "input net"]
    memory: Float[Array, "recalled net"]
    bias: Float[Array, " net"]


class Cell(eqx.Module):
    """One linear map of the input and of what is recalled, and then a rule without weights.

    A *carry* is what it keeps between inputs: a tuple of arrays, of which the first is its output.

    Attributes:
        units: The size of its output.
    """

    nets_per_unit: ClassVar[int] = 1
    units: int = eqx.field(default=16, static=True)

    def __check_init__(self) -> None:
        object.__setattr__(self, "units", whole_number("units", self.units, 1, MAX_UNITS))

    def weights(self, num_inputs: int, key: PRNGKeyArray) -> CellWeights:
        """Uniform between ±1/√units."""
        rows, nets = num_inputs + self.num_recalled(num_inputs), self.nets_per_unit * self.units
        drawn = jax.random.uniform(key, (rows + 1, nets), minval=-1) * self.units**-0.5
        return CellWeights(drawn[:num_inputs], drawn[num_inputs:-1], drawn[-1])

    def first(self, weights: CellWeights) -> Any:
        """The carry before any input."""
        return (jnp.zeros(self.units, weights.bias.dtype),)

    def step(self, weights: CellWeights, carry: Any, inputs: Float[Array, " input"]) -> Any:
        """The carry after one more input."""
        net = jnp.matmul(inputs, weights.inputs, precision="highest") + weights.bias
        net += jnp.matmul(self.recall(carry), weights.memory, precision="highest")
        return self.settle(carry, inputs, net)

    def output(self, carry: Any) -> Float[Array, " unit"]:
        return carry[0]

    def num_recalled(self, num_inputs: int) -> int:
        return self.units

    def recall(self, carry: Any) -> Float[Array, " recalled"]:
        """The part of the carry that the weights read."""
        return carry[0]

    @abc.abstractmethod
    def settle(self, carry: Any, inputs: Float[Array, " input"], net: Float[Array, " net"]) -> Any:
        """The next carry, given the net input."""


class Elman(Cell):
    """The simple recurrent network: h ← tanh(x W + h U + b). Elman (1990)."""

    def settle(self, carry: Any, inputs: Array, net: Array) -> Any:
        return (jnp.tanh(net),)


class LSTM(Cell):
    """Long short-term memory: c ← σ(f) c + σ(i) tanh(g), and h ← σ(o) tanh(c).

    Here (i, f, g, o) = x W + h U + b. Hochreiter & Schmidhuber (1997), with the forget gate of
    Gers, Schmidhuber & Cummins (2000).

    Attributes:
        forget_bias: Added to the forget gates' first biases, so that memories last from the start.
    """

    nets_per_unit = 4
    forget_bias: float = eqx.field(default=1.0, static=True)

    def __check_init__(self) -> None:
        if not isinstance(self.forget_bias, int | float) or not abs(self.forget_bias) <= 100:
            raise InputError(f"forget_bias must be from -100 to 100, not {self.forget_bias!r}.")

    def weights(self, num_inputs: int, key: PRNGKeyArray) -> CellWeights:
        drawn = super().weights(num_inputs, key)
        return drawn._replace(bias=drawn.bias.at[self.units : 2 * self.units].add(self.forget_bias))

    def first(self, weights: CellWeights) -> Any:
        return super().first(weights) * 2

    def settle(self, carry: Any, inputs: Array, net: Array) -> Any:
        # σ(x) = ½ + ½ tanh(x / 2), so one long tanh serves all four, and fills the CPU's vectors.
        half = np.repeat(np.array([0.5, 0.5, 1, 0.5], net.dtype), self.units)
        admit, keep, new, emit = jnp.split(1 - half + half * jnp.tanh(half * net), 4)
        memory = keep * carry[1] + admit * new
        return emit * jnp.tanh(memory), memory


class Window(Cell):
    """A hidden layer over the last few inputs, with no recurrence: h = tanh([xₜ, xₜ₋₁, …] W + b).

    Attributes:
        width: How many inputs it sees. Those before the first are zero.
    """

    width: int = eqx.field(default=3, static=True)

    def __check_init__(self) -> None:
        object.__setattr__(self, "width", whole_number("width", self.width, 1, MAX_WIDTH))

    def first(self, weights: CellWeights) -> Any:
        return *super().first(weights), jnp.zeros(len(weights.memory), weights.bias.dtype)

    def num_recalled(self, num_inputs: int) -> int:
        return (self.width - 1) * num_inputs

    def recall(self, carry: Any) -> Array:
        return carry[1]

    def settle(self, carry: Any, inputs: Array, net: Array) -> Any:
        return jnp.tanh(net), jnp.concatenate([inputs, carry[1]])[: len(carry[1])]
