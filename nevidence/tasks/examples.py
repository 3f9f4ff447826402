"""Examples for supervised learning: numeric inputs, with a label or with real targets."""

import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float

from nevidence.errors import InputError, listing, whole_number
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import NO_VALUE, TableSource, cell_text, column_name

MAX_CLASSES = 1_000
MAX_CELLS = 200_000_000
MAX_MAGNITUDE = 1e15  # Squares and their sums stay within float32.


@dataclass(frozen=True, eq=False)
class Examples:
    """A row for each example. Make it with `read_examples`.

    Attributes:
        cues: The names of the inputs.
        outcomes: The classes, sorted, or the names of the targets.
        targets: For a label, 1 under its class and 0 under the others.
        held_out: The examples that are tested, and never trained on.
    """

    name: str
    cues: tuple[str, ...]
    outcomes: tuple[str, ...]
    has_labels: bool
    inputs: Float[np.ndarray, "example cue"] = field(repr=False)
    targets: Float[np.ndarray, "example outcome"] = field(repr=False)
    held_out: Bool[np.ndarray, " example"] = field(repr=False)
    notes: tuple[str, ...] = ()


def read_examples(
    path: "TableSource | Sequence[Any]",
    inputs: Sequence[str] | None = None,
    *,
    label: str = "label",
    targets: Sequence[str] | None = None,
    held_out: float = 0.2,
    test: "TableSource | Sequence[Any] | None" = None,
    split_seed: int = 0,
) -> Examples:
    """Read a table with a row for each example.

    Args:
        path: A file, a DataFrame, or a list of pairs: a list of inputs, and either a label or a
            list of targets.
        inputs: The columns of numbers to predict from. By default, all the others.
        label: The column of classes to predict, unless there are `targets`.
        targets: The columns of real numbers to predict.
        held_out: The share of each class to keep for the test, rounded down.
        test: A second table with the same columns, to test on in place of that share.
        split_seed: Picks the share. All runs of a learner have the same split.
    """
    if isinstance(held_out, bool) or not (isinstance(held_out, numbers.Real) and 0 <= held_out < 1):
        raise InputError(f"held_out must be a share from 0 to below 1, not {held_out!r}.")
    random = np.random.default_rng(whole_number("split_seed", split_seed, 0, 2**32 - 1))
    cues, real, source = _names("inputs", inputs), _names("targets", targets), _source(path)
    if real and label != "label":
        raise InputError("Give a label or targets, not both.")
    if source is not path and "label" not in source:
        real = real or [name for name in source if name.startswith("y")]
    answers = real or [column_name(label)]
    if len({*cues, *answers}) < len(cues) + len(answers):
        raise InputError(f"A column is named twice among {listing(cues + answers)}.")
    tables = [read_responses(source, cues + answers)]
    if not (cues := cues or [name for name in tables[0].cells if name not in answers]):
        raise InputError(f"{tables[0].name} has no column of inputs beside {listing(answers)}.")
    if test is not None:
        tables.append(read_responses(_source(test), cues + answers))
    try:
        values = np.concatenate([table.matrix(cues, MAX_MAGNITUDE) for table in tables])
    except InputError as error:
        hint = "" if inputs else " If it is no input, list those that are in inputs."
        raise InputError(f"{error}{hint}") from None
    if real:
        outcomes, codes = real, np.zeros(len(values), int)
        wanted = np.concatenate([table.matrix(real, MAX_MAGNITUDE) for table in tables])
    else:
        outcomes, codes = _classes(tables, answers[0])
        wanted = codes[:, None] == np.arange(len(outcomes))
    tested = np.arange(len(values)) >= len(tables[0])
    if test is None:
        for code in np.unique(codes):
            rows = random.permutation(np.flatnonzero(codes == code))
            tested[rows[: min(int(held_out * len(rows) + 1e-9), len(rows) - 1)]] = True
    note = (
        f"{np.sum(~tested):,} examples to train on and {np.sum(tested):,} held out. "
        f"From {listing(cues)} to the {'targets' if real else 'classes'} {listing(outcomes)}."
    )
    name = tables[0].name if isinstance(path, str | os.PathLike) else "Examples"
    return Examples(name, (*cues,), (*outcomes,), not real, values, wanted, tested, (note,))


def _names(setting: str, names: Any) -> list[str]:
    if names is not None and not (isinstance(names, list | tuple) and names):
        raise InputError(f"{setting} must be a list of column names, not {names!r}.")
    return [*map(column_name, names or ())]


def _classes(tables: list[Responses], column: str) -> tuple[list[str], np.ndarray]:
    """The classes of the first table, and the class of each row of all."""
    tables = [table.assign(**{column: _labels(table, column)}) for table in tables]
    classes, rows = tables[0].classes(column), sum(map(len, tables))
    if not 2 <= len(classes) <= (most := min(MAX_CLASSES, MAX_CELLS // rows)):
        raise InputError(
            f"{tables[0].name}: the column {column!r} needs from 2 to {most:,} classes, and has "
            f"{len(classes):,}. To predict real numbers, name their column in targets."
        )
    return classes, np.concatenate([table.codes(column, classes) for table in tables])


def _labels(table: Responses, column: str) -> np.ndarray:
    """As written, except that whole numbers have one spelling."""
    text = table.cells[column]
    table.refuse(text.isin(NO_VALUE).to_numpy(), column, "is missing")
    whole = text.str.replace(r"^([+-]?\d+)[.,]0+$", r"\1", regex=True)
    fractional = whole.str.fullmatch(r"[+-]?\d*[.,]\d+([eE][+-]?\d+)?").to_numpy(bool)
    if (fractional | whole.str.fullmatch(r"[+-]?\d+").to_numpy(bool)).all():
        table.refuse(fractional, column, "is no class; name a column of real numbers in targets")
    return whole.to_numpy(object)


def _source(given: Any) -> Any:
    """A list of pairs as a table with the inputs x1, x2 ... and `label`, or y1, y2 ..."""
    if not isinstance(given, list | tuple):
        return given
    rows: list[dict[str, str]] = []
    for number, pair in enumerate(given, 1):
        try:
            inputs, answer = pair
            row = {f"x{i}": cell_text(x) for i, x in enumerate(np.array(inputs, float).tolist(), 1)}
            if np.ndim(answer):
                row |= {f"y{i}": cell_text(float(y)) for i, y in enumerate(answer, 1)}
            else:
                row["label"] = cell_text(answer)
        except (TypeError, ValueError):
            row = {}
        if not any(row.values()) or (rows and row.keys() != rows[0].keys()):
            raise InputError(
                f"Example {number} must be a pair like the others: a list of numbers, and a label "
                "or a list of targets."
            )
        rows.append(row)
    if not rows:
        raise InputError("The list of examples is empty.")
    return pd.DataFrame(rows, index=range(1, len(rows) + 1))
