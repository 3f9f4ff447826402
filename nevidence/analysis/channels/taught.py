"""Chains of any online or batch learner: of the labels of a design, or of a function's values."""

import dataclasses
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, UInt32

from nevidence.analysis.channels.base import Channel, Stream, aliases, fitting_in_cache, pick
from nevidence.engine.batch import tabulate
from nevidence.engine.formulations import dense
from nevidence.engine.queries import Queries, as_queries, prediction_terms
from nevidence.errors import InputError
from nevidence.learners.base import BatchLearner, OnlineLearner, bound, linear_rule
from nevidence.learners.bayesian.linear import BayesianLinearRegression
from nevidence.learners.counts import Counts
from nevidence.learners.stability import STABLE, ceiling, diverges, unless_diverged
from nevidence.loops import pad, take
from nevidence.parameters import bind, float_type
from nevidence.representations.base import Representation
from nevidence.representations.encoding import Encoding, encode
from nevidence.tasks.design import Design
from nevidence.tasks.starts import Function

ITEMS, LABELS, VARIANTS, NOISE, LEARNING, BELIEF = range(6)  # The uses of random numbers.


class Taught(Channel):
    """The language is a value for each item, from which a learner's examples are drawn."""

    is_finite: ClassVar[bool] = False
    learner: Any
    first: Float[Array, " item"]
    contexts: Float[Array, "context cue"]
    bottleneck: int = eqx.field(static=True)
    epochs: int = eqx.field(static=True)
    maximise: bool = eqx.field(static=True)

    def begin(self, stream: Stream, chain: Array) -> Array:
        return self.first

    def step_through(
        self, rows: Int[Array, " event"], targets: Array, table: Array, stream: Stream
    ) -> tuple[Float[Array, "context outcome"], None]:
        """An online learner's predictions, after events that each pair a row of `contexts` with a
        row of `table`. A row of -1 is no event."""

        def step(state: Any, event: tuple[Array, Array]) -> tuple[Any, None]:
            after = self.learner.step(state, take(self.contexts, event[0]), take(table, event[1]))
            return jax.tree.map(lambda a, b: jnp.where(event[0] < 0, a, b), state, after[0]), None

        def epoch(_: Array, state: Any) -> Any:
            return jax.lax.scan(step, state, (rows, targets))[0]

        state = self.learner.start(self.contexts.shape[1], table.shape[1], stream.key(LEARNING))
        found = self._predictions(jax.lax.fori_loop(0, self.epochs, epoch, state))
        most = ceiling(self.learner, self.contexts, self.scales(table), self.epochs * len(rows))
        return unless_diverged(found, most), None

    def scales(self, table: Float[Array, "row outcome"]) -> Float[Array, "any outcome"]:
        """Outcomes of the size that the first learner meets."""
        return table

    def read(self, counts: Counts, stream: Stream) -> tuple[Float[Array, "context outcome"], Any]:
        """A batch learner's predictions, and its state if it has a diagnosis."""
        learner, key = self.learner, stream.key(BELIEF)
        state = belief = learner.learn(counts, stream.key(LEARNING))
        if not self.maximise and learner.samples:
            draws = state.log_weights.size
            belief = state.batch(jax.random.randint(key, (), 0, draws), draws)
        elif not self.maximise and hasattr(learner, "draw"):
            belief = learner.draw(state, key)
        return self._predictions(belief), state if _is_diagnosed(learner) else None

    def fitting(self, outcomes: int, events: int) -> int:
        if isinstance(self.learner, BatchLearner) and _is_diagnosed(self.learner):
            return 1 if self.learner.samples else 16  # Together, all would wait for the slowest.
        contexts, cues = self.contexts.shape
        cells = (contexts + cues) * outcomes + events
        if isinstance(self.learner, OnlineLearner):
            state = jax.eval_shape(
                lambda: self.learner.start(cues, outcomes, jax.random.key(0))  # type: ignore[attr-defined]
            )
            return min(256, fitting_in_cache(cells + sum(x.size for x in jax.tree.leaves(state))))
        return min(256, fitting_in_cache(cells + cues * (cues + contexts + events)))

    def _predictions(self, state: Any) -> Float[Array, "context outcome"]:
        return jax.vmap(lambda cues: self.learner.predict(state, cues))(self.contexts)


