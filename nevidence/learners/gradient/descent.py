"""What networks share: an output layer, its loss, and steps of any Optax optimiser."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, PyTree

from nevidence.errors import InputError, listing, whole_number
from nevidence.learners.base import Cues, OnlineLearner, Outcomes
from nevidence.learners.gradient.optimisers import Optimiser, transformation
from nevidence.parameters import Scalar, parameter

MAX_BATCH = 10_000_000
RUNAWAY = 100  # An error this many times the largest cue or outcome means divergence.

CueBatch: TypeAlias = Float[Array, "cue event"]
OutcomeBatch: TypeAlias = Float[Array, "outcome event"]
"""Events are the last axis, since a CPU vectorises that one and layers may be narrow."""


class Output(NamedTuple):
    """From net inputs z to predictions, and to each outcome's part of the loss."""

    activation: Callable[[Array], Array]
    loss: Callable[[Array, Array], Array]


OUTPUTS = {
    "linear": Output(lambda z: z, lambda z, y: (y - z) ** 2 / 2),
    "logistic": Output(jax.nn.sigmoid, lambda z, y: jax.nn.softplus(z) - y * z),
    "softmax": Output(lambda z: jax.nn.softmax(z, 0), lambda z, y: -y * jax.nn.log_softmax(z, 0)),
}


class Pending(NamedTuple):
    """The sums over a minibatch that is not yet full."""

    events: Int[Array, ""]
    loss: Float[Array, ""]
    gradient: PyTree


class NetworkState(NamedTuple):
    """The weights, the optimiser's memory, and the largest cue or outcome so far, or 1."""

    weights: PyTree
    memory: optax.OptState
    largest: Float[Array, ""]
    pending: Pending | None


class GradientLearner(OnlineLearner):
    """Descends the gradient of a loss, which is summed over outcomes and averaged over a minibatch.

    If errors grow to 100 times the largest cue or outcome, the weights become NaN, which the
    engine reports as divergence. Otherwise a short run could end on huge but finite predictions.

    Attributes:
        rate: The optimiser's learning rate.
        optimiser: The name of one of Optax's, or a function from a rate to a transformation.
        output: "linear" units with half the squared error; or, with the cross-entropy, a
            "softmax" over the outcomes or a "logistic" unit for each.
        batch_size: Events for each change of the weights. 1 is online learning.
    """

    checks_divergence: ClassVar[bool] = True

    rate: Scalar = parameter(0.05, low=0, kw_only=True)
    optimiser: Optimiser = eqx.field(default="sgd", static=True, kw_only=True)
    output: str = eqx.field(default="linear", static=True, kw_only=True)
    batch_size: int = eqx.field(default=1, static=True, kw_only=True)

    def __check_init__(self) -> None:
        transformation(self.optimiser, 0.1)
        whole_number("batch_size", self.batch_size, 1, MAX_BATCH)
        if self.output not in tuple(OUTPUTS):
            raise InputError(f"output must be one of {listing(OUTPUTS)}, not {self.output!r}.")

    @property
    def predicts_probabilities(self) -> bool:  # type: ignore[override]
        return self.output != "linear"

    @abc.abstractmethod
    def first_weights(self, num_cues: int, num_outcomes: int, key: PRNGKeyArray) -> PyTree:
        """The weights before any event."""

    @abc.abstractmethod
    def net_input(self, weights: PyTree, cues: CueBatch) -> OutcomeBatch:
        """What reaches the output units."""

    def init(self, num_cues: int, num_outcomes: int) -> NetworkState:
        return self.start(num_cues, num_outcomes, jax.random.key(0))

    def start(self, num_cues: int, num_outcomes: int, key: PRNGKeyArray) -> NetworkState:
        weights = self.first_weights(num_cues, num_outcomes, key)
        zeros = jnp.zeros((), int), jnp.zeros(()), jax.tree.map(jnp.zeros_like, weights)
        pending = Pending(*zeros) if self.batch_size > 1 else None
        memory = transformation(self.optimiser, self.rate).init(weights)
        return NetworkState(weights, memory, jnp.ones(()), pending)

    def predict(self, state: NetworkState, cues: Cues) -> Outcomes:
        return OUTPUTS[self.output].activation(self.net_input(state.weights, cues[:, None]))[:, 0]

    def losses(
        self, weights: PyTree, cues: CueBatch, outcomes: OutcomeBatch
    ) -> Float[Array, " event"]:
        return OUTPUTS[self.output].loss(self.net_input(weights, cues), outcomes).sum(0)

    def step(
        self, state: NetworkState, cues: Cues, outcomes: Outcomes
    ) -> tuple[NetworkState, Float[Array, ""]]:
        """Reports the event's loss. The weights wait until the event's minibatch is full."""
        event = cues[:, None], outcomes[:, None]
        if state.pending is None:
            return self.step_batch(state, *event)
        loss, gradient = jax.value_and_grad(lambda w: self.losses(w, *event)[0])(state.weights)
        sums = jax.tree.map(jnp.add, state.pending, Pending(jnp.ones((), int), loss, gradient))
        waiting = _having_seen(state, *event)._replace(pending=sums)
        means = jax.tree.map(lambda total: total / self.batch_size, (sums.loss, sums.gradient))
        moved = self._descend(waiting, means[0], means[1], _no_line_search, len(outcomes))
        moved = moved._replace(pending=jax.tree.map(jnp.zeros_like, sums))
        is_full = sums.events == self.batch_size
        return jax.tree.map(lambda a, b: jnp.where(is_full, a, b), moved, waiting), loss

    def step_batch(
        self, state: NetworkState, cues: CueBatch, outcomes: OutcomeBatch
    ) -> tuple[NetworkState, Float[Array, ""]]:
        """One change of the weights, for a whole minibatch of any size, and its mean loss."""

        def mean_loss(weights: PyTree) -> Float[Array, ""]:
            return self.losses(weights, cues, outcomes).mean()

        loss, gradient = jax.value_and_grad(mean_loss)(state.weights)
        state = _having_seen(state, cues, outcomes)
        return self._descend(state, loss, gradient, mean_loss, len(outcomes)), loss

    def _descend(
        self,
        state: NetworkState,
        loss: Array,
        gradient: PyTree,
        loss_at: Callable[[PyTree], Any],
        num_outcomes: int,
    ) -> NetworkState:
        optimiser = optax.with_extra_args_support(transformation(self.optimiser, self.rate))
        changes, memory = optimiser.update(
            gradient, state.memory, state.weights, value=loss, grad=gradient, value_fn=loss_at
        )
        sound = is_sound(loss, state.largest, num_outcomes)
        weights = jax.tree.map(
            lambda old, change: jnp.where(sound, old + change, jnp.nan), state.weights, changes
        )
        return state._replace(weights=weights, memory=memory)


def is_sound(loss: Array, largest: Array, num_outcomes: int) -> Bool[Array, ""]:
    """Whether a loss is within bounds, given the largest cue or outcome."""
    return 2 * loss / num_outcomes <= (RUNAWAY * largest) ** 2


def _having_seen(state: NetworkState, cues: CueBatch, outcomes: OutcomeBatch) -> NetworkState:
    largest = jnp.maximum(abs(cues).max(), abs(outcomes).max())
    return state._replace(largest=jnp.maximum(state.largest, largest))


def _no_line_search(weights: PyTree) -> Any:
    raise InputError(
        "This optimiser searches along a line, for which it needs a whole minibatch at once. "
        "Use batch_size=1, or train on a table of examples with Supervised."
    )
