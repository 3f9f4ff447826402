"""Word segmentation by transitional probabilities."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from nevidence.learners.segmentation.base import Boundaries, Segmenter
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.utterances import Utterances


class Joints(NamedTuple):
    """The kind of pair of symbols that meets before each place, and the first of the two."""

    kind: Int[Array, " place"]
    first: Int[Array, " place"]
    is_free: Bool[Array, " place"]


class Transitions(NamedTuple):
    """A segmentation, and the probability of each symbol given the one before, or 0 at an edge."""

    boundaries: Boundaries
    probabilities: Float[Array, " place"]


class TransitionSegmenter(Segmenter):
    """Cuts where P(next symbol | this symbol) is lower than on both sides of it.

    After Saffran, Aslin & Newport (1996). Only transitions within utterances count, and one next
    to an edge is no minimum.

    Attributes:
        threshold: If given, cut wherever the probability is below it instead.
    """

    threshold: Scalar | None = parameter(None, low=0, high=1)

    def encode(self, data: Utterances) -> Joints:
        first = np.roll(data.stream, 1)
        pairs = first.astype(np.int64) * (len(data.alphabet) + 1) + data.stream
        return Joints(np.unique_inverse(pairs).inverse_indices, first, ~data.is_fixed)  # type: ignore[arg-type]

    def learn(self, encoded: Joints, key: PRNGKeyArray | None = None) -> Transitions:
        def alike(kinds: Array) -> Array:
            return jax.ops.segment_sum(encoded.is_free.astype(int), kinds, len(kinds))[kinds]

        chance = jnp.where(encoded.is_free, alike(encoded.kind) / alike(encoded.first), 0)
        if self.threshold is not None:
            return Transitions(~encoded.is_free | (chance < self.threshold), chance)
        is_dip = (chance < jnp.roll(chance, 1)) & (chance < jnp.roll(chance, -1))
        return Transitions(~encoded.is_free | is_dip, chance)

    def encode_query(self, data: Utterances, query: Any) -> tuple[Any, dict[str, Sequence[str]]]:
        """Where each transition of each word first occurs; 0 if never, and -1 past its end."""
        pieces = data.pieces(query)
        places = np.full((len(pieces), max(map(len, pieces.values()))), -1)
        for row, piece in zip(places, pieces.values(), strict=True):
            row[1 : len(piece)] = [
                data.text.find(piece[i : i + 2]) + 1 for i in range(len(piece) - 1)
            ]
        return places, {"word": [*pieces]}

    def predict(self, state: Transitions, query: Int[Array, "word place"]) -> Float[Array, " word"]:
        """The log of the product of each word's transitional probabilities."""
        return jnp.sum(jnp.log(jnp.asarray(state.probabilities)[query]), 1, where=query >= 0)
