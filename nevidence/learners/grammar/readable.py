"""A learned table of rules, as a grammar that people can read."""

from collections import Counter
from typing import Any

import numpy as np

from nevidence.tasks.rules import Body

MOST_WRITTEN_OUT = 3


def plain_rules(counts: Any, alphabet: list[str]) -> dict[int, Counter[Body]]:
    """Each nonterminal's rules and their probabilities, from the start on, without spare ones."""
    root, counts = len(counts) - 1, np.array(counts, float)
    symbols, rules = [*range(root), *alphabet], dict[int, Counter[Body]]()
    for _ in range(root):  # Rounding can leave a trace of a rule whose child has none.
        is_bare = np.flatnonzero(~counts[:-1].any((1, 2)))
        counts[:, is_bare], counts[:, :, is_bare] = 0, 0
    for parent, left, right in np.argwhere(counts > 0).tolist():
        body = (symbols[left],) if right == counts.shape[1] else (symbols[left], symbols[right])
        rules.setdefault(parent, Counter())[body] = (
            counts[parent, left, right] / counts[parent].sum()
        )
    if len(rules[root]) == 1:
        ((root,),) = rules.pop(root)  # type: ignore[assignment]
    while (spare := _spare(rules, root)) is not None:
        options = rules.pop(spare)
        rules = {parent: _written_out(own, spare, options) for parent, own in rules.items()}
    order = [root]
    for parent in order:
        children = (each for body in rules[parent] for each in body if isinstance(each, int))
        order += [each for each in dict.fromkeys(children) if each not in order]
    return {parent: rules[parent] for parent in order}


def written(rules: dict[int, Counter[Body]]) -> list[str]:
    """A line for each nonterminal, as `read_grammar` reads them."""
    names = {parent: f"X{place}" if place else "S" for place, parent in enumerate(rules)}

    def name(symbol: int | str) -> str:
        if isinstance(symbol, str):
            return f'"{symbol}"' if "'" in symbol else f"'{symbol}'"
        return names[symbol]

    def options(own: Counter[Body]) -> str:
        return " | ".join(f"{' '.join(map(name, body))} [{p:.5g}]" for body, p in own.most_common())

    return [f"{names[parent]} -> {options(own)}" for parent, own in rules.items()]


def _spare(rules: dict[int, Counter[Body]], root: int) -> int | None:
    """A nonterminal that only the binary form needs: it has one rule, or a few and one use."""
    uses = Counter(symbol for own in rules.values() for body in own for symbol in body)
    for parent, own in rules.items():
        is_small = len(own) == 1 or (uses[parent] == 1 and len(own) <= MOST_WRITTEN_OUT)
        if is_small and parent != root and not any(parent in body for body in own):
            return parent
    return None


def _written_out(own: Counter[Body], spare: int, options: Counter[Body]) -> Counter[Body]:
    done, waiting = Counter[Body](), [*own.items()]
    for body, chance in waiting:
        if spare in body:
            place = body.index(spare)
            waiting += [
                (body[:place] + new + body[place + 1 :], chance * p) for new, p in options.items()
            ]
        else:
            done[body] += chance
    return done
