"""The nodes of a taxonomy, from a table that lists them or by clustering similarities."""

import math
import numbers
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int, Shaped

from nevidence.errors import InputError, listing
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import NO_VALUE, TableSource, column_name

LINKAGES = ("average", "complete", "single", "weighted")  # Those that keep heights in the scale.
MAX_CLUSTERED = 1000


class Nodes(NamedTuple):
    """In any order. The root's parent is -1."""

    names: Shaped[np.ndarray, " node"]
    parents: Int[np.ndarray, " node"]
    heights: Float[np.ndarray, " node"] | None
    is_basic: Bool[np.ndarray, " node"]


def given(source: TableSource) -> Nodes:
    """Read a row for each node."""
    table = read_responses(source, ("node", "parent"))
    names, is_root = table.text("node"), table.is_missing(["parent"])
    table.refuse(table.is_missing(["node"]), "node", "is no name")
    table.refuse(pd.Index(names).duplicated(), "node", "has an earlier row")
    parents = pd.Index(names, object).get_indexer(table.text("parent"))
    why = "has no row of its own. The root needs one too, with an empty parent"
    table.refuse((parents < 0) & ~is_root, "parent", why)
    why = "has no parent, like an earlier one. Give them a common root"
    table.refuse(is_root & (np.cumsum(is_root) > 1), "node", why)
    heights, is_basic = None, np.zeros(len(table), bool)
    if "height" in table:
        is_stated, heights = ~table.is_missing(["height"]), np.zeros(len(table))
        has_children = np.isin(np.arange(len(table)), parents)
        table.refuse(has_children & ~is_stated, "node", "has children, and so needs a height")
        heights[is_stated] = table.select(is_stated).numbers("height", 0, 1e9)
        table.refuse(~is_root & (heights > heights[parents]), "node", "is higher than its parent")
    if "level" in table:
        is_basic = np.array([level.lower().startswith("basic") for level in table.text("level")])
    return Nodes(names, parents, heights, is_basic)


def clustered(source: TableSource, form: str, linkage: str, scale: Sequence[float] | None) -> Nodes:
    """Cluster the objects, and put a root of height 1 above the last cluster."""
    from scipy.cluster import hierarchy

    if linkage not in LINKAGES:
        raise InputError(f"linkage must be one of {listing(LINKAGES)}, not {linkage!r}.")
    low, high = (-math.inf, math.inf) if scale is None else _ends(scale)
    name, first, second, ratings = (_pairs if form == "pairs" else _matrix)(source, low, high)
    # Sorted, so that ties break in the same way whatever the order of the rows.
    codes, objects = pd.factorize(np.concatenate([first, second]), sort=True)
    size = _within_limit(name, len(objects))
    ends = codes.reshape(2, -1)
    cell = ends.min(0) * size + ends.max(0)
    totals, counts = (np.bincount(cell, each, size**2) for each in (ratings, None))
    rows, columns = np.triu_indices(size, 1)
    pairs = rows * size + columns
    if not counts[pairs].all():
        absent = np.flatnonzero(counts[pairs] == 0)
        raise InputError(
            f"{name}: {len(absent):,} of {len(pairs):,} pairs have no similarity, such as "
            f"{objects[rows[absent[0]]]!r} and {objects[columns[absent[0]]]!r}."
        )
    means = totals / np.maximum(counts, 1)
    own = means[:: size + 1][counts[:: size + 1] > 0]
    if len(own) and own.max() < means[pairs].mean():
        raise InputError(
            f"{name}: objects are less similar to themselves than to others. "
            "If these are distances, change their sign."
        )
    if scale is None:
        low, high = ratings.min(), ratings.max()
        if low == high:
            raise InputError(f"{name}: every similarity is {low:g}. Give the scale.")
    merges = hierarchy.linkage(np.clip((high - means[pairs]) / (high - low), 0, 1), linkage)
    names = [*objects, *(f"cluster {number}" for number in range(1, size)), "all clusters"]
    if taken := sorted(set(objects) & set(names[size:])):
        raise InputError(f"{name}: {listing(taken)} is the name of a cluster. Rename the object.")
    parents = np.full(2 * size, -1)
    parents[merges[:, :2].astype(int)] = np.arange(size, 2 * size - 1)[:, None]
    parents[-2] = 2 * size - 1
    heights = np.concatenate([np.zeros(size), merges[:, 2].round(12), [1]])
    return Nodes(np.array(names, object), parents, heights, np.zeros(2 * size, bool))


def _ends(scale: Any) -> tuple[float, float]:
    is_pair = isinstance(scale, Sequence) and len(scale) == 2
    are_numbers = is_pair and all(isinstance(end, numbers.Real) for end in scale)
    if are_numbers and -math.inf < scale[0] < scale[1] < math.inf:
        return scale[0], scale[1]
    raise InputError(f"scale must be the lowest and the highest similarity, not {scale!r}.")


def _within_limit(name: str, size: int) -> int:
    if not 2 <= size <= MAX_CLUSTERED:
        raise InputError(f"{name}: clustering takes 2 to {MAX_CLUSTERED:,} objects, not {size:,}.")
    return size


def _pairs(source: TableSource, low: float, high: float) -> tuple[str, Any, Any, Any]:
    table = read_responses(source, ("first", "second", "similarity"))
    for column in "first", "second":
        table.refuse(table.is_missing([column]), column, "is no name")
    ratings = table.numbers("similarity", low, high)
    return table.name, table.text("first"), table.text("second"), ratings


def _matrix(source: TableSource, low: float, high: float) -> tuple[str, Any, Any, Any]:
    if isinstance(source, pd.DataFrame) and "object" not in map(column_name, source.columns):
        source = source.rename_axis("object")
    table = read_responses(source, ("object",))
    names = table.text("object")
    size, headings = _within_limit(table.name, len(names)), pd.Index(map(column_name, names))
    table.refuse(headings.duplicated(), "object", "has an earlier row")
    table.refuse(~headings.isin(table.cells.columns.drop("object")), "object", "has no column")
    if extra := [each for each in table.cells if each != "object" and each not in headings]:
        raise InputError(f"{table.name}: the column {listing(extra)} has no row.")
    text = table.cells[headings].to_numpy(object).ravel()
    stated = np.flatnonzero(~pd.Index(text, object).isin(NO_VALUE))
    rows, columns = np.divmod(stated, size)
    cells = pd.DataFrame({"similarity": text[stated]}, dtype=object)
    ratings = Responses(table.name, cells, table.places[rows]).numbers("similarity", low, high)
    if not len(ratings):
        raise InputError(f"{table.name} has no similarities.")
    return table.name, names[rows], names[columns], ratings
