"""Networks that read strings, to label them or to predict each next symbol."""

import abc
import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import optax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.errors import InputError, listing, whole_number
from nevidence.learners.gradient.cells import LSTM, MAX_UNITS, Cell
from nevidence.learners.gradient.optimisers import Optimiser, transformation
from nevidence.learners.gradient.through_time import (
    LANES,
    NO_TARGET,
    Batch,
    Dropout,
    SequenceWeights,
    blank_tape,
    loss_and_gradient,
)
from nevidence.learners.strings.base import Padded, padded
from nevidence.learners.strings.predictor import SymbolPredictor
from nevidence.learners.structure import IterativeLearner, predicted
from nevidence.loops import bucket, get, pad, pytree, static
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.events import Ragged
from nevidence.tasks.strings import Strings

MAX_STRINGS = 50_000_000
MAX_BATCH = 65_536
MAX_TAPE_BYTES = 2 << 30
MAX_WEIGHT = 1e6
MAX_TIMES_CHANCE = 10
BLOCK = 64


@pytree
class Lessons:
    """The strings, each as often as it occurs, and then some of length 0."""

    strings: Batch
    size: Int[Array, ""]
    num_targets: Float[Array, ""]
    num_symbols: int = static()
    num_outcomes: int = static()
    longest: int = static()


class Training(NamedTuple):
    """`loss` is the mean of -log P(target) over the last sweep, each before its own update."""

    weights: SequenceWeights
    optimiser: Any
    loss: Float[Array, ""]


