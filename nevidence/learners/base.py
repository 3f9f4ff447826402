"""The two kinds of learner: those that step through events, and those that read their counts."""

import abc
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self, TypeAlias

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.learners.counts import Counts
from nevidence.parameters import bind

Cues: TypeAlias = Float[Array, " cue"]
Outcomes: TypeAlias = Float[Array, " outcome"]
Weights: TypeAlias = Float[Array, "cue outcome"]

START = 2**32 - 1  # The orders of events use the lowest folds of a seed's key.


class Learner(eqx.Module):
    """Predicts outcomes from cues. It knows no task, seed axis or config.

    `predicts_probabilities` decides the default read-out.
    """

    predicts_probabilities: ClassVar[bool] = False
    __hash__ = object.__hash__  # Arrays have no hash, and `jax.jit(learner.step)` needs one.

    @abc.abstractmethod
    def predict(self, state: Any, cues: Any) -> Outcomes:
        """One value per outcome, given a vector of cues."""


class OnlineLearner(Learner):
    """Learns from one event at a time, so that order matters.

    One that `checks_divergence` turns its own state to NaN. The engine watches all others.
    """

    checks_divergence: ClassVar[bool] = False

    @abc.abstractmethod
    def init(self, num_cues: int, num_outcomes: int) -> Any:
        """The state before any event."""

    def start(self, num_cues: int, num_outcomes: int, key: PRNGKeyArray) -> Any:
        """One seed's first state. It is `init`'s, unless the learner starts at random."""
        return self.init(num_cues, num_outcomes)

    @property
    def starts_at_random(self) -> bool:
        """Whether seeds differ even where they meet the same events in the same order."""
        return type(self).start is not OnlineLearner.start

    def reading(self, cues: Sequence[str]) -> Self:
        """The learner for cues of these names: itself, unless names mean something to it."""
        return self

    @abc.abstractmethod
    def step(self, state: Any, cues: Cues, outcomes: Outcomes) -> tuple[Any, Any]:
        """The state after one event, and what there is to report about it."""


def start_key(key: PRNGKeyArray) -> PRNGKeyArray:
    """The key that a seed starts from, given the key that orders its events."""
    return jax.random.fold_in(key, np.uint32(START))


def bound(learner: OnlineLearner, cues: Sequence[str], outcomes: Sequence[str]) -> OnlineLearner:
    """The learner, ready for cues and outcomes of these names."""
    return bind(learner, cues, outcomes).reading(cues)


class Associator(OnlineLearner):
    """An online learner whose state is a matrix of weights, which start at zero and add up."""

    def init(self, num_cues: int, num_outcomes: int) -> Weights:
        return jnp.zeros((num_cues, num_outcomes))

    def predict(self, state: Weights, cues: Cues) -> Outcomes:
        return jnp.matmul(cues, state, precision="highest")


class BatchLearner(Learner):
    """Learns from the counts of all events at once, so that order and seeds do not matter.

    One that `samples` has a `Posterior` as its state.
    """

    samples: ClassVar[bool] = False

    @abc.abstractmethod
    def learn(self, counts: Counts, key: PRNGKeyArray) -> Any:
        """The state after all events. Only samplers use the key."""

    def objection(self, counts: Counts) -> str | None:
        """Why these counts cannot be read, if so. Called outside `jit`."""
        if not counts.one_outcome_each():
            return "it needs exactly one outcome in every event"
        return None

    def diagnose(self, state: Any) -> "Diagnosis":
        """Whether learning converged. Called outside `jit`."""
        return Diagnosis({}, None)


class Diagnosis(NamedTuple):
    """Convergence statistics by name, and the check that they fail, if any."""

    statistics: dict[str, float]
    failure: str | None


class LinearRule(NamedTuple):
    """A `step` that the engine has tuned kernels for:

        W[c, o] += salience[c] x[c] rate[o] (target[o] y[o] - x W[:, o]),

    with `absent_rate` where y[o] is 0, and W[c, o] in place of the sum unless `cues_compete`.
    A learner offers it from a method `linear_rule`. The method is not inherited, because a
    subclass may learn in another way.
    """

    rate: Any
    absent_rate: Any
    salience: Any = 1.0
    target: Any = 1.0
    cues_compete: bool = True

    @property
    def has_one_rate(self) -> bool:
        """Whether cues compete, at one rate for all outcomes. Each field's last axis counts."""
        rates = np.concatenate([self.rate, self.absent_rate], -1)
        return self.cues_compete and not np.ptp(rates, axis=-1).any()

    @property
    def is_delta_rule(self) -> bool:
        is_even = not np.ptp(self.salience, axis=-1).any() and (self.target == 1).all()
        return bool(self.has_one_rate and is_even)


def linear_rule(learner: Learner) -> LinearRule | None:
    """The learner's linear rule, if its own class declares one."""
    declared = vars(type(learner)).get("linear_rule")
    return declared(learner) if declared else None
