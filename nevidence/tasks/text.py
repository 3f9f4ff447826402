"""Plain text, as a sequence of numbered words."""

import glob
import os
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from jaxtyping import Int

from nevidence.errors import InputError, flag, whole_number
from nevidence.tasks.events import MAX_EVENTS, MAX_NAMES, Ragged
from nevidence.tasks.spool import Spool
from nevidence.tasks.tables import PathLike, open_text

CHUNK_CHARACTERS = 4 << 20
MAX_WORD_LENGTH = 10_000
LETTERS = r"\p{L}\p{M}\x{200C}\x{200D}"  # With the joiners that Persian and Indic words contain.
INVISIBLE = "\u200c\u200d\ufe0e\ufe0f"  # What is left of an emoji is no word.
LEFT_OUT, BETWEEN_FILES = -1, -2


@dataclass(frozen=True, eq=False)
class Text:
    """A text. Make one with `read_text`, and turn it into events with a representation.

    Attributes:
        name: Where it comes from.
        words: The distinct words that pass the cut-offs, in order of first appearance.
        counts: How often each occurs.
        notes: What was left out, for the user to see.
    """

    name: str
    words: list[str] = field(repr=False)
    counts: np.ndarray = field(repr=False)
    notes: tuple[str, ...]
    numbers: np.ndarray = field(repr=False)  # From the spool's numbers to those of `words`.
    spool: Spool = field(repr=False)

    def __len__(self) -> int:
        return int(self.counts.sum())

    def chunks(self) -> Iterator[Int[np.ndarray, " token"]]:
        """The words' numbers in order, with `LEFT_OUT` for one cut off and `BETWEEN_FILES`."""
        numbers = np.append(self.numbers, [BETWEEN_FILES, LEFT_OUT]).astype(np.int32)
        return (numbers[self.spool[index][0]] for index in range(len(self.spool)))


def read_text(
    path: PathLike | Sequence[PathLike],
    min_count: int = 1,
    max_words: int | None = None,
    lowercase: bool = True,
    also: str = "",
) -> Text:
    """Read UTF-8 text in any script. A word is a run of letters and their marks.

    Args:
        path: A file, gzipped or not; a folder, for its .txt and .txt.gz files; a pattern such as
            "novels/*.txt"; or a list of these.
        min_count: Leave out words that occur less often.
        max_words: Keep only this many of the most frequent words.
        lowercase: Put the text in lower case.
        also: Further characters that belong to words, such as "'-0123456789".
    """
    cut_offs, tokeniser = CutOffs(min_count, max_words), Tokeniser(lowercase, also)
    sources = path if isinstance(path, list | tuple) else [path]
    files = [file for each in sources for file in text_files(each)]
    name, known = ", ".join(map(str, sources)), tokeniser.known
    spool, counts = Spool(), np.zeros(0, int)
    for file in files:
        for text in text_chunks(file):
            tokens = tokeniser([text], file).flat
            spool.append([tokens])
            counts = np.pad(counts, (0, len(known) - len(counts))) + np.bincount(
                tokens, minlength=len(known)
            )
        spool.append([np.array([BETWEEN_FILES], np.int32)])
    if not known:
        raise InputError(f"{name} has no words, so there is nothing to train on.")
    kept, notes = cut_offs(counts)
    words = [word for word, keep in zip(known, kept, strict=True) if keep]
    return Text(
        name,
        words,
        counts[kept],
        (*tokeniser.notes, *notes),
        np.where(kept, np.cumsum(kept) - 1, LEFT_OUT),
        spool,
    )


