"""A learner, events and starting weights, checked and lined up by name."""

import contextlib
import functools
from collections.abc import Iterator, Sequence
from typing import Any

import equinox as eqx
import jax
import numpy as np
import pandas as pd
import xarray as xr

from nevidence.engine.checkpoint import digest
from nevidence.engine.linear_pass import Vectors
from nevidence.engine.passes import Matrix
from nevidence.engine.precision import precision
from nevidence.engine.sweep import grid
from nevidence.errors import InputError, listing
from nevidence.learners.base import LinearRule, OnlineLearner, bound, linear_rule
from nevidence.learners.stability import RUNAWAY, STABLE, ceiling, diverges, ran_away
from nevidence.parameters import float_type
from nevidence.tasks.event_files import read_events
from nevidence.tasks.events import Events, assemble
from nevidence.tasks.text import Text
from nevidence.tasks.weights import as_weights, check_additive, read_vectors


def as_events(source: Any) -> Events:
    if isinstance(source, Text):
        raise InputError("A text needs a representation, as in ne.LetterNgrams()(text).")
    return source if isinstance(source, Events) else read_events(source)


class Problem:
    """What `train`, `trace` and the closed forms start from.

    Attributes:
        events: Numbered to match the starting weights, whose names come first.
        cues: The names of the weights' cues: those of the events, or of the vectors' dimensions.
        outcomes: Likewise.
        initial: The starting weights, without the rows and columns of new names.
        vectors: The vectors of the events' cues and outcomes.
        learner: With parameters given by name turned into vectors.
        rule: Its linear rule, with every field a vector, if a tuned kernel can run it.
    """

    def __init__(
        self,
        events: Any,
        learner: OnlineLearner,
        weights: Any = None,
        cue_vectors: Any = None,
        outcome_vectors: Any = None,
    ) -> None:
        if not isinstance(learner, OnlineLearner):
            raise InputError(
                f"Events need an online learner, which {type(learner).__name__} is not."
            )
        sweep, swept = grid(learner)
        if swept:
            raise InputError(f"{listing(swept)} must be one number, or a mapping from names.")
        sweep.check_ranges()
        self.events, self.description, self.dtype = (
            as_events(events),
            sweep.describe(0),
            float_type(),
        )
        if not self.events.outcomes or not self.events.cues:
            missing = "outcomes" if self.events.cues else "cues"
            raise InputError(
                f"{self.events.name} has no {missing}: that column is missing or empty."
            )
        start = None if weights is None else as_weights(weights)
        check_additive(start, "Training cannot go on from them")
        self.history = {} if start is None else start.attrs
        self.initial: Matrix | None = (
            None if start is None else start.values.astype(self.dtype, copy=False)
        )
        sides = [
            _side(side, names, table, None if start is None else start[side].values.tolist())
            for side, names, table in (
                ("cues", self.events.cues, cue_vectors),
                ("outcomes", self.events.outcomes, outcome_vectors),
            )
        ]
        (self.cues, self.outcomes), vectors = zip(*sides, strict=True)
        self.vectors = Vectors(*(None if v is None else v.astype(self.dtype) for v in vectors))
        if start is not None:
            names = (
                own if v is None else old
                for (own, v), old in zip(
                    sides, (self.events.cues, self.events.outcomes), strict=True
                )
            )
            self.events = renamed(self.events, *names)  # type: ignore[call-arg]
        self.sweep, self.learner = sweep, bound(sweep.at(0), self.cues, self.outcomes)
        self.shape = len(self.outcomes), len(self.cues)

    @contextlib.contextmanager
    def precise(self, epochs: int) -> Iterator[None]:
        """Where float32 would be too coarse, work in float64. Results keep their `dtype`."""
        largest = 1 if self.vectors.outcomes is None else abs(self.vectors.outcomes).max(initial=1)
        rule, cues = self.declared_rule, self.vectors.cues
        if rule and cues is not None:
            rule = rule._replace(salience=rule.salience * np.mean(cues**2))
        with precision(self.sweep, rule, len(self.events) * epochs, largest):
            if float_type() != self.dtype:
                del self.declared_rule
                vars(self).pop("rule", None)
                arrays = self.initial, self.vectors
                self.initial, self.vectors = jax.tree.map(lambda x: x.astype(float), arrays)
            yield

    @functools.cached_property
    def declared_rule(self) -> LinearRule | None:
        if not (rule := linear_rule(self.learner)):
            return None
        sizes = self.shape[0], self.shape[0], self.shape[1], self.shape[0]
        fields = (
            np.full(size, each, float_type()) for size, each in zip(sizes, rule, strict=False)
        )
        return LinearRule(*fields, rule.cues_compete)  # type: ignore[call-arg,arg-type]

    @functools.cached_property
    def rule(self) -> LinearRule | None:
        rule = self.declared_rule
        if rule and self.vectors.cues is not None:  # Only the triangular kernel takes those.
            return rule if rule.is_delta_rule else None
        if rule and not rule.cues_compete:  # The kernel would update a repeated cue in two steps.
            lists = (segment.cues for segment in self.events.segments())
            return rule if all(each.without_repeats() is each for each in lists) else None
        return rule

    def labelled(self, weights: Matrix) -> xr.DataArray:
        names = {"outcomes": np.array(self.outcomes, object), "cues": np.array(self.cues, object)}
        return xr.DataArray(weights, names, [*names], "weights")

    def fingerprint(self, *more: Any) -> str:
        about = self.events.digest, self.description, type(self.learner).__module__, more
        return digest((about, self.dtype), (self.learner, self.initial, self.vectors))

    @functools.cached_property
    def _gains(self) -> tuple[float, float, float]:
        """The largest load of any event, the largest rate, and the mean growth of an error."""
        if not (rule := self.declared_rule):
            return 0, 0, 0
        rate, most, growth = float(max(rule.rate.max(), rule.absent_rate.max())), 0.0, 0.0
        for segment in self.events.segments():
            if not rule.cues_compete:
                loads = np.full(len(segment.cues.sizes), rule.salience.max())
            elif self.vectors.cues is not None:
                inputs = segment.cues.matrix(len(self.events.cues))
                rows = range(0, inputs.shape[0], 10_000)
                loads = np.concatenate(
                    [
                        (inputs[i : i + 10_000] @ self.vectors.cues) ** 2 @ rule.salience
                        for i in rows
                    ]
                )
            elif not np.ptp(rule.salience) and segment.cues.without_repeats() is segment.cues:
                loads = segment.cues.sizes * float(rule.salience[0])
            else:
                (inputs := segment.cues.matrix(len(self.cues)).copy()).sum_duplicates()
                loads = inputs.power(2) @ rule.salience
            frequencies = segment.frequencies
            most = max(most, loads[frequencies > 0].max())
            growth += np.sum(frequencies * rate * loads * (rate * loads - STABLE))
        return most, rate, growth

    def check_before(self) -> None:
        """Refuse a rate at which the average event enlarges the error."""
        if self._gains[2] > 0:
            raise diverges(self.description, self._gains[0])

    def check_after(self, values: np.ndarray, epochs: int = 1) -> None:
        """A rate that is unsafe only for rare, long events stands unless the weights ran away."""
        size, (load, rate, _) = max(values.max(initial=0), -values.min(initial=0)), self._gains
        rule, before = self.declared_rule, 0 if self.initial is None else abs(self.initial).max()
        if rule and rate * load > STABLE:
            scales = (each for each in (rule.target, self.vectors.outcomes) if each is not None)
            if not size <= RUNAWAY * max(before, *(abs(each).max() for each in scales)):
                raise diverges(self.description, load)
        is_small = rule or size <= RUNAWAY * max(1, before)
        if not (np.isfinite(size) and (is_small or size <= self._ceiling(epochs))):
            raise ran_away(self.description)

    def _ceiling(self, epochs: int) -> float:
        lists = max((each.cues for each in self.events.segments()), key=lambda x: x.sizes.max())
        cues = lists.matrix(len(self.events.cues))[[lists.sizes.argmax()]].toarray()
        cues = cues if self.vectors.cues is None else cues @ self.vectors.cues
        outcomes = (
            np.ones((1, self.shape[0])) if self.vectors.outcomes is None else self.vectors.outcomes
        )
        return float(
            eqx.filter_jit(ceiling)(self.learner, cues, outcomes, 1.0 * len(self.events) * epochs)
        )


def _side(side: str, names: list[str], table: Any, old: list[str] | None) -> tuple[list[str], Any]:
    """The weights' names on one side, and the vectors of the events' names, if any."""
    if table is None:
        return [*dict.fromkeys([*(old or ()), *names])], None
    vectors = read_vectors(table)
    dimensions = vectors.columns.tolist()
    if old not in (None, dimensions):
        raise InputError(f"The starting weights' {side} are not the dimensions of the vectors.")
    if (missing := vectors.index.get_indexer(names) < 0).any():
        raise InputError(f"No vector is given for the {side} {listing(np.array(names)[missing])}.")
    return dimensions, vectors.loc[names].to_numpy()


def renamed(events: Events, cues: Sequence[str], outcomes: Sequence[str]) -> Events:
    """The same events, numbered by other lists of names. Names that those lack are left out."""
    pairs = (cues, events.cues), (outcomes, events.outcomes)
    numbers = [pd.Index(new, object).get_indexer(pd.Index(old, object)) for new, old in pairs]
    segments = (
        each._replace(
            cues=each.cues.renumber(numbers[0]), outcomes=each.outcomes.renumber(numbers[1])
        )
        for each in events.segments()
    )
    return assemble(events.name, segments, cues, outcomes, events.notes)
