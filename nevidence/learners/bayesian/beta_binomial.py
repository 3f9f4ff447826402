"""The beta-binomial learner of frequencies."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.learners.base import BatchLearner, Cues, Outcomes
from nevidence.learners.counts import Counts
from nevidence.learners.rising import log_rising
from nevidence.parameters import Scalar, parameter


class Shares(NamedTuple):
    """The counts, and the share of each outcome in each of their contexts."""

    counts: Counts
    shares: Float[Array, "context outcome"]


class BetaBinomial(BatchLearner):
    """Each context has its own share of two variants: theta ~ Beta(alpha / 2, alpha / 2).

    After x of n, it predicts the posterior mean (x + alpha / 2) / (n + alpha), which is also the
    mode over log odds. Reali & Griffiths (2009). With k outcomes the prior is Dir(alpha / k).

    Attributes:
        alpha: Below 2, the prior favours regular languages, in which one variant prevails.
    """

    predicts_probabilities: ClassVar[bool] = True
    alpha: Scalar = parameter(1.0, positive=True)

    def learn(self, counts: Counts, key: PRNGKeyArray | None = None) -> Shares:
        posterior = jnp.where(counts.is_outcome[None], self._pseudocounts(counts), 0)
        return Shares(counts, posterior / posterior.sum(1, keepdims=True))

    def draw(self, state: Shares, key: PRNGKeyArray) -> Shares:
        """The state of a learner who believes one draw from the posterior."""
        logs = jax.random.loggamma(key, self._pseudocounts(state.counts))
        return state._replace(shares=jax.nn.softmax(logs, where=state.counts.is_outcome[None]))

    def predict(self, state: Shares, cues: Cues) -> Outcomes:
        matching, real = state.counts.matching(cues), state.counts.is_outcome
        known = jnp.matmul(matching, state.shares, precision="highest")
        return jnp.where(matching.any(), known, real / real.sum())

    def log_reproduction(
        self, observed: Any, shown: Any, produced: Any, trials: Any, maximise: bool = False
    ) -> Float[Array, "..."]:
        """log P(`produced` of `trials` | `observed` of `shown`), for two variants.

        It is beta-binomial for a learner who draws theta, and binomial for one who maximises.
        """
        a, b = observed + self.alpha / 2, shown - observed + self.alpha / 2
        others = trials - produced
        ways = gammaln(trials + 1.0) - gammaln(produced + 1.0) - gammaln(others + 1.0)
        if maximise:
            return ways + produced * jnp.log(a / (a + b)) + others * jnp.log(b / (a + b))
        return ways + log_rising(a, produced) + log_rising(b, others) - log_rising(a + b, trials)

    def _pseudocounts(self, counts: Counts) -> Float[Array, "context outcome"]:
        return counts.counts + self.alpha / counts.is_outcome.sum()
