"""The formal and artificial languages of Yang & Piantadosi (2022), and a user's own."""

import itertools
from collections.abc import Sequence
from pathlib import Path
from random import Random
from typing import Any

from nevidence.errors import InputError, listing
from nevidence.tasks.grammars import read_grammar
from nevidence.tasks.responses import find_data, read_responses
from nevidence.tasks.string_sets import Attested, Language, Symbols
from nevidence.tasks.strings import Strings, read_strings
from nevidence.tasks.tables import PathLike

FOLDER = "formal_languages/languages"
WITHHELD = {"axB", "Axb", "sxn", "aXb", "AXn", "sXB", "acn", "AcB", "scb"}
CORES = [core for core in itertools.product("aAs", "xXc", "bBn") if "".join(core) not in WITHHELD]
CLAUSES = "S -> '!' C | C; C -> v NP | 'V' NP NP; NP -> "

GRAMMARS = {
    "An": "S -> a S [2] | a",
    "AnBn": "S -> a S b [2] | a b",
    "AnB2n": "S -> a S b b [2] | a b b",
    "AnCBn": "S -> a S b [2] | a c b",
    "AnABAn": "S -> a S a b a [2] | a a b a",
    "GoldenMean": "S -> a T [2] | b S [2] | a | b; T -> b S [2] | b",
    "Milne": "S -> a D c G f End; D -> d | ε; G -> g | ε; End -> [2] | c | c g",
    "Dyck": "S -> ( S ) | ( ) S | ( )",
    "Saffran": "S -> W S [2] | W; W -> t p r | g l b | 'B' d k | 'P D T'",
    "Elman": "S -> W S [2] | W; W -> b a a | d i i | g u u u",
    "Reber": "S -> T 1 | V 3; 1 -> P 1 | T 2; 2 -> X 3 | 'S'; 3 -> X 3 | V 4; 4 -> P 2 | 'S'",
    **{f"Gomez{n}": f"S -> a X d | b X e; X -> {'|'.join('1234567890wx'[:n])}" for n in (2, 6, 12)},
    "NewportAslin": "S -> b X t | g X d | p X r | k X u | l X i; X -> 1 | 2 | 3 | 4",
    "MorganNewport": "S -> AP BP | AP BP CP; AP -> A | A D; BP -> E | CP F; CP -> C | C D",
    "MorganMeierNewport": "S -> AP BP | AP BP CP; AP -> o 'A' | o 'A D'; "
    "BP -> u 'E' | a CP 'F'; CP -> i 'C' | i 'C D'",
    **{f"HudsonKamNewport{n}": f"{CLAUSES}n d [{n}] | n [{100 - n}]" for n in (45, 60, 75)},
    "HudsonKamNewport100": f"{CLAUSES}n d | n 'D'",
    "Braine66": "S -> A [6] | PQ [3] | PQ A [2] | A PQ; A -> f b d | f r g | f k | f n; "
    "PQ -> 'G' P Q; P -> m | y | l; Q -> s | e | w",
    "Man": "S -> a | a m | a n | m a n | m a m",
    "ReederNewportAslin": "S -> Before Core After; Before -> [2] | q | 'Q'; "
    f"After -> [2] | r | 'R'; Core -> {' | '.join(repr(' '.join(core)) for core in CORES)}",
    "English": "S -> NP VP; NP -> d AP n | d n | n | NP PP [.5]; AP -> a AP | a [5]; "
    "VP -> v | v NP | v t S | VP PP [.5]; PP -> p NP",
}

# The narrowest class of each set of strings, which is not always that of its grammar or name.
# "English" is (NP vt)* NP v NP? (p NP)*; XY is all strings but a, b, aa and bb; and ApBApp and
# AsBAsp repeat one block b a^m any number of times, with the same m, as PullumR does its block.
CLASSES = {
    "regular": "AAA AAAA AB ABA ABB ABaaaAB ABn ABnUBAn An AnBm AnUBn ApBAp BerwickPilato Braine66 "
    "CountA2 CountAEven Elman English Even GoldenMean Gomez2 Gomez6 Gomez12 HudsonKamNewport45 "
    "HudsonKamNewport60 HudsonKamNewport75 HudsonKamNewport100 Man Milne MorganMeierNewport "
    "MorganNewport NewportAslin Reber ReederNewportAslin Saffran XY aABb",
    "context-free": "ABAnBn ABnABAn AnABAn AnABn AnB2n AnBk AnBmA2n AnBmCm AnBmCmAn AnBmCn "
    "AnBmCnpm AnBn AnCBn AnUAnBn Bach2 Dyck Unequal XXR XXRI",
    "beyond": "A2en ABnen An2 AnB2nC3n AnBmAnBm AnBmAnBmCCC AnBmCnDm AnBmCnm AnBnC2n AnBnCn "
    "AnBnCnDn AnBnCnDnEn AnBnp1Cnp2 ApBApp AsBAsp Bach3 ChineseNumeral Count Fibo PullumR "
    "WeW XX XXI XXX",
}
KINDS = {name: kind for kind, names in CLASSES.items() for name in names.split()}