class Tokeniser:
    """Splits texts into words, which it numbers in `known` in order of first appearance."""

    def __init__(self, lowercase: bool, also: str) -> None:
        flag("lowercase", lowercase)
        letters = LETTERS + "".join(f"\\x{{{ord(char):x}}}" for char in str(also))
        self.lowercase, self.separators, self.numerals = lowercase, f"[^{letters}]+", 0
        self.known: dict[str, int] = {}

    def __call__(self, texts: Sequence[str], source: object) -> Ragged:
        """The words of each text."""
        tokens, skipped = _tokens([*map(self.spelling, texts)], self.separators, self.known)
        self.numerals += skipped
        if len(self.known) > MAX_NAMES:
            raise InputError(f"{source}: over the limit of {MAX_NAMES:,} distinct words.")
        return tokens

    def spelling(self, text: str) -> str:
        return unicodedata.normalize("NFC", text.lower() if self.lowercase else text)

    @property
    def notes(self) -> list[str]:
        note = f"{self.numerals:,} numerals are not words; `also` can add digits."
        return [note] if self.numerals else []


class CutOffs:
    """Which words are frequent enough to keep."""

    def __init__(self, min_count: int, max_words: int | None) -> None:
        self.least = whole_number("min_count", min_count, 1, MAX_EVENTS)
        most = MAX_NAMES if max_words is None else max_words
        self.most = whole_number("max_words", most, 1, MAX_NAMES)

    def __call__(self, counts: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Whether to keep each word, and a note of any loss."""
        kept = (counts >= self.least) | (self.least == 1)  # A given vocabulary stays whole.
        kept[np.argsort(-counts, kind="stable")[self.most :]] = False
        if not kept.any():
            raise InputError(
                f"min_count={self.least} leaves no words: none occurs over {counts.max():,} times."
            )
        note = (
            f"The cut-offs left out {(~kept).sum():,} words, with {counts[~kept].sum():,} tokens."
        )
        return kept, [] if kept.all() else [note]


def text_files(source: Any) -> list[Path]:
    """The files that a path, a folder or a pattern stands for."""
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A text is read from paths, not from {source!r}.")
    path = Path(source).expanduser()
    if path.is_dir():
        found = [p for p in path.rglob("[!.]*") if p.name.lower().endswith((".txt", ".txt.gz"))]
    else:
        found = [path] if path.exists() else [*map(Path, glob.glob(str(path)))]
    if not found:
        raise InputError(f"{source}: no such file, or no .txt or .txt.gz file in this folder.")
    return sorted(found)


def text_chunks(path: Path) -> Iterator[str]:
    """Pieces of a file that end between words, however long its lines are."""
    with open_text(path) as file:
        rest = ""
        while text := file.read(CHUNK_CHARACTERS):
            if "\0" in text:
                raise InputError(f"{path}: this is not UTF-8 text, as it has NUL characters.")
            text = rest + text
            end = max(map(text.rfind, " \n\t\u3000。")) + 1
            text, rest = text[:end], text[end:]
            if len(rest) > CHUNK_CHARACTERS:
                raise InputError(f"{path}: over the limit of {MAX_WORD_LENGTH:,} letters a word.")
            yield text
        yield rest


def _tokens(texts: list[str], separators: str, known: dict[str, int]) -> tuple[Ragged, int]:
    """Split at spaces, and run the slower pattern only over the distinct pieces."""
    split = pc.ascii_split_whitespace(pa.array(texts, pa.large_string()))
    pieces = split.flatten().dictionary_encode()
    parts = pc.split_pattern_regex(pieces.dictionary, separators)
    encoded = parts.flatten().dictionary_encode()
    words = encoded.dictionary.to_pylist()
    if len(longest := max(words, key=len, default="")) > MAX_WORD_LENGTH:
        raise InputError(
            f"{longest[:20]!r}... is over the limit of {MAX_WORD_LENGTH:,} letters a word."
        )
    numbers = np.array(
        [known.setdefault(word, len(known)) if word.strip(INVISIBLE) else -1 for word in words], int
    )
    order = pieces.indices.to_numpy()
    tokens = Ragged.of(encoded.indices, parts.value_lengths()).renumber(numbers).take(order)
    digits = pc.count_substring_regex(pieces.dictionary, r"\p{N}+").to_numpy()
    kept = pc.count_substring_regex(
        pc.binary_join(parts, pa.scalar(" ", pa.large_string())), r"\p{N}+"
    ).to_numpy()
    return Ragged(tokens.flat, tokens.starts[split.offsets.to_numpy()]), int(
        (digits - kept)[order].sum()
    )
