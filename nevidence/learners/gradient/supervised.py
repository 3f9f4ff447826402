"""Train any online learner on a table of examples, and test it on those held out."""

import functools
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.errors import InputError, flag
from nevidence.learners.base import OnlineLearner, bound
from nevidence.learners.gradient.descent import GradientLearner, is_sound
from nevidence.learners.gradient.network import Network
from nevidence.learners.gradient.threshold import Perceptron, ThresholdUnits
from nevidence.learners.stability import ceiling, unless_diverged
from nevidence.learners.structure import IterativeLearner
from nevidence.loops import pytree, static, take
from nevidence.parameters import float_type
from nevidence.tasks.examples import MAX_MAGNITUDE, Examples
from nevidence.tasks.responses import read_points

MAX_PACKED = 1024  # This leaves 22 random bits, so that ties are too rare to bias an order.


@pytree
class Split:
    """Examples as the learner sees them, and the names of the cues and of the outcomes."""

    inputs: Float[Any, "example cue"]
    targets: Float[Any, "example outcome"]
    test_inputs: Float[Any, "tested cue"]
    test_targets: Float[Any, "tested outcome"]
    names: tuple[tuple[str, ...], ...] = static()


class Query(NamedTuple):
    """Inputs as the learner sees them, and the way back to the units of the targets."""

    split: Split
    centre: Float[Any, "1 outcome"]
    spread: Float[Any, "1 outcome"]


