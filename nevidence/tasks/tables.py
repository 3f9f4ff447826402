"""The one table reader: delimited text as spreadsheets and R save it, or a DataFrame."""

import csv
import gzip
import itertools
import os
import re
import unicodedata
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NamedTuple, TypeAlias

from nevidence.errors import InputError, listing

if TYPE_CHECKING:
    import pandas as pd

PathLike: TypeAlias = str | os.PathLike[str]
TableSource: TypeAlias = "PathLike | pd.DataFrame"

SEPARATORS = ("\t", ",", ";", "|", " ")
MAX_LINES_ABOVE_HEADER = 100
MAX_LINE_LENGTH = 1_000_000
NO_VALUE = {"", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "?"}
TOTALS = ("total", "totals", "sum", "grand total")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


class Row(NamedTuple):
    """The cells of a row by lower-case column name, and where it stands, for messages."""

    place: str
    cells: dict[str, str]


class Header(NamedTuple):
    """A header's line number, separator and lower-case column names."""

    line: int
    separator: str
    names: list[str]


def read_table(source: TableSource, required: Sequence[str], max_rows: int) -> list[Row]:
    """Read a table's rows as text, leaving out empty rows and a leading column of row names."""
    if isinstance(source, str | os.PathLike):
        header = find_header(source, required)
        names, records = header.names, file_records(source, header)
    elif hasattr(source, "itertuples"):
        names, records = _frame_records(source, required)
    else:
        raise InputError(f"A table is a path or a pandas DataFrame, not {source!r}.")
    rows: list[Row] = []
    for place, cells in records:
        if len(rows) == max_rows:
            raise InputError(f"{place}: the table is over the limit of {max_rows:,} rows.")
        rows.append(Row(place, name_cells(place, names, cells)))
    return rows


@contextmanager
def open_text(path: PathLike, newline: str | None = None) -> Iterator[IO[str]]:
    """Open UTF-8 text, gzipped if its name says so. Failures while reading name the file."""
    opener: Any = gzip.open if is_gzipped(path) else open
    try:
        with opener(Path(path).expanduser(), "rt", encoding="utf-8-sig", newline=newline) as file:
            yield file
    except UnicodeDecodeError:
        raise InputError(
            f'{path}: this is not UTF-8 text. Save it as UTF-8 (in a spreadsheet, "CSV UTF-8").'
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path}: cannot be read: {reason}.") from None


def is_gzipped(path: PathLike) -> bool:
    return Path(path).suffix.lower() == ".gz"


def find_header(path: PathLike, required: Sequence[str], optional: Sequence[str] = ()) -> Header:
    """Find the first line that names the required columns, under any usual separator."""
    best, most = Header(1, ",", []), 0
    with open_text(path) as file:
        lines = itertools.islice(_lines(path, file), MAX_LINES_ABOVE_HEADER)
        for (number, line), separator in itertools.product(enumerate(lines, 1), SEPARATORS):
            try:
                cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            except csv.Error:
                continue
            header = Header(number, separator, [column_name(cell) for cell in cells])
            found = len(set(required) & set(header.names)) * 2
            if found and (found := found + bool(set(optional) & set(header.names))) > most:
                best, most = header, found
            if most == 2 * len(required) + bool(optional):
                break
    if not most:
        raise InputError(f"{path}: the header is missing: no line names {listing(required)}.")
    check_columns(f"{path}, line {best.line}", best.names, required)
    return best


def file_records(path: PathLike, header: Header) -> Iterator[tuple[str, list[str]]]:
    """Yield the place and cells of each row below the header that is not empty."""
    with open_text(path, newline="") as file:
        lines = itertools.islice(_lines(path, file), header.line, None)
        reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True)
        start, numbered = header.line + 1, None
        try:
            for record in reader:
                place, start = f"{path}, line {start}", header.line + reader.line_num + 1
                text = "".join(record)
                cells = [*map(str.strip if text.isascii() and "'" not in text else clean, record)]
                if not any(cells):
                    continue
                if "\n" in text and any("\n" in c and header.separator in c for c in cells):
                    raise InputError(f"{place}: a quotation mark is not closed on this line.")
                if numbered is None:  # R's write.table gives its row numbers no header cell.
                    numbered = len(cells) == len(header.names) + 1 and cells[0].isdigit()
                    numbered = numbered and bool(cells[-1]) and header.names[0] != ""
                yield place, cells[numbered:]
        except csv.Error as error:
            raise InputError(f"{path}, line {start}: {error}.") from None