class Labelling(Taught):
    """The language is each item's probability of the positive label."""

    axis: ClassVar[str] = "item"
    readout: Any
    frequencies: UInt32[Array, " slot"]
    trials: Int[Array, "trial variant event"]  # Positive items, then negative. -1 is no event.
    event_contexts: Int[Array, " event"]
    event_outcomes: Float[Array, "event outcome"]
    kinds: Int[Array, " cue"]
    is_label: Array
    queries: Queries

    def hand_on(self, language: Array, stream: Stream) -> tuple[Array, Any]:
        size, (table, state) = len(language), self.learned(language, stream)
        score, *supports = self.queries(table[..., None])[: 3 * size].reshape(3, size)
        chance = self.readout(*supports) if self.readout.reads_support else self.readout(score)
        if self.maximise:
            chance = (1 + jnp.sign(jnp.where(abs(chance - 0.5) < 1e-6, 0, chance - 0.5))) / 2
        return jnp.where(jnp.isfinite(score), chance, jnp.nan).astype(language.dtype), state

    def drawn(self, language: Array, stream: Stream) -> Int[Array, " event"]:
        """The trials that a learner is shown, as places in the flattened `trials`."""
        (_, variants, length), size = self.trials.shape, self.bottleneck

        def trial(draws: tuple[Array, ...]) -> Array:
            item = pick(self.frequencies, draws[0])
            which = item + len(language) * (draws[1] >= take(language, item))
            return which * variants + (draws[2] % variants).astype(jnp.int32)

        draws = stream.integers(ITEMS, size), stream.uniform(LABELS, size)
        variant = stream.integers(VARIANTS, size) if variants > 1 else jnp.zeros(size, jnp.uint32)
        trials = jax.lax.map(trial, (*draws, variant))
        return (length * trials[:, None] + jnp.arange(length, dtype=jnp.int32)[None]).ravel()

    def learned(self, language: Array, stream: Stream) -> tuple[Array, Any]:
        """The learner's predictions by context and outcome, and any state to diagnose."""
        events = take(self.trials.ravel(), self.drawn(language, stream))
        if isinstance(self.learner, OnlineLearner):
            rows = jnp.where(events < 0, -1, take(self.event_contexts, events))
            return self.step_through(rows, events, self.event_outcomes, stream)
        times = jnp.zeros(len(self.event_contexts)).at[events].add(self.epochs * (events >= 0))
        return self.read(self._counts(times), stream)

    def width(self) -> int:
        return self.fitting(self.event_outcomes.shape[1], self.bottleneck * self.trials.shape[2])

    def _counts(self, times: Float[Array, " event"]) -> Counts:
        counts, totals = (
            jax.ops.segment_sum(each, self.event_contexts, len(self.contexts))
            for each in (times[:, None] * self.event_outcomes, times)
        )
        return Counts(self.contexts, counts, totals, None, self.kinds, self.is_label)


def both_ways(design: Design, representation: Representation) -> Encoding:
    """Each item with the positive label, and then each with the negative one."""
    items = [dataclasses.replace(i, label=label) for label in design.labels for i in design.items]
    encoding = encode(dataclasses.replace(design, items=tuple(items)), representation)
    probes = [probe for probe in encoding.probes if probe.item < len(design.items)]
    return dataclasses.replace(encoding, probes=probes)


