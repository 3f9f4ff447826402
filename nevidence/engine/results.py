"""The engine's arrays as a labelled xarray Dataset."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float, Int

from nevidence.engine.estimate import Estimate, Schedule
from nevidence.engine.sweep import Sweep
from nevidence.errors import NevidenceError
from nevidence.representations.encoding import Encoding

RESERVED = {"item", "label", "seed", "event", "score", "prediction", "curve", "support"}


@dataclass(frozen=True)
class Outcome:
    """Predictions for a list of cases, each a setting of the learner with one of the read-out."""

    estimate: Estimate
    settings: Int[np.ndarray, " case"]
    readouts: Sweep
    prediction: Float[np.ndarray, "case item"]
    prediction_se: Float[np.ndarray, "case item"]
    failures: dict[int, NevidenceError]

    @functools.cached_property
    def leave_out(self) -> Float[np.ndarray, "group case item"]:
        """The predictions without each group of seeds."""
        measures = self.estimate.leave_out[:, self.settings]
        with np.errstate(all="ignore"):
            return np.asarray(self.readouts.stacked(trailing_axes=1).of_measures(measures))

    @functools.cached_property
    def variables(self) -> dict[str, tuple[tuple[str, ...], np.ndarray]]:
        """Each result, with its dimensions after the leading one of cases."""
        found = self.estimate
        by_setting: dict[str, tuple[tuple[str, ...], Any]] = {
            "score": (("item",), found.mean[:, 0]),
            "score_se": (("item",), found.se[:, 0]),
            "seed_score": (("seed", "item"), found.per_seed),
            "curve": (("event", "item"), found.curve),
            "curve_se": (("event", "item"), found.curve_se),
            **{name: ((), values) for name, values in found.statistics.items()},
        }
        if self.readouts.layout.kind.reads_support:
            by_setting["support"] = ("label", "item"), found.mean[:, 1:]
        return {
            "prediction": (("item",), self.prediction),
            "prediction_se": (("item",), self.prediction_se),
            **{k: (dims, v[self.settings]) for k, (dims, v) in by_setting.items() if v is not None},
        }

    def coordinates(self, encoding: Encoding) -> dict[str, Any]:
        items, found = encoding.design.items, self.estimate
        coordinates: dict[str, Any] = {
            "item": np.array([item.name for item in items]),
            "critical": ("item", np.array([item.count == 0 for item in items])),
        }
        if self.readouts.layout.kind.reads_support:
            coordinates["label"] = np.array(list(map(str, encoding.design.labels)))
        if found.stops is not None:
            coordinates["event"] = found.stops
        if found.per_seed is not None:
            coordinates["seed"] = np.arange(found.per_seed.shape[1])
        return coordinates


def to_dataset(
    outcome: Outcome,
    encoding: Encoding,
    learners: Sweep,
    schedule: Schedule,
    learner_axes: Mapping[str, np.ndarray],
    readout_axes: Mapping[str, np.ndarray],
) -> xr.Dataset:
    """Unfold the cases into one dimension for each swept parameter."""
    axes: dict[str, np.ndarray] = {}
    for part, swept in (("learner", learner_axes), ("readout", readout_axes)):
        for name, values in swept.items():
            axes[f"{part}.{name}" if name in axes or name in RESERVED else name] = values
    shape = tuple(map(len, axes.values()))
    variables = {
        name: ((*axes, *dims), values.reshape(shape + values.shape[1:]))
        for name, (dims, values) in outcome.variables.items()
    }
    names = learners.describe(0, learner_axes), outcome.readouts.describe(0, readout_axes)
    coordinates = {**axes, **outcome.coordinates(encoding)}
    return xr.Dataset(variables, coordinates, attributes(encoding, *names, schedule))


def attributes(
    encoding: Encoding, learner: str, readout: str, schedule: Schedule
) -> dict[str, Any]:
    """What a result says about its origin."""
    representation = encoding.representation
    has_repr = type(representation).__repr__ is not object.__repr__
    return {
        "task": encoding.design.name,
        "positive_label": str(encoding.design.labels[0]),
        "representation": repr(representation) if has_repr else encoding.name,
        "learner": learner,
        "readout": readout,
        "seeds": schedule.seeds,
        "base_seed": schedule.seed,
        "order": schedule.order,
        "epochs": schedule.epochs,
    }
