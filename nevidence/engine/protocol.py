"""A phased design under a representation, as the arrays that a compiled run reads.

As in calmr, every stimulus is both a cue and an outcome. In each period the stimuli present predict
those of that period and the next, and none predicts itself.
"""

import itertools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from nevidence.errors import InputError
from nevidence.loops import pytree, static
from nevidence.parameters import float_type
from nevidence.representations.stimuli import StimulusRepresentation
from nevidence.tasks.phases import Compound, Phase, PhasedDesign, TrialType

MAX_VALUES = 50_000_000
NO_TRIAL = TrialType((), probe=False)  # Fills up the shorter groups.


class Slot(NamedTuple):
    """A trial as it is written.

    Trials with one `block` may change places. Those with one `streak` are copies within a block.
    """

    phase: str
    trial: TrialType
    block: int
    streak: int


@pytree
class Protocol:
    """What each group is shown. Compound 0 is the empty one."""

    activity: Float[Any, "compound unit"]
    alone: Int[Any, "stimulus outcome"]  # The compound of each stimulus by itself.
    cues: Int[Any, "type period outcome"]  # The compound that predicts each outcome.
    outcomes: Float[Any, "type period outcome"]
    learns: Bool[Any, "type period outcome"]
    types: Int[Any, "group trial"]
    blocks: Int[Any, "group trial"]
    streaks: Int[Any, "group trial"]
    units: tuple[str, ...] = static()
    stimuli: tuple[str, ...] = static()
    shuffled: bool = static()

    def draw(self, key: PRNGKeyArray, group: Any) -> tuple[Int[Array, " trial"], ...]:
        """The trial type at each time, and the time at which each written trial is met."""
        types, streaks = self.types[group], self.streaks[group]
        if not self.shuffled:
            return types, jnp.arange(len(types))
        bits = jax.random.bits(jax.random.fold_in(key, group), types.shape, jnp.uint32)
        order = jnp.lexsort((bits, self.blocks[group]))
        return types[order], jnp.argsort(streaks[order], stable=True)


def timetable(design: PhasedDesign) -> list[list[Slot]]:
    """Each group's trials in their written order, filled up to one length."""
    sizes = [sum(n for p in phases for n, _ in p.trials) for phases in design.groups.values()]
    within_limit("The associations", len(sizes) * max(sizes) * len(design.stimuli) ** 2)
    return [
        _slots(phases) + [Slot("", NO_TRIAL, time, time) for time in range(size, max(sizes))]
        for phases, size in zip(design.groups.values(), sizes, strict=True)
    ]


def trial_types(table: list[list[Slot]]) -> list[TrialType]:
    return [*dict.fromkeys(slot.trial for slots in table for slot in slots)]


def lay_out(
    design: PhasedDesign, representation: StimulusRepresentation, table: list[list[Slot]]
) -> Protocol:
    stimuli, types = design.stimuli, {trial: i for i, trial in enumerate(trial_types(table))}
    compounds: dict[Compound, int] = {(): 0}

    def predictors(period: Compound) -> list[int]:
        others = (tuple(each for each in period if each != outcome) for outcome in stimuli)
        return [compounds.setdefault(compound, len(compounds)) for compound in others]

    shape = len(types), max(len(trial.periods) for trial in types), len(stimuli)
    cues, outcomes = np.zeros(shape, np.int32), np.zeros(shape, float_type())
    for trial, row in types.items():
        for column, (now, following) in enumerate(itertools.pairwise((*trial.periods, ()))):
            cues[row, column] = predictors(now)
            outcomes[row, column] = [each in now or each in following for each in stimuli]
    alone = np.array([predictors((stimulus,)) for stimulus in stimuli], np.int32)
    learns = (cues > 0) & ~np.array([trial.probe for trial in types])[:, None, None]
    units, activity = representation.patterns(stimuli, [*compounds])
    numbers = np.array([[(types[s.trial], s.block, s.streak) for s in slots] for slots in table])
    shown, blocks, streaks = np.moveaxis(numbers.astype(np.int32), -1, 0)
    shuffled = any(phase.shuffled for phases in design.groups.values() for phase in phases)
    activity = np.asarray(activity, float_type())
    return Protocol(
        activity, alone, cues, outcomes, learns, shown, blocks, streaks, units, stimuli, shuffled
    )


def within_limit(what: str, size: int) -> None:
    if size > MAX_VALUES:
        raise InputError(f"{what} need {size:,} values, over the limit of {MAX_VALUES:,}.")


def _slots(phases: tuple[Phase, ...]) -> list[Slot]:
    """Blocks and streaks are numbered by the time at which they start."""
    slots: list[Slot] = []
    for phase in phases:
        for miniblock in phase.miniblocks():
            start = len(slots)
            for count, trial in miniblock:
                block = start if phase.shuffled else len(slots)
                slots += [Slot(phase.name, trial, block, len(slots))] * count
    return slots
