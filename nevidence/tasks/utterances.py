"""Utterances as strings of symbols, with their true word boundaries if those are known."""

import functools
import os
from dataclasses import dataclass, field

import numpy as np
from jaxtyping import Bool, Int

from nevidence.errors import InputError
from nevidence.tasks.lines import Lines, lines_of, symbols_of

MAX_SYMBOLS = 20_000_000
MAX_ALPHABET = 50_000
EDGE = 0


@dataclass(frozen=True, eq=False)
class Utterances:
    """Utterances to segment. Make them with `read_utterances`.

    Attributes:
        name: Where they come from.
        alphabet: The symbols, which `stream` numbers from 1.
        stream: All utterances in a row, with `EDGE` before, between and after them.
        truth: Whether a word or an edge starts at each place; `None` if no boundary was marked.
        separator: What stands between symbols when they are written.
    """

    name: str
    alphabet: list[str] = field(repr=False)
    stream: Int[np.ndarray, " place"] = field(repr=False)
    truth: Bool[np.ndarray, " place"] | None = field(repr=False)
    separator: str = ""

    def __len__(self) -> int:
        return int(np.sum(self.stream == EDGE)) - 1

    @property
    def notes(self) -> list[str]:
        size = len(self.stream) - len(self) - 1
        about = f"{len(self):,} utterances of {size:,} symbols, {len(self.alphabet):,} distinct."
        return [
            about + " No word boundary is marked, so there are no scores." * (self.truth is None)
        ]

    @functools.cached_property
    def is_fixed(self) -> Bool[np.ndarray, " place"]:
        """The boundaries that the utterances' edges give away."""
        return (self.stream == EDGE) | np.roll(self.stream == EDGE, 1)

    @functools.cached_property
    def text(self) -> str:
        """The stream with one character for each symbol, to search and slice."""
        return "".join(map(chr, self.stream.tolist()))

    def spell(self, piece: str) -> str:
        """A piece of `text` in the user's symbols."""
        return self.separator.join(self.alphabet[ord(each) - 1] for each in piece)

    def pieces(self, words: Lines) -> dict[str, str]:
        """Each of the user's words, as `text` would hold it."""
        numbers = {symbol: chr(number) for number, symbol in enumerate(self.alphabet, 1)}
        found = {}
        for place, word in lines_of(words):
            try:
                found[word] = "".join(numbers[each] for each in symbols_of(word, self.separator))
            except KeyError as error:
                raise InputError(f"{place}: the symbol {error} is not in {self.name}.") from None
        return found


def read_utterances(
    path: Lines, word_separator: str = " ", symbol_separator: str = ""
) -> Utterances:
    """Read one utterance from each line. Learners never see the word boundaries.

    Args:
        path: A text file, gzipped or not, or a list of lines.
        word_separator: What marks the true boundaries between words, which serve for scoring.
        symbol_separator: What stands between symbols. By default each character is one.
    """
    word_separator, symbol_separator = str(word_separator), str(symbol_separator)
    if not word_separator or word_separator == symbol_separator:
        raise InputError("word_separator must be some text other than symbol_separator.")
    name = str(path) if isinstance(path, str | os.PathLike) else "The utterances"
    numbers: dict[str, int] = {}

    @functools.lru_cache(100_000)
    def number(word: str) -> list[int]:
        return [numbers.setdefault(s, len(numbers) + 1) for s in symbols_of(word, symbol_separator)]

    stream, starts = [EDGE], [0]
    for place, line in lines_of(path):
        for word in map(number, line.split(word_separator.strip() or None)):
            starts.append(len(stream))
            stream += word
        if stream[-1] != EDGE:
            starts.append(len(stream))
            stream.append(EDGE)
        if len(stream) > MAX_SYMBOLS or len(numbers) > MAX_ALPHABET:
            raise InputError(
                f"{place}: over the limit of {MAX_SYMBOLS:,} symbols, {MAX_ALPHABET:,} distinct."
            )
    if not numbers:
        raise InputError(f"{name} has no symbols.")
    truth = np.isin(np.arange(len(stream)), starts)
    whole = Utterances(name, [*numbers], np.array(stream, np.int32), None, symbol_separator)
    known = truth if (truth != whole.is_fixed).any() else None
    return Utterances(name, whole.alphabet, whole.stream, known, symbol_separator)