class SequenceNetwork(IterativeLearner):
    """An embedding, a cell and a softmax layer, trained on cross-entropy in random minibatches.

    A sweep shows each string as often as its count says. Gradients reach back to its start.

    Attributes:
        cell: `LSTM`, `Elman` or `Window`.
        rate: The optimiser's learning rate.
        optimiser: The name of one of Optax's, or a function from a rate to a transformation.
        batch_size: Strings for each update. 1 is online learning.
        embedding: The size of each symbol's vector.
        spread: The standard deviation of those vectors at the start.
        decay: The share by which updates have shrunk at the end, in a straight line from the start.
        dropout: The chance that a number of a symbol's vector is dropped, in training only.
    """

    reads = Strings
    objective_name = "loss"
    cell: Cell = LSTM()
    rate: Scalar = parameter(0.01, low=0)
    optimiser: Optimiser = eqx.field(default="adam", static=True)
    batch_size: int = eqx.field(default=32, static=True)
    embedding: int = eqx.field(default=16, static=True)
    spread: Scalar = parameter(1.0, low=0)
    decay: Scalar = parameter(0.0, low=0, high=1)
    dropout: Scalar = parameter(0.0, low=0, high=0.99)
    sweeps: int = eqx.field(default=100, static=True, kw_only=True)

    def __check_init__(self) -> None:
        if not isinstance(self.cell, Cell):
            raise InputError(f"cell must be an LSTM, an Elman or a Window, not {self.cell!r}.")
        for name, most in ("batch_size", MAX_BATCH), ("embedding", MAX_UNITS):
            object.__setattr__(self, name, whole_number(name, getattr(self, name), 1, most))
        transformation(self.optimiser, 0.1)

    @abc.abstractmethod
    def lesson(self, data: Strings) -> tuple[Ragged, Int[np.ndarray, " place"], int]:
        """The inputs for each string, the target after each input, and the number of outcomes."""

    def encode(self, data: Strings) -> Lessons:
        if not 0 < (size := int(data.counts.sum())) <= MAX_STRINGS:
            raise InputError(
                f"{data.name}: its counts sum to {size:,}. A network takes 1 to {MAX_STRINGS:,}."
            )
        rows, targets, num_outcomes = self.lesson(data)
        longest = bucket(int(rows.sizes.max()), 128)
        kept = (self.cell.nets_per_unit + 2) * self.cell.units + self.cell.num_recalled(
            self.embedding
        )
        if 4 * kept * longest * max(self.batch_size, LANES) > MAX_TAPE_BYTES:
            raise InputError(
                f"{data.name}: {self.batch_size:,} strings of up to {data.rows.sizes.max():,} "
                f"symbols need over {MAX_TAPE_BYTES >> 30} GB. Lower batch_size or units."
            )
        # Generous least sizes let small samples of a language share compiled code.
        places, room = bucket(len(targets), 1 << 15), bucket(size, 1024)
        strings = Batch(
            *(pad(each, places, dtype=np.int32) for each in (rows.flat, targets)),
            *(
                pad(each.repeat(data.counts), room, dtype=np.int32)
                for each in (rows.starts[:-1], rows.sizes)
            ),
        )
        total = np.float32(data.counts[rows.owners[targets != NO_TARGET]].sum())
        sizes = len(data.alphabet) + 1, num_outcomes, longest
        return Lessons(strings, np.int32(size), total, *sizes)  # type: ignore[arg-type]

    def init(self, encoded: Lessons, key: PRNGKeyArray) -> Training:
        keys, units = jax.random.split(key, 3), self.cell.units
        weights = SequenceWeights(
            self.spread * jax.random.normal(keys[0], (encoded.num_symbols, self.embedding)),
            self.cell.weights(self.embedding, keys[1]),
            jax.random.uniform(keys[2], (units, encoded.num_outcomes), minval=-1) * units**-0.5,
            jnp.zeros(encoded.num_outcomes),
        )
        optimiser = transformation(self.optimiser, self.rate)
        return Training(weights, optimiser.init(weights), jnp.zeros(()))

    def sweep(self, state: Training, encoded: Lessons, key: PRNGKeyArray, time: Array) -> Training:
        # On a CPU, one network's weights stay in the cache, and batched products are slow.
        in_turn = jax.default_backend() == "cpu"
        sweep = jax.custom_batching.sequential_vmap(_sweep) if in_turn else _sweep
        return sweep(self, state, encoded, key, time)

    def objective(self, state: Training, encoded: Lessons) -> Float[Array, ""]:
        is_sound = [(abs(each) < MAX_WEIGHT).all() for each in jax.tree.leaves(state.weights)]
        return jnp.where(jnp.stack(is_sound).all(), state.loss, jnp.inf)

    def failure(self, state: Training, data: Strings) -> str | None:
        if state.loss > MAX_TIMES_CHANCE * math.log(len(state.weights.bias)):
            return (
                f"it diverges: its loss, {state.loss:.3g}, is over {MAX_TIMES_CHANCE} times that "
                "of guessing. Lower the rate"
            )
        return None

    def next_context(self, state: Training, context: Any, symbol: Int[Array, ""]) -> Any:
        return self.cell.step(state.weights.cell, context, get(state.weights.embedding, symbol))

    def expect(self, state: Training, context: Any) -> Float[Array, " outcome"]:
        return state.weights.expect(self.cell.output(context))


