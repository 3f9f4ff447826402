"""Pareto-smoothed importance sampling for leave-one-out cross-validation.

Vehtari, Gelman & Gabry (2017), with the Pareto fit of Zhang & Stephens (2009).
"""

import math
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from scipy.special import logsumexp, softmax

UNRELIABLE_K = 0.7
ROWS_AT_ONCE = 512


class Loo(NamedTuple):
    """The expected log predictive density of each row, and the shape of its weights' tail."""

    pointwise: Float[np.ndarray, " row"]
    pareto_k: Float[np.ndarray, " row"]
    effective_parameters: float
    draws: int

    @property
    def elpd(self) -> float:
        return float(self.pointwise.sum())

    @property
    def se(self) -> float:
        return math.sqrt(len(self.pointwise) * self.pointwise.var(ddof=len(self.pointwise) > 1))

    @property
    def unreliable(self) -> int:
        """How many rows have too heavy a tail for their estimate to be trusted."""
        return int((self.pareto_k > min(1 - 1 / math.log10(self.draws), UNRELIABLE_K)).sum())


def psis_loo(log_likelihood: Float[np.ndarray, "draw row"], efficiency: float = 1.0) -> Loo:
    """`efficiency` is the share of the draws that are effective: the fewer, the longer the tail."""
    draws, starts = len(log_likelihood), range(0, log_likelihood.shape[1], ROWS_AT_ONCE)
    size = math.ceil(min(draws / 5, 3 * math.sqrt(draws / efficiency)))
    parts = [
        _smoothed(log_likelihood[:, i : i + ROWS_AT_ONCE].T.astype(float), size) for i in starts
    ]
    pointwise, shapes, fitted = (np.concatenate(each) for each in zip(*parts, strict=True))
    return Loo(pointwise, shapes, float(fitted.sum() - pointwise.sum()), draws)


def _smoothed(log_likelihood: Float[np.ndarray, "row draw"], size: int) -> tuple[np.ndarray, ...]:
    draws = log_likelihood.shape[1]
    log_likelihood = -np.sort(-log_likelihood)  # So that the weights rise.
    log_weights = log_likelihood[:, -1:] - log_likelihood
    cut = np.exp(log_weights[:, -size - 1, None])
    excess = np.exp(log_weights[:, -size:]) - cut
    varies = excess[:, int(size / 4 + 0.5) - 1] > 0
    shapes = np.where(log_weights[:, -size - 1] < -30, np.inf, 0.0)  # Flat, unless it underflowed.
    shape, scale = _pareto(excess[varies])
    tail = scale * np.expm1(-shape * np.log1p(-(np.arange(size) + 0.5) / size)) / shape
    log_weights[varies, -size:], shapes[varies] = (
        np.minimum(np.log(tail + cut[varies]), 0),
        shape[:, 0],
    )
    pointwise = logsumexp(log_weights + log_likelihood, 1) - logsumexp(log_weights, 1)
    return pointwise, shapes, logsumexp(log_likelihood, 1) - math.log(draws)


def _pareto(excess: Float[np.ndarray, "row tail"]) -> tuple[np.ndarray, np.ndarray]:
    """The posterior mean of a generalised Pareto's shape, drawn toward 0.5, and its scale."""
    size = excess.shape[1]
    points = 30 + int(math.sqrt(size))
    spread = 1 - np.sqrt(points / (np.arange(points) + 0.5))
    grid = 1 / excess[:, -1:] + spread / (3 * excess[:, int(size / 4 + 0.5) - 1, None])
    shapes = np.log1p(-grid[..., None] * excess[:, None]).mean(2)
    weights = softmax(size * (np.log(-grid / shapes) - shapes - 1), 1)
    ratio = (weights * grid).sum(1, keepdims=True)
    shape = np.log1p(-ratio * excess).mean(1, keepdims=True)
    return (size * shape + 5) / (size + 10), -shape / ratio
