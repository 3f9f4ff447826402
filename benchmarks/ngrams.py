"""Trigrams of the English novels' words and characters, beside NLTK on the same lists."""

import itertools
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

import nevidence as ne
from benchmarks.measure import DATA, Row, python, race, seconds, warm
from nevidence.tasks.tables import open_text

NOVELS = DATA / "english_novels"
ORDER, TOLERANCE = 3, 1e-5
PEER_SECONDS = 3
PEERS = {
    "none": "MLE",
    "lidstone": "Laplace",
    "witten_bell": "WittenBellInterpolated",
    "absolute_discounting": "AbsoluteDiscountingInterpolated",
    "kneser_ney": "KneserNeyInterpolated",
}
TRAIN = "import sys, nevidence as ne; ne.learn(ne.read_strings(sys.argv[1]), ne.Ngram()).results"


def run() -> Iterator[Row]:
    if not NOVELS.is_dir():
        print("The novels are absent: set NEVIDENCE_DATA to the data's folder.", file=sys.stderr)
        return
    words = sentences()
    corpora = {"words": words, "characters": [line.replace(" ", "_") for line in words]}
    yield from compare("words", words)
    yield from compare("characters", corpora["characters"][::5])  # About as many symbols.
    for unit, lines in corpora.items():
        yield memory(unit, lines)


def sentences() -> list[str]:
    """A word is a run of letters, in lower case."""
    lines = []
    for path in sorted(NOVELS.glob("*.txt.gz")):
        with open_text(path) as file:
            pieces = re.split("[.!?]", file.read().lower())
        lines += [" ".join(re.findall("[a-z]+", piece)) for piece in pieces]
    return [line for line in lines if line]


def compare(unit: str, lines: list[str]) -> Iterator[Row]:
    """Train on nine sentences in ten. Score those of the rest that have no new symbol."""
    from nltk import lm

    split: Callable[[str], list[str]] = str.split if unit == "words" else list
    train = [line for number, line in enumerate(lines) if number % 10]
    known = {symbol for line in train for symbol in split(line)}
    test = [line for line in lines[::10] if known.issuperset(split(line))]
    size, tested = (sum(len(split(line)) for line in part) for part in (train, test))

    def windows(line: str) -> Iterator[tuple[str, ...]]:
        """Our padding. The mark is not in NLTK's vocabulary, and so takes the place of <UNK>."""
        marked = ["#"] * (ORDER - 1) + split(line) + ["#"]
        return zip(*(marked[first:] for first in range(ORDER)), strict=False)

    start, counted = time.perf_counter(), lm.MLE(ORDER)
    grams = ((each[cut:] for each in windows(line) for cut in range(ORDER)) for line in train)
    counted.fit(grams, (symbol for line in train for symbol in split(line)))
    theirs = time.perf_counter() - start

    jax.clear_caches()
    start = time.perf_counter()
    data = ne.learn(ne.read_strings(train), ne.Ngram(ORDER)).data
    ours = time.perf_counter() - start
    yield race(f"Trigrams of {size:,} {unit}: read, compile and train", ours, "NLTK", theirs, 10)

    for smoothing, name in PEERS.items():
        extra = {"discount": 0.75} if smoothing == "kneser_ney" else {}
        peer = getattr(lm, name)(ORDER, vocabulary=counted.vocab, counter=counted.counts, **extra)
        start, expected, done = time.perf_counter(), [], 0
        for line in test:
            expected.append(sum(peer.logscore(each[-1], each[:-1]) for each in windows(line)))
            done += len(split(line))
            if time.perf_counter() - start > PEER_SECONDS:
                break
        theirs = (time.perf_counter() - start) * tested / done
        got, first, ours = score(ne.learn(data, ne.Ngram(ORDER, smoothing)), test)
        same = np.allclose(got[: len(expected)], np.log(2) * np.array(expected), TOLERANCE, 0)
        job = (
            f"Score {tested:,} {unit}, {smoothing} (first call {seconds(first)}); "
            f"{'equal' if same else 'NOT equal'} on {len(expected):,} sentences"
        )
        row = race(job, ours, "NLTK" + ", scaled" * (done < tested), theirs, 10)
        yield row._replace(met=row.met and bool(same))


def score(learned: Any, lines: list[str]) -> tuple[np.ndarray, float, float]:
    """Log probabilities, and the time for them with compilation and without."""
    start = time.perf_counter()
    got = learned.predict(lines).to_numpy()[0]
    return got, time.perf_counter() - start, warm(lambda: learned.predict(lines), 0.3)


def memory(unit: str, lines: list[str]) -> Row:
    """Each further copy has the words in a new random order, so that it brings new trigrams."""
    random, found, gap = np.random.default_rng(0), [], " " if unit == "words" else "_"
    words = np.array(gap.join(lines).split(gap), object)
    edges = np.cumsum([0, *(line.count(gap) + 1 for line in lines)]).tolist()
    with tempfile.TemporaryDirectory() as folder, Path(folder, "novels.txt").open("w") as file:
        for copy in range(1, 11):
            order = (words if copy == 1 else random.permutation(words)).tolist()
            file.writelines(gap.join(order[a:b]) + "\n" for a, b in itertools.pairwise(edges))
            if copy in (1, 10):
                file.flush()
                found.append(python("-c", TRAIN, file.name))
    shown = " and ".join(f"{each.gigabytes:.2f} GB in {seconds(each.seconds)}" for each in found)
    return Row(f"A process that trains on and scores the novels' {unit}, once and ten times", shown)
