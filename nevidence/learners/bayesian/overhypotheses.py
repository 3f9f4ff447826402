"""Learning what categories are like in general, along with each one."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.errors import InputError, listing
from nevidence.learners.base import Diagnosis
from nevidence.learners.bayesian.dirichlet_multinomial import DirichletMultinomial
from nevidence.learners.bayesian.sampling import Posterior
from nevidence.learners.counts import Counts
from nevidence.learners.structure import StructureLearner
from nevidence.loops import bucket
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.objects import Objects
from nevidence.tasks.tables import cell_text

NEW = "(new)"
MAX_PREDICTIONS = 20_000_000


class Beliefs(NamedTuple):
    """A posterior for each feature, along the first axis, and its predictions for a new member."""

    posterior: Posterior
    chances: Float[Array, "feature category value"]

    @property
    def concentration(self) -> Float[Array, "feature chain draw"]:
        return self.posterior.draws["concentration"][..., 0]


class Overhypotheses(StructureLearner):
    """A hierarchical Dirichlet-multinomial for each feature, with categories as its contexts:

        alpha ~ Exp(1 / mean_concentration), beta ~ Dir(1), theta_category ~ Dir(alpha beta).

    A small alpha is the overhypothesis that every category is uniform in that feature. Kemp,
    Perfors & Tenenbaum (2007). It chooses among objects in proportion to the probability that a
    category's next member would have their features.

    Attributes:
        mean_concentration: Prior mean of alpha.
        chains: Independent chains for each feature.
        warmup: Adaptation steps of each chain.
        draws: Draws kept from each chain.
    """

    reads: ClassVar[type] = Objects
    takes_turns: ClassVar[bool] = True
    mean_concentration: Scalar = parameter(1.0, positive=True)
    chains: int = eqx.field(default=4, static=True, kw_only=True)
    warmup: int = eqx.field(default=500, static=True, kw_only=True)
    draws: int = eqx.field(default=1000, static=True, kw_only=True)

    def __check_init__(self) -> None:
        self._one_feature()  # It checks the sizes.

    def encode(self, data: Objects) -> Counts:
        """A category's one cue is its number. Empty ones follow, the first for a new category."""
        if NEW in data.categories:
            raise InputError(f"{data.name}: {NEW!r} stands for an unseen category. Rename yours.")
        features, categories, values = data.counts.shape
        size = bucket(max(categories + 1, 8))
        counts = np.pad(data.counts, [(0, 0), (0, size - categories), (0, 0)])
        return Counts(
            np.tile(np.arange(1, size + 1)[:, None], (features, 1, 1)),
            counts,
            is_outcome=np.arange(values) < np.array(data.possible)[:, None],
            kinds=np.zeros((features, 1), np.int32),
            is_label=np.zeros((features, 1), bool),
        )

    def learn(self, encoded: Counts, key: PRNGKeyArray) -> Beliefs:
        learner = self._one_feature()

        def one(inputs: tuple[Counts, PRNGKeyArray]) -> Beliefs:
            posterior = learner.learn(*inputs)
            predict = functools.partial(learner.predict, posterior)
            return Beliefs(posterior, jax.lax.map(predict, posterior.counts.cues))

        return jax.lax.map(one, (encoded, jax.random.split(key, len(encoded.counts))))

    def encode_query(
        self, data: Objects, query: Any
    ) -> tuple[Int[np.ndarray, "object feature"], dict[str, Sequence[Any]]]:
        """A query lists the objects to choose among."""
        is_one = isinstance(query, str) or not isinstance(query, Iterable)
        names = [*map(cell_text, [query] if is_one else query)]
        if unknown := [name for name in names if name not in data.objects]:
            raise InputError(
                f"query: there is no object {listing(unknown)}, but {listing(data.objects)}."
            )
        if len(names) < 2:
            raise InputError("query: name at least two objects to choose among.")
        return _features(data, names), {"category": [*data.categories, NEW], "object": names}

    def predict(
        self, state: Beliefs, query: Int[Array, "object feature"]
    ) -> Float[Array, "category object"]:
        return jax.nn.softmax(_log_probability(state.chances, query))

    def diagnose(self, state: Beliefs) -> list[Diagnosis]:
        """Whether each feature's chains converged. Called outside `jit`."""
        learner, posterior = self._one_feature(), jax.device_get(state.posterior)
        return [
            learner.diagnose(jax.tree.map(lambda leaf, place=place: leaf[place], posterior))
            for place in range(len(state.chances))
        ]

    def failure(self, state: Beliefs, data: Objects) -> str | None:
        pairs = zip(data.features, self.diagnose(state), strict=True)
        return next((f"for {name!r}, {each.failure}" for name, each in pairs if each.failure), None)

    def scores(self, state: Beliefs, encoded: Counts, data: Objects) -> dict[str, float]:
        found = pd.DataFrame([each.statistics for each in self.diagnose(state)])
        return {"r_hat": found["r_hat"].max(), "ess": found["ess"].min()}

    def tables(self, state: Beliefs, encoded: Counts, data: Objects) -> dict[str, pd.DataFrame]:
        draws, categories = state.concentration, [*data.categories, NEW]
        low, high = np.quantile(draws, [0.025, 0.975], (1, 2))
        summary = {"concentration": draws.mean((1, 2)), "low": low, "high": high}
        chances, values = state.chances[:, : len(categories)], []
        for feature, seen, own in zip(data.features, data.values, chances, strict=True):
            columns = {"category": categories, "feature": [feature], "value": seen}
            values.append(_long(columns, probability=own[:, : len(seen)]))
        tables = {
            "overhypotheses": pd.DataFrame(
                {"feature": data.features, "values": data.possible, **summary}
            ),
            "values": pd.concat(values, ignore_index=True),
        }
        if data.tested:
            logs = _log_probability(chances, _features(data, data.tested))
            columns = {"category": categories, "object": data.tested}
            tables["tested"] = _long(columns, log_probability=logs, choice=jax.nn.softmax(logs))
        return tables

    def _one_feature(self) -> DirichletMultinomial:
        return DirichletMultinomial(
            self.mean_concentration, chains=self.chains, warmup=self.warmup, draws=self.draws
        )


def _features(data: Objects, names: Sequence[str]) -> Int[np.ndarray, "object feature"]:
    if (size := len(names) * len(data.features) * len(data.categories)) > MAX_PREDICTIONS:
        raise InputError(
            f"{data.name}: tested objects × features × categories make {size:,}, "
            f"over the limit of {MAX_PREDICTIONS:,}."
        )
    return np.array([data.objects[name] for name in names], np.int32)


@jax.jit
def _log_probability(
    chances: Float[Array, "feature category value"], objects: Int[Array, "object feature"]
) -> Float[Array, "category object"]:
    """The features are independent in the posterior too, so their predictions multiply."""
    each = jax.vmap(lambda own, values: own[:, values], (0, 1))(chances, objects)
    return jnp.log(jnp.where(objects.T[:, None] >= 0, each, 1)).sum(0)


def _long(axes: dict[str, Sequence[str]], **arrays: Any) -> pd.DataFrame:
    labels = pd.MultiIndex.from_product([*axes.values()], names=[*axes]).to_frame(index=False)
    return labels.assign(**{name: np.asarray(array).ravel() for name, array in arrays.items()})
