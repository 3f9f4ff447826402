"""Starting data for chains of learners: counts of a variant, or points of a function."""

import numbers
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nevidence.errors import InputError, flag
from nevidence.tasks.responses import read_responses
from nevidence.tasks.tables import TableSource

INTERCEPT = "intercept"
MAX_POINTS = 10_000
MAX_INPUTS = 200
MAX_VALUE = 1e12


@dataclass(frozen=True, eq=False)
class Tallies:
    """How often first learners see one of two variants. Make one with `read_tallies`."""

    name: str
    counts: Int[np.ndarray, " start"]


@dataclass(frozen=True, eq=False)
class Function:
    """Points of a function. Make one with `read_function`.

    Attributes:
        name: A title for tables and figures.
        cues: The names of the inputs.
        inputs: Where the function is taught and tested.
        outputs: Its first values there.
        noise: The standard deviation of what each teacher adds, unless left to the learner.
    """

    name: str
    cues: tuple[str, ...]
    inputs: Float[np.ndarray, "point cue"] = field(repr=False)
    outputs: Float[np.ndarray, " point"] = field(repr=False)
    noise: float | None = None


def read_tallies(path: "TableSource | Sequence[int] | int") -> Tallies:
    """Read starting counts, each out of the bottleneck. The chains take them in turn.

    Args:
        path: A count, a list of counts, or a table with the column `observed`.
    """
    if isinstance(path, numbers.Real | list | tuple | range | np.ndarray):
        path = pd.DataFrame({"observed": pd.Series(np.ravel(np.array(path, object)))})
    counts = read_responses(path, ["observed"]).numbers("observed", 0, 1e9, whole=True)
    return Tallies(_title(path, "tallies"), counts.astype(int))


def read_function(
    path: TableSource,
    inputs: Sequence[str] = ("x",),
    output: str = "y",
    intercept: bool = True,
    noise: float | None = None,
) -> Function:
    """Read the points from which the first learner of a function is taught.

    Args:
        path: A table with a row for each point.
        inputs: The columns that are the learner's cues.
        output: The column that it predicts.
        intercept: Add a constant cue, called "intercept".
        noise: The standard deviation of the normal noise on each value that is taught. By
            default it is what a `BayesianLinearRegression` assumes, and none for other learners.
    """
    flag("intercept", intercept)
    if noise is not None and not (isinstance(noise, numbers.Real) and 0 <= noise <= MAX_VALUE):
        raise InputError(f"noise must be a number from 0 to {MAX_VALUE:g}, not {noise!r}.")
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    *cues, output = (str(name).lower() for name in (*given, output))
    names = (*cues, *[INTERCEPT] * intercept)
    if not 1 <= len(cues) <= MAX_INPUTS or len({*names, output}) <= len(names):
        raise InputError(f"inputs must be 1 to {MAX_INPUTS} different columns, not {inputs!r}.")
    table = read_responses(path, [*cues, output])
    if len(table) > MAX_POINTS:
        raise InputError(f"{table.name} is over the limit of {MAX_POINTS:,} points.")
    *columns, values = (table.numbers(name, -MAX_VALUE, MAX_VALUE) for name in (*cues, output))
    points = np.column_stack(columns + [np.ones(len(table))] * intercept)
    return Function(_title(path, "function"), names, points, values, noise)


def _title(source: object, otherwise: str) -> str:
    return Path(source).stem if isinstance(source, str | os.PathLike) else otherwise
