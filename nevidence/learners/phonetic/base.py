"""What the learners of phonetic categories share: the prior, the queries and the scores."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, PRNGKeyArray, UInt32

from nevidence.errors import InputError, LearningError, whole_number
from nevidence.learners.phonetic.gaussians import Moments, Prior, conjugate_prior, pooled, singles
from nevidence.learners.phonetic.partition import log_restaurant, log_shares
from nevidence.learners.structure import ChainLearner
from nevidence.loops import take
from nevidence.parameters import Scalar, float_type, parameter
from nevidence.tasks.responses import read_points
from nevidence.tasks.sounds import MAX_MAGNITUDE, Sounds

MAX_CATEGORIES = 4096
MAX_CELLS = 1 << 28  # Sounds times dimensions squared.
MAX_DEVIATIONS = 1e6


class PhoneticLearner(ChainLearner):
    """Gaussian categories from a Dirichlet process, on dimensions scaled to mean 0 and SD 1.

    A state has the fields `partition`, and `categories` with their posterior moments.

    Attributes:
        concentration: The readiness to make a new category.
        spread: A category's expected standard deviation, as a share of that of all the sounds.
        strength: How many sounds that expectation is worth.
        initial: The categories to start from, around sounds picked at random.
        capacity: Room for categories. It doubles whenever a run uses it up.
    """

    reads: ClassVar[type] = Sounds
    takes_turns: ClassVar[bool] = True

    concentration: Scalar = parameter(1.0, low=1e-20, high=1e20)
    spread: Scalar = parameter(0.25, low=0.01, high=100)
    strength: Scalar = parameter(1.0, low=0.01, high=1e6)
    initial: int = eqx.field(default=16, static=True, kw_only=True)
    capacity: int = eqx.field(default=64, static=True, kw_only=True)

    def __check_init__(self) -> None:
        whole_number("capacity", self.capacity, 1, MAX_CATEGORIES)
        whole_number("initial", self.initial, 1, MAX_CATEGORIES)

    @abc.abstractmethod
    def assignments(self, state: Any, encoded: Any) -> UInt32[Array, " sound"]:
        """Each sound's category, as a place in the state's tables."""

    @property
    def room(self) -> int:
        return int(max(self.capacity, self.initial))

    def prior(self, width: int, most: int) -> Prior:
        return conjugate_prior(self.spread, self.strength, width, most)

    def first_labels(self, values: Array, key: PRNGKeyArray) -> UInt32[Array, " sound"]:
        places = jax.random.uniform(key, (int(self.initial),)) * len(values)
        centres = take(values, places.astype(int))
        products = jnp.matmul(values, centres.T, precision="highest")
        return jnp.argmax(2 * products - (centres**2).sum(1)[None], 1).astype(jnp.uint32)

    def categories(self, values: Array, labels: UInt32[Array, " sound"]) -> Moments:
        """The posteriors afresh, so that rounding never builds up over sweeps."""
        prior = self.prior(values.shape[1], 0)
        return prior.add(prior.empty(values.shape[1], self.room), pooled(values, labels, self.room))

    def log_sounds(self, state: Any, values: Array, labels: UInt32[Array, " sound"]) -> Array:
        """The log probability of the blocks' categories, and of the sounds given those."""
        size, width = values.shape
        prior, groups = self.prior(width, size), pooled(values, labels, self.room)
        sounds = prior.log_predictive(prior.empty(width, self.room), groups)
        return sounds.sum() + log_restaurant(state.partition.users, self.concentration, size)

    def encode_query(self, data: Sounds, query: Any) -> tuple[Any, dict[str, Sequence[Any]]]:
        """The query lists sounds, each heard apart from any known word."""
        points = read_points(query, data.dimensions, MAX_MAGNITUDE)
        names = [" ".join(f"{value:.10g}" for value in point) for point in points]
        scaled = standardised(data, points)
        for far in np.flatnonzero(abs(scaled).max(1) > MAX_DEVIATIONS):
            raise InputError(
                f"The query's sound {names[far]!r} is over the limit of {MAX_DEVIATIONS:,.0f} "
                "standard deviations from the data."
            )
        query = scaled.astype(float_type()), np.zeros(len(data.values) + 1, bool)
        return query, {"sound": names, "category": range(self.room + 1)}

    def predict(self, state: Any, query: Any) -> Float[Array, "sound category"]:
        """The probability of a new category, 0, and of each known one, from the largest down."""
        points, counts = query
        prior, users = self.prior(points.shape[1], len(counts)), state.partition.users
        order = jnp.argsort(-state.categories.count, stable=True)
        table = jax.tree.map(
            lambda new, known: jnp.concatenate([new, known[..., order]], -1),
            prior.empty(points.shape[1], 1),
            state.categories,
        )
        shares = log_shares(jnp.append(0, users[order]), jnp.uint32(0), self.concentration)

        def one(point: Array) -> Array:
            return jax.nn.softmax(shares + prior.log_predictive(table, singles(point[None])))

        return jax.lax.map(one, points)

    def scores(self, state: Any, encoded: Any, data: Sounds) -> dict[str, float]:
        found = self.assignments(state, encoded)
        return {"categories": len(np.unique(found))} | pairwise(found, data.categories)

    def tables(self, state: Any, encoded: Any, data: Sounds) -> dict[str, pd.DataFrame]:
        found = ranks(state.categories.count)[self.assignments(state, encoded)]
        groups = pd.DataFrame(data.values, columns=data.dimensions).groupby(found)
        sizes = groups.size().rename("sounds")
        parts = [sizes, groups.mean().add_prefix("mean_"), groups.std().add_prefix("sd_")]
        tokens = np.repeat(data.tokens, np.diff(data.starts))
        sounds = pd.DataFrame({"token": tokens, "category": found})
        if data.categories.any():
            sounds["true_category"] = data.categories
            parts.append(commonest(found, data.categories))
        categories = pd.concat(parts, axis=1).rename_axis("category").reset_index()
        return {"categories": categories, "sounds": sounds}

    def enlarged(self, state: Any) -> Self | None:
        if not state.partition.exhausted:
            return None
        if self.room == MAX_CATEGORIES:
            raise LearningError(
                f"The sounds need over the limit of {MAX_CATEGORIES:,} categories. "
                "Lower the concentration, or raise the spread."
            )
        return dataclasses.replace(self, capacity=min(2 * self.room, MAX_CATEGORIES))


