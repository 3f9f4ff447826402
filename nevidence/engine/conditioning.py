"""The front door for conditioning: a phased design, a representation and an online learner."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import xarray as xr

from nevidence.engine.estimate import Schedule
from nevidence.engine.precision import precision
from nevidence.engine.protocol import Protocol, Slot, lay_out, timetable, trial_types
from nevidence.engine.subjects import Record, Summary, run_subjects, subjects_differ
from nevidence.engine.sweep import Sweep, grid
from nevidence.errors import InputError, listing
from nevidence.learners.base import LinearRule, OnlineLearner, linear_rule
from nevidence.learners.stability import STABLE, diverges, ran_away
from nevidence.parameters import bind, named_fields
from nevidence.representations.stimuli import StimulusRepresentation
from nevidence.tasks.phases import PhasedDesign

DIMENSIONS = Record(
    association=("group", "trial", "cue", "outcome"),
    response=("group", "trial", "outcome"),
    final=("group", "cue", "outcome"),
)
RESERVED = {"seed", "phase", "probe", "trial_type", *DIMENSIONS.association, *Record._fields}


def condition(
    design: PhasedDesign,
    representation: StimulusRepresentation,
    learner: OnlineLearner,
    *,
    seeds: int = 1000,
    seed: int = 0,
    per_seed: bool = False,
) -> xr.Dataset:
    """Take a learner through each group's phases.

    Args:
        design: From `read_phases`.
        representation: `Elemental`, `Configural` or `Distributed`.
        learner: Any online learner. Each array-valued parameter adds a dimension of its name.
        seeds: Simulated subjects in each group. A design without `!` runs once, unless the learner
            starts at random.
        seed: The base seed. Subject i's order depends on this and on i, not on `seeds`.
        per_seed: Also keep each subject's results, as `seed_response` and so on, and the order
            of its trials, as `seed_trial_type`.

    Returns:
        Means over seeds, each with a standard error such as `response_se`, unless subjects
        differ and there is only one:

        - `association` (group, trial, cue, outcome): what each stimulus alone predicts before
          each trial;
        - `final` (group, cue, outcome): the same after the last trial;
        - `response` (group, trial, outcome): what the first period of each trial or probe
          predicts. In a shuffled phase it is filed under the written order, so that it always
          belongs to the coordinate `trial_type`.

        A shorter group ends in empty trials, whose `trial_type` is "".

    Raises:
        InputError: A setting is wrong, or the parts do not fit together.
        LearningError: The learner diverges.
    """
    schedule = Schedule(seeds, seed, per_seed=per_seed)
    _check_parts(design, representation, learner)
    table = timetable(design)
    protocol = lay_out(design, representation, table)
    _check_names(learner, representation, protocol)
    learners, axes = grid(learner)
    learners.check_ranges()
    rule = linear_rule(bind(learners.stacked(trailing_axes=1), protocol.units, protocol.stimuli))
    if rule:
        _check_rates(learners, rule, protocol)
    with precision(learners, rule, protocol.types.shape[1] * protocol.cues.shape[1]):
        found = run_subjects(protocol, learners, schedule)
    for values in (*found.mean, *found.squares):
        for setting in np.flatnonzero(~np.isfinite(values).reshape(learners.size, -1).all(1)):
            raise ran_away(learners.describe(setting))
    is_exact = not subjects_differ(protocol, learners)
    runs = 1 if is_exact else schedule.seeds
    result = _dataset(found, table, axes, runs, is_exact, protocol)
    return result.assign_coords(group=[*design.groups]).assign_attrs(
        task=design.name,
        representation=repr(representation),
        learner=learners.describe(0, axes),
        seeds=runs,
        base_seed=schedule.seed,
    )


def _check_parts(design: object, representation: object, learner: object) -> None:
    if not isinstance(design, PhasedDesign):
        raise InputError(f"The task must be a phased design, as from read_phases, not {design!r}.")
    if not isinstance(representation, StimulusRepresentation):
        raise InputError(
            "A phased design needs a representation of stimuli (Elemental, Configural or "
            f"Distributed), not {representation!r}."
        )
    if not isinstance(learner, OnlineLearner):
        raise InputError(
            "A phased design needs an instance of OnlineLearner, which learns trial by trial, "
            f"and {getattr(learner, '__name__', type(learner).__name__)} is not one."
        )


def _check_names(learner: OnlineLearner, representation: object, protocol: Protocol) -> None:
    shared = set(protocol.stimuli) - set(protocol.units)
    for field, axis in named_fields(learner).items():
        if axis == "cue" and (named := sorted(shared & set(getattr(learner, field)))):
            raise InputError(
                f"{field}: under {type(representation).__name__}, {listing(named)} has no cue "
                f"of its own. Give {field} as one number."
            )


def _check_rates(learners: Sweep, rule: LinearRule, protocol: Protocol) -> None:
    """Refuse rates at which a linear rule's errors would grow."""
    salience = np.broadcast_to(rule.salience, (learners.size, len(protocol.units)))
    if rule.cues_compete:
        loads = salience @ protocol.activity.T**2
    else:
        loads = np.stack([(salience * cues).max(1) for cues in protocol.activity], 1)
    for outcome in range(len(protocol.stimuli)):
        learns, present = protocol.learns[..., outcome], protocol.outcomes[..., outcome] > 0
        for rates, events in (rule.rate, present), (rule.absent_rate, ~present):
            rate = np.broadcast_to(rates, (learners.size, len(protocol.stimuli)))[:, outcome]
            shown = np.unique(protocol.cues[..., outcome][learns & events])
            for setting in np.flatnonzero(rate * loads[:, shown].max(1, initial=0) > STABLE):
                heaviest = loads[setting, protocol.cues[protocol.learns]].max()
                raise diverges(learners.describe(setting), heaviest)


def _dataset(
    found: Summary,
    table: list[list[Slot]],
    swept: Mapping[str, np.ndarray],
    seeds: int,
    is_exact: bool,
    protocol: Protocol,
) -> xr.Dataset:
    axes = {f"learner.{name}" if name in RESERVED else name: v for name, v in swept.items()}

    def variable(dims: tuple[str, ...], values: np.ndarray) -> tuple[Any, ...]:
        unfolded = values.reshape(*map(len, axes.values()), *values.shape[1:])
        return (*axes, *dims), unfolded.astype(protocol.activity.dtype)

    variables = {}
    for i, (name, dims) in enumerate(DIMENSIONS._asdict().items()):
        variables[name] = variable(dims, found.mean[i])
        if seeds > 1 or is_exact:
            error = np.sqrt(found.squares[i] / max(seeds - 1, 1) / seeds)
            variables[f"{name}_se"] = variable(dims, error)
        if found.per_seed is not None:
            variables[f"seed_{name}"] = variable(("seed", *dims), found.per_seed[i])
    types, by_trial = trial_types(table), ("group", "trial")
    names = np.array([str(trial) for trial in types])
    coordinates = {
        **axes,
        "trial": np.arange(1, protocol.types.shape[1] + 1),
        "cue": [*protocol.stimuli],
        "outcome": [*protocol.stimuli],
        "phase": (by_trial, [[slot.phase for slot in slots] for slots in table]),
        "trial_type": (by_trial, names[protocol.types]),
        "probe": (by_trial, np.array([trial.probe for trial in types])[protocol.types]),
    }
    if found.types is not None:
        variables["seed_trial_type"] = ("seed", *by_trial), names[found.types]
        coordinates["seed"] = np.arange(seeds)
    return xr.Dataset(variables, coordinates)
