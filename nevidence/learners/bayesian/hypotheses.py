"""Bayes' rule over a table of hypotheses."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import xlogy
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.errors import InputError, listing
from nevidence.learners.structure import StructureLearner
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.hypotheses import Hypotheses

IMPOSSIBLE = "No hypothesis can produce the observed data. Set the learner's noise above 0."


class Table(NamedTuple):
    """The arrays of a table of hypotheses."""

    log_prior: Float[Array, " hypothesis"]
    signals: Float[Array, "hypothesis meaning signal"]
    observed: Float[Array, "meaning signal"]


class Belief(NamedTuple):
    """The posterior, and the chance of each signal that follows from it."""

    posterior: Float[Array, " hypothesis"]
    predictive: Float[Array, "meaning signal"]
    log_evidence: Float[Array, ""]


class FiniteHypotheses(StructureLearner):
    """P(h | d) ∝ P(h)^prior_weight times the product over d of P(signal | meaning, h).

    Griffiths (2009, equation 1).

    Attributes:
        noise: The chance that a signal is replaced by one of all the signals, at random.
        prior_weight: 1 keeps the table's prior, 0 flattens it, and more sharpens it.
    """

    reads: ClassVar[type] = Hypotheses
    predicts_probabilities: ClassVar[bool] = True
    noise: Scalar = parameter(0.05, low=0, high=1)
    prior_weight: Scalar = parameter(1.0, low=0)

    def encode(self, data: Hypotheses) -> Table:
        return Table(np.log(data.prior), data.probabilities, data.observed)  # type: ignore[arg-type]

    def log_prior(self, table: Table) -> Float[Array, " hypothesis"]:
        return jax.nn.log_softmax(self.prior_weight * table.log_prior)

    def likelihood(self, table: Table) -> Float[Array, "hypothesis meaning signal"]:
        return (1 - self.noise) * table.signals + self.noise / table.signals.shape[-1]

    def learn(self, encoded: Table, key: PRNGKeyArray | None = None) -> Belief:
        likelihood = self.likelihood(encoded)
        joint = self.log_prior(encoded) + xlogy(encoded.observed[None], likelihood).sum((1, 2))
        posterior = jax.nn.softmax(joint)
        predictive = jnp.tensordot(posterior, likelihood, 1, precision="highest")
        return Belief(posterior, predictive, jax.nn.logsumexp(joint))

    def encode_query(self, data: Hypotheses, query: Any) -> tuple[Any, dict[str, Sequence[Any]]]:
        """A query is a list of meanings. The answer is the chance of each signal for each."""
        meanings = [*map(str, query if isinstance(query, list | tuple) else [query])]
        if unknown := [meaning for meaning in meanings if meaning not in data.meanings]:
            raise InputError(f"Unknown meaning {listing(unknown)}, among {listing(data.meanings)}.")
        rows = np.array([*map(data.meanings.index, meanings)], np.int32)
        return rows, {"meaning": meanings, "signal": [*data.signals]}

    def predict(self, state: Belief, query: Any) -> Float[Array, "meaning signal"]:
        return jnp.asarray(_possible(state).predictive)[query]

    def scores(self, state: Belief, encoded: Table, data: Hypotheses) -> dict[str, float]:
        return {"log_evidence": float(_possible(state).log_evidence)}

    def tables(self, state: Belief, encoded: Table, data: Hypotheses) -> dict[str, pd.DataFrame]:
        columns = {
            "prior": np.exp(self.log_prior(encoded)),
            "posterior": _possible(state).posterior,
        }
        table = pd.DataFrame({"hypothesis": data.names, **columns})
        return {"posterior": table.sort_values("posterior", ascending=False, kind="stable")}


def _possible(state: Belief) -> Belief:
    if not isinstance(state.log_evidence, jax.core.Tracer) and not np.isfinite(state.log_evidence):
        raise InputError(IMPOSSIBLE)
    return state
