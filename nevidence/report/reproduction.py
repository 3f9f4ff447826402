"""One page for several experiments: each one's figures, and our values beside the references."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from nevidence.report.page import Block, Heading, page


class Reproduced(NamedTuple):
    """An experiment's name and summary, and its files or why it has none."""

    name: str
    summary: str
    files: list[Path]
    error: str | None


def reproduction_page(experiments: Iterable[Reproduced]) -> str:
    about = (
        "A reference is a published value or that of a separate calculation; the manual's page "
        "for each experiment says which. An experiment that ran on simulated data in place of "
        "public data says so in its figures, and has no references."
    )
    return page("Reproduced results", [about, *(b for each in experiments for b in _section(each))])


def _section(experiment: Reproduced) -> Iterator[Block]:
    yield from (Heading(experiment.name), experiment.summary)
    if experiment.error:
        yield f"It failed: {experiment.error}"
    yield from (path for path in experiment.files if path.suffix == ".png")
    for path in experiment.files:
        if path.name == "results.csv":
            table = pd.read_csv(path).rename(columns={"value": "ours"})
            yield table.map(lambda x: f"{x:.6g}" if isinstance(x, float) else x, na_action="ignore")
