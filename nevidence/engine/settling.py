"""When a chain has stopped drifting, judged by its objective over the later part of its sweeps."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float, Int

from nevidence.learners.structure import ChainLearner, IterativeLearner, StructureLearner

DOUBLINGS = 4
CHECKS, LEAST_CHECKS = 20, 10
DRIFT = 2.0  # In standard deviations of the objective around its trend.
ROUNDING = 1e-6


class Course(NamedTuple):
    """The sweeps after which a run's objective is taken.

    Attributes:
        stops: All of them, to the greatest length that a run may have.
        shown: Those that the result shows.
        windows: For each length at which a chain may end, the places in `stops` that judge it.
    """

    stops: Int[np.ndarray, " stop"]
    shown: Int[np.ndarray, " point"]
    windows: list[np.ndarray]

    def ends(
        self, trace: Float[np.ndarray, "run stop"]
    ) -> tuple[Int[np.ndarray, " run"], Bool[np.ndarray, " run"]]:
        """The place of each run's last stop, and whether it had settled there."""
        last, settled = np.full(len(trace), len(self.stops) - 1), np.zeros(len(trace), bool)
        for window in self.windows[::-1]:
            if len(window) >= LEAST_CHECKS:
                is_level = _is_level(self.stops[window], trace[:, window])
                last[is_level], settled = window[-1], settled | is_level
        return last, settled


def course(learner: StructureLearner, points: int) -> Course:
    if not isinstance(learner, IterativeLearner):
        return Course(np.zeros(0, int), np.zeros(0, int), [])
    lengths, checks = [learner.length], []
    shown = [np.arange(1, points + 1) * learner.length // points]
    if isinstance(learner, ChainLearner):
        lengths = [learner.length << n for n in range(1 + DOUBLINGS * (learner.sweeps is None))]
        for length in lengths:
            first = max(length // 2, learner.annealing)
            checks.append(np.unique(first - np.arange(1, CHECKS + 1) * (first - length) // CHECKS))
        shown += [
            each * (np.arange(1, points + 1) + points) // (2 * points) for each in lengths[1:]
        ]
    stops, visible = (np.setdiff1d(np.concatenate(each), [0]) for each in (shown + checks, shown))
    return Course(stops, visible, [np.searchsorted(stops, each) for each in checks])


def _is_level(sweeps: np.ndarray, values: Float[np.ndarray, "run check"]) -> np.ndarray:
    """Whether the trend over a window is small beside the chain's own scatter. NaN is not."""
    times, centred = sweeps - sweeps.mean(), values - values.mean(1, keepdims=True)
    slope = centred @ times / (times @ times)
    scatter = (centred - slope[:, None] * times).std(1, ddof=2)
    return abs(slope) * np.ptp(times) <= DRIFT * scatter + ROUNDING * abs(values[:, -1])
