"""An associative learner as a predictor of the next symbol."""

import dataclasses
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.errors import InputError, flag, listing, whole_number
from nevidence.learners.base import Cues, OnlineLearner
from nevidence.learners.error_driven.delta import DeltaRule
from nevidence.learners.stability import RUNAWAY, ceiling
from nevidence.learners.strings.predictor import SymbolPredictor
from nevidence.learners.structure import IterativeLearner
from nevidence.loops import bucket, pad, pytree, static
from nevidence.parameters import Scalar, named_fields, parameter
from nevidence.tasks.strings import Strings

MAX_WINDOW = 100
MAX_EVENTS = 20_000_000
MAX_UPDATES = 10**13


@pytree
class Exposure:
    """Every occurrence of every string in a row, each followed by the end, and then padding."""

    symbols: Int[Array, " place"]
    size: Int[Array, ""]
    kinds: int = static()


@pytree
class Associations:
    """The rule's own state, and the last sweep's mean squared error and largest activation."""

    learned: Any
    error: Float[Array, ""]
    largest: Float[Array, ""]
    kinds: int = static()


class DeltaPredictor(SymbolPredictor, IterativeLearner):
    """Learn the next symbol as the outcome of the last few, one event after another.

    There is a cue for each symbol at each distance, with the start as a symbol, and a constant
    cue. The V outcomes are the symbols and the end. Activations a become probabilities by Luce's
    ratio rule, P(w) ∝ max(a_w, 0) + floor / V, since the delta rule's activations are themselves
    least-squares estimates of those probabilities. If all of these are 0, P is uniform.

    Attributes:
        rule: Any online learner. Its parameters can be swept.
        window: How many symbols back the cues reach.
        floor: Activation shared among all outcomes, so that none is impossible.
        shuffle: Present the strings in a new random order in each sweep, or else as given.
    """

    objective_name: ClassVar[str] = "squared_error"

    rule: OnlineLearner = eqx.field(default_factory=DeltaRule)
    window: int = eqx.field(default=2, static=True)
    floor: Scalar = parameter(0.001, low=0, high=1e9)
    shuffle: bool = eqx.field(default=True, static=True)
    sweeps: int = eqx.field(default=10, static=True, kw_only=True)

    def __check_init__(self) -> None:
        whole_number("window", self.window, 1, MAX_WINDOW)
        flag("shuffle", self.shuffle)
        if not isinstance(self.rule, OnlineLearner):
            raise InputError(f"rule must be an online learner, not {type(self.rule).__name__}.")
        if named := named_fields(self.rule):
            raise InputError(
                f"rule: give {listing(named)} as a number, as cues have no names here."
            )

    def encode(self, data: Strings) -> Exposure:
        kinds, size = len(data.alphabet) + 1, int(data.counts @ (data.rows.sizes + 1))
        if size > MAX_EVENTS:
            raise InputError(f"{data.name} has {size:,} events, over the limit of {MAX_EVENTS:,}.")
        if (updates := size * self.sweeps * (self.window * kinds + 1) * kinds) > MAX_UPDATES:
            raise InputError(
                f"{data.name} needs {updates:.1e} changes of weight, over the limit of "
                f"{MAX_UPDATES:.0e}. Shrink the alphabet with min_count, or make fewer sweeps."
            )
        flat = data.rows.take(np.repeat(np.arange(len(data)), data.counts)).with_member(kinds - 1)
        symbols = pad(flat.flat, bucket(size, 1024), fill=kinds - 1)
        return Exposure(symbols, np.int32(size), kinds)  # type: ignore[arg-type]

    def init(self, encoded: Exposure, key: PRNGKeyArray) -> Associations:
        learned = self.rule.start(int(self.window) * encoded.kinds + 1, encoded.kinds, key)
        return Associations(learned, jnp.zeros(()), jnp.zeros(()), encoded.kinds)

    def updates(self, data: Strings) -> int:
        return self.length * int((data.rows.sizes + 1) @ data.counts)

    def sweep(
        self, state: Associations, encoded: Exposure, key: PRNGKeyArray, time: Int[Array, ""]
    ) -> Associations:
        symbols, first = jnp.asarray(encoded.symbols), self.first_context(state)
        if self.shuffle:
            is_end, is_real = symbols == state.kinds - 1, jnp.arange(len(symbols)) < encoded.size
            turns = jax.random.bits(key, symbols.shape, jnp.uint32)[jnp.cumsum(is_end) - is_end]
            turns = jnp.where(is_real, turns, jnp.uint32(2**32 - 1))
            symbols = jax.lax.sort_key_val(turns, symbols, is_stable=True)[1]

        def event(place: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
            (learned, error, largest, context), symbol = carry, symbols[place]
            cues, outcomes = self._cues(state, context), jax.nn.one_hot(symbol, state.kinds)
            activations = self.rule.predict(learned, cues)
            return (
                self.rule.step(learned, cues, outcomes)[0],
                error + (jnp.sum((outcomes - activations) ** 2) - error) / (place + 1),
                jnp.maximum(largest, abs(activations).max()),
                jnp.where(symbol == first, first, self.next_context(state, context, symbol)),
            )

        start = state.learned, jnp.zeros(()), jnp.zeros(()), first
        learned, error, largest, _ = jax.lax.fori_loop(0, encoded.size, event, start)
        return dataclasses.replace(state, learned=learned, error=error, largest=largest)

    def objective(self, state: Associations, encoded: Exposure) -> Float[Array, ""]:
        return state.error

    def failure(self, state: Associations, data: Strings) -> str | None:
        if state.largest <= RUNAWAY:
            return None
        cues = self._cues(state, self.first_context(state))[None]
        most = ceiling(self.rule, cues, jnp.ones((1, state.kinds)), 1.0 * self.updates(data))
        if state.largest <= most:
            return None
        return f"it diverges, with an activation of {state.largest:.3g}. Lower the rate"

    def first_context(self, state: Associations) -> Int[Array, " window"]:
        return jnp.full(int(self.window), state.kinds - 1, jnp.int32)

    def next_context(
        self, state: Associations, context: Int[Array, " window"], symbol: Int[Array, ""]
    ) -> Int[Array, " window"]:
        return jnp.append(jnp.asarray(symbol, jnp.int32), context[:-1])

    def expect(
        self, state: Associations, context: Int[Array, " window"]
    ) -> Float[Array, " symbol+1"]:
        activations = self.rule.predict(state.learned, self._cues(state, context))
        strengths = jnp.maximum(activations, 0) + self.floor / state.kinds
        strengths = jnp.where(strengths.sum() == 0, 1, strengths)
        return jnp.log(strengths / strengths.sum())

    def _cues(self, state: Associations, context: Int[Array, " window"]) -> Cues:
        return jnp.append(jax.nn.one_hot(context, state.kinds), 1)
