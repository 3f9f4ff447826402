"""Word segmentation beside the stated times of Goldwater's C++ program, which is not at hand."""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import nevidence as ne
from benchmarks.measure import DATA, Row, python, race, seconds

# Its seconds a sweep on one core, and the token F that it reached in so many sweeps.
BASELINE = {
    "unigram": (ne.UnigramSegmenter, 0.015, 2000, 0.5524),
    "bigram": (ne.BigramSegmenter, 0.175, 1000, 0.6728),
}


def run() -> Iterator[Row]:
    path = DATA / "brent_corpus/br-phono.txt"
    if not path.is_file():
        yield Row("Word segmentation", "not run: set NEVIDENCE_DATA")
        return
    for name, (kind, each, sweeps, goal) in BASELINE.items():
        start = time.perf_counter()
        score = ne.learn(ne.read_utterances(path), kind(sweeps=sweeps)).results.token_f.item()
        ours = time.perf_counter() - start
        job = f"Brent, {name}, {sweeps:,} sweeps on one core, with reading and compilation"
        yield race(job, ours, "C++, as stated", each * sweeps, 2)
        yield Row(
            "Its token F",
            f"{score:.3f}",
            f"{goal:.3f}",
            "",
            "within .01",
            score > goal - 0.01,
        )
    with tempfile.TemporaryDirectory() as folder:
        for times in 1, 10:
            copy = Path(folder, "speech.txt")
            copy.write_text(path.read_text() * times)
            settings = f"task.path={copy}", "learner=bigram_segmenter", "learner.sweeps=100"
            done = python(
                "-m", "nevidence", "task=utterances", *settings, f"hydra.run.dir={folder}"
            )
            job = f"`nevidence task=utterances`, bigram, 100 sweeps of {times} × Brent"
            yield Row(job, f"{seconds(done.seconds)}, {done.gigabytes:.2f} GB")
