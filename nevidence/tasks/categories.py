"""Stimuli as points in a space, some of which are taught as members of two categories."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nevidence.errors import InputError, listing
from nevidence.tasks.labels import first_and_second
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import NO_VALUE, TableSource

RESERVED = ("stimulus", "category", "count", "condition")


class Condition(NamedTuple):
    """One group's stimuli, those that it was taught, and how often as each category."""

    points: Float[np.ndarray, "stimulus dimension"]
    trained: Float[np.ndarray, "trained dimension"]
    counts: Float[np.ndarray, "trained category"]


@dataclass(frozen=True, eq=False)
class Categories:
    """`names` has the `stimulus`, and any `condition`, of the conditions' points end to end."""

    names: pd.DataFrame
    dimensions: tuple[str, ...]
    categories: tuple[str, ...]
    conditions: tuple[Condition, ...]
    is_ordered: bool  # Whether anything but the alphabet makes the first category the first.
    sides: Float[np.ndarray, " stimulus"]  # 1 if taught more as the first, -1 as the second, or 0.

    def reversed(self) -> "Categories":
        conditions = tuple(each._replace(counts=each.counts[:, ::-1]) for each in self.conditions)
        changes = {"categories": self.categories[::-1], "sides": -self.sides}
        return dataclasses.replace(self, conditions=conditions, **changes)  # type: ignore[arg-type]

    def check_order(self) -> None:
        if not self.is_ordered:
            raise InputError(
                f"Nothing says which of {listing(self.categories)} is the first category, the one "
                "that a yes stands for. Name both, that one first, in the setting `categories`."
            )

    def find(self, table: Responses) -> Int[np.ndarray, " row"]:
        """The place in `names` of each row's stimulus."""
        for column, names in self.names.items():
            table.codes(str(column), [*names.unique()])
        known = pd.MultiIndex.from_frame(self.names)
        places = known.get_indexer(pd.MultiIndex.from_frame(table.cells[[*self.names]]))
        table.refuse(places < 0, "stimulus", "is not among the stimuli of this condition")
        return places


def read_categories(
    source: TableSource,
    dimensions: Sequence[str] | None = None,
    categories: Sequence[str] | None = None,
) -> Categories:
    """Read a table of stimuli.

    Args:
        source: It has a `stimulus`, its `category` (empty if it is only tested) and coordinates. It
            may have a `count` of presentations, and a `condition` for groups trained differently. A
            stimulus that is taught as both categories has a row for each.
        dimensions: The columns of coordinates. By default, all the others.
        categories: The two categories, first and second. Without it their spelling decides, as with
            A and B, or else they are left unordered.
    """
    for name, given in ("dimensions", dimensions), ("categories", categories):
        if not isinstance(given, Sequence | None) or isinstance(given, str):
            raise InputError(f"{name} must be a list of names, not {given!r}.")
    table = read_responses(source, RESERVED[:2])
    columns = tuple(map(str, dimensions or (c for c in table.cells if c not in RESERVED)))
    if not columns:
        raise InputError(f"{table.name} has no column of coordinates.")
    points = np.stack([table.numbers(column) for column in columns], 1)
    labels, counts = _presentations(table, categories)
    groups = table.codes("condition") if "condition" in table else np.zeros(len(table), int)
    keys = groups * len(table) + table.codes("stimulus")
    _, firsts, owner = np.unique(keys, return_index=True, return_inverse=True)
    moved = (points != points[firsts[owner]]).any(1)
    table.refuse(moved, "stimulus", "has other coordinates in an earlier row")
    totals = np.zeros((len(firsts), 2))
    np.add.at(totals, owner, counts)
    conditions = []
    for group in range(groups.max() + 1):
        own = groups[firsts] == group
        if not totals[own].sum(0).all():
            absent = labels[totals[own].sum(0).argmin()]
            where = table.name
            if "condition" in table:
                where += f", condition {table.text('condition')[firsts[own][0]]!r}"
            raise InputError(f"{where}: there is no presentation of {absent!r}.")
        taught = own & totals.any(1)
        conditions.append(Condition(points[firsts[own]], points[firsts[taught]], totals[taught]))
    names = table.cells[[c for c in ("condition", "stimulus") if c in table]].iloc[firsts]
    is_ordered = bool(categories or first_and_second(labels))
    sides = np.concatenate([totals[groups[firsts] == each] for each in range(len(conditions))])
    parts = columns, labels, tuple(conditions), is_ordered, np.sign(sides[:, 0] - sides[:, 1])
    return Categories(names.reset_index(drop=True), *parts)


def _presentations(
    table: Responses, categories: Sequence[str] | None
) -> tuple[tuple[str, ...], Float[np.ndarray, "row category"]]:
    taught = ~np.isin(table.text("category"), [*NO_VALUE])
    training = table.select(taught)
    labels = tuple(dict.fromkeys(map(str, categories or training.text("category"))))
    if len(labels) != 2:
        raise InputError(
            f"{table.name}: there must be two categories, not {listing(labels) or 'none'}. "
            "Leave the category empty for a stimulus that is only tested."
        )
    if not categories:
        labels = first_and_second(labels) or tuple(sorted(labels))
    counts = np.zeros((len(table), 2))
    times = training.numbers("count", low=0) if "count" in table else 1
    counts[taught, training.codes("category", labels)] = times
    return labels, counts