def name_cells(place: str, names: Sequence[str], cells: Sequence[str]) -> dict[str, str]:
    """Pair cells with their columns. Only the first column may hold values without a name."""
    first = next(i for i, name in enumerate(names) if name)
    pairs = list(itertools.zip_longest(names, cells, fillvalue=""))[first:]
    for name, cell in pairs:
        if cell and not name:
            raise InputError(unnamed_cell(place, cell))
    return {name: cell for name, cell in pairs if name}


def unnamed_cell(place: str, cell: str) -> str:
    return (
        f"{place}: {cell!r} stands in a column that the header does not name. "
        "If a cell contains the separator, put it in quotation marks."
    )


def read_lines(path: PathLike, file: IO[str], characters: int) -> str:
    """About so many characters, up to the end of a line."""
    text, rest = file.read(characters), file.readline(MAX_LINE_LENGTH)
    if len(rest) == MAX_LINE_LENGTH:
        raise InputError(f"{path}: over the limit of {MAX_LINE_LENGTH:,} characters a line.")
    return text + rest


def cell_text(value: Any) -> str:
    """A value from a DataFrame, as a file would hold it."""
    import pandas as pd

    if isinstance(value, list | tuple):
        return " ".join(map(cell_text, value))
    if isinstance(value, float) and value.is_integer():  # One gap turns a column to floats.
        return str(int(value))
    return "" if pd.isna(value) is True else clean(str(value))


def clean(cell: str) -> str:
    """Trim a cell, compose its accents, and undo the guard that our CSV files put on formulas."""
    cell = unicodedata.normalize("NFC", cell.strip())
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(FORMULA_STARTS) else cell


def parse_count(place: str, column: str, text: str) -> int:
    """Read a whole number that is not negative, however a spreadsheet or R wrote it."""
    if re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", text):
        raise InputError(
            f"{place}: the {column} {text!r} could have a decimal or a thousands separator. "
            "Write a whole number in digits alone."
        )
    if not re.fullmatch(r"[+-]?\d{1,18}([.,]\d*)?([eE][+-]?\d\d?)?", text):
        raise InputError(f"{place}: the {column} {text!r} is not a number.")
    value = float(text.replace(",", "."))
    if value < 0:
        raise InputError(f"{place}: the {column} {text} is negative.")
    if not value.is_integer():
        raise InputError(f"{place}: the {column} {text} is fractional; it must be a whole number.")
    return int(value)


def _lines(path: PathLike, file: IO[str]) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_LENGTH), ""), 1):
        if len(line) == MAX_LINE_LENGTH:
            raise InputError(
                f"{path}, line {number}: over the limit of {MAX_LINE_LENGTH:,} characters a line."
            )
        yield line


def column_name(cell: object) -> str:
    name = clean(str(cell)).lower()
    return "" if re.fullmatch(r"unnamed: \d+", name) else name  # pandas' name for no name


def check_columns(place: str, names: Sequence[str], required: Iterable[str]) -> None:
    named = [name for name in names if name]
    if missing := [name for name in required if name not in named]:
        raise InputError(
            f"{place}: missing column {listing(missing)}. The header has {listing(named)}."
        )
    if repeated := sorted({name for name in named if named.count(name) > 1}):
        raise InputError(f"{place}: the column {listing(repeated)} appears twice.")


def _frame_records(
    frame: "pd.DataFrame", required: Sequence[str]
) -> tuple[list[str], Iterator[tuple[str, list[str]]]]:
    if any(frame.index.names) and not set(frame.index.names) & set(frame.columns):
        frame = frame.reset_index()
    names = [column_name(name) for name in frame.columns]
    check_columns("The DataFrame", names, required)
    columns = (_texts(frame.iloc[:, place]) for place in range(len(names)))
    rows = ((f"Row {index!r}", cells) for index, *cells in zip(frame.index, *columns, strict=True))
    return names, (row for row in rows if any(row[1]))


def _texts(column: "pd.Series") -> list[str]:
    if column.dtype == object:  # Its cells may be lists, which cannot be told apart by hash.
        return [*map(cell_text, column)]
    codes, values = column.factorize(use_na_sentinel=False)
    texts = [*map(cell_text, values)]
    return [texts[code] for code in codes]
