"""Learners that sample a NumPyro model of the counts."""

import functools
import threading
from collections.abc import Callable
from typing import Any, ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpyro.infer import util

from nevidence.errors import whole_number
from nevidence.learners.base import BatchLearner, Cues, Diagnosis, Outcomes
from nevidence.learners.bayesian.diagnostics import MAX_DRAWS, check
from nevidence.learners.bayesian.nuts import Sampler
from nevidence.learners.counts import Counts

Draw = dict[str, Array]

_NUMPYRO = threading.RLock()  # All threads share its one stack of handlers.


class Posterior(eqx.Module):
    """Draws from a model, given its counts.

    Attributes:
        counts: What the model was conditioned on.
        draws: Each sampled site, with the leading axes (chain, draw).
        log_weights: All zero in value. As importance weights, their gradient makes any posterior
            mean differentiable in the prior and the counts, which the sampler itself is not.
        divergences: Divergent transitions after the warm-up.
    """

    counts: Counts
    draws: Draw
    log_weights: Float[Array, "chain draw"]
    divergences: Int[Array, ""]

    def batch(self, index: Int[Array, ""], batches: int) -> "Posterior":
        """One of several equal runs of successive draws, whose means give Monte Carlo errors."""

        def part(values: Array) -> Array:
            flat = values.reshape(-1, *values.shape[2:])
            size = len(flat) // batches
            return jax.lax.dynamic_slice_in_dim(flat, index * size, size)[None]

        draws, log_weights = jax.tree.map(part, (self.draws, self.log_weights))
        return Posterior(self.counts, draws, log_weights, self.divergences)


class SampledLearner(BatchLearner):
    """A NumPyro `model` of the counts, and a prediction from one draw, averaged over draws.

    Attributes:
        chains: Independent chains.
        warmup: Adaptation steps of each chain.
        draws: Draws kept from each chain. `simulate` takes two or four times as many if the checks
            need them.
    """

    predicts_probabilities: ClassVar[bool] = True
    samples: ClassVar[bool] = True
    chains: int = eqx.field(default=4, static=True, kw_only=True)
    warmup: int = eqx.field(default=500, static=True, kw_only=True)
    draws: int = eqx.field(default=1000, static=True, kw_only=True)

    def __check_init__(self) -> None:
        whole_number("chains", self.chains, 1, 64)
        whole_number("warmup", self.warmup, 1, 100_000)
        whole_number("draws", self.draws, 32, MAX_DRAWS)

    def model(self, counts: Counts) -> None:
        """The NumPyro model."""
        raise NotImplementedError

    def predict_from(self, draw: Draw, counts: Counts, cues: Cues) -> Outcomes:
        """The prediction, given one value of each sampled site."""
        raise NotImplementedError

    def learn(self, counts: Counts, key: PRNGKeyArray) -> Posterior:
        model = functools.partial(self.model, counts)
        fixed_self, fixed_counts = jax.lax.stop_gradient((self, counts))
        fixed = functools.partial(fixed_self.model, fixed_counts)
        with _NUMPYRO:
            warmup, keys = int(self.warmup), jax.random.split(key, int(self.chains))
            sampler, steps = Sampler(fixed, warmup), warmup + int(self.draws)
            found = jax.lax.map(lambda key: sampler.advance(sampler.start(key), steps)[1], keys)
            positions, diverged = (
                _each_draw(sampler.unravel)(found[0][:, warmup:]),
                found[1][:, warmup:],
            )
            energy = _each_draw(lambda z: util.potential_energy(model, (), {}, z))(positions)
            draws = _each_draw(lambda z: util.constrain_fn(fixed, (), {}, z))(positions)
        return Posterior(counts, draws, jax.lax.stop_gradient(energy) - energy, diverged.sum())

    def predict(self, state: Posterior, cues: Cues) -> Outcomes:
        each = _each_draw(lambda draw: self.predict_from(draw, state.counts, cues))(state.draws)
        weights = jnp.exp(state.log_weights)
        return jnp.sum(weights[..., None] * each, (0, 1)) / weights.sum()

    def diagnose(self, state: Posterior) -> Diagnosis:
        sites = [np.reshape(site, (*site.shape[:2], -1)) for site in state.draws.values()]
        return Diagnosis(*check(np.concatenate(sites, -1), int(state.divergences)))


def _each_draw(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return jax.vmap(jax.vmap(function))
