"""Counts of words in documents, from LDA-C files, tables and matrices."""

import os
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from nevidence.errors import InputError
from nevidence.tasks import tables
from nevidence.tasks.events import MAX_NAMES
from nevidence.tasks.lines import numbered_lines
from nevidence.tasks.tables import PathLike, Row

if TYPE_CHECKING:
    import pandas as pd

MAX_TOKENS = 100_000_000
MAX_FRAME_ROWS = 10_000_000
LONG_FORM = ["document", "word", "count"]
LDAC_LINE = re.compile(r"\s*\d{1,9}(?:\s+\d{1,9}:\d{1,9})*+\s*", re.ASCII)


class Counted(NamedTuple):
    """A sparse matrix of documents by words, and the labels of both."""

    counts: Any
    names: list[str]
    words: list[str]


def tally(rows: Any, columns: Any, counts: Any, shape: tuple[int, int]) -> Any:
    """A sparse matrix, in which the counts of a cell that is named twice add up."""
    from scipy.sparse import csr_array

    return csr_array((np.asarray(counts, np.int64), (rows, columns)), shape)


def check_size(place: object, tokens: float) -> None:
    if tokens > MAX_TOKENS:
        raise InputError(f"{place}: over the limit of {MAX_TOKENS:,} tokens.")


def word_list(source: Any, setting: str, by_place: bool) -> list[str]:
    """A list of words, or a file of one to a line. If `by_place`, their order numbers them."""
    if isinstance(source, str | os.PathLike):
        words: list[str] = []
        for number, line in numbered_lines(source):
            if by_place and number != len(words) + 1:
                raise InputError(
                    f"{source}, line {len(words) + 1}: an empty line leaves the words' numbers "
                    "in doubt."
                )
            if len(words) == MAX_NAMES:
                raise InputError(f"{source}: over the limit of {MAX_NAMES:,} words.")
            words.append(tables.clean(line))
        return words
    if not isinstance(source, Iterable) or isinstance(source, dict):
        raise InputError(f"{setting} must be a list of words or a path, not {source!r:.60}.")
    return [tables.clean(str(word)) for word in source]


def read_ldac(path: PathLike, words: list[str]) -> Counted:
    """Read a document to a line: its number of distinct words, then `word:count` for each."""
    names, parts, tokens = [], [np.zeros((0, 2), np.int64)], 0
    for number, line in numbered_lines(path):
        place = f"{path}, line {number}"
        if not LDAC_LINE.fullmatch(line):
            raise InputError(
                f"{place}: {line[:40]!r} is not in the LDA-C form, such as '2 0:5 17:1'."
            )
        numbers = np.array(line.replace(":", " ").split(), np.int64)
        pairs = numbers[1:].reshape(-1, 2)
        if numbers[0] != len(pairs):
            raise InputError(f"{place}: it announces {numbers[0]} words, but has {len(pairs)}.")
        if (last := pairs[:, 0].max(initial=-1)) >= len(words):
            raise InputError(
                f"{place}: word {last} is not among the vocabulary's {len(words):,}, which are "
                "numbered from 0."
            )
        check_size(place, tokens := tokens + pairs[:, 1].sum())
        names.append(str(number))
        parts.append(pairs)
    rows = np.repeat(np.arange(len(names)), [*map(len, parts[1:])])
    columns, counts = np.concatenate(parts).T
    return Counted(tally(rows, columns, counts, (len(names), len(words))), names, words)


def read_count_file(path: PathLike) -> Counted:
    """Read a table with a row for each count, or a row for each document."""
    header = tables.find_header(path, ["document"], ["word"])

    def rows() -> Iterator[Row]:
        for place, cells in tables.file_records(path, header):
            yield Row(place, tables.name_cells(place, header.names, cells))

    # "word" may be one of the words, but then it heads numbers.
    named = "word" in header.names and any(re.search(r"[^\d.,]", r.cells["word"]) for r in rows())
    if named or _only_long_form(header.names):
        tables.check_columns(f"{path}, line {header.line}", header.names, LONG_FORM)
        return _from_cells(map(_long_cell, rows()))
    return _from_cells(
        (place, cells["document"], word, cell or "0")
        for place, cells in rows()
        for word, cell in cells.items()
        if word != "document"
    )


def from_frame(frame: "pd.DataFrame") -> Counted:
    """As `read_count_file`. Without a first column `document`, the index names the documents."""
    names = [*map(tables.column_name, frame.columns)]
    has_words = "word" in names and frame.dtypes.iloc[names.index("word")].kind not in "iuf"
    if has_words or _only_long_form(names):
        return _from_cells(map(_long_cell, tables.read_table(frame, LONG_FORM, MAX_FRAME_ROWS)))
    if names[:1] == ["document"]:
        frame = frame.iloc[:, 1:].set_axis(frame.iloc[:, 0])
    for column, kind in frame.dtypes.items():
        if kind.kind not in "biuf":
            raise InputError(
                f"The column {column!r} does not hold counts. If it holds texts, pass it alone."
            )
    matrix = frame.to_numpy(float, na_value=np.nan)
    return from_matrix(matrix, word_list(frame.columns, "columns", True), [*map(str, frame.index)])


def from_matrix(matrix: Any, words: list[str] | None, names: Sequence[str] = ()) -> Counted:
    """A dense or sparse matrix, with a row for each document."""
    from scipy.sparse import coo_array

    if matrix.dtype.kind not in "biuf":
        raise InputError(f"A matrix of counts must hold numbers, not {matrix.dtype}.")
    found = coo_array(matrix if hasattr(matrix, "tocoo") else np.asarray(matrix, float))
    (height, width), values = found.shape, found.data.astype(float)
    if max(height, width) > MAX_NAMES:
        raise InputError(f"The matrix is over the limit of {MAX_NAMES:,} rows or columns.")
    names = [*names] or [*map(str, range(height))]
    words = [*map(str, range(width))] if words is None else words
    if len(words) != width:
        raise InputError(f"The matrix has {width:,} columns, but there are {len(words):,} words.")
    for cell in np.flatnonzero(~(values >= 0) | (values != np.floor(values))):
        raise InputError(
            f"Document {names[found.row[cell]]}: the count {values[cell]:g} of "
            f"{words[found.col[cell]]!r} is not a whole number of at least 0."
        )
    check_size("The matrix", values.sum())
    return Counted(tally(found.row, found.col, values, (height, width)), names, words)


def _only_long_form(names: Sequence[str]) -> bool:
    return "document" in names and {*names} <= {"", *LONG_FORM}


def _long_cell(row: Row) -> tuple[str, ...]:
    return row.place, *(row.cells[name] for name in LONG_FORM)


def _from_cells(cells: Iterable[tuple[str, ...]]) -> Counted:
    names: dict[str, int] = {}
    words: dict[str, int] = {}
    entries, tokens = [], 0
    for place, name, word, text in cells:
        if name.lower() in tables.TOTALS:
            raise InputError(f"{place}: {name!r} looks like a row of totals. Remove or rename it.")
        if not name or not word:
            raise InputError(f"{place}: the {'word' if name else 'document'} is missing.")
        row, column = names.setdefault(name, len(names)), words.setdefault(word, len(words))
        if text != "0":
            count = tables.parse_count(place, f"count (of {word!r})", text)
            check_size(place, tokens := tokens + count)
            entries.append((row, column, count))
    rows, columns, counts = np.array(entries, np.int64).reshape(-1, 3).T
    return Counted(tally(rows, columns, counts, (len(names), len(words))), [*names], [*words])
