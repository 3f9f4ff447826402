"""The multilayer network, trained by back-propagation."""

import itertools
import math
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.errors import InputError, flag, listing, whole_number
from nevidence.learners.gradient.descent import CueBatch, GradientLearner, OutcomeBatch
from nevidence.parameters import Scalar, parameter

MAX_LAYERS, MAX_UNITS = 100, 100_000
ACTIVATIONS = {"tanh": jnp.tanh, "logistic": jax.nn.sigmoid, "relu": jax.nn.relu}


class Layer(NamedTuple):
    """An affine map."""

    weights: Float[Array, "input unit"]
    biases: Float[Array, " unit"] | None

    def __call__(self, inputs: Float[Array, "input event"]) -> Float[Array, "unit event"]:
        summed = jnp.einsum("iu,ie->ue", self.weights, inputs, precision="highest")
        return summed if self.biases is None else summed + self.biases[:, None]


def random_layer(inputs: int, units: int, scale: Scalar, biased: bool, key: PRNGKeyArray) -> Layer:
    """Weights that are uniform within ± scale √(6 / (inputs + units)), and biases of zero."""
    # Without the barrier, XLA compiles the hashes that led to the key into every layer's draws.
    key = jax.lax.optimization_barrier(key)
    draws = jax.random.uniform(key, (inputs * units,), jnp.float32, -1, 1).astype(float)
    draws = jax.lax.optimization_barrier(draws).reshape(inputs, units)
    weights = scale * math.sqrt(6 / (inputs + units)) * draws
    return Layer(weights, jnp.zeros(units) if biased else None)


def _sizes(hidden: Any) -> tuple[int, ...]:
    sizes = hidden if isinstance(hidden, list | tuple) else [hidden]
    whole_number("The number of hidden layers", len(sizes), 0, MAX_LAYERS)
    return tuple(whole_number("A hidden layer's size", size, 1, MAX_UNITS) for size in sizes)


class Network(GradientLearner):
    """Layers h' = f(h W + b) lead from the cues to the output units.

    Rumelhart, Hinton & Williams (1986). Each seed has its own first weights, drawn as in Glorot &
    Bengio (2010). With no hidden layer they start at zero instead, so that `Network(hidden=())`
    is the delta rule. `GradientLearner` describes `rate`, `optimiser`, `output` and `batch_size`.

    Attributes:
        hidden: The number of units in each hidden layer.
        activation: Their function f: "tanh", "logistic" or "relu".
        bias: Whether units have biases. By default they do if there is a hidden layer.
        scale: A factor on the first weights.
    """

    hidden: tuple[int, ...] = eqx.field(default=(16,), static=True, converter=_sizes)
    activation: str = eqx.field(default="tanh", static=True)
    bias: bool | None = eqx.field(default=None, static=True)
    scale: Scalar = parameter(1.0, low=0)

    def __check_init__(self) -> None:
        if self.bias is not None:
            flag("bias", self.bias)
        if self.activation not in tuple(ACTIVATIONS):
            raise InputError(
                f"activation must be one of {listing(ACTIVATIONS)}, not {self.activation!r}."
            )

    @property
    def starts_at_random(self) -> bool:
        return bool(self.hidden)

    def first_weights(self, num_cues: int, num_outcomes: int, key: PRNGKeyArray) -> list[Layer]:
        shapes = [*itertools.pairwise((num_cues, *self.hidden, num_outcomes))]
        biased = bool(self.hidden) if self.bias is None else self.bias
        scale = self.scale if self.hidden else 0.0
        return [
            random_layer(inputs, units, scale, biased, own)
            for (inputs, units), own in zip(shapes, jax.random.split(key, len(shapes)), strict=True)
        ]

    def net_input(self, weights: list[Layer], cues: CueBatch) -> OutcomeBatch:
        activity = cues
        for layer in weights[:-1]:
            activity = ACTIVATIONS[self.activation](layer(activity))
        return weights[-1](activity)