class Supervised(IterativeLearner):
    """Each sweep is an epoch: one pass through the training examples.

    The inputs are the learner's cues. Its outcomes are the targets, or a 1 for the example's class
    and 0 for the others. A network takes each minibatch at once, and an epoch's last may be short.
    The objective is the mean loss on the training examples: a network's own, or else half the
    squared error.

    Attributes:
        learner: Any online learner. Its array-valued parameters are swept.
        shuffle: Each epoch has a new order. Otherwise all have the table's.
        standardise: Give inputs and real targets a mean of 0 and a variance of 1 over the training
            examples. Columns of only 0 and 1 stay as they are, as do all for `ThresholdUnits`.
            Errors and predictions are in the table's units.
    """

    reads: ClassVar[type] = Examples
    objective_name: ClassVar[str] = "loss"
    learner: OnlineLearner = eqx.field(
        default_factory=lambda: Network(rate=0.01, optimiser="adam", batch_size=32)
    )
    shuffle: bool = eqx.field(default=True, static=True)
    standardise: bool = eqx.field(default=True, static=True)
    sweeps: int = eqx.field(default=200, static=True, kw_only=True)

    def __check_init__(self) -> None:
        if not isinstance(self.learner, OnlineLearner):
            raise InputError(f"Supervised needs an online learner, not {self.learner!r}.")
        flag("shuffle", self.shuffle)
        flag("standardise", self.standardise)

    def encode(self, data: Examples) -> Split:
        learner, name = self.learner, type(self.learner).__name__
        if learner.predicts_probabilities or isinstance(learner, Perceptron | ThresholdUnits):
            if not ((data.targets == 0) | (data.targets == 1)).all():
                raise InputError(f"This {name} predicts classes, so its targets must be 0 or 1.")
            if getattr(learner, "output", None) == "softmax" and (data.targets.sum(1) != 1).any():
                raise InputError('A softmax needs one class an example. Use output="logistic".')
        inputs, targets = (self._scaled(each, each, data) for each in (data.inputs, data.targets))
        parts = [
            each[rows] for rows in (~data.held_out, data.held_out) for each in (inputs, targets)
        ]
        return Split(*parts, (data.cues, data.outcomes))  # type: ignore[call-arg,arg-type]

    def init(self, encoded: Split, key: PRNGKeyArray) -> Any:
        sizes = encoded.inputs.shape[1], encoded.targets.shape[1]
        state = self._own(encoded).start(*sizes, key)
        if isinstance(self.learner, GradientLearner):
            state = state._replace(pending=None)  # No minibatch is left half full.
        return jax.tree.map(lambda leaf: jnp.asarray(leaf, leaf.dtype), state)

    def sweep(self, state: Any, encoded: Split, key: PRNGKeyArray, time: Int[Array, ""]) -> Any:
        learner, count = self._own(encoded), len(encoded.inputs)
        inputs, targets = jnp.asarray(encoded.inputs), jnp.asarray(encoded.targets)
        size = min(int(learner.batch_size), count) if isinstance(learner, GradientLearner) else 1
        if isinstance(learner, GradientLearner) and size == count:
            return learner.step_batch(state, inputs.T, targets.T)[0]

        def step(state: Any, rows: Int[Array, " event"]) -> tuple[Any, None]:
            cues, outcomes = take(inputs, rows), take(targets, rows)
            if isinstance(learner, GradientLearner):
                return learner.step_batch(state, cues.T, outcomes.T)[0], None
            return learner.step(state, cues[0], outcomes[0])[0], None

        order = _permutation(key, count) if self.shuffle else jnp.arange(count)
        full = count - count % size
        state = jax.lax.scan(step, state, order[:full].reshape(-1, size))[0]
        return step(state, order[full:])[0] if full < count else state

    def objective(self, state: Any, encoded: Split) -> Float[Array, ""]:
        if isinstance(learner := self._own(encoded), GradientLearner):
            loss = learner.losses(state.weights, encoded.inputs.T, encoded.targets.T).mean()
        else:
            most = ceiling(
                learner, encoded.inputs, encoded.targets, 1.0 * self.sweeps * len(encoded.inputs)
            )
            errors = encoded.targets - unless_diverged(_answers(self, state, encoded)[0], most)
            return (errors**2).sum(1).mean() / 2
        largest = jnp.maximum(*(abs(x).max(initial=1) for x in (encoded.inputs, encoded.targets)))
        return jnp.where(is_sound(loss, largest, encoded.targets.shape[1]), loss, jnp.inf)

    def encode_query(self, data: Examples, query: Any) -> tuple[Query, dict[str, Sequence[Any]]]:
        """A query is a table with the columns of the inputs, or a list of such rows."""
        inputs = self._scaled(read_points(query, data.cues, MAX_MAGNITUDE), data.inputs, data)
        centre, spread = (x.astype(float_type()) for x in self._moments(data.targets, data))
        split = Split(inputs, centre[:0], inputs[:0], centre[:0], (data.cues, data.outcomes))
        labels = {"example": range(1, len(inputs) + 1), "outcome": [*data.outcomes]}
        return Query(split, centre, spread), labels

    def predict(self, state: Any, query: Any) -> Float[Array, "example outcome"]:
        return query.centre + query.spread * _answers(self, state, query.split)[0]

    def scores(self, state: Any, encoded: Split, data: Examples) -> dict[str, float]:
        """A tie between the true class and another counts as an error."""
        found, answers = {}, map(np.asarray, _answers(self, state, encoded))
        targets = encoded.targets, encoded.test_targets
        for part, got, wanted in zip(("training", "held_out"), answers, targets, strict=True):
            if len(got) and data.has_labels:
                found[f"{part}_accuracy"] = np.mean(_choices(got) == wanted.argmax(1))
            elif len(got):
                errors = (got - wanted) * self._moments(data.targets, data)[1]
                found[f"{part}_rmse"] = np.sqrt(np.mean(errors**2))
        return found

    def tables(self, state: Any, encoded: Split, data: Examples) -> dict[str, pd.DataFrame]:
        """How often each class is taken for each, among the held-out examples if there are any."""
        if not data.has_labels:
            return {}
        tested = int(data.held_out.any())
        got = _choices(np.asarray(_answers(self, state, encoded)[tested]))
        wanted = (encoded.targets, encoded.test_targets)[tested].argmax(1)
        pairs, counts = np.unique(np.stack([wanted, got]), axis=1, return_counts=True)
        names = np.array([*data.outcomes, "(tie)"])
        table = {"label": names[pairs[0]], "predicted": names[pairs[1]], "examples": counts}
        return {"confusions": pd.DataFrame(table)}

    def updates(self, data: Examples) -> int:
        return self.length * len(data.inputs) // getattr(self.learner, "batch_size", 1)

    def _own(self, encoded: Split) -> OnlineLearner:
        return bound(self.learner, *encoded.names)

    def _moments(self, columns: np.ndarray, data: Examples) -> tuple[np.ndarray, np.ndarray]:
        """What to subtract from each column, and what to divide it by."""
        known = columns[~data.held_out].astype(float, copy=False)
        is_kept = ((known == 0) | (known == 1)).all(0, keepdims=True)
        is_kept |= not self.standardise or isinstance(self.learner, ThresholdUnits)
        spread = np.where((known == known[:1]).all(0), 0, known.std(0))
        return np.where(is_kept, 0, known.mean(0)), np.where(is_kept | (spread == 0), 1, spread)

    def _scaled(self, values: np.ndarray, columns: np.ndarray, data: Examples) -> np.ndarray:
        centre, spread = self._moments(columns, data)
        if (abs(values - centre) > MAX_MAGNITUDE * spread).any():
            raise InputError(
                f"A value is over {MAX_MAGNITUDE:g} standard deviations from its mean."
            )
        return ((values - centre) / spread).astype(float_type())


@jax.jit
def _answers(model: Supervised, state: Any, split: Split) -> list[Float[Array, "example outcome"]]:
    """The predictions for the training examples, and for those held out."""
    predict = jax.vmap(functools.partial(model._own(split).predict, state))
    return [predict(split.inputs), predict(split.test_inputs)]


def _choices(answers: Float[np.ndarray, "example outcome"]) -> Int[np.ndarray, " example"]:
    """The class with the highest prediction, or -1 if no one class has it."""
    is_best = answers == answers.max(1, keepdims=True)
    return np.where(is_best.sum(1) == 1, is_best.argmax(1), -1)


def _permutation(key: PRNGKeyArray, count: int) -> Int[Array, " example"]:
    if count > MAX_PACKED:
        return jax.random.permutation(key, count)
    # Sorting one array, with the places in its low bits, takes a third off a small table's epoch.
    bits, places = jax.random.bits(key, (count,), jnp.uint32), jnp.arange(count, dtype=jnp.uint32)
    return jax.lax.sort(bits // MAX_PACKED * MAX_PACKED + places, is_stable=False) % MAX_PACKED
