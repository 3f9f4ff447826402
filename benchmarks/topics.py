"""A topic model's time to tomotopy's held-out perplexity, on the same cores."""

import functools
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np
import pandas as pd

import nevidence as ne
from benchmarks.measure import DATA, Row, once, python, race, warm
from nevidence.engine.devices import cores

FOLDER = DATA / "topic_corpora"
ALPHA, BETA, SEEDS = 0.1, 0.01, 3
GROW = """
import sys, scipy.sparse, nevidence as ne
one = ne.read_documents(sys.argv[1], sys.argv[2])
many = ne.read_documents(scipy.sparse.vstack([one.counts] * int(sys.argv[3])), one.words)
ne.learn(many, ne.TopicModel(100, search=1, sweeps=2))
"""


class Job(NamedTuple):
    name: str
    files: tuple[Path, Path]
    topics: int
    peer_sweeps: int


class PeerRun(NamedTuple):
    """Seconds of training, without loading the documents, and the counts of its last sample."""

    seconds: float
    by_document: np.ndarray
    by_word: np.ndarray

    def means(self) -> list[np.ndarray]:
        """Of theta and of phi."""
        weights = self.by_document + ALPHA, self.by_word + BETA
        return [each / each.sum(1, keepdims=True) for each in weights]


REUTERS = FOLDER / "reuters.ldac", FOLDER / "reuters.tokens"
AP = FOLDER / "ap.ldac.gz", FOLDER / "ap.tokens"
JOBS = [Job("Reuters", REUTERS, 20, 500), Job("AP", AP, 100, 50), Job("AP", AP, 100, 300)]


def run() -> Iterator[Row]:
    if not FOLDER.is_dir():
        print("The news is absent: set NEVIDENCE_DATA to the data's folder.", file=sys.stderr)
        return
    for job in JOBS:
        yield from time_to_perplexity(job)
    sizes = [python("-c", GROW, *AP, times).gigabytes for times in (1, 5, 10)]
    yield Row(
        "Peak memory at 1, 5 and 10 times AP, 100 topics",
        ", ".join(f"{size:.2f}" for size in sizes) + " GB",
        target="linear",
        met=sizes[2] - sizes[0] <= 1.25 * 9 / 4 * (sizes[1] - sizes[0]),
    )


def time_to_perplexity(job: Job) -> Iterator[Row]:
    """Both learn 90% of the tokens. Our sweeps double until they predict the rest as well."""
    whole = ne.read_documents(*job.files)
    held = whole.counts.copy()
    held.data = np.random.default_rng(0).binomial(held.data, 0.1)
    documents, tested = ne.read_documents(whole.counts - held, whole.words), held.tocoo()

    def perplexity(theta: np.ndarray, phi: np.ndarray) -> float:
        chances = (np.asarray(theta)[tested.row] * np.asarray(phi).T[tested.col]).sum(1)
        return np.exp(-np.average(np.log(chances), weights=tested.data))

    runs = [peer(documents, job, cores(), seed) for seed in range(SEEDS)]
    theirs, level = np.median([(run.seconds, perplexity(*run.means())) for run in runs], axis=0)
    title = f"{job.name}, {job.topics} topics, to a held-out perplexity of {level:,.0f}"
    search = ne.TopicModel(sweeps=job.peer_sweeps).passes
    for share in 16, 8, 4, 2, 1:
        model = ne.TopicModel(job.topics, ALPHA, BETA, search, sweeps=job.peer_sweeps // share)
        found = [
            perplexity(one.topic_probabilities(state), one.word_probabilities(state))
            for one, state in ne.learn(documents, model, seeds=SEEDS, points=1)
        ]
        if np.median(found) <= level:
            fit = functools.partial(ne.learn, documents, model, points=1)
            name = f"tomotopy, {job.peer_sweeps} sweeps, workers={cores()}"
            sweeps = f"the search and {model.sweeps} of our sweeps"
            yield race(f"{title} ({sweeps})", warm(fit, budget=0), name, theirs, 2)
            jax.clear_caches()
            yield race("The same, with compilation", once(fit), name, theirs)
            return
    yield Row(title, f"not reached in {job.peer_sweeps} sweeps", target="2×", met=False)


def peer(documents: ne.Documents, job: Job, workers: int, seed: int) -> PeerRun:
    import tomotopy

    model = tomotopy.LDAModel(k=job.topics, alpha=ALPHA, eta=BETA, seed=seed)
    model.optim_interval = 0  # Keeps alpha fixed.
    words, counts = np.array(documents.words, object), documents.counts
    for first, last in zip(counts.indptr, counts.indptr[1:], strict=False):
        model.add_doc([*words[counts.indices[first:last]].repeat(counts.data[first:last])])
    start = time.perf_counter()
    model.train(job.peer_sweeps, workers=workers)
    elapsed = time.perf_counter() - start
    places = pd.Index(words).get_indexer([*model.used_vocabs])  # It numbers the words anew.
    by_word = np.zeros((job.topics, len(words)))
    by_document = np.zeros((len(documents), job.topics))
    for row, document in zip(by_document, model.docs, strict=True):
        np.add.at(by_word, (document.topics, places[document.words]), 1)
        np.add.at(row, document.topics, 1)
    return PeerRun(elapsed, by_document, by_word)
