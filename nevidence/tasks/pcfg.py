"""The language of a probabilistic context-free grammar."""

import functools
import heapq
import itertools
import math
from collections.abc import Sequence
from random import Random
from typing import Any

import numpy as np

from nevidence.errors import InputError
from nevidence.tasks.lines import symbols_of
from nevidence.tasks.parsing import Parser
from nevidence.tasks.rules import Body, Rule, normal_form
from nevidence.tasks.string_sets import TIE, Language, Symbols, ranked

BEAM = 2_000
MAX_SYMBOLS = 100_000_000


class Grammar(Language):
    """P(string) = the sum, over its derivations, of the product of their rules' probabilities.

    Make one with `read_grammar`. If it can derive the empty string, the others share that mass.
    """

    def __init__(
        self, name: str, rules: Sequence[Rule], size: int, kind: str | None = None
    ) -> None:
        self.name, self.kind = name, kind
        self.alphabet = sorted({s for rule in rules for s in rule.body if isinstance(s, str)})
        self.separator = " " * any(len(symbols_of(each, "")) > 1 for each in self.alphabet)
        self.rules = normal_form(rules, size, name)
        self.parser = Parser(self.rules, size)
        self.by_head: list[list[Rule]] = [[] for _ in range(size)]
        for rule in self.rules:
            self.by_head[rule.head].append(rule)

    def chances(self, strings: Sequence[Symbols]) -> list[float]:
        found, chart = {}, self.parser.start
        last: Symbols = ()
        for string in sorted(set(strings)):
            shared = 0
            while shared < min(len(chart) - 1, len(string)) and string[shared] == last[shared]:
                shared += 1
            chart, last = chart[: shared + 1], string
            while len(chart) <= len(string) and (chart[-1].waiting or len(chart) == 1):
                chart += (self.parser.extend(chart, string[len(chart) - 1]),)
            found[string] = chart[-1].whole if len(chart) > len(string) else 0.0
        return [found[string] for string in strings]

    def top(self, count: int, longest: int) -> dict[Symbols, float]:
        """Extend every prefix that is as probable as the last of the best strings so far.

        This is exact unless more than `BEAM` such prefixes have one length. The best then go on.
        """
        best: dict[Symbols, float] = {}
        charts: dict[Symbols, Any] = {(): self.parser.start}
        for _ in range(longest):
            least = min(best.values()) * (1 - TIE) if len(best) == count else 0
            options = (
                (-chance, prefix, symbol)
                for prefix, chart in charts.items()
                for symbol, chance in self.parser.continuations(chart).items()
                if chance > least
            )
            charts = {
                (*prefix, symbol): (*charts[prefix], self.parser.extend(charts[prefix], symbol))
                for _, prefix, symbol in heapq.nsmallest(BEAM, options)
            }
            best |= {string: chart[-1].whole for string, chart in charts.items() if chart[-1].whole}
            order = ranked({string: math.log(chance) for string, chance in best.items()})
            best = {string: best[string] for string in order[:count]}
            if not charts:
                break
        return best

    def draw(self, size: int, random: Random, lengths: range | None = None) -> list[Symbols]:
        if lengths is not None:
            return self._draw_of_length(size, random, lengths)
        bodies = [[rule.body[::-1] for rule in rules] for rules in self.by_head]
        sums = [[*itertools.accumulate(rule.chance for rule in rules)] for rules in self.by_head]
        strings, symbols = [], 0
        for _ in range(size):
            stack: list[int | str] = [0]
            string = []
            while stack:
                if isinstance(symbol := stack.pop(), str):
                    string.append(symbol)
                else:
                    stack += random.choices(bodies[symbol], cum_weights=sums[symbol])[0]
                if symbols + len(string) + len(stack) > MAX_SYMBOLS:
                    raise InputError(
                        f"{size:,} strings of {self.name} are over the limit of {MAX_SYMBOLS:,} "
                        "symbols."
                    )
            strings.append(tuple(string))
            symbols += len(string)
        return strings

    def _draw_of_length(self, size: int, random: Random, lengths: range) -> list[Symbols]:
        """Choose a length, and then rules and splits by their chances of yielding that length."""
        yields = self._yields(lengths.stop)
        if not (weights := yields[(0,)][lengths.start :]).any():
            return []

        @functools.cache
        def options(body: Body, length: int) -> tuple[list[Any], list[float]]:
            ways: list[Any]
            if len(body) > 1:
                ways = [((body[1:], length - i), (body[:1], i)) for i in range(1, length)]
                chances = yields[body[:1]][1:length] * yields[body[1:]][length - 1 : 0 : -1]
            else:
                rules = self.by_head[int(body[0])]
                ways = [((rule.body, length),) for rule in rules]
                chances = np.array([rule.chance * yields[rule.body][length] for rule in rules])
            return ways, chances.cumsum().tolist()

        strings = []
        for length in random.choices(lengths, weights.tolist(), k=size):
            stack: list[tuple[Body, int]] = [((0,), length)]
            string = []
            while stack:
                body, length = stack.pop()
                if len(body) == 1 and isinstance(body[0], str):
                    string.append(body[0])
                else:
                    ways, sums = options(body, length)
                    stack += random.choices(ways, cum_weights=sums)[0]
            strings.append(tuple(string))
        return strings

    def _yields(self, stop: int) -> dict[Body, np.ndarray]:
        """The probability of each length below `stop`, for each symbol and each end of a body."""
        size = len(self.by_head)
        singles: list[Body] = [(symbol,) for symbol in [*range(size), *self.alphabet]]
        ends = {rule.body[i:]: None for rule in self.rules for i in range(len(rule.body) - 1)}
        place = {body: row for row, body in enumerate([*singles, *ends])}
        first, rest = [place[end[:1]] for end in ends], [place[end[1:]] for end in ends]
        heads, bodies, chances = zip(*self.rules, strict=True)
        rows, table = [place[body] for body in bodies], np.zeros((len(place), stop))
        table[size : len(singles), 1:2] = 1
        for n in range(1, stop):
            table[len(singles) :, n] = (table[first, 1:n] * table[rest, n - 1 : 0 : -1]).sum(1)
            table[:size, n] = np.bincount(heads, table[rows, n] * chances, size)
        return dict(zip(place, table, strict=True))
