"""Iterated learning: each learner is taught by the one before. Griffiths (2009, section 4)."""

import functools
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import xarray as xr

from nevidence.analysis.channels.base import Channel
from nevidence.analysis.channels.finite import counting, inferring
from nevidence.analysis.channels.linear import quickened
from nevidence.analysis.channels.running import Batch, Totals, batches, run_batch
from nevidence.analysis.channels.taught import both_ways, labelling, regressing
from nevidence.engine import devices
from nevidence.engine.precision import precision
from nevidence.engine.simulate import choose_readout, refusals
from nevidence.engine.sweep import Sweep, grid
from nevidence.errors import InputError, LearningError, flag, whole_number
from nevidence.learners.base import BatchLearner, Learner, OnlineLearner
from nevidence.learners.bayesian.beta_binomial import BetaBinomial
from nevidence.learners.bayesian.hypotheses import FiniteHypotheses
from nevidence.progress_bar import progress
from nevidence.readouts import LuceChoice, Readout
from nevidence.representations.base import Representation
from nevidence.representations.encoding import encode
from nevidence.tasks.design import Design
from nevidence.tasks.hypotheses import Hypotheses
from nevidence.tasks.starts import Function, Tallies

MAX_CHAINS = 1_000_000_000
MAX_GENERATIONS = 100_000
MAX_BOTTLENECK = 100_000
MAX_RESULT = 100_000_000
UNCONVERGED = 0.01  # Among thousands of samplers, a few fail their checks by chance.

LEARNERS: dict[type, tuple[type, ...]] = {
    Hypotheses: (FiniteHypotheses,),
    Tallies: (BetaBinomial,),
    Design: (OnlineLearner, BatchLearner),
    Function: (OnlineLearner, BatchLearner),
}


class Domain(NamedTuple):
    """The labels of a task's languages, and the channel and any prior at each setting."""

    labels: Sequence[Any]
    channel: Callable[[int, Any], tuple[Channel, np.ndarray | None]]
    readout: Readout | None = None


