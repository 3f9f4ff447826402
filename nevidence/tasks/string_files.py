"""From files and lists to a table of strings, and from that to numbered symbols."""

import itertools
import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from nevidence.errors import InputError, listing
from nevidence.tasks.events import Ragged
from nevidence.tasks.lines import lines_of, symbols_of
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import check_columns, clean

MAX_LINES = 10_000_000
MAX_CHARACTERS = 500_000_000
CHUNK_CHARACTERS = 1 << 16
TABLE_ENDINGS = (".csv", ".tsv", ".csv.gz", ".tsv.gz")
COLUMN = r'"?(string|count|label|sample_size)"?'
HEADER = rf"(?i){COLUMN}([,;\t] ?{COLUMN})+"
BREAK = "\0"
BREAK_NUMBER, SPACE_NUMBER, UNKNOWN = -1, -2, -3


def string_table(source: Any, columns: Sequence[str] | None, sample_size: int | None) -> Responses:
    """The rows to read, each with a string that is not empty."""
    is_path = isinstance(source, str | os.PathLike)
    has_header = is_path and not columns and str(source).lower().endswith(TABLE_ENDINGS)
    if has_header or hasattr(source, "columns"):
        table = read_responses(source, ["string"])
    else:
        table = _lines(source, str(source) if is_path else "The strings", columns or ["string"])
    if sample_size is not None or "sample_size" in table:
        sizes = table.numbers("sample_size", 1, 10**15, whole=True).astype(int)
        choices = np.unique(sizes).tolist()
        if sample_size not in choices and (sample_size is not None or len(choices) > 1):
            raise InputError(f"{table.name}: set sample_size to one of {listing(choices, 20)}.")
        table = table.select(sizes == (sample_size or sizes[0]))
    texts = table.text("string")
    table.refuse(texts == "", "string", "is empty")
    table.refuse(np.array([BREAK in text for text in texts]), "string", "has a NUL")
    return table


def _lines(source: Any, name: str, columns: Sequence[str]) -> Responses:
    if isinstance(columns, str) or not isinstance(columns, Iterable):
        raise InputError(f"columns must be a list, as in [label,string], not {columns!r}.")
    names = [str(each).lower() for each in columns]
    check_columns("columns", names, ["string"])
    if isinstance(source, Mapping):
        raise InputError("Give strings as a list, or as a DataFrame with the column 'string'.")
    if isinstance(source, Iterable) and not isinstance(source, str):
        source = _items(source)
    places, cells, characters = [], [], 0
    for place, line in lines_of(source):
        places.append(place)
        characters += len(line)
        if characters > MAX_CHARACTERS or len(places) > MAX_LINES:
            raise InputError(
                f"{place}: over the limit of {MAX_LINES:,} lines or {MAX_CHARACTERS:,} characters."
            )
        if len(places) == 1 and re.fullmatch(HEADER, line) and "string" in line.lower():
            raise InputError(
                f"{place}: this looks like a header. Remove it, or else name the file .csv or .tsv "
                "and give no columns."
            )
        row = [*map(clean, line.split("\t"))] if "\t" in line else [line]
        if len(row) != len(names):
            raise InputError(
                f"{place}: tabs divide it into {len(row)}, but the columns are {listing(names)}. "
                "Name them all, as in columns=[label,string]."
            )
        cells += row
    frame = pd.DataFrame(np.array(cells, object).reshape(-1, len(names)), None, names, object)
    return Responses(name, frame, np.array(places, object))


def _items(source: Iterable[Any]) -> Iterator[str]:
    is_empty = True
    for number, item in enumerate(source, 1):
        if not isinstance(item, str):
            item = _written(item, f"Item {number}")
        is_empty = is_empty and not item.strip()
        yield item
    if is_empty:
        raise InputError("The list has no strings.")


def _written(item: Any, place: str) -> str:
    """A whole number as its digits, and a list of words with spaces between them."""
    if isinstance(item, int | np.integer) and not isinstance(item, bool):
        return str(item)
    if isinstance(item, bytes | Mapping | set) or not isinstance(item, Iterable):
        raise InputError(f"{place}: {item!r} is not text or a list of words.")
    words = [word if isinstance(word, str) else _written(word, place) for word in item]
    if (text := " ".join(words)).split() != words:
        raise InputError(f"{place}: one of the words {listing(words)} is empty or has a space.")
    return text


class Numbering(dict[str, int]):
    """An alphabet's numbers, and one more for all other symbols."""

    def __init__(self, alphabet: Sequence[str], other: int) -> None:
        super().__init__(zip([BREAK, *alphabet], itertools.count(BREAK_NUMBER)))
        self.other = other

    def __missing__(self, symbol: str) -> int:
        return self.other


def find_symbols(texts: np.ndarray, separator: str) -> tuple[list[str], Ragged]:
    """The sorted alphabet, and each string in it."""
    numbers = defaultdict(itertools.count().__next__, {BREAK: BREAK_NUMBER})
    rows = number_symbols(texts, separator, numbers)
    alphabet = sorted(numbers.keys() - {BREAK})
    return alphabet, rows.renumber(np.argsort(_numbered(alphabet, numbers)))


def number_symbols(texts: np.ndarray, separator: str, numbers: dict[str, int]) -> Ragged:
    """Many strings are split at once, for speed, with `BREAK` after each."""
    chunks, parts, sizes = np.cumsum([*map(len, texts)]) // CHUNK_CHARACTERS, [], []
    for some in np.split(texts, np.flatnonzero(np.diff(chunks)) + 1):
        if separator:
            part = _numbered(f" {BREAK} ".join([*some, ""]).split(), numbers)
        else:
            part = _characters(some, numbers)
        parts.append(part[part != BREAK_NUMBER])
        sizes.append(np.diff(np.flatnonzero(part == BREAK_NUMBER), prepend=-1) - 1)
    return Ragged.of(np.concatenate(parts), np.concatenate(sizes))


def _numbered(symbols: Sequence[str], numbers: dict[str, int]) -> np.ndarray:
    return np.fromiter(map(numbers.__getitem__, symbols), np.int32, len(symbols))


def _characters(texts: Iterable[str], numbers: dict[str, int]) -> np.ndarray:
    points = BREAK.join([*texts, ""]).encode("utf-32-le", "surrogatepass")
    codes = np.frombuffer(points, "<u4").astype(np.intp)
    counts = np.bincount(codes)
    present = [*map(chr, np.flatnonzero(counts))]
    if any(unicodedata.category(each).startswith("M") for each in present):
        return _numbered([s for text in texts for s in (*symbols_of(text, ""), BREAK)], numbers)
    lookup = np.zeros(len(counts), np.int32)
    lookup[counts > 0] = [SPACE_NUMBER if each.isspace() else numbers[each] for each in present]
    found = lookup[codes]
    return found[found != SPACE_NUMBER]
