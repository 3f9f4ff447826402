"""Marginal likelihoods, by sequential Monte Carlo from the prior to the posterior.

Del Moral, Doucet & Jasra (2006). Unlike a single chain, it copes with several modes, which a
learning rate often has.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from jaxtyping import Array, Float
from scipy.optimize import brentq
from scipy.special import logsumexp, softmax

from nevidence.analysis.fitting.free import FreeSpec
from nevidence.analysis.fitting.model import ResponseModel, Rows
from nevidence.analysis.fitting.space import Space
from nevidence.analysis.fitting.study import Digest, Missing, Study, in_chunks, in_float64
from nevidence.errors import LearningError, whole_number
from nevidence.progress_bar import progress

RUNS = 8
MAX_SE = 0.5
MAX_STAGES, MAX_MOVES = 500, 100

Densities = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray, np.ndarray]]


@dataclass(frozen=True, eq=False)
class Evidence:
    """A model's probability for the responses, averaged over its prior.

    Attributes:
        log_evidence: Its logarithm, summed over participants who have parameters of their own.
        se: The Monte Carlo standard error, from independent runs.
        summary: Both for each participant, with the posterior means.
        priors: Each free parameter's. Values at which a learner diverges have no likelihood.
        notes: What was skipped.
    """

    log_evidence: float
    se: float
    summary: pd.DataFrame = field(repr=False)
    priors: dict[str, str]
    notes: tuple[str, ...]
    digest: Digest = field(repr=False)


@in_float64
def marginal_likelihood(
    model: ResponseModel,
    responses: Any,
    free: FreeSpec,
    *,
    by: str | None = None,
    pooled: bool = False,
    particles: int = 512,
    missing: Missing = "error",
    seed: int = 0,
) -> Evidence:
    """The arguments are those of `fit`, and the priors those of `sample`, on which it depends.

    Args:
        particles: In each of eight independent runs.
    """
    study = Study(model, responses, free, by, pooled, missing)
    space, random = study.space, np.random.default_rng(whole_number("seed", seed, 0, 2**32 - 1))
    particles = whole_number("particles", particles, 32, 1_000_000) if space.free else 1
    priors = [each.prior() for each in space.free]

    def densities(rows: Rows, z: Float[Array, " coordinate"]) -> tuple[Array, Array, Array]:
        values, log_prior = [z[:0]], jnp.zeros(())
        for each, prior, part in zip(space.free, priors, space.split(z, True), strict=True):
            transform = dist.biject_to(prior.support)
            value = transform(part := part.reshape(transform.inverse_shape(each.start.shape)))
            log_prior += prior.log_prob(value) + transform.log_abs_det_jacobian(part, value).sum()
            values.append(value.ravel())
        weights, flat = rows.pop("_weights"), jnp.concatenate(values)
        total = jnp.sum(
            jnp.where(weights > 0, study.space.each_unit("log_likelihood", flat, rows), 0)
        )
        return log_prior, jnp.where(jnp.isnan(total), -jnp.inf, total), flat

    compiled, data, rows = (
        jax.jit(jax.vmap(densities)),
        study.rows | {"_weights": study.weights},
        [],
    )
    for index, name in progress(enumerate(study.names), len(study.names), "Evidence"):

        def evaluate(z: np.ndarray, index: int = index) -> Any:
            flat = z.reshape(RUNS * particles, space.dimensions)
            found = in_chunks(
                compiled, min(16 * study.lanes, len(flat)), data, np.full(len(flat), index), flat
            )
            return [each.reshape(RUNS, particles, *each.shape[1:]) for each in found]

        logs, values = _temper(
            evaluate, _from_prior(space, priors, (RUNS, particles), random), random
        )
        se = float(np.std(logs, ddof=1) / np.sqrt(RUNS))
        if not se < MAX_SE:
            raise LearningError(
                f"The marginal likelihood for {name!r} is unreliable: its logarithm has a "
                f"standard error of {se:.2g}. Raise particles."
            )
        rows.append([name, logsumexp(logs) - np.log(RUNS), se, *(softmax(logs) @ values.mean(1))])
    summary = pd.DataFrame(rows, columns=[study.key, "log_evidence", "se", *space.labels])
    total, se = summary["log_evidence"].sum(), float(np.linalg.norm(summary.iloc[:, 2]))
    return Evidence(float(total), se, summary, space.priors, tuple(study.notes), study.digest)


def _from_prior(
    space: Space, priors: list[Any], shape: tuple[int, int], random: np.random.Generator
) -> np.ndarray:
    drawn = (
        dist.biject_to(prior.support).inv(each.draw(shape[0] * shape[1], random))
        for each, prior in zip(space.free, priors, strict=True)
    )
    return np.concatenate(
        [np.zeros((*shape, 0)), *(np.reshape(each, (*shape, -1)) for each in drawn)], -1
    )


def _temper(
    evaluate: Densities,
    z: Float[np.ndarray, "run particle coordinate"],
    random: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Each run's log evidence, and its particles' values."""
    (runs, particles, size), power, logs = z.shape, 0.0, np.zeros(len(z))
    state, own = [z, *evaluate(z)], np.arange(len(z))[:, None]
    if not np.isfinite(state[2]).any(1).all():
        raise LearningError("The responses have no likelihood almost anywhere under the prior.")
    for _ in range(MAX_STAGES):
        step = _next_step(state[2].ravel(), 1 - power)
        logs += logsumexp(step * state[2], 1) - np.log(particles)
        points = (random.random((runs, 1)) + np.arange(particles)) / particles
        edges = np.cumsum(softmax(step * state[2], 1), 1)
        chosen = np.array([np.searchsorted(*pair) for pair in zip(edges, points, strict=True)])
        state, power = (
            [each[own, np.minimum(chosen, particles - 1)] for each in state],
            power + step,
        )
        if power > 1 - 1e-12:
            return logs, state[3]
        moved = 0.0
        for _ in range(MAX_MOVES):
            # The difference of two particles has the posterior's shape, and in full it joins modes.
            first, second = (
                state[0][own, random.integers(particles, size=(runs, particles))] for _ in "12"
            )
            scales = random.choice([0.2, 1, 1], (runs, particles, 1)) * 1.7 / np.sqrt(size)
            scales = np.where(random.random(scales.shape) < 0.1, 1, scales)
            proposed = state[0] + scales * (first - second) + 1e-9 * random.normal(size=z.shape)
            new = [proposed, *evaluate(proposed)]
            with np.errstate(invalid="ignore"):
                accept = -random.exponential(size=(runs, particles)) < new[1] - state[1] + power * (
                    new[2] - state[2]
                )
            for old, each in zip(state, new, strict=True):
                old[accept] = each[accept]
            if (moved := moved + accept.mean()) > 2 + size / 2:
                break
    raise LearningError("The marginal likelihood did not converge. Narrow the priors.")


def _next_step(log_likelihood: np.ndarray, remaining: float) -> float:
    """The rise in the likelihood's power that leaves half of the particles effective."""
    finite = log_likelihood[np.isfinite(log_likelihood)]

    def surplus(log_step: float) -> float:
        return 1 / np.sum(softmax(np.exp(log_step) * finite) ** 2) - len(finite) / 2

    if surplus(np.log(remaining)) >= 0:
        return remaining
    return float(np.exp(brentq(surplus, -700, np.log(remaining))))