class AnBnCn(Language):
    """a^n b^n c^n, with P(n) = (2/3)^(n-1) / 3. It has no context-free grammar."""

    def __init__(self) -> None:
        self.name, self.alphabet, self.kind = "AnBnCn", [*"abc"], KINDS["AnBnCn"]
        self.runs = read_grammar(GRAMMARS["An"])

    def chances(self, strings: Sequence[Symbols]) -> list[float]:
        runs = [("a",) * (len(string) // 3) for string in strings]
        found = zip(strings, runs, self.runs.chances(runs), strict=True)
        return [chance * (string == _tripled(run)) for string, run, chance in found]

    def draw(self, size: int, random: Random, lengths: range | None = None) -> list[Symbols]:
        thirds = lengths and range(-(-lengths.start // 3), -(-lengths.stop // 3))
        return [*map(_tripled, self.runs.draw(size, random, thirds))]

    def top(self, count: int, longest: int) -> dict[Symbols, float]:
        return {_tripled(run): p for run, p in self.runs.top(count, longest // 3).items()}


def _tripled(run: Symbols) -> Symbols:
    return tuple(symbol for symbol in "abc" for _ in run)


def language_names(data_dir: PathLike | None = None, every: bool = False) -> dict[str, str | None]:
    """The names that `formal_language` knows, each with its class, or None if that is unknown.

    With `every`, also those of Yang & Piantadosi's languages whose samples are not in `data_dir`.
    """
    folder = find_data(data_dir, FOLDER)
    files = (
        [path.name.removesuffix(".tsv.gz") for path in folder.glob("*.tsv.gz")] if folder else []
    )
    names = {*(KINDS if every else GRAMMARS), "AnBnCn", *files}
    return {name: KINDS.get(name) for name in sorted(names)}


def formal_language(name: str, data_dir: PathLike | None = None) -> Language:
    """One of Yang & Piantadosi's languages, by its name in any letter case.

    Args:
        data_dir: A folder with `formal_languages/languages/`. A language that is not built in is
            then represented by its largest sample there.
    """
    names = {each.lower(): each for each in language_names(data_dir)}
    if (found := names.get(str(name).lower())) is None:
        more = "" if data_dir else " Others need data_dir."
        raise InputError(
            f"There is no language {name!r} among {listing(names.values(), 99)}.{more}"
        )
    if found == "AnBnCn":
        return AnBnCn()
    if found in GRAMMARS:
        grammar = read_grammar(GRAMMARS[found], found)
        grammar.kind = KINDS[found]
        return grammar
    return largest_sample(Path(str(data_dir), FOLDER, f"{found}.tsv.gz").expanduser())


def largest_sample(path: Path) -> Attested:
    table, name = read_responses(path, ["sample_size", "string"]), path.name.split(".")[0]
    size = int(table.numbers("sample_size", 1, whole=True).max())
    return Attested(read_strings(table.cells, "", sample_size=size), name, KINDS.get(name))


def choose_language(
    name: str | None = None,
    grammar: Any = None,
    reference: Any = None,
    data_dir: PathLike | None = None,
    separator: str | None = None,
) -> Language:
    """The language that one of a name, a grammar and some reference strings gives."""
    if sum(each is not None for each in (name, grammar, reference)) != 1:
        raise InputError("Give a language by exactly one of name, grammar and reference.")
    if name is not None:
        return formal_language(name, data_dir)
    return (
        Attested(read_strings(reference, separator)) if grammar is None else read_grammar(grammar)
    )


def sample_language(size: int = 100, seed: int = 0, **which: Any) -> Strings:
    """A sample of `choose_language(**which)`."""
    return choose_language(**which).sample(size, seed)
