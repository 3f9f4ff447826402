"""Use trained weights on new events."""

import itertools
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from jaxtyping import Float

from nevidence.engine.memory import available_bytes
from nevidence.engine.problem import as_events
from nevidence.errors import InputError, listing
from nevidence.tasks.events import Events, Ragged, Segment
from nevidence.tasks.weights import as_weights, check_additive, read_vectors

CELLS_AT_ONCE = 20_000_000
MAX_SCORED = 50_000_000


def activations(weights: Any, events: Any, cue_vectors: Any = None) -> xr.DataArray:
    """Each outcome's activation in each event: the sum of the present cues' weights.

    A cue that the weights lack contributes 0. Such cues are named in a warning, and in the
    attribute `unseen_cues`.

    Args:
        weights: From `train` or pyndl, or their file.
        events: `Events`, or anything that `read_events` reads.
        cue_vectors: Those that the weights were trained with, if any.

    Returns:
        Activations over (events, outcomes).
    """
    scorer = Scorer(weights, events, cue_vectors)
    scorer.warn()
    return scorer.activations()


def choice_probabilities(
    activations: xr.DataArray, temperature: float | None = None
) -> xr.DataArray:
    """The probability of choosing each outcome.

    Args:
        activations: With a dimension `outcomes`.
        temperature: For softmax(activation / temperature). By default, Luce's rule: in proportion
            to activation, counting negative ones as 0, and at random if none is positive.
    """
    last = activations.transpose(..., "outcomes")
    return last.copy(data=_choose(last.values, temperature)).rename("probability")


def score(weights: Any, events: Any, cue_vectors: Any = None) -> pd.DataFrame:
    """A row for each event, however many outcomes there are. The arguments are `activations`'.

    Returns:
        The event's `cues` and `outcomes`; the `activation` and Luce `probability` of those,
        summed; the `best` outcome and its `best_activation`; and the number of `unseen_cues`.
    """
    scorer = Scorer(weights, events, cue_vectors)
    scorer.warn()
    return scorer.table()


class Scorer:
    """Weights and events, lined up by name."""

    def __init__(self, weights: Any, events: Any, cue_vectors: Any = None) -> None:
        weights, self.events = as_weights(weights), as_events(events)
        if len(self.events) > MAX_SCORED:
            raise InputError(
                f"{len(self.events):,} events are over the limit of {MAX_SCORED:,} to score."
            )
        if cue_vectors is not None or any((s.cues.sizes != 1).any() for s in self.segments()):
            check_additive(
                weights, "To test it on compounds, use simulate, condition or Supervised"
            )
        self.outcomes, known = weights["outcomes"].values, weights.indexes["cues"]
        vectors = None if cue_vectors is None else read_vectors(cue_vectors)
        if vectors is not None and len(vectors.columns) != len(known):
            raise InputError("The weights' cues are not the dimensions of cue_vectors.")
        places = (known if vectors is None else vectors.index).get_indexer(self.events.cues)
        self.unseen = [
            cue for cue, place in zip(self.events.cues, places, strict=True) if place < 0
        ]
        if len(self.unseen) == len(places):
            raise InputError(f"The weights know none of the cues {listing(self.unseen)}.")
        self.rows = np.where(places >= 0, np.cumsum(places >= 0) - 1, -1)
        self.columns = weights.indexes["outcomes"].get_indexer(self.events.outcomes)
        values, places = weights.values, places[places >= 0]
        if vectors is None:
            self.matrix = np.ascontiguousarray(values[:, places].T)
        else:
            self.matrix = vectors.to_numpy(values.dtype)[places] @ values.T

    @property
    def notes(self) -> list[str]:
        new = [
            name
            for name, place in zip(self.events.outcomes, self.columns, strict=True)
            if place < 0
        ]
        kinds = (self.unseen, "cues, which contribute 0"), (new, "outcomes, whose activation is 0")
        return [
            f"The weights lack {len(names):,} {text}: {listing(names)}."
            for names, text in kinds
            if names
        ]

    def warn(self) -> None:
        if self.unseen:
            warnings.warn(self.notes[0], stacklevel=3)

    def segments(self) -> Iterator[Segment]:
        """With only the distinct events that occur."""
        for each in self.events.segments():
            used, order = np.unique(each.order, return_inverse=True)
            yield Segment(each.cues.take(used), each.outcomes.take(used), order, each.repeats)

    def distinct(
        self, segment: Segment
    ) -> Iterator[tuple[slice, Float[np.ndarray, "event outcome"]]]:
        inputs = segment.cues.renumber(self.rows).matrix(len(self.matrix)).astype(self.matrix.dtype)
        step = max(1, CELLS_AT_ONCE // len(self.outcomes))
        for start in range(0, inputs.shape[0], step):
            yield slice(start, start + step), inputs[start : start + step] @ self.matrix

    def activations(self) -> xr.DataArray:
        shape = len(self.events), len(self.outcomes)
        if (size := shape[0] * shape[1] * self.matrix.itemsize) > available_bytes() / 3:
            raise InputError(
                f"The activations of {shape[1]:,} outcomes in {shape[0]:,} events take "
                f"{size / 1e9:,.1f} GB, which is too much here. `score` summarises them."
            )
        parts = [
            np.concatenate([values for _, values in self.distinct(segment)])[segment.times()]
            for segment in self.segments()
        ]
        names, about = {"outcomes": self.outcomes}, {"unseen_cues": "_".join(self.unseen)}
        return xr.DataArray(
            np.concatenate(parts), names, ("events", "outcomes"), "activation", about
        )

    def table(self) -> pd.DataFrame:
        parts = []
        for segment in self.segments():
            targets, rows = segment.outcomes.renumber(self.columns).matrix(len(self.outcomes)), []
            for some, values in self.distinct(segment):
                own, chance = (
                    targets[some].multiply(v).sum(1) for v in (values, _choose(values, None))
                )
                best = self.outcomes[values.argmax(1)]
                rows.append(
                    pd.DataFrame(
                        {
                            "activation": own,
                            "probability": chance,
                            "best": best,
                            "best_activation": values.max(1),
                        }
                    )
                )
            table = pd.concat(rows, ignore_index=True)
            table.insert(0, "cues", _joined(segment.cues, self.events, "cues"))
            table.insert(1, "outcomes", _joined(segment.outcomes, self.events, "outcomes"))
            table["unseen_cues"] = segment.cues.sizes - segment.cues.renumber(self.rows).sizes
            parts.append(table.iloc[segment.times()])
        return pd.concat(parts, ignore_index=True)


def _choose(values: np.ndarray, temperature: float | None) -> np.ndarray:
    if temperature is None:
        strengths = np.maximum(values, 0)
        strengths += ~strengths.any(-1, keepdims=True)
    elif temperature > 0:
        strengths = np.exp((values - values.max(-1, keepdims=True)) / temperature)
    else:
        raise InputError(f"temperature must be above 0, not {temperature!r}.")
    strengths /= strengths.sum(-1, keepdims=True)
    return strengths


def _joined(lists: Ragged, events: Events, side: str) -> list[str]:
    names = np.array(getattr(events, side), object)[lists.flat].tolist()
    return ["_".join(names[a:b]) for a, b in itertools.pairwise(lists.starts.tolist())]
