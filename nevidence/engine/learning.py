"""The engine's door for learners with data of their own shape."""

import functools
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import xarray as xr

from nevidence.engine.checkpoint import Checkpoint, digest
from nevidence.engine.devices import in_parallel, workers
from nevidence.engine.precision import precision
from nevidence.engine.runs import device_for, run_all
from nevidence.engine.settling import course
from nevidence.engine.sweep import Sweep, grid
from nevidence.errors import InputError, LearningError, whole_number
from nevidence.learners.structure import ChainLearner, IterativeLearner, StructureLearner, predicted
from nevidence.progress_bar import progress
from nevidence.tasks.tables import PathLike

MAX_RUNS = 1_000_000


class Run(NamedTuple):
    """The learner at one setting, and its state at one seed."""

    learner: Any
    state: Any


@dataclass(frozen=True, eq=False)
class Learned:
    """What `learn` found, at every setting and seed.

    Attributes:
        data: What it learned from.
        encoded: The same, as the learner indexed it.
        states: The state of each run, with a leading axis of runs: by setting, then by seed.
    """

    data: Any
    encoded: Any = field(repr=False)
    states: Any = field(repr=False)
    learners: Sweep = field(repr=False)
    axes: dict[str, np.ndarray] = field(repr=False)
    trace: dict[str, xr.DataArray] = field(repr=False)
    lengths: dict[str, xr.DataArray] = field(repr=False)

    def __len__(self) -> int:
        return self.learners.size * len(self.axes["seed"])

    def __getitem__(self, run: int) -> Run:
        run = range(len(self))[run]
        state = jax.tree.map(lambda leaf: leaf[run], self.states)
        return Run(self.learners.at(run // len(self.axes["seed"])), state)

    def __iter__(self) -> Iterator[Run]:
        return map(self.__getitem__, range(len(self)))

    @functools.cached_property
    def results(self) -> xr.Dataset:
        """Each score over the swept parameters and `seed`, and the objective over `sweep` too.

        A sampler also has its number of `sweeps`, and whether it had `settled`. One that ended
        before the others keeps its last objective.
        """
        with device_for(self.learners.layout.kind):
            rows = [one.scores(state, self.encoded, self.data) for one, state in self]
        scores = {name: _labelled([row[name] for row in rows], self.axes) for name in rows[0]}
        about = {"task": self.data.name, "learner": self.learners.describe(0, self.axes)}
        return xr.Dataset(scores | self.lengths | self.trace, self.axes, about)

    def tables(self) -> dict[str, pd.DataFrame]:
        """What was learned. With several runs, the first columns say which a row belongs to."""
        found: dict[str, list[pd.DataFrame]] = {}
        varied = {name: values for name, values in self.axes.items() if len(values) > 1}
        for run, place in enumerate(np.ndindex(*map(len, varied.values()))):
            labels = {name: varied[name][i] for name, i in zip(varied, place, strict=True)}
            learner, state = self[run]
            with device_for(type(learner)):
                tables = learner.tables(state, self.encoded, self.data)
            for name, table in tables.items():
                found.setdefault(name, []).append(table.assign(**labels)[[*labels, *table]])
        return {name: pd.concat(parts, ignore_index=True) for name, parts in found.items()}

    def predict(self, query: Any) -> xr.DataArray:
        """Every run's answers to a query in the user's terms, which the learner describes."""
        encoded, labels = self[0].learner.encode_query(self.data, query)
        with device_for(self.learners.layout.kind):
            encoded = jax.device_put(encoded)
            found = in_parallel(lambda run: np.asarray(predicted(*run, encoded)), self)
            answers = [*progress(found, len(self), "Predicting")]
        real = (slice(None), *(slice(len(each)) for each in labels.values()))  # Less any padding.
        return _labelled(np.array(answers)[real], self.axes | labels).rename("prediction")


def learn(
    data: Any,
    learner: StructureLearner,
    *,
    seeds: int = 1,
    seed: int = 0,
    points: int = 20,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 30,
) -> Learned:
    """Run a learner of words, topics, sounds or strings on its data.

    Args:
        data: What the learner reads.
        learner: Each array-valued parameter adds a dimension of its name.
        seeds: Independent runs at each setting: a sampler's chains, or a network's starts.
        seed: The base seed. Run i depends on this and on i, and on nothing else.
        points: How often to record the objective of a learner that works in sweeps.
        checkpoint: A folder for checkpoints. The same call then resumes a run that was killed.
        checkpoint_seconds: The least time between checkpoints, which are made at the `points`.

    Raises:
        InputError: A setting is wrong, or the learner cannot read the data.
        LearningError: A run diverged, or did not converge.
    """
    if not isinstance(learner, StructureLearner):
        raise InputError(f"{type(learner).__name__} learns from events, not from these data.")
    if not isinstance(data, learner.reads):
        raise InputError(f"{type(learner).__name__} cannot read {type(data).__name__}.")
    (learners, axes), points = grid(learner), whole_number("points", points, 1, 100_000)
    seeds = whole_number("seeds", seeds, 1, max(1, MAX_RUNS // learners.size))
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    learners.check_ranges()
    plan, axes, encoded = (
        course(learner, points),
        axes | {"seed": np.arange(seeds)},
        learner.encode(data),
    )
    with device_for(type(learner)), precision(learners, None, learner.updates(data)):
        about = jax.tree.structure((learner, encoded)), workers(), seeds, seed
        name = functools.partial(digest, about, (learner, encoded, plan.stops))
        saved = Checkpoint(checkpoint, name, checkpoint_seconds)
        states, values = run_all(learners, encoded, seeds, seed, plan, saved)
    saved.remove()
    states = jax.tree.map(
        lambda x: x.astype(jax.dtypes.canonicalize_dtype(x.dtype), copy=False), states
    )
    trace, lengths, (last, settled) = {}, {}, plan.ends(values)
    if isinstance(learner, IterativeLearner):
        shown = plan.shown[plan.shown <= plan.stops[last.max()]]
        places = np.minimum(np.searchsorted(plan.stops, shown), last[:, None])
        held = np.take_along_axis(values, places, 1)
        trace[learner.objective_name] = _labelled(held, axes | {"sweep": shown})
    if isinstance(learner, ChainLearner):
        lengths = {"sweeps": _labelled(plan.stops[last], axes), "settled": _labelled(settled, axes)}
    learned = Learned(data, encoded, states, learners, axes, trace, lengths)
    for one, state in learned:
        if (larger := learner.enlarged(state)) is not None:
            saving: Any = {"checkpoint": checkpoint, "checkpoint_seconds": checkpoint_seconds}
            return learn(data, larger, seeds=seeds, seed=seed, points=points, **saving)
        if failure := one.failure(state, data):
            raise LearningError(f"{grid(one)[0].describe(0)}: {failure}.")
    if isinstance(learner, ChainLearner) and learner.sweeps is None and not settled.all():
        setting, index = divmod(int(settled.argmin()), seeds)
        raise LearningError(
            f"{learners.describe(setting)} has not settled at seed {index}: its "
            f"{learner.objective_name} still drifts after {plan.stops[-1]:,} sweeps. Give a number "
            "of sweeps to get its sample after those, marked as unsettled if it is."
        )
    return learned


def _labelled(values: Any, axes: dict[str, Any]) -> xr.DataArray:
    return xr.DataArray(np.reshape(values, [*map(len, axes.values())]), axes, [*axes])
