"""Each kind of job from Python and from the command line, on simulated input of two sizes."""

import functools
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

import nevidence as ne
from benchmarks.measure import Row, once, python, seconds

RANDOM = np.random.default_rng(2027)
WORDS = ["".join(RANDOM.choice([*"abdeiklmnoprstu"], n)) for n in RANDOM.integers(2, 8, 5000)]
ZIPF = (ranks := 1 / np.arange(1, len(WORDS) + 1)) / ranks.sum()


def prose(lines: int, words: int) -> str:
    return "\n".join(map(" ".join, RANDOM.choice(WORDS, (lines, words), p=ZIPF)))


def design(items: int) -> str:
    rows = (f"i{i},{prose(1, 4)},{'no' if i % 3 else 'yes'},6" for i in range(items))
    return "\n".join(["item,sentence,label,count", *rows])


def phases(trials: int) -> str:
    return f"group,one,two\nblocked,!{trials // 2}A>(US)/{trials // 4}C,{trials // 4}AB>(US)"


def tallies(people: int) -> str:
    seen = RANDOM.integers(11, size=people * 10)
    made = RANDOM.binomial(10, RANDOM.beta(seen + 1, 11 - seen))
    rows = (f"p{i // 10},{x},{y}" for i, (x, y) in enumerate(zip(seen, made, strict=True)))
    return "\n".join(["participant,observed,produced", *rows])


def examples(rows: int) -> str:
    points = RANDOM.normal(size=(rows, 3)).round(3)
    return "\n".join(["a,b,c,label", *(f"{a},{b},{c},{a * b > c}" for a, b, c in points)])


def reber(strings: int) -> str:
    sample = ne.formal_language("Reber").sample(strings, 7)
    return "\n".join(np.repeat([*map(sample.spell, sample.tuples)], sample.counts))


class Job(NamedTuple):
    name: str
    size: int
    file: str
    make: Callable[[int], str]
    command: str
    call: Callable[[Path], Any]


def learned(read: Callable[..., Any], learner: Any) -> Callable[[Path], Any]:
    return lambda path: ne.learn(read(path), learner).results


JOBS = [
    Job(
        "A design of {} items, 1,000 seeds",
        20,
        "design.csv",
        design,
        "task=design task.path={} representation=grammaticality_first",
        lambda path: ne.simulate(ne.read_design(path), ne.GrammaticalityFirst(), ne.DeltaRule()),
    ),
    Job(
        "The delta rule on a text of {} words",
        100_000,
        "text.txt",
        lambda words: prose(words // 10, 10),
        "task=text task.path={}",
        lambda path: ne.train(ne.LetterNgrams()(ne.read_text(path)), ne.DeltaRule()),
    ),
    Job(
        "Conditioning, {} trials, 1,000 seeds",
        100,
        "phases.csv",
        phases,
        "task=phased task.path={}",
        lambda path: ne.condition(ne.read_phases(path), ne.Elemental(), ne.DeltaRule()),
    ),
    Job(
        "Fitting {} participants",
        50,
        "responses.csv",
        tallies,
        "model=frequencies responses={}",
        lambda path: ne.fit(ne.Frequencies(), path, ["alpha"]),
    ),
    Job(
        "Unigram segmentation of {} utterances, 200 sweeps",
        2000,
        "speech.txt",
        functools.partial(prose, words=4),
        "task=utterances task.path={} learner.sweeps=200",
        learned(ne.read_utterances, ne.UnigramSegmenter(sweeps=200)),
    ),
    Job(
        "20 topics of {} documents, 100 sweeps",
        300,
        "documents.txt",
        functools.partial(prose, words=100),
        "task=documents task.path={} learner.sweeps=100",
        learned(ne.read_documents, ne.TopicModel(sweeps=100)),
    ),
    Job(
        "A network on {} examples, 200 epochs",
        1000,
        "examples.csv",
        examples,
        "task=examples task.path={}",
        learned(ne.read_examples, ne.Supervised()),
    ),
    Job(
        "Trigrams of {} sentences",
        10_000,
        "sentences.txt",
        functools.partial(prose, words=10),
        "task=strings task.path={}",
        learned(ne.read_strings, ne.Ngram()),
    ),
    Job(
        "An LSTM on {} strings, 100 epochs",
        100,
        "strings.txt",
        reber,
        "task=strings task.path={} learner=sequence_predictor",
        learned(ne.read_strings, ne.SequencePredictor()),
    ),
    Job(
        "Grammar induction from {} strings",
        100,
        "strings.txt",
        reber,
        "task=strings task.path={} learner=grammar_induction",
        learned(ne.read_strings, ne.GrammarInduction()),
    ),
]


def run() -> Iterator[Row]:
    for job in JOBS:
        for size in job.size, 10 * job.size:
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, job.file)).write_text(job.make(size))
                jax.clear_caches()
                calls = [seconds(once(functools.partial(job.call, path))) for _ in "12"]
                command = [each.format(path) for each in job.command.split()]
                command = ["-m", "nevidence", *command, f"hydra.run.dir={folder}/out"]
                runs = [python(*command, JAX_COMPILATION_CACHE_DIR=f"{folder}/jax") for _ in "12"]
            times = " / ".join(seconds(each.seconds) for each in runs)
            about = f"Python {' / '.join(calls)}; command {times}, {runs[0].gigabytes:.2f} GB"
            yield Row(job.name.format(f"{size:,}") + ", cold / warm", about)