def _sweep(
    learner: SequenceNetwork, state: Training, lessons: Lessons, key: PRNGKeyArray, time: Array
) -> Training:
    strings, size = lessons.strings, learner.batch_size
    room = len(strings.lengths)
    draws = jax.random.bits(key, (room + 2 * -(-room // size),), jnp.uint32)
    order = jnp.argsort(jnp.where(strings.lengths > 0, draws[:room] >> 1, np.uint32(1 << 31)))
    starts, lengths = (
        jnp.pad(each[order], (0, -room % size)).reshape(-1, size)
        for each in (strings.starts, strings.lengths)
    )
    optimiser = optax.with_extra_args_support(transformation(learner.optimiser, learner.rate))
    seeds, count = draws[room:].reshape(-1, 2), -(-lessons.size // size)
    share = 1 / jnp.minimum(size, lessons.size)  # Strings left over at the end count no more.

    def update(index: Array, carried: tuple[Training, Any]) -> tuple[Training, Any]:
        (weights, moments, total), tape = carried
        batch = strings._replace(starts=get(starts, index), lengths=get(lengths, index))
        dropout = Dropout(jnp.asarray(learner.dropout), get(seeds, index))
        loss, gradient, tape = loss_and_gradient(learner.cell, weights, batch, share, dropout, tape)

        def loss_at(other: SequenceWeights) -> Array:
            """For line searches. The added term is 0, and gives JAX the gradient."""
            fixed = jax.lax.stop_gradient(other)
            value, slope, _ = loss_and_gradient(learner.cell, fixed, batch, share, dropout, tape)
            return value + optax.tree.vdot(slope, optax.tree.sub(other, fixed))

        changes, moments = optimiser.update(
            gradient, moments, weights, value=loss, grad=gradient, value_fn=loss_at
        )
        scale = 1 - learner.decay * (time + index / count) / learner.sweeps
        weights = optax.apply_updates(weights, jax.tree.map(lambda each: scale * each, changes))
        total += loss / (share * lessons.num_targets)
        return Training(weights, moments, total), tape

    tape = blank_tape(learner.cell, state.weights, size, lessons.longest)
    start = state._replace(loss=jnp.zeros_like(state.loss))
    return jax.lax.fori_loop(0, count, update, (start, tape))[0]


class SequenceClassifier(SequenceNetwork):
    """P(label | string) is a softmax of the cell's output after the string's last symbol.

    A query is a list of strings, a file of them, or `Strings`.
    """

    predicts_probabilities = True

    def lesson(self, data: Strings) -> tuple[Ragged, np.ndarray, int]:
        if data.labels is None or len(data.classes) < 2:
            raise InputError(f"{data.name}: a classifier needs a column label, with two or more.")
        if data.test and not (data.test.classes and {*data.test.classes} <= {*data.classes}):
            raise InputError(
                f"{data.test.name}: each string needs one of the labels {listing(data.classes)}."
            )
        targets = np.full(len(data.rows.flat), NO_TARGET)
        targets[data.rows.starts[1:] - 1] = data.labels
        return data.rows, targets, len(data.classes)

    def encode_query(self, data: Strings, query: Any) -> tuple[Padded, dict[str, Sequence[Any]]]:
        texts, rows = data.number(query)
        return padded(rows, len(data.alphabet)), {"string": texts, "label": data.classes}

    def scores(self, state: Training, encoded: Lessons, data: Strings) -> dict[str, float]:
        """The share of the test strings, by their counts, whose own label is the most probable."""
        if (test := data.test) is None or test.labels is None:
            return {}
        chances = np.asarray(predicted(self, state, padded(test.rows, len(data.alphabet))))
        is_right = np.take(data.classes, chances.argmax(1)) == np.take(test.classes, test.labels)
        return {"test_accuracy": np.average(is_right, weights=test.counts)}

    def predict(self, state: Training, query: Padded) -> Float[Array, "string label"]:  # type: ignore[override]
        """Each class's probability. Strings of like length are read together."""

        def read(block: Padded) -> Array:
            def step(time: Array, contexts: Any) -> Any:
                after = jax.vmap(self.next_context, (None, 0, 0))(
                    state, contexts, block.symbols[:, time]
                )
                goes_on = (time < block.lengths)[:, None]
                return jax.tree.map(lambda new, old: jnp.where(goes_on, new, old), after, contexts)

            first = jax.vmap(lambda: self.cell.first(state.weights.cell), axis_size=BLOCK)()
            last = jax.lax.fori_loop(0, block.lengths.max(), step, first)
            return jnp.exp(jax.vmap(self.expect, (None, 0))(state, last))

        order = jnp.argsort(query.lengths)
        places = jnp.pad(order, (0, -len(order) % BLOCK)).reshape(-1, BLOCK)
        found = jax.lax.map(read, jax.tree.map(lambda each: jnp.asarray(each)[places], query))
        return found.reshape(places.size, -1)[jnp.argsort(order)]


class SequencePredictor(SequenceNetwork, SymbolPredictor):
    """P(next symbol, or the end) is a softmax of the cell's output. Elman (1990).

    The end is also its first input, and so marks the start.
    """

    def lesson(self, data: Strings) -> tuple[Ragged, np.ndarray, int]:
        (flat, starts), end = data.rows, len(data.alphabet)
        inputs = Ragged.of(np.insert(flat, starts[:-1], end), data.rows.sizes + 1)
        return inputs, np.insert(flat, starts[1:], end), end + 1

    def first_context(self, state: Training) -> Any:
        end = jnp.int32(len(state.weights.embedding) - 1)
        return self.next_context(state, self.cell.first(state.weights.cell), end)
