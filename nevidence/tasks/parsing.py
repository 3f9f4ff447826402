"""Earley's parser with probabilities, after Stolcke (1995), for rules in normal form."""

import heapq
import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from nevidence.tasks.rules import Body, Rule, closure

Items: TypeAlias = dict[tuple[int, Body, int], float]
"""The probability of what a rule has covered so far, by its head, remaining body and origin."""


@dataclass(frozen=True, slots=True)
class Column:
    """What is known after a prefix.

    Attributes:
        waiting: The rules under way, by the symbol that each needs next.
        expected: The probability of the prefix with each nonterminal beginning right after it.
        whole: The probability of the prefix as a whole string.
    """

    waiting: dict[int | str, Items]
    expected: dict[int, float]
    whole: float


Chart: TypeAlias = tuple[Column, ...]


class Parser:
    """Extends a chart by one symbol at a time, so that strings share their prefixes' work."""

    def __init__(self, rules: Sequence[Rule], size: int) -> None:
        self.corners = closure(rules, size)
        self.starting: dict[int | str, list[Rule]] = defaultdict(list)
        self.first_terminals: list[list[tuple[str, float]]] = [[] for _ in range(size)]
        for rule in rules:
            self.starting[rule.body[0]].append(rule)
            if isinstance(rule.body[0], str):
                self.first_terminals[rule.head].append((rule.body[0], rule.chance))
        self.start: Chart = (Column({}, self.corners[0], 0.0),)

    def extend(self, chart: Chart, symbol: str) -> Column:
        waiting: dict[int | str, Items] = {}
        finished: dict[tuple[int, int], float] = {}
        latest_first: list[tuple[int, int]] = []

        def add(head: int, rest: Body, origin: int, chance: float) -> None:
            if rest:
                items, key = waiting.setdefault(rest[0], {}), (head, rest, origin)
                items[key] = items.get(key, 0.0) + chance
                return
            if (span := (-origin, head)) not in finished:
                heapq.heappush(latest_first, span)
            finished[span] = finished.get(span, 0.0) + chance

        def found(symbol: int | str, start: int, inside: float) -> None:
            for (head, rest, origin), chance in chart[start].waiting.get(symbol, {}).items():
                add(head, rest[1:], origin, chance * inside)
            for head, body, chance in self.starting.get(symbol, ()):
                if head in chart[start].expected:
                    add(head, body[1:], start, chance * inside)

        found(symbol, len(chart) - 1, 1.0)
        while latest_first:  # A span only finishes longer ones, so its sum is complete by now.
            span = heapq.heappop(latest_first)
            found(span[1], -span[0], finished[span])
        expected: dict[int, float] = defaultdict(float)
        for needed, items in waiting.items():
            if isinstance(needed, int):
                forward = _forward(chart, items)
                for corner, weight in self.corners[needed].items():
                    expected[corner] += forward * weight
        whole = max(finished[0, 0], sys.float_info.min) if (0, 0) in finished else 0.0
        return Column(waiting, dict(expected), whole)

    def continuations(self, chart: Chart) -> dict[str, float]:
        """For each next symbol, the probability of all strings that begin with the prefix so."""
        chances: dict[str, float] = defaultdict(float)
        for needed, items in chart[-1].waiting.items():
            if isinstance(needed, str):
                chances[needed] += _forward(chart, items)
        for head, forward in chart[-1].expected.items():
            for symbol, chance in self.first_terminals[head]:
                chances[symbol] += forward * chance
        return chances


def _forward(chart: Chart, items: Items) -> float:
    return sum([chart[origin].expected[head] * p for (head, _, origin), p in items.items()])