def standardised(data: Sounds, points: np.ndarray) -> Float[np.ndarray, "sound dimension"]:
    """Points in standard deviations from the mean of the data."""
    size, width = data.values.shape
    if size * width**2 > MAX_CELLS:
        raise InputError(
            f"{data.name}: in {width} dimensions, the limit is {MAX_CELLS // width**2:,} sounds."
        )
    deviations = data.values.std(0)
    for flat in np.flatnonzero((np.ptp(data.values, axis=0) == 0) | (deviations == 0)):
        raise InputError(
            f"{data.name}: the dimension {data.dimensions[flat]!r} does not vary, so it cannot "
            "tell categories apart."
        )
    return (points - data.values.mean(0)) / deviations


def ranks(sizes: Any) -> np.ndarray:
    """Numbers from 1, for the largest."""
    return np.argsort(np.argsort(-sizes, kind="stable")) + 1


def commonest(found: np.ndarray, truth: np.ndarray) -> pd.DataFrame:
    """The true label that each group has most often, and its share of those that have one."""
    known = truth != ""
    shares = pd.Series(truth[known], name="mostly").groupby(found[known]).value_counts(True)
    return shares.rename("share").groupby(level=0).head(1).reset_index("mostly")


def pairwise(found: Any, truth: np.ndarray, prefix: str = "") -> dict[str, float]:
    """Scores over the pairs of things whose true label is known. No pair means no error."""
    known = truth != ""
    if not known.any():
        return {}
    ours, theirs = np.asarray(found, np.int64)[known], pd.factorize(truth[known])[0]

    def pairs(labels: np.ndarray) -> float:
        sizes = np.unique(labels, return_counts=True)[1]
        return float(sizes @ (sizes - 1) / 2)

    hits, joined, belong = pairs(ours * len(theirs) + theirs), pairs(ours), pairs(theirs)
    return {
        f"{prefix}accuracy": hits / joined if joined else 1.0,
        f"{prefix}completeness": hits / belong if belong else 1.0,
        f"{prefix}pairwise_f": 2 * hits / (joined + belong) if joined + belong else 1.0,
    }
