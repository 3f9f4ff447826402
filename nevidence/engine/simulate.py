"""The engine's front door: a design, a representation, a learner and a read-out."""

import numpy as np
import xarray as xr

from nevidence.engine.batch import run_batch
from nevidence.engine.devices import on_host
from nevidence.engine.ensemble import check_size, run_ensemble
from nevidence.engine.estimate import Estimate, Schedule, is_flat, jackknife, only_noise
from nevidence.engine.formulations import linear, stepwise
from nevidence.engine.ordering import Order
from nevidence.engine.precision import precision
from nevidence.engine.results import Outcome, to_dataset
from nevidence.engine.sweep import Sweep, grid
from nevidence.errors import InputError, LearningError, NevidenceError
from nevidence.learners.base import BatchLearner, Learner, LinearRule, OnlineLearner, linear_rule
from nevidence.learners.stability import STABLE, diverges, ran_away
from nevidence.parameters import bind, float_type
from nevidence.readouts import LuceChoice, MinMax, Readout, Threshold
from nevidence.representations.base import Representation
from nevidence.representations.encoding import Encoding, encode
from nevidence.tasks.design import Design

VALUES_AT_ONCE = 1 << 16


def simulate(
    design: Design,
    representation: Representation,
    learner: Learner,
    readout: Readout | None = None,
    *,
    seeds: int = 1000,
    seed: int = 0,
    order: Order = "shuffle_events",
    epochs: int = 1,
    per_seed: bool = False,
    curve: bool | int = False,
) -> xr.Dataset:
    """Train a learner on a design, and predict the judgement of each item.

    Args:
        design: What is shown.
        representation: How it becomes events.
        learner: What learns from them. Each array-valued parameter adds a dimension of its name.
        readout: How scores become predictions; its parameters may be arrays too. By default
            `MinMax` for activations, `LuceChoice` for probabilities, and `Threshold` for
            probabilities under a representation that has only one label.
        seeds: Simulated participants, each with its own order and, for a network, its own first
            weights. A batch learner runs once.
        seed: The base seed. Run i depends on this and on i, and on nothing else.
        order: "shuffle_events", "shuffle_items" (a trial's events stay together), "given", or
            "replacement" (as many events as the design has, drawn with replacement).
        epochs: Passes through the design, each in a new order.
        per_seed: Also keep each seed's score.
        curve: Also test during training: at this many even steps, or 50 if `True`.

    Returns:
        `prediction`, `score` and their standard errors `prediction_se` and `score_se`, over `item`.
        On request `seed_score`, `curve` and `curve_se`; `support` if the read-out reads it; and a
        batch learner's convergence statistics. One shuffled seed has no standard error (NaN).

    Raises:
        InputError: A setting is wrong, or the parts do not fit together.
        LearningError: The learner diverged or did not converge, or the read-out is undefined.
    """
    schedule = Schedule(seeds, seed, order, epochs, per_seed, curve)
    encoding = encode(design, representation)
    readout = choose_readout(encoding, learner, readout)
    (learners, learner_axes), (readouts, readout_axes) = grid(learner), grid(readout)
    kept = 4 + 2 * schedule.curve + schedule.per_seed * schedule.seeds
    check_size(learners.size * readouts.size * len(design.items) * kept)
    _raise_first(refusals(encoding, learners))
    found = estimate(encoding, learners, schedule, readout.reads_support)
    _raise_first(found.failures)
    pairs = np.indices((learners.size, readouts.size)).reshape(2, -1)
    outcome = read_out(found, pairs[0], Sweep(readouts.layout, readouts.values[pairs[1]]))
    _raise_first(outcome.failures)
    return to_dataset(outcome, encoding, learners, schedule, learner_axes, readout_axes)


def choose_readout(encoding: Encoding, learner: Learner, readout: Readout | None) -> Readout:
    """Check that the parts fit together, and supply the default read-out."""
    if not isinstance(learner, OnlineLearner | BatchLearner):
        name = type(learner).__name__ if isinstance(learner, Learner) else repr(learner)
        raise InputError(
            f"{name} is not an instance of OnlineLearner or BatchLearner, so it cannot learn from "
            "a design's events. Choose another learner, or a task that this one reads."
        )
    both_labels = len({probe.positive for probe in encoding.probes}) == 2
    if readout is None:
        if not learner.predicts_probabilities:
            return MinMax()
        return LuceChoice() if both_labels else Threshold()
    if not isinstance(readout, Readout):
        raise InputError(f"{readout!r} is not an instance of nevidence.Readout.")
    if readout.reads_support and not both_labels:
        raise InputError(
            f"{type(readout).__name__} compares two labels, but {encoding.name} has only one."
        )
    return readout


