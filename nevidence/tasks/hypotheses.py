"""A finite set of hypotheses, such as languages, and any data that a learner has seen."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float

from nevidence.errors import InputError, listing
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import TableSource

MAX_CELLS = 4_000_000
COLUMNS = ("hypothesis", "signal", "meaning", "probability", "prior")
ONLY_MEANING = "any"


@dataclass(frozen=True, eq=False)
class Hypotheses:
    """What each hypothesis says. Make one with `read_hypotheses`.

    Attributes:
        name: A title for tables and figures.
        names: Of the hypotheses.
        meanings: What there is to talk about. All come up equally often.
        signals: What can be said.
        prior: It sums to 1.
        probabilities: Of each signal, given a hypothesis and a meaning.
        observed: How often the first learner has seen each pair.
        start: The hypothesis from which chains start, if any.
    """

    name: str
    names: tuple[str, ...] = field(repr=False)
    meanings: tuple[str, ...] = field(repr=False)
    signals: tuple[str, ...] = field(repr=False)
    prior: Float[np.ndarray, " hypothesis"] = field(repr=False)
    probabilities: Float[np.ndarray, "hypothesis meaning signal"] = field(repr=False)
    observed: Float[np.ndarray, "meaning signal"] = field(repr=False)
    start: str | None = None


def read_hypotheses(
    path: TableSource,
    observed: "TableSource | Sequence[str] | None" = None,
    start: str | None = None,
) -> Hypotheses:
    """Read hypotheses from a file or a DataFrame, with a row for each signal that one allows.

    Args:
        path: A table with the columns `hypothesis` and `signal`, and optionally `meaning`,
            `probability` (by default equal over a meaning's rows) and `prior` (weights, on any
            of a hypothesis's rows; by default equal).
        observed: What the first learner sees: a list of signals, or a table of `signal`, and
            optionally `meaning` and `count`.
        start: Instead, the hypothesis that the first speaker of each chain holds.
    """
    table = read_responses(path, COLUMNS[:2])
    if unknown := [column for column in table.cells if column not in COLUMNS]:
        raise InputError(
            f"{table.name}: unknown column {listing(unknown)}. The columns are {listing(COLUMNS)}."
        )
    if "meaning" not in table:
        table = table.assign(meaning=ONLY_MEANING)
    keys = ["hypothesis", "meaning", "signal"]
    codes = tuple(table.codes(key) for key in keys)
    names, meanings, signals = (tuple(pd.unique(table.text(key))) for key in keys)
    shape = len(names), len(meanings), len(signals)
    if np.prod(shape, dtype=float) > MAX_CELLS:
        raise InputError(
            f"{table.name}: {shape[0]:,} hypotheses × {shape[1]:,} meanings × {shape[2]:,} signals "
            f"is over the limit of {MAX_CELLS:,}."
        )
    table.refuse(table.cells.duplicated(keys).to_numpy(), "signal", "is listed twice")
    probabilities = np.zeros(shape)
    probabilities[codes] = table.numbers("probability", 0, 1) if "probability" in table else 1
    totals = probabilities.sum(2)
    if "probability" in table:
        wrong = abs(totals - 1) > 0.011  # Thirds may be written as 0.33.
        table.refuse(wrong[codes[:2]], "hypothesis", "has probabilities that do not sum to 1")
    for row, column in np.argwhere(totals == 0)[:1]:
        raise InputError(f"{table.name}: {names[row]!r} has no signal for {meanings[column]!r}.")
    if start is not None and observed is not None:
        raise InputError("Chains begin with observed data or with a start, so give only one.")
    if start is not None and (start := str(start)) not in names:
        raise InputError(f"start: there is no hypothesis {start!r}, but {listing(names)}.")
    return Hypotheses(
        Path(path).stem if isinstance(path, str | os.PathLike) else "hypotheses",
        names,
        meanings,
        signals,
        _prior(table, codes[0], len(names)),
        probabilities / totals[..., None],
        _observed(observed, meanings, signals),
        start,
    )


def _prior(table: Responses, owners: np.ndarray, size: int) -> Float[np.ndarray, " hypothesis"]:
    if "prior" not in table:
        return np.full(size, 1 / size)
    given = ~table.is_missing(["prior"])
    table.refuse(~np.isin(owners, owners[given]), "hypothesis", "has no prior")
    table, owners, weights = table.select(given), owners[given], np.zeros(size)
    values = table.numbers("prior", 0, 1e300)
    table.refuse(values < 1e-300, "prior", "must be above 0")
    weights[owners[::-1]] = values[::-1]
    table.refuse(values != weights[owners], "prior", "differs from that on an earlier row")
    return np.maximum(weights / weights.sum(), np.finfo(float).tiny)


def _observed(source: Any, meanings: Sequence[str], signals: Sequence[str]) -> np.ndarray:
    counts = np.zeros((len(meanings), len(signals)))
    if source is None:
        return counts
    if isinstance(source, list | tuple):
        source = pd.DataFrame({"signal": source})
    table = read_responses(source, ["signal", "meaning"][: 1 + (len(meanings) > 1)])
    rows: Any = table.codes("meaning", meanings) if len(meanings) > 1 else 0
    times = table.numbers("count", 0, 1e6, whole=True) if "count" in table else 1
    np.add.at(counts, (rows, table.codes("signal", signals)), times)
    return counts
