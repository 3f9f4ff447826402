"""What a language can be asked, and a language that is known only by a sample."""

import abc
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from random import Random
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from nevidence.errors import whole_number
from nevidence.tasks.events import Ragged
from nevidence.tasks.strings import Strings, read_strings

Symbols: TypeAlias = tuple[str, ...]

MAX_SAMPLE = 1_000_000
MAX_LENGTH = 2_000
MAX_TOP = 1_000
TIE = 1e-4
"""Log probabilities this close are equal: more than the rounding of a sum in 32 bits."""


class Language(abc.ABC):
    """A distribution over strings, none of them empty.

    `sample`, `contains`, `probability` and `most_probable` work in written strings. The other
    methods, which a new kind of language defines, work in tuples of symbols.

    Attributes:
        alphabet: Its symbols, sorted.
        separator: What stands between symbols when they are written: a space, or nothing.
        kind: "regular", "context-free" or "beyond", or None if that is not known.
        exact: Whether it can tell of every string if it is a member.
        reach: The length up to which a string that it lacks is taken to be ungrammatical.
    """

    name: str
    alphabet: list[str]
    separator: str = ""
    kind: str | None = None
    exact: bool = True
    reach: float = math.inf

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    @abc.abstractmethod
    def chances(self, strings: Sequence[Symbols]) -> list[float]:
        """Each string's probability. It is above 0 for every member, however long."""

    @abc.abstractmethod
    def draw(self, size: int, random: Random, lengths: range | None = None) -> list[Symbols]:
        """Independent strings, given that their length is in a range. None, if none has one."""

    @abc.abstractmethod
    def top(self, count: int, longest: int) -> dict[Symbols, float]:
        """The most probable strings and their probabilities, in the order of `ranked`."""

    def least_chances(self, strings: Sequence[Symbols]) -> list[float]:
        """As much probability as each string can be trusted to have."""
        return self.chances(strings)

    def sample(self, size: int, seed: int = 0) -> Strings:
        """Independent strings, as distinct ones with counts. A seed's samples are nested."""
        size = whole_number("size", size, 1, MAX_SAMPLE)
        counts = Counter(self.draw(size, Random(whole_number("seed", seed, 0, 2**32 - 1))))
        number = {symbol: place for place, symbol in enumerate(self.alphabet)}
        rows = Ragged.from_lists([[number[symbol] for symbol in string] for string in counts])
        times = np.array([*counts.values()])
        return Strings(self.name, self.alphabet, rows, times, self.separator, language=self)

    def probability(self, strings: Any) -> Float[np.ndarray, " string"]:
        """The probability of each string in a list, a file or `Strings`."""
        if not isinstance(strings, Strings):
            strings = read_strings(strings, self.separator)
        return np.array(self.chances(symbols_in(strings)))

    def contains(self, strings: Any) -> Bool[np.ndarray, " string"]:
        """Whether each string is a member or, unless `exact`, is known to be one."""
        return self.probability(strings) > 0

    def most_probable(self, count: int = 25, longest: int = 128) -> pd.Series:
        """Probabilities by string. Of equals, the shorter and then the alphabetical come first.

        A grammar's are found by a beam search, which is exact unless over 2,000 prefixes of one
        length are as probable as the last string.
        """
        count = whole_number("count", count, 1, MAX_TOP)
        top = self.top(count, whole_number("longest", longest, 1, MAX_LENGTH))
        index = pd.Index([*map(self.separator.join, top)], name="string")
        return pd.Series([*top.values()], index, float, "probability")


class Attested(Language):
    """The strings of a sample, each as probable as it is frequent.

    It can tell that a string is a member, and never that it is not. Its `reach` ends before the
    shortest string that occurs once, which is the sign that others of that length were missed.

    Attributes:
        missing: The probability of all the strings that it lacks, as Good and Turing estimate it.
    """

    exact = False

    def __init__(self, strings: Strings, name: str | None = None, kind: str | None = None) -> None:
        self.name, self.kind, strings = name or strings.name, kind, strings.members
        self.alphabet, self.separator = sorted(strings.alphabet), strings.separator
        self.counts: Counter[Symbols] = Counter()
        for string, count in zip(symbols_in(strings), strings.counts.tolist(), strict=True):
            self.counts[string] += count
        once = [len(string) for string, count in self.counts.items() if count == 1]
        self.size = self.counts.total()
        self.reach, self.missing = min(once, default=math.inf) - 1, len(once) / self.size

    def chances(self, strings: Sequence[Symbols]) -> list[float]:
        return [self.counts[string] / self.size for string in strings]

    def least_chances(self, strings: Sequence[Symbols]) -> list[float]:
        # A string that came up once may be any amount rarer than once in the sample's size.
        return [max(self.counts[string] - 1, 0) / self.size for string in strings]

    def draw(self, size: int, random: Random, lengths: range | None = None) -> list[Symbols]:
        strings = [each for each in self.counts if lengths is None or len(each) in lengths]
        return strings and random.choices(strings, [self.counts[each] for each in strings], k=size)

    def top(self, count: int, longest: int) -> dict[Symbols, float]:
        short = (each for each in self.counts if len(each) <= longest)
        best = sorted(short, key=lambda each: (-self.counts[each], len(each), each))[:count]
        return dict(zip(best, self.chances(best), strict=True))


def symbols_in(strings: Strings) -> list[Symbols]:
    return spelled(strings.tuples, strings.alphabet)


def spelled(strings: Iterable[Sequence[int]], alphabet: Sequence[str]) -> list[Symbols]:
    return [tuple([alphabet[each] for each in string]) for string in strings]


def ranked(log_chances: Mapping[Symbols, float]) -> list[Symbols]:
    """From the most probable down. Ties go by length and then by the alphabet."""
    levels, level = {}, math.inf
    for string, value in sorted(log_chances.items(), key=lambda item: -item[1]):
        levels[string] = level = value if value < level - TIE else level
    return sorted(levels, key=lambda string: (-levels[string], len(string), string))
