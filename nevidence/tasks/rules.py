"""Weighted rules: their checks, and the normal form that parsing and sampling work on."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from jaxtyping import Float

from nevidence.errors import InputError, listing

Body: TypeAlias = tuple[int | str, ...]
"""Nonterminals by number, where 0 is the start, and terminals as text."""

MAX_MEAN_STEPS = 10_000
MAX_NORMAL_RULES = 200_000
LEAST_NOT_EMPTY = 1e-8


class Rule(NamedTuple):
    head: int
    body: Body
    chance: float


def check_rules(rules: Sequence[Rule], names: Sequence[str], places: Sequence[str]) -> None:
    """Refuse useless nonterminals, and derivations that do not end.

    Derivations have a finite mean length if the matrix of the number of each nonterminal that
    another is expected to rewrite to has a spectral radius below 1. Above 1, some never end.

    Args:
        names: Each nonterminal's name.
        places: Where each one's first rule stands.
    """

    def refuse(wrong: Sequence[int], why: str) -> None:
        if len(wrong):
            raise InputError(f"{places[wrong[0]]}: {listing(names[i] for i in wrong)} {why}.")

    everyone, children = set(range(len(names))), _matrix(rules, len(names), lambda body: body)
    unreached = np.flatnonzero(~_reaches(children)[0]).tolist()
    refuse(unreached, f"cannot be reached from the start, {names[0]!r}")
    refuse(sorted(everyone - _ending(rules)), "can never be rewritten to terminals alone")
    if not any(isinstance(symbol, str) for rule in rules for symbol in rule.body):
        refuse([0], "derives only the empty string")
    radius = np.abs(np.linalg.eigvals(children)).max()
    advice = "Give the rules that recurse less weight"
    if radius > 1 + 1e-6:
        lost = 1 - _total(rules, len(names))[0]
        refuse([0], f"is improper: about {lost:.2g} of its derivations never end. {advice}")
    if radius > 1 - 1e-9 or np.linalg.inv(np.eye(len(names)) - children)[0].sum() > MAX_MEAN_STEPS:
        refuse(
            [0],
            f"is at or near improper: derivations average over {MAX_MEAN_STEPS:,} steps. {advice}",
        )


def normal_form(rules: Sequence[Rule], size: int, name: str) -> list[Rule]:
    """Rules for the same distribution, given that the string is not empty.

    No body is empty, or one nonterminal alone.
    """

    def check_size(count: int) -> None:
        if count > MAX_NORMAL_RULES:
            raise InputError(
                f"{name} is over the limit of {MAX_NORMAL_RULES:,} rules, once those that rewrite "
                "to nothing or to one nonterminal are written out."
            )

    silent = [rule for rule in rules if all(isinstance(symbol, int) for symbol in rule.body)]
    optional, empty = _ending(silent), _total(silent, size)
    speakers = [rule.head for rule in rules if any(isinstance(each, str) for each in rule.body)]
    speaks = _reaches(_matrix(rules, size, lambda body: body))[:, speakers].sum(1) > 0
    filled = np.where(speaks, 1 - empty, 0)
    if filled[speaks].min() < LEAST_NOT_EMPTY:  # Rounding would swamp it.
        raise InputError(
            f"{name}: a nonterminal derives anything but the empty string with a probability "
            f"below {LEAST_NOT_EMPTY:g}. Give its empty rules less weight."
        )

    def forms(symbol: int | str) -> list[tuple[Body, float]]:
        if isinstance(symbol, str) or symbol not in optional:
            return [((symbol,), 1.0)]
        if not speaks[symbol]:
            return [((), 1.0)]
        return [((), empty[symbol]), ((symbol,), filled[symbol])]

    check_size(sum(2 ** sum(symbol in optional for symbol in rule.body) for rule in rules))
    units, others = [], defaultdict(list)
    for head, body, chance in (rule for rule in rules if speaks[rule.head]):
        for parts in itertools.product(*map(forms, body)):
            kept = tuple(symbol for part, _ in parts for symbol in part)
            rule = Rule(head, kept, chance * math.prod(p for _, p in parts) / filled[head])
            if len(kept) == 1 and isinstance(kept[0], int):
                units.append(rule)
            elif kept:
                others[head].append(rule)
    chains = closure(units, size)
    check_size(sum(len(others[end]) for ends in chains for end in ends))
    merged: dict[tuple[int, Body], float] = defaultdict(float)
    for head, ends in enumerate(chains):
        for end, weight in ends.items():
            for rule in others[end]:
                merged[head, rule.body] += float(weight * rule.chance)
    return [Rule(head, body, chance) for (head, body), chance in merged.items()]


def closure(rules: Sequence[Rule], size: int) -> list[dict[int, float]]:
    """For each nonterminal, the summed weight of all chains of first symbols that reach another."""
    first = _matrix(rules, size, lambda body: body[:1])
    sums = np.linalg.inv(np.eye(size) - first)
    return [
        dict(zip(np.flatnonzero(reached).tolist(), row[reached].tolist(), strict=True))
        for row, reached in zip(sums, _reaches(first), strict=True)
    ]


def _matrix(
    rules: Sequence[Rule], size: int, part: Callable[[Body], Body]
) -> Float[np.ndarray, "head child"]:
    matrix = np.zeros((size, size))
    for head, body, chance in rules:
        for symbol in part(body):
            if isinstance(symbol, int):
                matrix[head, symbol] += chance
    return matrix


def _reaches(matrix: Float[np.ndarray, "head child"]) -> np.ndarray:
    reached = (matrix > 0) | np.eye(len(matrix), dtype=bool)
    for _ in range(len(matrix).bit_length()):
        reached = reached.astype(np.float32) @ reached.astype(np.float32) > 0
    return reached


def _ending(rules: Sequence[Rule]) -> set[int]:
    """The nonterminals that have a derivation which ends."""
    needs = [(rule.head, {each for each in rule.body if isinstance(each, int)}) for rule in rules]
    found: set[int] = set()
    while more := {head for head, need in needs if head not in found and need <= found}:
        found |= more
    return found


def _total(rules: Sequence[Rule], size: int) -> Float[np.ndarray, " head"]:
    """Each nonterminal's probability of ending by these rules: the least fixed point."""
    heads = np.array([rule.head for rule in rules])
    chances = np.array([rule.chance for rule in rules])
    # The last place holds a 1, which stands for the terminals and keeps every body non-empty.
    bodies = [[size, *(each for each in rule.body if isinstance(each, int))] for rule in rules]
    flat, starts = np.array([*itertools.chain(*bodies)]), np.cumsum([0, *map(len, bodies)])[:-1]
    total: np.ndarray = np.zeros(size)
    for _ in range(MAX_MEAN_STEPS if rules else 0):
        products = np.multiply.reduceat(np.append(total, 1)[flat], starts)
        last, total = total, np.bincount(heads, chances * products, size)
        if np.allclose(last, total, rtol=1e-15, atol=0):
            break
    return total
