"""Bayesian linear regression."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.linalg import solve_triangular
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.learners.base import BatchLearner, Cues, Outcomes, Weights
from nevidence.learners.counts import Counts
from nevidence.parameters import PerUnit, Scalar, parameter


class Gaussian(NamedTuple):
    """The weights, and the Cholesky factor of the precision that each outcome's column has."""

    weights: Weights
    factor: Float[Array, "cue cue"]


class BayesianLinearRegression(BatchLearner):
    """y ~ Normal(x W, noise_variance), with each weight ~ Normal(prior_mean, prior_scale²).

    The posterior has the precision P = X'X / noise_variance + I / prior_scale², and the mean
    P⁻¹ (X'y / noise_variance + prior_mean / prior_scale²). It reads `counts` as each outcome's
    sum in a context, so outcomes may be any real numbers. A constant cue is the intercept.

    Attributes:
        prior_mean: One number, or a mapping from the names of cues.
        prior_scale: Prior standard deviation of each weight.
        noise_variance: Of the outcomes around the line.
    """

    prior_mean: PerUnit = parameter(0.0, per="cue")
    prior_scale: Scalar = parameter(1.0, positive=True)
    noise_variance: Scalar = parameter(0.1, positive=True)

    def learn(self, counts: Counts, key: PRNGKeyArray | None = None) -> Gaussian:
        cues, prior = counts.cues, jnp.atleast_1d(self.prior_mean)
        size = cues.shape[1]
        prior = jnp.pad(prior, (0, size - len(prior)), "edge")[:, None]  # The engine pads cues.
        gram = jnp.matmul(cues.T, counts.totals[:, None] * cues, precision="highest")
        evidence = jnp.matmul(cues.T, counts.counts, precision="highest")
        precision = gram / self.noise_variance + jnp.eye(size) / self.prior_scale**2
        factor = jnp.linalg.cholesky(precision)
        pull = evidence / self.noise_variance + prior / self.prior_scale**2
        half = solve_triangular(factor, pull, lower=True)
        return Gaussian(solve_triangular(factor, half, trans="T", lower=True), factor)

    def draw(self, state: Gaussian, key: PRNGKeyArray) -> Gaussian:
        """The state of a learner who believes one draw from the posterior."""
        standard = jax.random.normal(key, state.weights.shape, state.weights.dtype)
        offset = solve_triangular(state.factor, standard, trans="T", lower=True)
        return state._replace(weights=state.weights + offset)

    def predict(self, state: Gaussian, cues: Cues) -> Outcomes:
        return jnp.matmul(cues, state.weights, precision="highest")

    def objection(self, counts: Counts) -> None:
        return None
