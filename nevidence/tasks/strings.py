"""Strings of symbols, such as sentences of words, with their counts and any labels."""

import contextlib
import dataclasses
import functools
import itertools
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from jaxtyping import Int

from nevidence.errors import InputError, listing, whole_number
from nevidence.tasks.events import Ragged
from nevidence.tasks.labels import POSITIVE, positive_first
from nevidence.tasks.lines import symbols_of
from nevidence.tasks.responses import Responses
from nevidence.tasks.string_files import (
    UNKNOWN,
    Numbering,
    find_symbols,
    number_symbols,
    string_table,
)

RARE = "<rare>"
MISNAMED = {
    "label": r"labels|(is[ _]?)?((un)?grammatical|acceptable|legal)|grammaticality|acceptability",
    "count": r"counts|freq|frequency",
}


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
        test: Strings to test on, which no learner sees.
        positive: The labels of the strings that belong to the language, if that is known.
    """

    name: str
    alphabet: list[str] = field(repr=False)
    rows: Ragged = field(repr=False)
    counts: Int[np.ndarray, " string"] = field(repr=False)
    separator: str = ""
    classes: Sequence[str] = ()
    labels: Int[np.ndarray, " string"] | None = field(default=None, repr=False)
    language: Any = None
    test: "Strings | None" = None
    positive: Sequence[str] = ()

    def __len__(self) -> int:
        return len(self.counts)

    @property
    def notes(self) -> list[str]:
        kind = "words" if self.separator else "characters"
        notes = [f"{self.counts.sum():,} strings over {len(self.alphabet):,} {kind}."]
        if self.positive and self.classes:
            notes += [f"A model of their language learns those labelled {listing(self.positive)}."]
        return notes

    @functools.cached_property
    def members(self) -> "Strings":
        """The strings that belong to the language: all, or those with a `positive` label."""
        if self.labels is None:
            return self
        is_positive = np.isin(self.classes, self.positive)[self.labels]
        if not is_positive.any():
            raise InputError(
                f"{self.name}: nothing says that any of the labels {listing(self.classes)} marks "
                "strings of the language. Name those that do in the setting `positive`."
            )
        return dataclasses.replace(
            self.select(np.flatnonzero(is_positive)), classes=(), labels=None
        )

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
        if isinstance(query, Strings):
            return [*map(query.spell, query.tuples)], self.alike(query).rows
        table = string_table(query, None, None)
        return table.text("string").tolist(), self._rows(table)

    def alike(self, query: Any, columns: Sequence[str] | None = None) -> "Strings":
        """The same as `number`, but as `Strings`, with their counts and labels."""
        if not isinstance(query, Strings):
            table = string_table(query, columns, None)
            return _strings(table, self.alphabet, self._rows(table), self.separator, self.positive)
        if query.separator != self.separator and not {*query.alphabet} <= {*self.alphabet}:
            raise InputError(
                f"{query.name}: read it with training's separator, {self.separator!r}."
            )
        numbers = np.array([self._numbers[each] for each in query.alphabet], np.int32)
        rows = Ragged(numbers[query.rows.flat], query.rows.starts)
        for first in np.flatnonzero(rows.flat == UNKNOWN):
            self._refuse(query.name, query.alphabet[query.rows.flat[first]])
        return dataclasses.replace(query, alphabet=self.alphabet, rows=rows)

    @functools.cached_property
    def _numbers(self) -> Numbering:
        other = self.alphabet.index(RARE) if RARE in self.alphabet else UNKNOWN
        return Numbering(self.alphabet, other)

    def _rows(self, table: Responses) -> Ragged:
        rows = number_symbols(table.text("string"), self.separator, self._numbers)
        for first in np.flatnonzero(rows.flat == UNKNOWN):
            row = rows.owners[first]
            symbols = symbols_of(table.text("string")[row], self.separator)
            self._refuse(table.places[row], symbols[first - rows.starts[row]])
        return rows

    def _refuse(self, place: str, symbol: str) -> None:
        raise InputError(
            f"{place}: the symbol {symbol!r} does not occur in training ({self.name}). "
            f"With min_count=2 or more, rare and unknown symbols all count as {RARE}."
        )


def read_strings(
    path: Any,
    separator: str | None = None,
    columns: Sequence[str] | None = None,
    sample_size: int | None = None,
    min_count: int = 1,
    test: Any = None,
    positive: Any = None,
) -> Strings:
    """Read strings from lines, or from a table with the column `string`, and `count` and `label`.

    Args:
        path: A .csv or .tsv file or a DataFrame is a table. Any other file, or a list, is lines.
            An item of a list may itself be a list of words.
        separator: " " if symbols are words, or "" if characters. By default, words if any string
            has a space or is a list.
        columns: Names for the columns of a file that has tabs and no header.
        sample_size: Keep only the rows with this value in the column `sample_size`.
        min_count: Symbols that occur less often become `<rare>`, as do unknown ones at test.
        test: Strings to test on, in the same form as `path`.
        positive: The label, or labels, of the strings that belong to the language. A model of the
            language learns no others. By default it is told by its spelling, as in yes and no.
    """
    if separator not in (None, "", " "):
        raise InputError(
            f'separator must be " " for words or "" for characters, not {separator!r}.'
        )
    min_count = whole_number("min_count", min_count, 1, 10**9)
    if separator is None and isinstance(path, list | tuple):
        separator = " " if any(isinstance(item, list | tuple) for item in path) else None
    table = string_table(path, columns, sample_size)
    separator = _separator(table) if separator is None else separator
    named = [] if positive is None else [*map(str, np.atleast_1d(np.array(positive, object)))]
    strings = _strings(table, *find_symbols(table.text("string"), separator), separator, named)
    if min_count > 1:
        strings = _pool_rare(strings, min_count)
    if test is not None:
        strings = dataclasses.replace(strings, test=strings.alike(test, columns))
    classes = {*strings.classes, *(strings.test.classes if strings.test else ())}
    if unknown := [name for name in named if not _spelled_as([name], classes)]:
        raise InputError(
            f"positive: {table.name} has no label {listing(unknown)}. "
            f"It has {listing(sorted(classes)) or 'no column label'}."
        )
    return strings


def _separator(table: Responses) -> str:
    """A stray space must not turn every other string into a single word."""
    spaced = np.array([len(text.split(None, 1)) > 1 for text in table.text("string")])
    if spaced.mean() <= 0.1:
        why = 'has a space, as few do. Set separator to " " for words, or "" for characters'
        table.refuse(spaced, "string", why)
    return " " if spaced.any() else ""


def _strings(
    table: Responses, alphabet: list[str], rows: Ragged, separator: str, positive: Sequence[str]
) -> Strings:
    for name, pattern in MISNAMED.items():
        for column in filter(re.compile(pattern).fullmatch, [] if name in table else table.cells):
            raise InputError(
                f"{table.name}: the column {column!r} would be ignored. Call it {name!r}, or "
                "remove it."
            )
    counts = np.ones(len(table), int)
    if "count" in table:
        counts = table.numbers("count", 1, 10**9, whole=True).astype(int)
        grouped = table.cells["count"].str.fullmatch(r"[1-9]\d{0,2}\.\d{3}").to_numpy(bool)
        table.refuse(grouped, "count", "could have a decimal or a thousands separator")
    strings = Strings(table.name, alphabet, rows, counts, separator, positive=positive)
    if "label" not in table:
        return strings
    table.refuse(table.text("label") == "", "label", "is empty")
    classes = table.classes("label")
    labels, positive = (
        table.codes("label", classes),
        _spelled_as(positive, classes) or _plain(classes),
    )
    return dataclasses.replace(strings, classes=classes, labels=labels, positive=positive)


def _spelled_as(names: Sequence[str], classes: Collection[str]) -> list[str]:
    """Letter case matters only between labels that differ in it: YAML makes True of true."""
    folded = {name.casefold() for name in names if name not in classes}
    return [each for each in classes if each in names or each.casefold() in folded]


def _plain(classes: Sequence[str]) -> list[str]:
    """The label that is positive by its spelling, if there is one. A classifier needs none."""
    if len(classes) == 1:
        return [each for each in classes if each.casefold() in POSITIVE]
    with contextlib.suppress(InputError):
        return [positive_first("", classes)[0]]
    return []


def _pool_rare(strings: Strings, min_count: int) -> Strings:
    rows, alphabet = strings.rows, np.array(strings.alphabet, object)
    counts = np.bincount(rows.flat, np.repeat(strings.counts.astype(float), rows.sizes))
    kept = (counts >= min_count) & (alphabet != RARE)
    rows = rows.renumber(np.where(kept, kept.cumsum() - 1, kept.sum()))
    return dataclasses.replace(strings, alphabet=[*alphabet[kept], RARE], rows=rows)
