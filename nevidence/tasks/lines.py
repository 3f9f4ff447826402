"""Plain text as numbered lines, and a line as symbols."""

import os
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeAlias

from nevidence.errors import InputError
from nevidence.tasks.tables import PathLike, open_text, read_lines

CHARACTERS_AT_ONCE = 1 << 20

Lines: TypeAlias = PathLike | Iterable[str]


def line_batches(path: PathLike) -> Iterator[list[tuple[int, str]]]:
    """A file's lines that are not empty, with their numbers."""
    with open_text(path) as file:
        first = 1
        while text := read_lines(path, file, CHARACTERS_AT_ONCE):
            if "\0" in text:
                line = first + text.count("\n", 0, text.index("\0"))
                raise InputError(f"{path}, line {line}: this is not UTF-8 text, as it has a NUL.")
            yield [(n, line) for n, line in enumerate(text.split("\n"), first) if line.strip()]
            first += text.count("\n")


def numbered_lines(path: PathLike) -> Iterator[tuple[int, str]]:
    return (each for batch in line_batches(path) for each in batch)


def lines_of(source: Lines) -> Iterator[tuple[str, str]]:
    """The place and text of each line that is not empty, from a file or a list."""
    if isinstance(source, str | os.PathLike):
        name, lines = f"{source}, line", numbered_lines(source)
    elif isinstance(source, Iterable):
        name, lines = "Item", enumerate(map(str, source), 1)
    else:
        raise InputError(f"Give a path or a list of lines, not {source!r}.")
    empty = True
    for number, line in lines:
        if line := unicodedata.normalize("NFC", line.strip()):
            if "\0" in line:
                raise InputError(f"{name} {number}: this is not text, as it has a NUL.")
            empty = False
            yield f"{name} {number}", line
    if empty:
        raise InputError(f"{source} is empty.")


def symbols_of(text: str, separator: str) -> Sequence[str]:
    """Split at the separator or, with none, into characters that keep their diacritics."""
    if separator:
        return [each.strip() for each in text.split(separator.strip() or None) if each.strip()]
    symbols: list[str] = []
    for character in "".join(text.split()):
        if symbols and unicodedata.category(character).startswith("M"):
            symbols[-1] += character
        else:
            symbols.append(character)
    return symbols
