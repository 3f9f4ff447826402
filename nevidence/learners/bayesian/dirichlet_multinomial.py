"""The hierarchical Dirichlet-multinomial."""

import jax.numpy as jnp
import numpyro
import numpyro.distributions as dist
from jax.scipy.special import gammaln
from jaxtyping import Array, Bool, Float

from nevidence.learners.base import Cues, Outcomes
from nevidence.learners.bayesian.sampling import Draw, SampledLearner
from nevidence.learners.counts import Counts
from nevidence.learners.rising import log_rising
from nevidence.parameters import Scalar, parameter


class DirichletMultinomial(SampledLearner):
    """Each context has its own outcome distribution, and all share a learned prior.

    theta_context ~ Dir(alpha beta), alpha ~ Exp(1 / mean_concentration), beta ~ Dir(1).
    It predicts E[theta]. The strong-sampling model of Hsu & Griffiths (2009, 2016), with our
    priors. Theta is summed out, so only alpha and beta are sampled.

    Attributes:
        mean_concentration: Prior mean of alpha, which says how alike the contexts are.
    """

    mean_concentration: Scalar = parameter(1.0, positive=True)

    def model(self, counts: Counts) -> None:
        one_group = jnp.ones((len(counts.counts), 1))
        hierarchical_counts(counts, one_group, self.mean_concentration)

    def predict_from(self, draw: Draw, counts: Counts, cues: Cues) -> Outcomes:
        posterior = counts.following(cues) + pseudocounts(draw, counts.is_outcome)[0]
        return posterior / posterior.sum()


def hierarchical_counts(
    counts: Counts, groups: Float[Array, "context group"], mean_concentration: Scalar
) -> None:
    """The NumPyro model, with an alpha and a beta for each group of contexts."""
    shape = groups.shape[1], counts.counts.shape[1]
    concentration = dist.Exponential(1 / mean_concentration).expand(shape[:1]).to_event()
    shares = dist.Exponential(1.0).expand(shape).to_event()  # Normalised, these are Dir(1).
    draw = {
        "concentration": jnp.asarray(numpyro.sample("concentration", concentration)),
        "shares": jnp.asarray(numpyro.sample("shares", shares)),
    }
    prior = jnp.matmul(groups, pseudocounts(draw, counts.is_outcome), precision="highest")
    cells, totals = _log_evidence(prior, counts.counts), _log_evidence(prior.sum(1), counts.totals)
    numpyro.factor("counts", cells.sum() - totals.sum())


def pseudocounts(draw: Draw, is_outcome: Bool[Array, " outcome"]) -> Float[Array, "group outcome"]:
    """Alpha times beta."""
    shares = jnp.where(is_outcome[None], draw["shares"], 0)
    return draw["concentration"][:, None] * shares / shares.sum(1, keepdims=True)


def _log_evidence(prior: Float[Array, "*cell"], n: Float[Array, "*cell"]) -> Float[Array, "*cell"]:
    """log Γ(prior + n) - log Γ(prior), less log Γ(n), whose rounding would swamp the rest."""
    prior, n = jnp.where(n > 0, prior, 1), jnp.where(n > 0, n, 1)
    return log_rising(n, prior) - gammaln(prior)
