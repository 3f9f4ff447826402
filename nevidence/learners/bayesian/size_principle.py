"""Word learning as inference over the nodes of a tree."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from nevidence.errors import InputError
from nevidence.learners.structure import StructureLearner
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.taxonomy import Taxonomy


class Hypotheses(NamedTuple):
    """For each word, the nodes that contain its examples, upwards, padded with the root."""

    nodes: Int[Array, "word level"]
    ends: Int[Array, "word level"]
    heights: Float[Array, "word level"]
    branches: Float[Array, "word level"]
    is_basic: Bool[Array, "word level"]
    examples: Float[Array, " word"]


class Meanings(NamedTuple):
    """The posterior over each word's hypotheses."""

    nodes: Int[Array, "word level"]
    ends: Int[Array, "word level"]
    posterior: Float[Array, "word level"]


class SizePrinciple(StructureLearner):
    """A word names a node h of a tree. Small nodes make their examples likelier:

        p(h) ∝ height(parent of h) - height(h)
        p(n examples | h) ∝ (height(h) + epsilon)^(-n strength), if h contains them all.

    It predicts that the word applies to an object with the summed posterior of the nodes above it.
    Xu & Tenenbaum (2007). The exponent between strong and weak sampling is ours.

    Attributes:
        strength: 1 for strong sampling, where examples are drawn from the word's extension. 0 for
            weak sampling, where objects turn up anyway and are merely labelled.
        epsilon: The size of a node of height 0.
        basic_bias: Multiplies the prior of basic-level nodes.
    """

    reads: ClassVar[type] = Taxonomy
    strength: Scalar = parameter(1.0, low=0, high=1)
    epsilon: Scalar = parameter(0.05, positive=True)
    basic_bias: Scalar = parameter(1.0, positive=True)

    def encode(self, data: Taxonomy) -> Hypotheses:
        if not data.examples:
            raise InputError(
                f"{data.name}: there is no word to learn. Give examples: a table of word and "
                "object, or lists of objects by word."
            )
        examples = data.examples.items()
        paths = [data.lineage(nodes, f"The word {word!r}") for word, nodes in examples]
        return hypotheses(data, paths, [len(nodes) for _, nodes in examples])

    def learn(self, encoded: Hypotheses, key: PRNGKeyArray | None = None) -> Meanings:
        is_possible = encoded.branches > 0
        prior = jnp.log(jnp.where(is_possible, encoded.branches, 1))
        prior += jnp.where(encoded.is_basic, jnp.log(self.basic_bias), 0)
        sizes = jnp.log(encoded.heights + self.epsilon)
        sizes -= sizes[:, :1]  # Or with many examples the prior would be lost in rounding.
        joint = prior - self.strength * encoded.examples[:, None] * sizes
        posterior = jax.nn.softmax(jnp.where(is_possible, joint, -jnp.inf))
        return Meanings(encoded.nodes, encoded.ends, posterior)

    def encode_query(
        self, data: Taxonomy, query: Any
    ) -> tuple[Int[np.ndarray, " object"], dict[str, Sequence[Any]]]:
        """A query is a list of objects. For a higher node, the answer is about all its members."""
        is_one = isinstance(query, str) or not isinstance(query, Iterable)
        if not (nodes := data.find([query] if is_one else query, "query")):
            raise InputError("query: name at least one object.")
        labels = [data.nodes[node] for node in nodes]
        return np.array(nodes, np.int32), {"word": [*data.examples], "object": labels}

    def predict(self, state: Meanings, query: Int[Array, " object"]) -> Float[Array, "word object"]:
        return jax.vmap(generalise, (0, None))(state, query)

    def tables(
        self, state: Meanings, encoded: Hypotheses, data: Taxonomy
    ) -> dict[str, pd.DataFrame]:
        words, names = np.array([*data.examples], object), np.array(data.nodes, object)
        word, level = np.nonzero(encoded.branches > 0)
        nodes, is_object = state.nodes[word, level], data.ends == np.arange(len(names)) + 1
        before = np.cumsum([0, *is_object])
        meanings = {
            "word": words[word],
            "node": names[nodes],
            "objects": before[data.ends[nodes]] - before[nodes],
            "height": data.heights[nodes],
            "posterior": state.posterior[word, level],
        }
        chances = np.asarray(_predict(self, state, np.flatnonzero(is_object)))
        generalisation = {
            "word": np.repeat(words, before[-1]),
            "object": np.tile(names[is_object], len(words)),
            "probability": chances.ravel(),
        }
        return {"meanings": pd.DataFrame(meanings), "generalisation": pd.DataFrame(generalisation)}


_predict = jax.jit(SizePrinciple.predict)


def hypotheses(tree: Taxonomy, paths: Sequence[Sequence[int]], examples: Any) -> Hypotheses:
    """Line up the lineages of some words, and the number of examples of each, as NumPy arrays."""
    nodes = np.zeros((len(paths), max(map(len, paths))), np.int32)
    for row, path in zip(nodes, paths, strict=True):
        row[: len(path)] = path
    branches = tree.heights[tree.parents] - tree.heights
    parts: list[Any] = [each[nodes] for each in (tree.ends, tree.heights, branches, tree.is_basic)]
    return Hypotheses._make([nodes, *parts, np.asarray(examples, float)])


def generalise(word: Meanings, objects: Int[Array, "*object"]) -> Float[Array, "*object"]:
    """For one word. Its hypotheses are nested, so those that contain an object are the highest."""
    lowest = jnp.maximum(
        jnp.searchsorted(-word.nodes, -objects), jnp.searchsorted(word.ends, objects, side="right")
    )
    return jnp.minimum(jax.lax.cumsum(word.posterior, reverse=True), 1)[lowest]
