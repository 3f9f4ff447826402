"""What the engine is asked for, and what it answers, for any kind of learner."""

from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Float

from nevidence.engine.ordering import ORDERS, Order
from nevidence.errors import InputError, LearningError, NevidenceError, flag, listing, whole_number

Z_95 = 1.96
GROUPS = 32
"""Seed i belongs to group i mod GROUPS. Leaving out each group in turn (a jackknife) gives the
standard error of any function of the means, such as a read-out or a contrast, in flat memory."""

MAX_SEEDS = 1_000_000_000
CURVE_POINTS = 50


@dataclass(frozen=True)
class Schedule:
    """How to train, and what to keep. `simulate` describes the fields."""

    seeds: int = 1000
    seed: int = 0
    order: Order = "shuffle_events"
    epochs: int = 1
    per_seed: bool = False
    curve: bool | int = False

    def __post_init__(self) -> None:
        limits = {"seeds": (1, MAX_SEEDS), "seed": (0, 2**32 - 1), "epochs": (1, 1_000_000)}
        for name, (low, high) in limits.items():
            object.__setattr__(self, name, whole_number(name, getattr(self, name), low, high))
        flag("per_seed", self.per_seed)
        points = CURVE_POINTS if self.curve is True else self.curve or 0
        object.__setattr__(self, "curve", whole_number("curve", points, 0, 1_000_000))
        if self.order not in ORDERS:
            raise InputError(f"order must be one of {listing(ORDERS)}, not {self.order!r}.")


@dataclass
class Estimate:
    """Each item's measures at each setting: its score and, if asked for, its two supports.

    Attributes:
        mean: Over seeds, or over a sampler's draws.
        se: The standard error of `mean`.
        leave_out: The mean without each group of seeds or draws. Empty where `mean` is exact.
        stops: For a learning curve, the number of events before each point.
        curve: The mean score at each point.
        curve_se: Its standard error.
        per_seed: Each seed's final score.
        statistics: A batch learner's convergence statistics.
        failures: What went wrong at each setting whose values are not to be used.
    """

    mean: Float[np.ndarray, "setting measure item"]
    se: Float[np.ndarray, "setting measure item"]
    leave_out: Float[np.ndarray, "group setting measure item"]
    stops: np.ndarray | None = None
    curve: Float[np.ndarray, "setting point item"] | None = None
    curve_se: Float[np.ndarray, "setting point item"] | None = None
    per_seed: Float[np.ndarray, "setting seed item"] | None = None
    statistics: dict[str, Float[np.ndarray, " setting"]] = field(default_factory=dict)
    failures: dict[int, NevidenceError] = field(default_factory=dict)


def jackknife(leave_out: Float[np.ndarray, "group *value"]) -> Float[np.ndarray, "*value"]:
    """The standard error of a statistic, from its values without each group."""
    groups = len(leave_out)
    if groups < 2:  # No group: the value is exact. One: its error is unknown.
        return np.full(leave_out.shape[1:], np.nan if groups else 0.0)
    return np.sqrt((groups - 1) * (leave_out - leave_out[0]).var(0))


def is_flat(found: Estimate) -> Bool[np.ndarray, " setting"]:
    """Whether the highest and the lowest score are as close as chance alone would leave them."""
    scores, each = found.mean[:, 0], np.arange(len(found.mean))
    high, low = scores.argmax(1), scores.argmin(1)
    with np.errstate(invalid="ignore"):
        noise = jackknife(found.leave_out[:, each, 0, high] - found.leave_out[:, each, 0, low])
        return np.ptp(scores, axis=1) < (np.sqrt(2 * np.log(scores.shape[1])) + 2.5) * noise


def only_noise() -> LearningError:
    return LearningError(
        "All scores are equal up to Monte Carlo error, so min-max scaling would stretch noise. "
        "Raise seeds, or choose a read-out with a fixed scale, such as LuceChoice."
    )