def labelling(
    design: Design, encoding: Encoding, learner: Any, readout: Any, *settings: Any
) -> Labelling:
    """`settings` are the bottleneck, the epochs and whether to maximise."""
    size, cues, outcomes = len(design.items), len(encoding.cues), len(encoding.outcomes)
    once = dataclasses.replace(encoding, trials=encoding.trials[:size])
    contexts, terms = prediction_terms(once, supports=True)
    counts = tabulate(encoding, contexts)
    if isinstance(learner, BatchLearner) and (reason := learner.objection(counts)):
        raise InputError(f"{type(learner).__name__} cannot read {encoding.name}: {reason}.")
    longest, rows = max(len(t[0]) for t in encoding.trials), {c: i for i, c in enumerate(contexts)}
    trials = [[pad(each, longest, fill=-1, dtype=np.int32) for each in t] for t in encoding.trials]
    first = [0.5 if item.label is None else item.label.positive for item in design.items]
    parts: Any = (
        (bind if isinstance(learner, BatchLearner) else bound)(learner, *encoding.names),
        np.array(first, float_type()),
        dense(contexts, cues),
        *settings,
        readout,
        aliases(np.array([item.count for item in design.items], float)),
        np.array(trials),
        np.array([rows[each] for each in encoding.event_cues], np.int32),
        dense(encoding.event_outcomes, outcomes),
        counts.kinds[:cues],
        counts.is_label[:cues],
        as_queries(terms, outcomes),
    )
    return Labelling(*parts)


class Regressing(Taught):
    """The language is the function's value at each point."""

    axis: ClassVar[str] = "point"
    noise: Float[Array, ""]

    def scales(self, table: Float[Array, "row outcome"]) -> Float[Array, "any outcome"]:
        return jnp.concatenate([table, self.first[:, None]])

    def shown(self, stream: Stream) -> Int[Array, " example"]:
        return (stream.integers(ITEMS, self.bottleneck) % len(self.first)).astype(jnp.int32)

    def hand_on(self, language: Array, stream: Stream) -> tuple[Array, Any]:
        points = self.shown(stream)
        normal = stream.normal(NOISE, self.bottleneck)
        values = (take(language, points) + self.noise * normal)[:, None]
        if isinstance(self.learner, OnlineLearner):
            table, state = self.step_through(points, jnp.arange(len(points)), values, stream)
        else:
            totals = jnp.full(len(points), self.epochs, values.dtype)
            counts = Counts(take(self.contexts, points), self.epochs * values, totals)
            table, state = self.read(counts, stream)
        return table[:, 0].astype(language.dtype), state

    def width(self) -> int:
        return self.fitting(1, self.bottleneck)


def regressing(task: Function, learner: Any, description: str, *settings: Any) -> Regressing:
    """`settings` are as in `labelling`."""
    name, learner = type(learner).__name__, bind(learner, task.cues, ["y"])
    inputs, outputs = task.inputs.astype(float_type()), task.outputs.astype(float_type())
    if learner.predicts_probabilities:
        raise InputError(f"{name} predicts probabilities, not the values of a function.")
    counts = Counts(inputs, outputs[:, None], np.ones(len(inputs)))
    if isinstance(learner, BatchLearner) and (reason := learner.objection(counts)):
        raise InputError(f"{name} cannot learn a function: {reason}.")
    if settings[2] and not (hasattr(learner, "draw") or getattr(learner, "samples", False)):
        raise InputError(f"maximise does not apply: {name} has no posterior to draw a line from.")
    if (rule := linear_rule(learner)) and rule.cues_compete:
        load = float(np.max(np.sum(inputs**2 * np.reshape(rule.salience, (1, -1)), 1)))
        if load * max(np.max(rule.rate), np.max(rule.absent_rate)) > STABLE:
            raise diverges(description, load)
    assumed = learner.noise_variance**0.5 if isinstance(learner, BayesianLinearRegression) else 0
    noise = np.asarray(assumed if task.noise is None else task.noise, float_type())
    parts: Any = learner, outputs, inputs, *settings, noise
    return Regressing(*parts)


def _is_diagnosed(learner: BatchLearner) -> bool:
    return type(learner).diagnose is not BatchLearner.diagnose
