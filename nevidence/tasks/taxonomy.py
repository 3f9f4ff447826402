"""A tree of categories, and the examples of some words that name them."""

import dataclasses
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from jaxtyping import Bool, Float, Int

from nevidence.errors import InputError, listing
from nevidence.tasks.objects import category_codes
from nevidence.tasks.responses import read_responses
from nevidence.tasks.tables import TableSource, cell_text
from nevidence.tasks.taxonomy_nodes import Nodes, clustered, given

FORMS = ("tree", "pairs", "matrix")
MAX_DEPTH = 2000
MAX_WORDS_BY_NODES = 20_000_000


@dataclass(frozen=True, eq=False)
class Taxonomy:
    """Nodes in depth-first order, so that node i contains those from i up to `ends[i]`.

    Attributes:
        nodes: Their names. The first is the root, and the leaves are the objects.
        parents: The root is its own.
        heights: How unlike each node's members are, which stands for its size.
        is_basic: Which nodes are basic-level categories.
        examples: The nodes that were shown as examples of each word.
    """

    name: str
    nodes: tuple[str, ...] = dataclasses.field(repr=False)
    parents: Int[np.ndarray, " node"] = dataclasses.field(repr=False)
    ends: Int[np.ndarray, " node"] = dataclasses.field(repr=False)
    heights: Float[np.ndarray, " node"] = dataclasses.field(repr=False)
    is_basic: Bool[np.ndarray, " node"] = dataclasses.field(repr=False)
    examples: Mapping[str, Sequence[int]] = dataclasses.field(default_factory=dict)

    @cached_property
    def places(self) -> dict[str, int]:
        return {name: place for place, name in enumerate(self.nodes)}

    @property
    def objects(self) -> list[str]:
        return [name for place, name in enumerate(self.nodes) if self.ends[place] == place + 1]

    def find(self, names: Iterable[Any], where: str) -> list[int]:
        """The places of some nodes. `where` begins the message if one is unknown."""
        texts = [*map(cell_text, names)]
        if unknown := [text for text in texts if text not in self.places]:
            raise InputError(
                f"{where}: the tree has no {listing(unknown)}. "
                f"Its objects are {listing(self.objects)}."
            )
        return [self.places[text] for text in texts]

    def lineage(self, examples: Sequence[int], where: str) -> list[int]:
        """The nodes that contain all the examples, from the lowest up to the root."""
        if not examples:
            raise InputError(f"{where}: there is no example.")
        node, last = min(examples), max(examples)
        while self.ends[node] <= last:
            node = int(self.parents[node])
        path = [node]
        while path[-1]:
            path.append(int(self.parents[path[-1]]))
        if self.heights[node] == self.heights[0]:
            raise InputError(
                f"{where}: no node lower than the root contains all of "
                f"{listing(dict.fromkeys(self.nodes[each] for each in examples))}. A word cannot "
                "mean the root: add a higher one, or for similarities widen the scale."
            )
        return path

    def with_examples(self, examples: "TableSource | Mapping[str, Any]") -> "Taxonomy":
        """The same tree with other words: lists of objects by word, or a table (word, object)."""
        words: dict[str, list[int]] = {}
        if isinstance(examples, Mapping):
            for word, names in examples.items():
                is_one = isinstance(names, str) or not isinstance(names, Iterable)
                words[str(word)] = self.find([names] if is_one else names, f"The word {word!r}")
        else:
            table = read_responses(examples, ("word", "object"))
            table.refuse(category_codes(table, "word")[0] < 0, "word", "is no name")
            nodes = table.codes("object", self.nodes)
            counts = np.ones(len(table), int)
            if "count" in table:
                counts = table.numbers("count", 0, 1e6, whole=True).astype(int)
                table.refuse(np.cumsum(counts) > 1e7, "count", "makes over 10,000,000 examples")
            for word, node, count in zip(table.text("word"), nodes, counts, strict=True):
                words.setdefault(word, []).extend([int(node)] * count)
        if len(words) * len(self.nodes) > MAX_WORDS_BY_NODES:
            raise InputError(
                f"{len(words):,} words × {len(self.nodes):,} nodes are over the limit of "
                f"{MAX_WORDS_BY_NODES:,}."
            )
        return dataclasses.replace(self, examples=words)


def read_taxonomy(
    path: TableSource,
    examples: "TableSource | Mapping[str, Any] | None" = None,
    *,
    form: Literal["tree", "pairs", "matrix"] = "tree",
    linkage: str = "average",
    scale: Sequence[float] | None = None,
) -> Taxonomy:
    """Read a tree, or build one from similarities.

    Args:
        path: A file or DataFrame.
        examples: Lists of objects by word, or a table of `word`, `object` and optionally `count`.
        form: A "tree" has a row for each `node`, with its `parent`, and optionally a `height` and a
            `level`. "pairs" has `first`, `second` and `similarity`. A "matrix" of similarities has
            the column `object`, and then one for each object.
        linkage: How clusters merge: "average", "complete", "single" or "weighted".
        scale: The similarities that stand for the heights 1 and 0, such as (1, 9). By default, the
            lowest and highest in the table.
    """
    if form not in FORMS:
        raise InputError(f"form must be one of {listing(FORMS)}, not {form!r}.")
    if form == "tree" and (linkage != "average" or scale is not None):
        raise InputError("linkage and scale apply to similarities. Set form to pairs or matrix.")
    nodes = given(path) if form == "tree" else clustered(path, form, linkage, scale)
    tree = _ordered(str(path) if isinstance(path, str | os.PathLike) else "The DataFrame", nodes)
    return tree if examples is None else tree.with_examples(examples)


def _ordered(name: str, nodes: Nodes) -> Taxonomy:
    children: list[list[int]] = [[] for _ in nodes.names]
    for node, parent in enumerate(nodes.parents):
        if parent >= 0:
            children[parent].append(node)
    order, stack = [], [(int(root), 0) for root in np.flatnonzero(nodes.parents < 0)]
    while stack:
        node, depth = stack.pop()
        if depth > MAX_DEPTH:
            raise InputError(f"{name}: the tree is over the limit of {MAX_DEPTH:,} levels.")
        order.append(node)
        stack += [(child, depth + 1) for child in reversed(children[node])]
    if len(order) < len(children):
        lost = nodes.names[np.setdiff1d(np.arange(len(children)), order)]
        raise InputError(f"{name}: the parents of {listing(lost)} lead in a circle, not to a root.")
    parents = np.argsort(order)[nodes.parents[order]]
    parents[0], ends = 0, np.arange(1, len(order) + 1)
    for node in range(len(order) - 1, 0, -1):
        ends[parents[node]] = max(ends[parents[node]], ends[node])
    if nodes.heights is None:
        before = np.cumsum([0, *(not children[node] for node in order)])
        heights = (before[ends] - before[:-1] - 1) / max(before[-1] - 1, 1)
    else:
        heights = nodes.heights[order]
    if heights[0] == heights.min():
        raise InputError(f"{name}: no node is lower than the root, so a word has nothing to mean.")
    return Taxonomy(name, tuple(nodes.names[order]), parents, ends, heights, nodes.is_basic[order])
