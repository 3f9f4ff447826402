"""Hydra sweeps and the multiverse, as whole processes with a warm compilation cache."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks.measure import Process, Row, cold_and_warm, python, race, seconds

STOCK = "hydra/launcher=basic", "hydra/sweeper=basic"


def sweep(rates: int, *more: str) -> tuple[Process, pd.DataFrame]:
    values = ",".join(f"{rate:.5g}" for rate in np.geomspace(0.003, 0.3, rates))
    grid = f"learner.rate={values}", "representation=sentence_first,grammaticality_first"
    with tempfile.TemporaryDirectory() as folder:
        process = python("-m", "nevidence", "-m", *grid, *more, f"hydra.sweep.dir={folder}")
        return process, pd.read_csv(f"{folder}/predictions.csv")


def run() -> Iterator[Row]:
    sweep(100), sweep(1, *STOCK)
    (fused, ours), (stock, theirs) = sweep(100), sweep(100, *STOCK)
    pd.testing.assert_frame_equal(ours, theirs, atol=1e-4)
    yield race("A sweep of 200 jobs", fused.seconds, "stock Hydra", stock.seconds, 8)
    large, _ = sweep(5000)
    each, limit = large.seconds / 10_000, fused.seconds / 200
    found = f"{seconds(each)} a job, {large.gigabytes:.2f} GB"
    yield Row("10,000 jobs", found, target=f"{seconds(limit)} a job", met=each <= limit)
    yield cold_and_warm("`nevidence experiment=multiverse`", "experiment=multiverse")
