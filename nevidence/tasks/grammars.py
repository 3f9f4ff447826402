"""Read a probabilistic context-free grammar as people write one, NLTK's notation included."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from nevidence.errors import InputError
from nevidence.tasks.lines import lines_of
from nevidence.tasks.pcfg import Grammar
from nevidence.tasks.rules import Rule, check_rules

MAX_RULES = 20_000
MAX_NONTERMINALS = 500
MAX_BODY = 100
ARROW = r"(?:-{1,2}>|→|::=)"
TOKEN = re.compile(
    rf"""(?P<comment>\#.*) | (?P<arrow>{ARROW}) | (?P<bar>\|) | (?P<stop>;)
    | (?P<quoted>'[^']*' | "[^"]*" | ‘[^’]*’ | “[^”]*”) | (?P<weight>\[[^\]]*\])
    | (?P<bare>(?!['"‘“])(?:(?!{ARROW})[^\s|;\[\]"])+) | (?P<stray>\S)""",
    re.VERBOSE,
)
NUMBER = r"(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
FORM = "A rule looks like S -> a S b [2] | a b [1], and a comment begins with #."


class Token(NamedTuple):
    kind: str
    text: str
    place: str


class Alternative(NamedTuple):
    head: Token
    body: list[Token]
    weight: float


def read_grammar(source: Any, name: str | None = None) -> Grammar:
    """Read rules such as `S -> a S b [2] | a b [1]`.

    A symbol that has rules is a nonterminal, unless it is in quotes. The first is the start. A
    nonterminal's weights, 1 where none is given, are divided by their sum.

    Args:
        source: A path, the rules as text, or a list of lines.
        name: What results call it. By default, its path.

    Raises:
        InputError: It cannot be read, has an undefined or useless symbol, or is improper.
    """
    if isinstance(source, str) and re.search(f"{ARROW}|\n", source):
        lines = [(at.replace("Item", "Line"), text) for at, text in lines_of(source.split("\n"))]
        return _grammar(lines, name or "The grammar")
    is_path = isinstance(source, str | os.PathLike)
    return _grammar(lines_of(source), name or (str(source) if is_path else "The grammar"))


def _grammar(lines: Iterable[tuple[str, str]], name: str) -> Grammar:
    written: list[Alternative] = []
    start: list[Token] = []
    for tokens in _statements(lines):
        if tokens[0].text == "%start" and len(tokens) == 2:
            start = tokens[1:]
            continue
        written += [each for each in _alternatives(tokens) if each.weight]
        if len(written) > MAX_RULES:
            raise InputError(f"{tokens[0].place}: over the limit of {MAX_RULES:,} rules.")
    if not written:
        raise InputError(f"{name} has no rules. {FORM}")
    places = {each.head.text: each.head.place for each in reversed(written)}
    if start and start[0].text not in places:
        raise InputError(f"{start[0].place}: the start, {start[0].text!r}, has no rules.")
    names = [*dict.fromkeys(token.text for token in start + [each.head for each in written])]
    if len(names) > MAX_NONTERMINALS:
        raise InputError(f"{name} is over the limit of {MAX_NONTERMINALS} nonterminals.")
    _refuse_undefined(written, set(names))
    number = {each: place for place, each in enumerate(names)}
    totals: Any = Counter()
    for each in written:
        totals[each.head.text] += each.weight
    rules = [
        Rule(
            number[head.text],
            tuple(number.get(text, text) if kind == "bare" else text for kind, text, _ in body),
            weight / totals[head.text],
        )
        for head, body, weight in written
    ]
    check_rules(rules, names, [places[each] for each in names])
    return Grammar(name, rules, len(names))


def _statements(lines: Iterable[tuple[str, str]]) -> Iterator[list[Token]]:
    """Each rule's tokens. It goes on past a line ending in \\, or into one that begins with |."""
    tokens: list[Token] = []
    goes_on = False
    for place, line in lines:
        found = [Token(str(m.lastgroup), m[0], place) for m in TOKEN.finditer(line.rstrip("\\"))]
        if not (found := [token for token in found if token.kind != "comment"]):
            continue
        if not goes_on and found[0].kind != "bar":
            found.insert(0, Token("stop", "", place))
        goes_on = line.endswith("\\")
        for token in found:
            if token.kind != "stop":
                tokens.append(token)
            elif tokens:
                yield tokens
                tokens = []
    if tokens:
        yield tokens


def _alternatives(tokens: list[Token]) -> list[Alternative]:
    head, found = tokens[0], []
    if [token.kind for token in tokens[:2]] != ["bare", "arrow"]:
        raise InputError(f"{head.place}: this does not begin with one symbol and an arrow. {FORM}")
    body: list[Token] = []
    weight = None
    for kind, text, place in [*tokens[2:], Token("bar", "", head.place)]:
        if kind == "bar":
            found.append(Alternative(head, body, 1.0 if weight is None else weight))
            body, weight = [], None
        elif kind == "stray":
            raise InputError(f"{place}: the mark {text} is unpaired. As a terminal, quote it.")
        elif kind == "arrow" or weight is not None:
            raise InputError(f"{place}: {text!r} is out of place. {FORM}")
        elif kind == "weight":
            weight = _weight(text, place)
        elif kind == "quoted":
            body += [Token(kind, word, place) for word in text[1:-1].split()]
        elif text.endswith(","):
            raise InputError(f"{place}: {text!r} needs quotes, or | in place of its comma.")
        elif text != "ε":
            body.append(Token(kind, text, place))
        if len(body) > MAX_BODY:
            raise InputError(f"{place}: over the limit of {MAX_BODY} symbols a rule.")
    if not any(each.weight for each in found) and len(found) > 1:
        raise InputError(f"{head.place}: every weight is 0.")
    return found


def _weight(text: str, place: str) -> float:
    if re.fullmatch(rf"\[\s*{NUMBER}\s*(/\s*[1-9]\d*\s*)?\]", text):
        above, _, below = text[1:-1].partition("/")
        if (weight := float(above) / float(below or 1)) == 0 or 1e-30 <= weight <= 1e30:
            return weight
    raise InputError(
        f"{place}: the weight {text} must be 0 or from 1e-30 to 1e30, written like [2], [0.5] or "
        "[1/3]. As terminals, quote the brackets."
    )


def _refuse_undefined(written: list[Alternative], names: set[str]) -> None:
    """A bare symbol with no rules is a terminal, unless all signs say that it was not meant so."""
    tokens = [token for each in written for token in each.body]
    bare = [token for token in tokens if token.kind == "bare" and token.text not in names]
    quoted = {token.text for token in tokens if token.kind == "quoted"} - names
    quotes_words = any(text.isalnum() and not text.isupper() for text in quoted)
    has_small = any(token.text.islower() for token in bare)
    capitals = {each[0].isupper() for each in names}
    unspaced = all(len(each.body) <= 1 for each in written)
    letters = {each for each in names if len(each) == 1 and each.isupper()}
    for _, text, place in bare:
        if unspaced and letters & set(text):
            raise InputError(f"{place}: put spaces between the symbols of {text!r}, or quote it.")
        is_like_name = text[0].isalpha() and text[0].isupper() in capitals
        if is_like_name and (quotes_words or (text.isupper() and has_small)):
            raise InputError(
                f"{place}: {text!r} is undefined: it is written like a nonterminal, but has no "
                "rules. If it is a terminal, put it in quotes."
            )
