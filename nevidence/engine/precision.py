"""When float32 is too coarse for a run, so that it is made in float64.

A change far smaller than its weight is rounded, or lost. So small rates stall short of their
asymptote, and long runs drift. The factors below are from comparisons of the two precisions.
"""

import contextlib
from typing import Any

import jax
import numpy as np

from nevidence.engine.sweep import Sweep
from nevidence.learners.base import LinearRule

HALF_A_DIGIT = 3e-8  # The most that one update of a weight below 1 is rounded by.
DRIFT_A_STEP, DRIFT_BY_RATE = 2.5e-10, 1.5e-6
TOLERANCE = 6e-4  # Leaves room under the 1e-3 that is promised.


def precision(
    learners: Sweep, rule: LinearRule | None, steps: float, scale: float = 1
) -> contextlib.AbstractContextManager[Any]:
    """The context for so many steps at these settings, towards outcomes of some `scale`."""
    if rule:
        rate = _least(np.append(rule.rate, rule.absent_rate)) * _least(rule.salience)
        scale *= max(1, np.max(np.abs(rule.target)))
    else:  # Any two parameters may be the factors of its rate.
        shares = np.where(learners.values > 0, np.minimum(learners.values, 1), 1).astype(float)
        rate = np.sort(shares)[:, :2].prod(1).min()
        if not any(name.endswith("rate") for name in learners.layout.names):
            rate = min(rate, 50 / max(steps, 1))  # Its steps may shrink, as a Kalman filter's do.
    stall = HALF_A_DIGIT * min(steps, 1 / rate)
    drift = min(DRIFT_A_STEP * steps, DRIFT_BY_RATE / rate)
    is_coarse = scale * max(stall, drift, HALF_A_DIGIT * steps**0.5) > TOLERANCE
    return jax.enable_x64(True) if is_coarse else contextlib.nullcontext()


def _least(values: Any) -> float:
    values = np.asarray(values, float)
    return float(values.min(initial=1, where=values > 0))
