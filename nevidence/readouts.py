"""Read-outs turn a learner's scores into the probability of the positive label.

Each works on the last axis, of NumPy or JAX arrays, and gives NaN where it is undefined.
"""

from collections.abc import Callable
from typing import Any, ClassVar, TypeAlias

import equinox as eqx
from jaxtyping import Float

from nevidence.parameters import Scalar, parameter

PerItem: TypeAlias = Float[Any, "*batch item"]


class Readout(eqx.Module):
    """A function of each item's score or, with `reads_support`, of each label's support.

    One that `stretches` takes its scale from the scores' range, which must be more than noise.
    """

    reads_support: ClassVar[bool] = False
    stretches: ClassVar[bool] = False
    why_undefined: ClassVar[str] = "its result is not finite"
    __call__: ClassVar[Callable[..., PerItem]]

    def of_measures(self, measures: Float[Any, "*batch measure item"]) -> PerItem:
        """From the score and, where it needs them, the positive and the negative support."""
        if self.reads_support:
            return self(measures[..., 1, :], measures[..., 2, :])
        return self(measures[..., 0, :])


class MinMax(Readout):
    """Scale the scores so that the lowest item is 0 and the highest is 1."""

    stretches: ClassVar[bool] = True
    why_undefined: ClassVar[str] = "all scores are equal, so min-max scaling has no range"

    def __call__(self, score: PerItem) -> PerItem:
        xp = score.__array_namespace__()
        low, high = score.min(-1, keepdims=True), score.max(-1, keepdims=True)
        rounding = 1e-6 * xp.maximum(abs(low), abs(high))  # Never blow this up to full scale.
        return (score - low) / xp.where(high - low > rounding, high - low, xp.nan)


class Threshold(Readout):
    """1 where the score is above the threshold, and 0 elsewhere.

    Attributes:
        threshold: The score to exceed.
    """

    threshold: Scalar = parameter(0.05)

    def __call__(self, score: PerItem) -> PerItem:
        return 1.0 * (score > self.threshold)


class Logistic(Readout):
    """1 / (1 + exp(-slope * score - bias)).

    Attributes:
        slope: Log odds per unit of score.
        bias: Log odds at a score of zero.
    """

    slope: Scalar = parameter(1.0)
    bias: Scalar = parameter(0.0)

    def __call__(self, score: PerItem) -> PerItem:
        xp = score.__array_namespace__()
        return xp.exp(-xp.logaddexp(0.0, -score * self.slope - self.bias))


class LuceChoice(Readout):
    """Choose a label in proportion to its support: s+^e / (s+^e + s-^e). Luce (1959).

    Support below zero counts as none, and no support for either label gives one half.

    Attributes:
        exponent: 1 matches probabilities; larger values come closer to always taking the best.
    """

    reads_support: ClassVar[bool] = True
    exponent: Scalar = parameter(1.0, positive=True)

    def __call__(self, positive: PerItem, negative: PerItem) -> PerItem:
        xp = positive.__array_namespace__()
        best = xp.maximum(positive, negative)
        scale = xp.where(best > 0, best, 1.0)

        def strength(support: PerItem) -> PerItem:
            power = xp.where(support > 0, support / scale, 1.0) ** self.exponent
            return xp.where((support > 0) | (best <= 0), power, 0.0)

        return strength(positive) / (strength(positive) + strength(negative))
