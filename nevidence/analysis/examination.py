"""The strings that a model of a language is examined on, and its answers to them."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass
from random import Random
from typing import Any

import numpy as np

from nevidence.errors import LearningError
from nevidence.learners.structure import predicted
from nevidence.loops import bucket
from nevidence.tasks.events import Ragged
from nevidence.tasks.string_sets import Language, Symbols, spelled, symbols_in
from nevidence.tasks.strings import RARE, Strings

FLOOR = -15.0
DRAWS_A_TEST = 50
EDITS_A_STRING = 10
SHORT = 16


@dataclass(eq=False)
class Examination:
    """Test strings, each kind made when it is first needed. Every run gets the same ones.

    Lists are independent draws from the language, and so have repeats. `count` is the number of
    top strings, and `margin` the logarithm of the tolerance.
    """

    language: Language
    data: Strings
    count: int
    draws: int
    tests: int
    margin: float
    longest: int
    seed: int

    def random(self, purpose: str) -> Random:
        return Random(f"{purpose} {self.seed}")

    def draw(self, size: int, purpose: str, shortest: int = 1) -> list[Symbols]:
        return self.language.draw(size, self.random(purpose), range(shortest, self.longest + 1))

    @functools.cached_property
    def seen(self) -> set[Symbols]:
        return set(symbols_in(self.data))

    @functools.cached_property
    def top(self) -> dict[Symbols, float]:
        return self.language.top(self.count, self.longest)

    @functools.cached_property
    def floor(self) -> float:
        """The log probability below which a model does not count as producing a top string.

        It is Yang & Piantadosi's, unless the language itself would come near to failing it.
        """
        least = math.log(min(self.top.values()))
        return FLOOR if least > FLOOR + 1 else least - 5

    @functools.cached_property
    def longer(self) -> list[Symbols]:
        return self.draw(self.tests, "longer", int(self.data.rows.sizes.max()) + 1)

    @functools.cached_property
    def unseen(self) -> list[Symbols]:
        drawn = self.draw(DRAWS_A_TEST * self.tests, "unseen")
        return [each for each in drawn if each not in self.seen][: self.tests] or self.longer

    @functools.cached_property
    def bars(self) -> dict[Symbols, float]:
        """The log probability that the language gives each unseen or longer string."""
        strings = self.unseen + self.longer
        chances = zip(strings, self.language.least_chances(strings), strict=True)
        return {string: math.log(chance) if chance else -math.inf for string, chance in chances}

    @functools.cached_property
    def near_misses(self) -> list[tuple[Symbols, Symbols]]:
        """Members, each with a string outside the language that is one edit away."""
        random, members = self.random("edits"), self.draw(self.tests, "members")
        symbols = sorted({*self.language.alphabet} & {*self.data.alphabet})
        edits = [[_edit(each, symbols, random) for _ in range(EDITS_A_STRING)] for each in members]
        flat = [edit for each in edits for edit in each if edit and edit not in self.seen]
        outside = {s for s, p in zip(flat, self.language.chances(flat), strict=True) if not p}
        outside = {each for each in outside if len(each) <= self.language.reach} or outside
        misses = (next((edit for edit in each if edit in outside), None) for each in edits)
        return [(member, miss) for member, miss in zip(members, misses, strict=True) if miss]


def _edit(string: Symbols, symbols: list[str], random: Random) -> Symbols:
    """Insert, delete or replace a symbol, or swap two neighbours."""
    kind, new = random.randrange(4), random.choice(symbols)
    width = min([0, 1, 1, 2][kind], len(string))
    at = random.randrange(len(string) - width + 1)
    middle = [(new,), (), (new,), string[at : at + width][::-1]][kind]
    return string[:at] + middle + string[at + width :]


@dataclass(frozen=True, eq=False)
class Examinee:
    """One run of a `StringModel`, in terms of symbols rather than their numbers."""

    learner: Any
    state: Any
    data: Strings

    def likely(self, count: int, longest: int) -> list[Symbols]:
        """One more is asked for, as the empty string may take a place."""
        found = self.learner.likely(self.state, self.data, count + 1, longest)
        return spelled(filter(None, found), self.data.alphabet)

    def draw(self, size: int, seed: int, longest: int) -> list[Symbols]:
        found = self.learner.draw(self.state, self.data, size, seed, longest)
        return spelled(found, self.data.alphabet)

    def log_chances(self, strings: Iterable[Symbols]) -> dict[Symbols, float]:
        """A string with an unknown symbol is impossible, unless the model has `RARE` for that."""
        number = {symbol: place for place, symbol in enumerate(self.data.alphabet)}
        found, rare = dict.fromkeys(strings, -math.inf), number.get(RARE, -1)
        rows = {string: [number.get(symbol, rare) for symbol in string] for string in found}
        for is_short in True, False:  # The many short strings need not be padded like the longest.
            group = [s for s, row in rows.items() if (len(s) < SHORT) == is_short and -1 not in row]
            if not group:
                continue
            filler = [[0]] * (bucket(len(group), 256) - len(group))  # To share compiled code.
            numbered = Ragged.from_lists([rows[string] for string in group] + filler)
            query = self.learner.encode_strings(self.data, numbered)
            values = np.asarray(predicted(self.learner, self.state, query))[: len(group)]
            if (wrong := ~(values < np.inf)).any():
                raise LearningError(
                    f"{type(self.learner).__name__} gives the string "
                    f"{self.data.separator.join(group[wrong.argmax()])!r} no defined probability."
                )
            found.update(zip(group, values.tolist(), strict=True))
        return found
