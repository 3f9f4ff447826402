"""Objects with discrete features, some of which are taught as members of categories."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nevidence.errors import InputError, listing, whole_number
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import TableSource, column_name

RESERVED = ("category", "object", "count")
MAX_VALUES = 1000
MAX_CATEGORIES = 2000
MAX_CELLS = 1_000_000


@dataclass(frozen=True, eq=False)
class Objects:
    """Each object's features, and how often each category's members had each value.

    Attributes:
        values: The values that occur, for each feature.
        possible: How many values each feature can take, those that never occur included.
        objects: The place of each object's value on each feature, by name. -1 if unobserved.
        tested: The objects that have no category.
    """

    name: str
    features: tuple[str, ...]
    categories: tuple[str, ...]
    values: tuple[tuple[str, ...], ...] = field(repr=False)
    possible: tuple[int, ...]
    counts: Float[np.ndarray, "feature category value"] = field(repr=False)
    objects: Mapping[str, Int[np.ndarray, " feature"]] = field(repr=False)
    tested: tuple[str, ...] = field(repr=False)


def read_objects(
    path: TableSource,
    features: Sequence[str] | None = None,
    values: int | Mapping[str, int] | None = None,
) -> Objects:
    """Read a table of objects.

    Args:
        path: A file or DataFrame. It has a `category` (empty if the object is only tested) and a
            column for each feature, where an empty cell is unobserved. It may name each `object`,
            and have a `count` of such objects. An unnamed object is called by its values.
        features: The columns of features. By default, all the others.
        values: How many a feature can take, for all or by name. By default, those that occur.
    """
    if not isinstance(features, Sequence | None) or isinstance(features, str):
        raise InputError(f"features must be a list of names, not {features!r}.")
    table = read_responses(path, RESERVED[:1])
    others = [column for column in table.cells if column not in RESERVED]
    names = tuple(dict.fromkeys(map(column_name, features or others)))
    if not names:
        raise InputError(f"{table.name} has no column of features.")
    columns = [category_codes(table, name) for name in names]
    codes, seen = np.stack([each[0] for each in columns], 1), tuple(each[1] for each in columns)
    possible = _possible(table.name, dict(zip(names, map(len, seen), strict=True)), values)
    members, categories = category_codes(table, "category")
    if not 1 <= len(categories) <= MAX_CATEGORIES:
        raise InputError(
            f"{table.name}: there must be 1 to {MAX_CATEGORIES:,} categories, "
            f"not {len(categories):,}."
        )
    shape = len(names), len(categories), max(possible)
    if np.prod(shape) > MAX_CELLS:
        raise InputError(
            f"{table.name}: {shape[0]:,} features × {shape[1]:,} categories × {shape[2]:,} values "
            f"are over the limit of {MAX_CELLS:,}."
        )
    for place in table.places[(codes < 0).all(1)]:
        raise InputError(f"{place}: this object has no value for {listing(names)}.")
    times, counts, is_taught = np.ones(len(table)), np.zeros(shape), members >= 0
    if "count" in table:
        times[is_taught] = table.select(is_taught).numbers("count", 0, 1e6, whole=True)
    row, feature = np.nonzero((codes >= 0) & is_taught[:, None])
    np.add.at(counts, (feature, members[row], codes[row, feature]), times[row])
    labels = _labels(table, names, codes)
    objects, tested = dict(zip(labels, codes, strict=True)), dict.fromkeys(labels[~is_taught])
    return Objects(table.name, names, categories, seen, possible, counts, objects, (*tested,))


def category_codes(
    table: Responses, column: str
) -> tuple[Int[np.ndarray, " row"], tuple[str, ...]]:
    """Each cell's place among the values, or -1 if empty. Two spellings of a value are refused."""
    text = pd.Series(table.text(column), dtype=object)
    codes, values = pd.factorize(text.mask(table.is_missing([column])))
    plain = pd.Series(values, dtype=object).str.normalize("NFKC").str.casefold()
    plain = plain.str.replace(r"(?<=\d)[.,]0+$|(?<=\w)\.$", "", regex=True)
    is_respelled = np.append(plain.duplicated(), False)[codes]
    table.refuse(is_respelled, column, "is spelled in another way in an earlier row")
    return codes, tuple(values)


def _possible(
    source: str, seen: dict[str, int], values: int | Mapping[str, int] | None
) -> tuple[int, ...]:
    if isinstance(values, Mapping):
        stated = {column_name(name): number for name, number in values.items()}
    else:
        stated = {} if values is None else dict.fromkeys(seen, values)
    if unknown := sorted(set(stated) - set(seen)):
        raise InputError(f"values: there is no feature {listing(unknown)}, but {listing(seen)}.")
    for name, number in seen.items():
        if not 1 <= number <= MAX_VALUES:
            raise InputError(
                f"{source}: {name!r} has {number:,} values, and a feature takes 1 to "
                f"{MAX_VALUES:,}. To leave it out, list the features."
            )
    return tuple(
        whole_number(f"The values of {name!r}", stated.get(name, number), number, MAX_VALUES)
        for name, number in seen.items()
    )


def _labels(
    table: Responses, features: Sequence[str], codes: Int[np.ndarray, "row feature"]
) -> np.ndarray:
    cells = np.where(codes < 0, "?", table.cells[[*features]].to_numpy(object))
    labels = np.array([*map("/".join, cells)], object)
    if "object" in table:
        labels = np.where(table.is_missing(["object"]), labels, table.text("object"))
    owner = pd.factorize(labels)[0]
    differs = (codes != codes[np.unique(owner, return_index=True)[1][owner]]).any(1)
    table.assign(object=labels).refuse(differs, "object", "has other features in an earlier row")
    return labels
