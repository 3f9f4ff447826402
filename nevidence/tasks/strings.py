"""Strings of symbols, such as sentences of words, with their counts and any labels."""

import dataclasses
import functools
import itertools
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Int

from nevidence.errors import InputError, listing, whole_number
from nevidence.tasks.events import Ragged
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import check_columns, clean
from nevidence.tasks.utterances import lines_of, symbols_of

MAX_SYMBOLS = 100_000_000
RARE = "<rare>"
TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")


@dataclass(frozen=True, eq=False)
class Strings:
    """Strings to learn from. Make them with `read_strings`, or sample a language.

    Attributes:
        name: Where they come from.
        alphabet: The symbols, in the order of their numbers.
        rows: Each string's symbols, by number. No string is empty.
        counts: How often each occurs.
        separator: What stands between symbols when they are written: a space, or nothing.
        classes: The labels, if there are any, in the order of their numbers.
        labels: Each string's label, by number.
        language: The language that they are a sample of, if it is known.
    """

    name: str
    alphabet: list[str] = field(repr=False)
    rows: Ragged = field(repr=False)
    counts: Int[np.ndarray, " string"] = field(repr=False)
    separator: str = ""
    classes: Sequence[str] = ()
    labels: Int[np.ndarray, " string"] | None = field(default=None, repr=False)
    language: Any = None

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def notes(self) -> list[str]:
        kind = "words" if self.separator else "characters"
        return [f"{self.counts.sum():,} strings over {len(self.alphabet):,} {kind}."]

    @functools.cached_property
    def tuples(self) -> list[tuple[int, ...]]:
        flat = self.rows.flat.tolist()
        return [tuple(flat[a:b]) for a, b in itertools.pairwise(self.rows.starts.tolist())]

    def spell(self, numbers: Iterable[int]) -> str:
        return self.separator.join([self.alphabet[each] for each in numbers])

    def select(self, chosen: Int[np.ndarray, " chosen"]) -> "Strings":
        """Some of the strings, by their places, over the same alphabet."""
        labels = None if self.labels is None else self.labels[chosen]
        rows, counts = self.rows.take(chosen), self.counts[chosen]
        return dataclasses.replace(self, rows=rows, counts=counts, labels=labels)

    def number(self, query: Any) -> tuple[list[str], Ragged]:
        """Other strings, and their symbols in this alphabet: `Strings`, a list, or a file.

        An unknown symbol counts as `RARE` if the alphabet has that, and is an error otherwise.
        """
        if not isinstance(query, Strings):
            query = read_strings(query, separator=self.separator)
        known = pd.Index(self.alphabet, object)
        numbers = known.get_indexer(query.alphabet)
        if RARE in known:
            numbers[numbers < 0] = known.get_loc(RARE)
        if (unknown := numbers[query.rows.flat] < 0).any():
            first = unknown.argmax()
            raise InputError(
                f"{query.name}: {query.spell(query.tuples[query.rows.owners[first]])!r} has the "
                f"symbol {query.alphabet[query.rows.flat[first]]!r}, which is not in {self.name}. "
                f"With min_count=2 or more, rare and unknown symbols all count as {RARE}."
            )
        return [*map(query.spell, query.tuples)], query.rows.renumber(numbers)


def read_strings(
    path: Any,
    separator: str | None = None,
    columns: Sequence[str] | None = None,
    sample_size: int | None = None,
    min_count: int = 1,
) -> Strings:
    """Read strings from lines, or from a table with the column `string`, and `count` and `label`.

    Args:
        path: A .csv or .tsv file or a DataFrame is a table. Any other file, or a list, is lines.
        separator: " " if symbols are words, or "" if characters. By default, words if any string
            has a space.
        columns: Names for the columns of a file that has tabs and no header.
        sample_size: Keep only the rows with this value in the column `sample_size`.
        min_count: Symbols that occur less often become `<rare>`, as do unknown ones at test.
    """
    if separator not in (None, "", " "):
        raise InputError(
            f'separator must be " " for words or "" for characters, not {separator!r}.'
        )
    min_count, table = whole_number("min_count", min_count, 1, 10**9), _table(path, columns)
    if sample_size is not None or "sample_size" in table:
        sizes = table.numbers("sample_size", 1, whole=True).astype(int)
        if sample_size not in [*sizes] and (sample_size is not None or np.ptp(sizes)):
            raise InputError(f"{table.name}: set sample_size to {listing(np.unique(sizes), 20)}.")
        table = table.select(sizes == (sample_size or sizes[0]))
    texts = table.text("string")
    table.refuse(texts == "", "string", "is empty")
    if separator is None:
        separator = " " if any(" " in text for text in texts) else ""
    pieces = [text.split() if separator else symbols_of(text, "") for text in texts]
    if sum(sizes := [*map(len, pieces)]) > MAX_SYMBOLS:
        raise InputError(f"{table.name} is over the limit of {MAX_SYMBOLS:,} symbols.")
    flat, alphabet = pd.factorize(np.array([*itertools.chain(*pieces)], object), sort=True)
    counts = np.ones(len(table), int)
    if "count" in table:
        counts = table.numbers("count", 1, 10**9, whole=True).astype(int)
    if min_count > 1:
        kept = (np.bincount(flat, np.repeat(counts, sizes)) >= min_count) & (alphabet != RARE)
        flat, alphabet = (
            np.where(kept, kept.cumsum() - 1, kept.sum())[flat],
            [*alphabet[kept], RARE],
        )
    strings = Strings(table.name, [*alphabet], Ragged.of(flat, sizes), counts, separator)
    if "label" not in table:
        return strings
    table.refuse(table.text("label") == "", "label", "is empty")
    classes = sorted(set(table.text("label")))
    return dataclasses.replace(strings, classes=classes, labels=table.codes("label", classes))


def _table(source: Any, columns: Sequence[str] | None) -> Responses:
    is_path = isinstance(source, str | os.PathLike)
    is_table = (
        str(source).lower().endswith(TABLE_ENDINGS) if is_path else hasattr(source, "columns")
    )
    if is_table and not columns:
        return read_responses(source, ["string"])
    names = [str(name).lower() for name in columns or ["string"]]
    check_columns("columns", names, ["string"])
    places, rows = [], []
    for place, line in lines_of(source):
        places.append(place)
        rows.append([*map(clean, line.split("\t"))] if "\t" in line else [line])
        if len(rows[-1]) != len(names):
            raise InputError(
                f"{place}: it has {len(rows[-1])} cells between tabs, where columns names "
                f"{len(names)}. Name them all, as in columns=[label,string]."
            )
    name = str(source) if is_path else "The strings"
    return Responses(
        name, pd.DataFrame(rows, columns=names, dtype=object), np.array(places, object)
    )
