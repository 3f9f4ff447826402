"""From an event file to saved weights, as whole processes, beside pyndl's OpenMP method."""

import gzip
import importlib.util
import itertools
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

import nevidence as ne
from benchmarks.measure import DATA, Process, Row, python, race, seconds
from nevidence.engine.devices import cores, on_cpu

NOVELS = DATA / "english_novels"
PYNDL = """
import sys, pandas as pd, xarray as xr
from pyndl import ndl, wh
events, out, rate, absent, jobs, *vectors = sys.argv[1:]
options = dict(method="openmp", n_jobs=int(jobs), remove_duplicates=True)
if vectors:
    for side, path in zip(("cue", "outcome"), vectors):
        table = pd.read_csv(path, index_col=0, keep_default_na=False)
        axes = [(side + "s", list(table.index)), (side + "_vector_dimensions", list(table))]
        options[side + "_vectors"] = xr.DataArray(table.to_numpy().copy(), axes)
    wh.wh(events, float(rate), **options).to_netcdf(out)
else:
    ndl.ndl(events, 1.0, (float(rate), float(absent)), **options).to_netcdf(out)
"""

Event = tuple[Sequence[str], Sequence[str]]


def run() -> Iterator[Row]:
    if not NOVELS.is_dir():
        print("The novels are absent: set NEVIDENCE_DATA to the data's folder.", file=sys.stderr)
        return
    text = ne.read_text(NOVELS)
    letters, contexts = ne.LetterNgrams()(text), ne.ContextWords()(text)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)

        def part(events: ne.Events, size: int, start: int = 500_000) -> Path:
            return write(folder, itertools.islice(events, start, start + size))

        yield from compare("A corpus of 800,000 words", part(letters, 800_000), 10)
        yield from compare(
            "A corpus with unequal betas, 400,000 words", part(letters, 400_000), 5, absent=0.002
        )
        yield from compare("Word → word, 400,000 words", part(contexts, 400_000), 5)
        yield from compare(
            "200 cues an event, simulated",
            write(folder, simulated(100_000, 200, 20_000, 1500)),
            5,
            0.001,
        )
        yield from compare(
            "2 outcomes, simulated", write(folder, simulated(3_000_000, 10, 5000, 2)), 5
        )
        path = part(letters, 200_000)
        yield from compare(
            "Widrow-Hoff, 300 × 300", path, 5, vectors=vectors(folder, ne.read_events(path))
        )
        yield from compare("A corpus of 1,929,141 words", part(letters, len(letters), 0), 30)
        command = "task=text", f"task.path={NOVELS.absolute()}"
        once, tenfold = (
            ours(folder, *command),
            ours(folder, "task=text", f"task.path=[{','.join([str(NOVELS.absolute())] * 10)}]"),
        )
        limit = 2 * 4 * len(letters.cues) * len(letters.outcomes) / 1e9 + 1
        for job, found in ("The same, from the text", once), ("Ten times the text", tenfold):
            yield _memory(job, found, limit)
        yield _memory("Its Danks equilibrium", ours(folder, *command, "action=equilibrium"), None)


def _memory(job: str, found: Process, limit: float | None) -> Row:
    shown = f"{seconds(found.seconds)}, {found.gigabytes:.2f} GB"
    if not (limit and on_cpu()):  # CUDA's libraries alone take gigabytes.
        return Row(job, shown)
    return Row(job, shown, target=f"{limit:.2f} GB", met=found.gigabytes <= limit)


def ours(folder: Path, *arguments: str) -> Process:
    return python(
        "-m",
        "nevidence",
        *arguments,
        f"hydra.run.dir={folder}/ours",
        JAX_COMPILATION_CACHE_DIR=folder / "jax",
    )


def compare(
    job: str,
    path: Path,
    target: float,
    rate: float = 0.01,
    absent: float | None = None,
    vectors: Sequence[Path] = (),
) -> Iterator[Row]:
    """Ours is the first run on this file, so it includes compilation."""
    learner = [f"learner.rate={rate}"]
    if absent:
        learner = [
            "learner=rescorla_wagner",
            "learner.alpha=1",
            f"learner.beta_present={rate}",
            f"learner.beta_absent={absent}",
        ]
    learner += [
        f"{side}_vectors={each}" for side, each in zip(("cue", "outcome"), vectors, strict=False)
    ]
    own = ours(path.parent, "task=events", f"task.path={path}", *learner)
    if not importlib.util.find_spec("pyndl"):
        yield _memory(job, own, None)
        return
    theirs = python(
        "-c", PYNDL, path, path.parent / "theirs.nc", rate, absent or rate, cores(), *vectors
    )
    a, b = xr.align(
        *(ne.load_weights(path.parent / n) for n in ("ours/weights.nc", "theirs.nc")), join="outer"
    )
    if not (gap := float(np.abs(a.values - b.values).max())) <= 1e-4:
        raise AssertionError(f"{job}: the weights differ by {gap}")
    row = race(job, own.seconds, "pyndl", theirs.seconds, target)
    yield row._replace(ours=f"{row.ours}, {own.gigabytes:.2f} GB")


def write(folder: Path, events: Iterable[Event]) -> Path:
    with gzip.open(
        path := folder / "events.tab.gz", "wt", compresslevel=1, encoding="utf-8"
    ) as file:
        file.write("cues\toutcomes\n")
        file.writelines(f"{'_'.join(cues)}\t{'_'.join(outcomes)}\n" for cues, outcomes in events)
    return path


def simulated(size: int, each: int, cues: int, outcomes: int) -> Iterator[Event]:
    """Skewed random cues, of which the first decides the outcome."""
    random, names = np.random.default_rng(0), np.array([f"c{i}" for i in range(cues)], object)
    for _ in range(size // 10_000):
        drawn: Any = (cues * random.random((10_000, each)) ** 2).astype(int)
        yield from zip(
            names[drawn].tolist(), ([f"o{i}"] for i in drawn[:, 0] % outcomes), strict=True
        )


def vectors(folder: Path, events: ne.Events) -> list[Path]:
    """Random vectors of about unit length."""
    random, columns = np.random.default_rng(0), [f"d{i}" for i in range(300)]
    for side, names in ("cues", events.cues), ("outcomes", events.outcomes):
        table = pd.DataFrame(random.normal(0, 300**-0.5, (len(names), 300)), names, columns)
        table.to_csv(folder / f"{side}.csv", index_label=side, float_format="%.5f")
    return [folder / "cues.csv", folder / "outcomes.csv"]
