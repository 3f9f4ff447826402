"""Which of two labels is the positive one. Their spelling decides, and never their order."""

import contextlib
import re
from collections.abc import Iterable

from nevidence.errors import InputError, listing

POSITIVE = {
    *("grammatical", "acceptable", "yes", "true", "good", "right", "correct", "accept", "accepted"),
    *("legal", "valid", "positive", "pos", "ok", "old", "present", "member", "word", "gram"),
    *("ja", "oui", "sí", "si", "sim", "да", "wahr", "vrai", "richtig"),
}
NEGATIVE = {
    *("ungrammatical", "unacceptable", "no", "false", "bad", "wrong", "incorrect", "reject"),
    *("rejected", "illegal", "invalid", "negative", "neg", "new", "absent", "violation", "foil"),
    *("nein", "nee", "nej", "non", "não", "нет", "falsch", "faux", "*"),
}
PAIRS = ["y n", "j n", "t f", "g u", "g ug", "g ng", "1 0", "1.0 0.0", "1 -1", "+1 -1", "+ -"]
"""Signs that are too short to mean anything alone, the positive one first."""


def positive_first(origin: str, labels: Iterable[str], setting: str = "labels") -> tuple[str, str]:
    """The positive and the negative of two distinct labels, or a demand for `setting`."""
    names = sorted(set(labels))
    if len(names) == 2:
        found = [pair for pair in (names, names[::-1]) if _leads(*map(str.casefold, pair))]
        if len(found) == 1:
            return found[0][0], found[0][1]
    raise InputError(
        f"{origin}: nothing says which of {listing(names)} is the positive label, the one that a "
        f"yes stands for. Name both, that one first, in the setting `{setting}`."
    )


def first_and_second(labels: Iterable[str]) -> tuple[str, str] | None:
    """Two categories in the order that their spelling gives, if any: yes and no, or A and B."""
    first, second = sorted(labels, key=str.casefold)
    with contextlib.suppress(InputError):
        return positive_first("", (first, second))
    is_count = first[:-1] == second[:-1] and (first[-1] + second[-1]).lower() in ("12", "ab")
    return (first, second) if is_count else None


def _leads(one: str, other: str) -> bool:
    negation = rf"(un|in|il|im|ir|non|not|no|a)[ _-]?{re.escape(one)}"
    if len(one) > 2 and re.fullmatch(negation, other):
        return True
    return f"{one} {other}" in PAIRS or one in POSITIVE or other in NEGATIVE
