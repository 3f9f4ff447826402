"""A design: labelled sentences, each shown some number of times, and then all tested."""

import dataclasses
import itertools
import math
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from nevidence.errors import InputError, listing
from nevidence.tasks.labels import positive_first
from nevidence.tasks.tables import NO_VALUE, Row, TableSource, parse_count, read_table

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ("item", "sentence", "label", "count")
MAX_ITEMS = 100_000
MAX_VARIANTS = 1_000
USUAL_LABELS = ("grammatical", "ungrammatical")


class Label(str):
    """A label's name, which knows whether it is the one whose probability is predicted."""

    positive: bool

    def __new__(cls, name: str, positive: bool = True) -> Self:
        label = super().__new__(cls, name)
        label.positive = positive
        return label


@dataclass(frozen=True)
class Item:
    """One row of a design.

    Attributes:
        name: What results call it.
        sentence: Its tokens.
        label: The label that it is shown with, or `None` if it is withheld.
        count: How often it is shown.
        features: The experimenter's description, such as `{"verb": "V1"}`.
    """

    name: str
    sentence: tuple[str, ...]
    label: Label | None
    count: int
    features: Mapping[str, str]


@dataclass(frozen=True, eq=False)
class Design:
    """Items and their two labels. Make one with `read_design`.

    Attributes:
        name: A title for tables and figures.
        items: The rows, in the order given.
        labels: The positive label, then the negative one.
        features: The names of the feature columns.
        variants: Ways to replace tokens. Each trial draws one, and the test averages over all.
    """

    name: str
    items: tuple[Item, ...] = field(repr=False)
    labels: tuple[Label, Label]
    features: tuple[str, ...]
    variants: tuple[Mapping[str, str], ...] = field(default=({},), repr=False)

    @property
    def critical(self) -> list[str]:
        """The names of the items that training never shows."""
        return [item.name for item in self.items if item.count == 0]

    def to_frame(self) -> "pd.DataFrame":
        """The design as a table that `read_design` reads."""
        import pandas as pd

        rows = [
            [item.name, " ".join(item.sentence), str(item.label or ""), item.count]
            + [item.features.get(name, "") for name in self.features]
            for item in self.items
        ]
        return pd.DataFrame(rows, columns=[*COLUMNS, *self.features])

    def fill(self, roles: Sequence[str], words: Sequence[str]) -> "Design":
        """Have each trial replace the tokens `roles` by different `words`, drawn at random."""
        tokens = {token for item in self.items for token in item.sentence}
        if unknown := [role for role in roles if role not in tokens]:
            raise InputError(f"{self.name} has no token {listing(unknown)} to fill.")
        if not 1 <= math.perm(len(words), len(roles)) <= MAX_VARIANTS:
            raise InputError(
                f"{len(words)} words must fill {len(roles)} roles in 1 to {MAX_VARIANTS:,} ways."
            )
        choices = itertools.permutations(words, len(roles))
        variants = tuple(dict(zip(roles, choice, strict=True)) for choice in choices)
        return dataclasses.replace(self, variants=variants)


def read_design(
    path: TableSource, labels: Sequence[str] | None = None, name: str | None = None
) -> Design:
    """Read a design from a file or a DataFrame.

    Args:
        path: A table with the columns `item`, `sentence` (tokens between spaces), `label` (empty
            for a withheld item) and `count`. Each further column is a feature.
        labels: The positive label, then the negative one. It may be left out where their
            spelling says which is which, as with yes and no, or legal and illegal.
        name: A title. By default, the file's name.
    """
    is_file = isinstance(path, str | os.PathLike)
    origin = str(path) if is_file else "The DataFrame"
    rows = read_table(path, COLUMNS, MAX_ITEMS)
    counts = [_count(row) for row in rows]
    if not any(counts):
        raise InputError(f"{origin}: there is nothing to train on, as no item has a count above 0.")
    shown = [
        row.cells["label"] if count or row.cells["label"] not in NO_VALUE else ""
        for row, count in zip(rows, counts, strict=True)
    ]
    pair = _given_labels(labels) if labels is not None else _infer_labels(origin, shown)
    known = {label.casefold(): label for label in pair}
    features = tuple(column for column in rows[0].cells if column not in COLUMNS)
    items: dict[str, Item] = {}
    for (place, cells), label, count in zip(rows, shown, counts, strict=True):
        for column in ("item", "sentence"):
            if not cells[column]:
                raise InputError(f"{place}: the {column} is empty.")
        if cells["item"] in items:
            raise InputError(f"{place}: duplicate item {cells['item']!r}.")
        if count and not label:
            raise InputError(f"{place}: an item with no label is withheld, so its count must be 0.")
        if label and label.casefold() not in known:
            raise InputError(f"{place}: unknown label {label!r}. The labels are {listing(pair)}.")
        values = {column: cells[column] for column in features if cells[column]}
        sentence = tuple(cells["sentence"].split())
        items[cells["item"]] = Item(
            cells["item"], sentence, known.get(label.casefold()), count, values
        )
    used = tuple(f for f in features if any(f in item.features for item in items.values()))
    title = name or (Path(origin).stem if is_file else "design")
    return Design(title, tuple(items.values()), pair, used)


def _count(row: Row) -> int:
    if row.cells["count"] in NO_VALUE and row.cells["label"] in NO_VALUE:
        return 0
    return parse_count(row.place, "count", row.cells["count"])


def _given_labels(labels: Sequence[str]) -> tuple[Label, Label]:
    names = [str(label) for label in labels] if isinstance(labels, list | tuple) else []
    if len(names) != 2 or names[0].casefold() == names[1].casefold():
        raise InputError(f"labels must be a list of two different labels, not {labels!r}.")
    return Label(names[0], True), Label(names[1], False)


def _infer_labels(origin: str, shown: Sequence[str]) -> tuple[Label, Label]:
    """Take the two most frequent labels, so that a slip of the keyboard is the unknown one."""
    uses = Counter(label.casefold() for label in shown if label)
    if set(USUAL_LABELS) <= set(uses) or set(uses) <= set(USUAL_LABELS):
        return _given_labels(USUAL_LABELS)
    if len(uses) < 2:
        raise InputError(
            f"{origin}: only the label {listing(uses)} is used. "
            "Name both, the positive one first, in the setting `labels`."
        )
    spelling = {label.casefold(): label for label in sorted(shown)}
    frequent = sorted(uses, key=lambda label: (-uses[label], label))[:2]
    return _given_labels(positive_first(origin, map(spelling.__getitem__, frequent)))
