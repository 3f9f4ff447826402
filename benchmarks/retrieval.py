"""The hierarchical retrieval models on the authors' data, from the file to checked draws."""

import time
from collections.abc import Iterator

import nevidence as ne
from benchmarks.measure import DATA, Row, seconds

TRIALS = DATA / "nicenboim_vasishth_retrieval/trials.csv"
MODELS = {"race": (ne.Race, 148), "direct access": (ne.DirectAccess, 160)}


def run() -> Iterator[Row]:
    """Times include compiling. The effective sample size is that of the worst parameter."""
    for name, (model, minutes) in MODELS.items():
        job = f"Hierarchical {name}, 3,588 trials"
        if not TRIALS.is_file():
            yield Row(job, "not run: set NEVIDENCE_DATA")
            continue
        start = time.perf_counter()
        try:
            found = model().sample_hierarchy(TRIALS).statistics
        except ne.LearningError as error:
            yield Row(job, str(error), target="converged", met=False)
            continue
        taken = time.perf_counter() - start
        yield Row(
            job,
            f"{seconds(taken)}, {found['ess'] / taken:.1f} effective samples/s, "
            f"R-hat {found['r_hat']:.3f}",
            f"Stan: {minutes} min as published, on the authors' machine",
        )
