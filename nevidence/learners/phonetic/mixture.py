"""Phonetic categories from the distribution of sounds alone."""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from nevidence.learners.phonetic.base import PhoneticLearner, standardised
from nevidence.learners.phonetic.gaussians import Moments, singles
from nevidence.learners.phonetic.partition import Blocks, Partition, resample
from nevidence.parameters import float_type
from nevidence.tasks.sounds import Sounds

Values = Float[Array, "sound dimension"]


class MixtureState(NamedTuple):
    partition: Partition
    categories: Moments


class InfiniteMixture(PhoneticLearner):
    """A Dirichlet-process mixture of Gaussians, which takes no notice of words.

        P(sound x is in category c | the rest) ~ n_c p(x | the other sounds in c),

    where a new category has the concentration for n_c, and p is Student's t. Rasmussen (2000).
    """

    def encode(self, data: Sounds) -> Values:
        return standardised(data, data.values).astype(float_type())  # type: ignore[return-value]

    def init(self, encoded: Values, key: PRNGKeyArray) -> MixtureState:
        labels = self.first_labels(encoded, key)
        categories = self.categories(encoded, labels)
        return MixtureState(Partition(labels, categories.count, jnp.array(False)), categories)

    def sweep(
        self, state: MixtureState, encoded: Values, key: PRNGKeyArray, time: Int[Array, ""]
    ) -> MixtureState:
        size, width = encoded.shape
        todo = jnp.where(state.partition.exhausted, 0, size).astype(jnp.uint32)  # It will restart.
        blocks = Blocks(singles(encoded), jnp.arange(size, dtype=jnp.uint32), todo)
        partition = resample(*state, blocks, self.prior(width, size), self.concentration, key)
        return MixtureState(partition, self.categories(encoded, partition.labels))

    def objective(self, state: MixtureState, encoded: Values) -> Float[Array, ""]:
        return self.log_sounds(state, encoded, state.partition.labels)

    def assignments(self, state: MixtureState, encoded: Values) -> UInt32[Array, " sound"]:
        return state.partition.labels
