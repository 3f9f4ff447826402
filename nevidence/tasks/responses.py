"""A table of people's responses, whose every refusal names the line."""

import contextlib
import dataclasses
import os
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from nevidence.errors import InputError, listing
from nevidence.tasks.tables import NO_VALUE, TOTALS, PathLike, TableSource, read_table

MAX_ROWS = 2_000_000


@dataclass(frozen=True, eq=False)
class Responses:
    """The cells as text, under lower-case column names, and where each row stands."""

    name: str
    cells: pd.DataFrame
    places: np.ndarray

    def __len__(self) -> int:
        return len(self.cells)

    def __contains__(self, column: str) -> bool:
        return column.lower() in self.cells

    def text(self, column: str) -> np.ndarray:
        if column not in self:
            raise InputError(
                f"{self.name}: missing column {column!r}. It has {listing(self.cells)}."
            )
        return self.cells[column.lower()].to_numpy(object)

    def numbers(
        self, column: str, low: float = -np.inf, high: float = np.inf, whole: bool = False
    ) -> Float[np.ndarray, " row"]:
        """A column of finite numbers in a range. A decimal comma counts as a point."""
        text = pd.Series(self.text(column), dtype=object)
        has_comma = text.str.contains(",").to_numpy(bool)
        if has_comma.any() and text[has_comma].str.fullmatch(r"[1-9]\d{0,2},\d{3}").all():
            self.refuse(has_comma, column, "could have a decimal or a thousands separator")
        values = pd.to_numeric(text.str.replace(",", "."), errors="coerce").to_numpy(float)
        self.refuse(~np.isfinite(values), column, "is not a number")
        self.refuse(values < low, column, f"is below {low:g}")
        self.refuse(values > high, column, f"is above {high:g}")
        self.refuse(whole & (values % 1 != 0), column, "is not a whole number")
        return values

    def codes(self, column: str, names: Sequence[str] | None = None) -> Int[np.ndarray, " row"]:
        """Each cell's place among `names`, or among the column's values as they first appear."""
        text = self.text(column)
        if names is None:
            self.refuse(text == "", column, "is empty")
            return pd.factorize(text)[0]
        codes = pd.Index(names, object).get_indexer(text)
        self.refuse(codes < 0, column, f"is unknown; there are {listing(names)}")
        return codes

    def classes(self, column: str) -> list[str]:
        """A column's distinct values, sorted. "Yes" beside "yes" is taken for a slip."""
        usual: dict[str, str] = {}
        for name in self.cells[column].value_counts().index:
            plain = unicodedata.normalize("NFKC", name).casefold().rstrip(".")
            if len(plain) > 1 and usual.setdefault(plain, name) != name:
                why = f"is nearly {usual[plain]!r}. Spell them alike, or more differently"
                self.refuse(self.text(column) == name, column, why)
        return sorted(set(self.text(column)))

    def matrix(self, columns: Sequence[str], most: float) -> Float[np.ndarray, "row column"]:
        return np.stack([self.numbers(name, -most, most) for name in columns], 1)

    def refuse(self, wrong: Bool[np.ndarray, " row"], column: str, why: str) -> None:
        """Raise an error about the first wrong row, if there is one."""
        if (count := int(wrong.sum())) == 0:
            return
        first, more = int(wrong.argmax()), f" Likewise in {count - 1:,} more rows." * (count > 1)
        cell = self.text(column)[first]
        raise InputError(f"{self.places[first]}: the {column} {cell!r} {why}.{more}")

    def is_missing(self, columns: Sequence[str]) -> Bool[np.ndarray, " row"]:
        present = [column for column in columns if column in self]
        return self.cells[present].isin(NO_VALUE).any(axis=1).to_numpy()

    def select(self, rows: Any) -> "Responses":
        return Responses(self.name, self.cells.iloc[rows].reset_index(drop=True), self.places[rows])

    def assign(self, **columns: Any) -> "Responses":
        return dataclasses.replace(self, cells=self.cells.assign(**columns))


def read_responses(source: "TableSource | Responses", required: Sequence[str]) -> Responses:
    if isinstance(source, Responses):
        return source
    rows = read_table(source, required, MAX_ROWS)
    name = str(source) if isinstance(source, str | os.PathLike) else "The DataFrame"
    if not rows:
        raise InputError(f"{name} has no rows below its header.")
    if next(iter(rows[-1].cells.values())).lower() in TOTALS:
        raise InputError(f"{rows[-1].place}: this looks like a row of totals. Remove it.")
    cells = pd.DataFrame([row.cells for row in rows], dtype=object)
    return Responses(name, cells, np.array([row.place for row in rows], object))


def read_columns(source: TableSource, columns: Sequence[str]) -> pd.DataFrame:
    """Some columns of a table, however it was saved: as numbers where most cells are numbers."""
    table, found = read_responses(source, [name.lower() for name in columns]), {}
    for name in columns:
        text, given = pd.Series(table.text(name), dtype=object), ~table.is_missing([name.lower()])
        numbers = pd.to_numeric(text[given].str.replace(",", "."), errors="coerce")
        if numbers.notna().mean() > 0.5:
            text = pd.Series(table.select(given).numbers(name), numbers.index).reindex(text.index)
            text = text.astype(int) if (text % 1 == 0).all() else text
        found[name] = text.where(given)
    return pd.DataFrame(found)


def read_points(query: Any, columns: Sequence[str], most: float) -> Float[np.ndarray, "row column"]:
    """Points to ask about: a table, or a list of vectors or of strings such as "500 1500"."""
    if isinstance(query, str | os.PathLike | pd.DataFrame):
        return read_responses(query, columns).matrix(columns, most)
    with contextlib.suppress(TypeError, ValueError):
        rows = [np.array(row.split() if isinstance(row, str) else row, float) for row in query]
        points = np.stack([row.reshape(len(columns)) for row in rows])
        if (abs(points) <= most).all():
            return points
    raise InputError(
        f"A query is a table, or a list of rows with a number for each of {listing(columns)}."
    )


def find_data(data_dir: PathLike | None, name: str) -> Path | None:
    """A public data file under `data_dir`, or None if no folder is given."""
    if data_dir is None:
        return None
    if not (path := Path(str(data_dir), name).expanduser()).exists():
        raise InputError(f"data_dir: there is no {name} in {data_dir}.")
    return path
