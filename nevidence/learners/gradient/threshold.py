"""Units that are either on or off: wired by hand, or taught by the perceptron rule."""

from typing import Any, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.errors import InputError, listing
from nevidence.learners.base import Cues, OnlineLearner, Outcomes
from nevidence.parameters import Scalar, parameter

# The weights and the thresholds of each gate.
GATES: dict[str, tuple[Any, Any]] = {
    "and": ([[[1, 1]]], [[2]]),
    "or": ([[[1, 1]]], [[1]]),
    "not": ([[[-1]]], [[0]]),
    "nand": ([[[-1, -1]]], [[-1]]),
    "nor": ([[[-1, -1]]], [[0]]),
    "xor": ([[[1, 1], [1, 1]], [[1, -1]]], [[1, 2], [1]]),  # OR, unless AND.
}


def _frozen(values: Any) -> Any:
    if hasattr(values, "tolist"):
        values = values.tolist()
    return tuple(map(_frozen, values)) if isinstance(values, list | tuple) else values


class ThresholdUnits(OnlineLearner):
    """Layers of fixed units. Each fires, giving 1, if its weighted input reaches its threshold.

    McCulloch & Pitts (1943), with real weights in place of their absolute inhibition. It learns
    nothing, but runs wherever an online learner does. The default is an AND gate.

    Attributes:
        weights: For each layer and each of its units, the weight of each input.
        thresholds: For each layer, the threshold of each unit.
    """

    weights: Any = eqx.field(default=(((1, 1),),), static=True, converter=_frozen)
    thresholds: Any = eqx.field(default=((2,),), static=True, converter=_frozen)

    def __check_init__(self) -> None:
        try:
            layers = self._layers()
        except (TypeError, ValueError):
            layers = []
        if not layers:
            raise InputError(
                "weights and thresholds must be lists of numbers with an entry for each layer, "
                "such as [[[1, 1]]] and [[2]]."
            )
        for number, (weights, thresholds) in enumerate(layers, 1):
            if weights.ndim != 2 or not weights.size or thresholds.shape != weights.shape[:1]:
                raise InputError(f"Layer {number} needs a list of weights and a threshold a unit.")
            if not (np.isfinite(weights).all() and np.isfinite(thresholds).all()):
                raise InputError(f"Layer {number} has a weight or threshold that is not finite.")
            if number > 1 and weights.shape[1] != (inputs := len(layers[number - 2][0])):
                raise InputError(f"Each unit of layer {number} needs {inputs} weights.")

    @classmethod
    def gate(cls, name: str) -> Self:
        """A logic gate: "and", "or", "not", "nand", "nor" or, in two layers, "xor"."""
        if name not in tuple(GATES):
            raise InputError(f"There is no gate {name!r}. There are {listing(GATES)}.")
        return cls(*GATES[name])

    def __call__(self, inputs: Float[Any, "*batch cue"]) -> Float[Array, "*batch outcome"]:
        activity = jnp.asarray(inputs, float)
        for weights, thresholds in self._layers():
            summed = jnp.matmul(activity, weights.T, precision="highest")
            activity = (summed >= jnp.broadcast_to(thresholds, summed.shape)).astype(float)
        return activity

    def init(self, num_cues: int, num_outcomes: int) -> tuple[()]:
        inputs, outputs = len(self.weights[0][0]), len(self.weights[-1])
        if (inputs, outputs) != (num_cues, num_outcomes):
            raise InputError(
                f"These units lead from {inputs} inputs to {outputs} outputs, but the task leads "
                f"from {num_cues} to {num_outcomes}."
            )
        return ()

    def predict(self, state: tuple[()], cues: Cues) -> Outcomes:
        return self(cues)

    def step(self, state: tuple[()], cues: Cues, outcomes: Outcomes) -> tuple[tuple[()], Outcomes]:
        return state, outcomes - self(cues)

    def _layers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        pairs = zip(self.weights, self.thresholds, strict=True)
        return [(np.array(weights, float), np.array(limits, float)) for weights, limits in pairs]


class Perceptron(OnlineLearner):
    """Each outcome's unit fires if x W > 0, and learns from errors: W += rate * x (y - fired).

    Rosenblatt (1958). x ends in a constant 1, whose weight is minus the threshold. If a plane
    separates an outcome's events from the rest, its unit makes only finitely many mistakes.

    Attributes:
        rate: The change of a present cue's weight after a mistake.
        scale: The standard deviation of the first weights, which are normal. Only the ratio of
            `rate` to `scale` matters.
    """

    rate: Scalar = parameter(0.1, low=0)
    scale: Scalar = parameter(0.1, low=0)

    def init(self, num_cues: int, num_outcomes: int) -> Float[Array, "cue+1 outcome"]:
        return self.start(num_cues, num_outcomes, jax.random.key(0))

    def start(
        self, num_cues: int, num_outcomes: int, key: PRNGKeyArray
    ) -> Float[Array, "cue+1 outcome"]:
        draws = jax.random.normal(key, (num_cues + 1, num_outcomes), jnp.float32)
        return self.scale * draws.astype(float)

    def predict(self, state: Float[Array, "cue+1 outcome"], cues: Cues) -> Outcomes:
        summed = jnp.matmul(jnp.append(cues, 1), state, precision="highest")
        return jnp.where(jnp.isfinite(summed), summed > 0, jnp.nan).astype(state.dtype)

    def step(
        self, state: Float[Array, "cue+1 outcome"], cues: Cues, outcomes: Outcomes
    ) -> tuple[Float[Array, "cue+1 outcome"], Outcomes]:
        error = outcomes - self.predict(state, cues)
        return state + self.rate * jnp.outer(jnp.append(cues, 1), error), error