def refusals(encoding: Encoding, learners: Sweep) -> dict[int, NevidenceError]:
    """The settings that are wrong before anything is run."""
    found: dict[int, NevidenceError] = {}
    if rule := _rule(encoding, learners):
        shown = {event for trial in encoding.trials for events in trial for event in events}
        cues = [encoding.event_cues[event] for event in shown]
        if not rule.cues_compete:
            load = rule.salience.max(1)
        elif rule.salience.shape[1] == 1:
            load = rule.salience[:, 0] * max(map(len, cues))
        else:
            load = np.max([rule.salience[:, each].sum(1) for each in cues], 0)
        gain = load * np.maximum(rule.rate.max(1), rule.absent_rate.max(1))
        for setting in np.flatnonzero(gain > STABLE):
            found[int(setting)] = diverges(learners.describe(setting), load[setting])
    return found | {i: InputError(text) for i, text in learners.out_of_range().items()}


def estimate(encoding: Encoding, learners: Sweep, schedule: Schedule, supports: bool) -> Estimate:
    """Measure every item at every setting. A setting that fails does not disturb the others."""
    if issubclass(learners.layout.kind, BatchLearner):
        with on_host(learners.layout.kind.samples):
            found = run_batch(encoding, learners, schedule)
    else:
        rule, shape = (
            _rule(encoding, learners),
            (learners.size, 1 + 2 * supports, len(encoding.trials)),
        )
        with precision(learners, rule, encoding.num_events * schedule.epochs):
            if rule and rule.is_delta_rule:
                rates = (rule.rate[:, 0] * rule.salience[:, 0]).astype(float_type())
                parts = linear(encoding, rates, supports, schedule)
            else:
                parts = stepwise(encoding, learners, supports, schedule.epochs)
            found = run_ensemble(encoding, parts, shape, schedule)
        one_order = schedule.order == "given" and len(encoding.design.variants) == 1
        if one_order and not learners.at(0).starts_at_random:
            _mark_exact(found)
    finite = np.isfinite(found.mean) & (np.isfinite(found.se) | (schedule.seeds == 1))
    if found.curve is not None:
        finite &= np.isfinite(found.curve).all(1, keepdims=True)
    for setting in np.flatnonzero(~finite.all((1, 2))):
        found.failures.setdefault(int(setting), ran_away(learners.describe(setting)))
    return found


def read_out(found: Estimate, settings: np.ndarray, readouts: Sweep) -> Outcome:
    """Apply each read-out to the measures at the learner's setting of the same place."""
    step, kind = max(1, VALUES_AT_ONCE // found.mean[0].size), readouts.layout.kind
    prediction, se = np.zeros((2, len(settings), found.mean.shape[2]))
    for part in (slice(first, first + step) for first in range(0, len(settings), step)):
        some = Sweep(readouts.layout, readouts.values[part]).stacked(trailing_axes=1)
        with np.errstate(all="ignore"):
            prediction[part] = some.of_measures(found.mean[settings[part]])
            se[part] = jackknife(np.asarray(some.of_measures(found.leave_out[:, settings[part]])))
    failures: dict[int, NevidenceError] = {
        int(i): LearningError(f"{readouts.describe(i)} is undefined: {kind.why_undefined}.")
        for i in np.flatnonzero(~np.isfinite(prediction).all(1))
    }
    if kind.stretches:
        failures = {
            int(i): only_noise() for i in np.flatnonzero(is_flat(found)[settings])
        } | failures
    failures |= {i: InputError(text) for i, text in readouts.out_of_range().items()}
    if found.failures:
        failures |= {i: found.failures[s] for i, s in enumerate(settings) if s in found.failures}
    return Outcome(found, settings, readouts, prediction, se, failures)


def _rule(encoding: Encoding, learners: Sweep) -> LinearRule | None:
    """The linear rule, if any, with each field of the shape (setting, 1 or cue or outcome)."""
    if rule := linear_rule(bind(learners.stacked(trailing_axes=1), *encoding.names)):
        ones = np.ones((learners.size, 1), learners.values.dtype)
        return LinearRule(*(ones * np.asarray(each, ones.dtype) for each in rule[:4]), rule[4])  # type: ignore[call-arg]
    return None


def _mark_exact(found: Estimate) -> None:
    """All seeds start alike and meet the same events in order, so even one has no error."""
    found.se, found.leave_out = np.zeros_like(found.se), found.leave_out[:0]
    if found.curve_se is not None:
        found.curve_se = np.zeros_like(found.curve_se)


def _raise_first(failures: dict[int, NevidenceError]) -> None:
    if failures:
        raise failures[min(failures)]
