"""Which objects people extend a new word to, after some examples of it."""

import re
from typing import ClassVar

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from nevidence.analysis.fitting.model import Constant, PerRow, ProportionModel, Rows
from nevidence.errors import InputError
from nevidence.learners.bayesian.size_principle import Hypotheses, SizePrinciple, hypotheses
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.responses import Responses
from nevidence.tasks.tables import TableSource
from nevidence.tasks.taxonomy import Taxonomy, read_taxonomy

MAX_ROWS_BY_LEVELS = 20_000_000


class Generalisation(ProportionModel):
    """With the learner's probability p that the word applies to an object,

        P(chosen) = (1 - miss) p + false_alarm (1 - p).

    A table of responses has the `examples` that were shown, between spaces, commas or semicolons,
    and the `object` that was asked about.

    Attributes:
        learner: A `SizePrinciple`.
        spacing: The steps between the tree's distinct heights, upwards, as shares of their range.
            To free it fits the heights, and keeps their order and ties. At first, the tree's own.
        miss: How often a member is passed over.
        false_alarm: How often another object is chosen.
    """

    remembers: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ("examples", "object")

    learner: SizePrinciple
    taxonomy: Constant[Taxonomy] = eqx.field(static=True)
    spacing: Float[Array, " step"] = parameter(simplex=True)
    miss: Scalar = parameter(0.05, low=0, high=0.5)
    false_alarm: Scalar = parameter(0.05, low=0, high=0.5)

    def __init__(
        self,
        learner: SizePrinciple,
        taxonomy: "Taxonomy | TableSource",
        *,
        miss: Scalar = 0.05,
        false_alarm: Scalar = 0.05,
    ) -> None:
        """`taxonomy` comes from `read_taxonomy`, or is the table of a tree."""
        if not isinstance(learner, SizePrinciple):
            raise InputError(f"Generalisation needs a SizePrinciple, not {type(learner).__name__}.")
        tree = taxonomy if isinstance(taxonomy, Taxonomy) else read_taxonomy(taxonomy)
        self.learner, self.taxonomy = learner, Constant(tree)
        self.spacing = np.diff(np.unique(tree.heights)) / np.ptp(tree.heights)  # type: ignore[assignment]
        self.miss, self.false_alarm = miss, false_alarm

    def read(self, table: Responses) -> Rows:
        tree, sets = self.taxonomy.value, table.codes("examples")
        objects, paths, counts = table.codes("object", tree.nodes)[:, None], [], []
        firsts = np.unique(sets, return_index=True)[1]
        for cell, place in zip(table.text("examples")[firsts], table.places[firsts], strict=True):
            examples = tree.find(_names(cell, tree), place)
            paths.append(tree.lineage(examples, place))
            counts.append(len(examples))
            if len(table) * len(paths[-1]) > MAX_ROWS_BY_LEVELS:
                raise InputError(
                    f"{table.name}: {len(table):,} rows × {len(paths[-1]):,} levels are over the "
                    f"limit of {MAX_ROWS_BY_LEVELS:,}. Count the responses, as yes out of trials."
                )
        each = hypotheses(tree, paths, counts)
        nodes, ends, shown = each.nodes[sets], each.ends[sets], each.examples[sets]
        contains = (nodes <= objects) & (objects < ends)
        return self.read_counts(table) | {"nodes": nodes, "shown": shown, "contains": contains}

    def predict(self, rows: Rows) -> PerRow:
        tree, nodes, heights = self.taxonomy.value, rows["nodes"], self._heights()
        per_node = tree.ends, heights, heights[tree.parents] - heights, tree.is_basic
        own = Hypotheses._make([nodes, *(jnp.asarray(x)[nodes] for x in per_node), rows["shown"]])
        applies = jnp.sum(self.learner.learn(own).posterior, 1, where=rows["contains"])
        return (1 - self.miss) * applies + self.false_alarm * (1 - applies)

    def heights(self) -> pd.Series:
        """The height of each node under this `spacing`."""
        return pd.Series(np.asarray(self._heights(), float), self.taxonomy.value.nodes)

    def _heights(self) -> Float[Array, " node"]:
        distinct, ranks = np.unique(self.taxonomy.value.heights, return_inverse=True)
        shares = jnp.cumulative_sum(self.spacing, include_initial=True)
        return (distinct[0] + np.ptp(distinct) * shares)[ranks]


def _names(cell: str, tree: Taxonomy) -> list[str]:
    """A name may have spaces in it, where commas or semicolons part it from the others."""
    parts = [cell] if cell in tree.places else map(str.strip, re.split("[,;]", cell))
    return [name for part in parts for name in ([part] if part in tree.places else part.split())]