def iterate(
    task: Hypotheses | Tallies | Design | Function,
    learner: Learner,
    representation: Representation | None = None,
    readout: Readout | None = None,
    *,
    chains: int = 1000,
    generations: int = 20,
    bottleneck: int = 10,
    maximise: bool = False,
    epochs: int = 1,
    keep: int = 10,
    seed: int = 0,
) -> xr.Dataset:
    """Pass a language down many chains of learners.

    Args:
        task: What is passed on, and where it starts: hypotheses for `FiniteHypotheses`, tallies
            for `BetaBinomial`, or a design or a function for any online or batch learner.
        learner: Each array-valued parameter adds a dimension of its name.
        representation: How a design becomes events.
        readout: How a design's scores become the probability of the positive label. By default
            `LuceChoice`, or that of `simulate` under a representation with only one label.
        chains: Independent chains at each setting.
        generations: Learners in each chain, after generation 0, which is the start.
        bottleneck: The examples that each learner sees.
        maximise: Take the most probable hypothesis, rather than draw one from the posterior.
            On a design, give each item its more probable label.
        epochs: Passes through the examples of a design or a function.
        keep: How many chains to return whole.
        seed: The base seed. Chain i depends on this and on i, and on nothing else.

    Returns:
        For hypotheses and tallies, the `share` of chains at each `hypothesis` or `count` in each
        `generation`, the `prior`, and their total variation `distance_to_prior`. Otherwise the
        `mean` and `sd` over chains at each `item` or `point`. In both cases `history`, over
        `chain`; it holds a hypothesis as its place in the table.

    Raises:
        InputError: A setting is wrong, or the parts do not fit together.
        LearningError: A learner diverged or did not converge, or the read-out is undefined.
    """
    chains = whole_number("chains", chains, 1, MAX_CHAINS)
    generations = whole_number("generations", generations, 1, MAX_GENERATIONS)
    bottleneck = whole_number("bottleneck", bottleneck, 1, MAX_BOTTLENECK)
    epochs = whole_number("epochs", epochs, 1, 100_000)
    keep = min(chains, whole_number("keep", keep, 0, MAX_CHAINS))
    seed = whole_number("seed", seed, 0, 2**32 - 1)
    flag("maximise", maximise)
    learners, axes = settings_for(task, learner)
    domain = _domain(task, learners, representation, readout, bottleneck, epochs, maximise)
    readouts, readout_axes = grid(domain.readout)
    readouts.check_ranges()
    axes |= {f"readout.{name}" if name in axes else name: v for name, v in readout_axes.items()}
    labels, size = len(domain.labels), learners.size * readouts.size
    each = 1 if isinstance(task, Hypotheses | Tallies) else labels
    if (cells := size * (generations + 1) * (labels + keep * each)) > MAX_RESULT:
        raise InputError(
            f"The result would hold {cells:,} numbers, over the limit of {MAX_RESULT:,}. "
            "Ask for fewer generations or settings, or keep fewer chains."
        )
    priors: list[Any] = []

    def work() -> Iterator[Batch]:
        for setting, other in np.ndindex(learners.size, readouts.size):
            channel, prior = domain.channel(setting, readouts.at(other))
            priors.append(prior)
            yield from batches(quickened(channel), chains, generations, labels)

    def run(batch: Batch) -> Totals:
        return run_batch(batch, generations, labels, seed, keep)

    with precision(learners, None, bottleneck * epochs * isinstance(learner, OnlineLearner)):
        tasks = work()
        first = next(tasks)
        count = -(-chains // first.width)
        threads = None if size * count > 1 else 1
        done = devices.in_parallel(run, itertools.chain([first], tasks), threads)
        done, totals = progress(done, size * count, "Iterating"), []
        for setting in range(size):
            totals.append(functools.reduce(Totals.merge, itertools.islice(done, count)))
            _check(totals[-1], learners.describe(setting // readouts.size), domain.readout)
    next(done, None)  # This closes the progress bar.
    result = _dataset(first.channel, totals, priors, axes, domain.labels)
    about = {"task": task.name, "learner": learners.describe(0, axes), "chains": chains}
    if isinstance(task, Design):
        about["representation"] = type(representation).__name__
        about["readout"] = readouts.describe(0, readout_axes)
        result.coords["withheld"] = "item", [item.count == 0 for item in task.items]
    if isinstance(task, Function):
        result.coords["x"] = "point", task.inputs[:, 0], {"column": task.cues[0]}
    return result.assign_attrs(about, bottleneck=bottleneck, maximise=int(maximise), seed=seed)


def settings_for(task: Any, learner: Any) -> tuple[Sweep, dict[str, np.ndarray]]:
    """The learner's grid, once it is known to suit the task."""
    if not (kinds := LEARNERS.get(type(task))):
        raise InputError(
            "The task must come from read_hypotheses, read_tallies, read_function or read_design, "
            f"not be a {type(task).__name__}."
        )
    if not isinstance(learner, kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        raise InputError(f"{task.name} needs an instance of {wanted}, not {learner!r}.")
    learners, axes = grid(learner)
    learners.check_ranges()
    return learners, axes


def _domain(
    task: Any, learners: Sweep, representation: Any, readout: Any, *settings: Any
) -> Domain:
    bottleneck, epochs, maximise = settings
    if isinstance(task, Design):
        encode(task, representation)  # Its messages are about the design as the user wrote it.
        encoding = both_ways(task, representation)
        if readout is None and len({probe.positive for probe in encoding.probes}) == 2:
            readout = LuceChoice()
        readout = choose_readout(encoding, learners.at(0), readout)
        for error in refusals(encoding, learners).values():
            raise error
        return Domain(
            [item.name for item in task.items],
            lambda i, out: (labelling(task, encoding, learners.at(i), out, *settings), None),
            readout,
        )
    if representation is not None or readout is not None:
        raise InputError(f"{task.name} is no design, so it takes no representation or read-out.")
    if isinstance(task, Function):
        return Domain(
            range(1, len(task.outputs) + 1),
            lambda i, _: (regressing(task, learners.at(i), learners.describe(i), *settings), None),
        )
    if epochs != 1:
        raise InputError("epochs does not apply: this learner counts each example once.")
    if isinstance(task, Tallies):
        counts = range(bottleneck + 1)
        return Domain(counts, lambda i, _: counting(task, learners.at(i), bottleneck, maximise))
    return Domain(task.names, lambda i, _: inferring(task, learners.at(i), bottleneck, maximise))


def _check(totals: Totals, learner: str, readout: Readout | None) -> None:
    chains, mean, squares = totals.moments
    if not (finite := (np.isfinite(mean) & np.isfinite(squares)).all(1)).all():
        other = readout and readout.why_undefined != Readout.why_undefined
        raise LearningError(
            f"{learner} has no finite prediction in generation {finite.argmin()} of some chain: "
            f"it diverges{f', or {readout.why_undefined}' if readout and other else ''}."
        )
    if totals.failures > UNCONVERGED * (learners := chains * (len(finite) - 1)):
        raise LearningError(
            f"{learner}, for {totals.failures:,} of {learners:,} learners: {totals.failure}."
        )


def _dataset(
    channel: Channel, totals: list[Totals], priors: Any, axes: dict[str, Any], labels: Any
) -> xr.Dataset:
    def variable(values: Any, *dims: str) -> tuple[list[str], np.ndarray]:
        values = np.array(values)
        return [*axes, *dims], values.reshape((*map(len, axes.values()), *values.shape[1:]))

    axis, chains = channel.axis, totals[0].moments.size
    means = np.array([each.moments.mean for each in totals])
    history = np.array([np.concatenate(each.histories, 1).swapaxes(0, 1) for each in totals])
    if channel.is_finite:
        distance = abs(means - np.array(priors)[:, None]).sum(2) / 2
        variables = {
            "share": variable(means, "generation", axis),
            "prior": variable(priors, axis),
            "distance_to_prior": variable(distance, "generation"),
            "history": variable(history.astype(np.int32), "chain", "generation"),
        }
    else:
        sd = np.sqrt(np.array([each.moments.squares for each in totals]).clip(0) / chains)
        variables = {
            "mean": variable(means, "generation", axis),
            "sd": variable(sd, "generation", axis),
            "history": variable(history, "chain", "generation", axis),
        }
    if any(failures := [each.failures for each in totals]):
        variables["unconverged"] = variable(failures)
    steps = {"generation": np.arange(means.shape[1]), "chain": np.arange(history.shape[1])}
    return xr.Dataset(variables, axes | steps | {axis: np.array(labels)})
