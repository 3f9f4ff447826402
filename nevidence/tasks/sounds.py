"""Speech sounds as points in an acoustic space, grouped into the word tokens that hold them."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float, Int

from nevidence.errors import InputError, flag, listing
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import NO_VALUE, TableSource, column_name

MAX_DIMENSIONS = 64
MAX_MAGNITUDE = 1e100


@dataclass(frozen=True, eq=False)
class Sounds:
    """Measured sounds. Token t holds those from `starts[t]` up to `starts[t + 1]`.

    Attributes:
        tokens: The name of each token.
        categories: Each sound's true category, or "" if it is unknown. For scoring only.
        words: Each token's true word, likewise.
    """

    name: str
    dimensions: tuple[str, ...]
    values: Float[np.ndarray, "sound dimension"]
    starts: Int[np.ndarray, " token+1"]
    tokens: np.ndarray
    categories: np.ndarray
    words: np.ndarray
    notes: tuple[str, ...] = ()


def read_sounds(
    path: "TableSource | Sequence[Any]",
    dimensions: Sequence[str] | None = None,
    *,
    token: str = "token",
    category: str = "category",
    word: str = "word",
    drop_missing: bool = False,
) -> Sounds:
    """Read a table with a row for each sound, in the order spoken.

    Args:
        path: A file, a DataFrame, or a list of tokens, each a list of numbers or of vectors.
        dimensions: The columns of measurements. By default, all but the three below.
        token: The column that says which word token a sound is in. If `dimensions` is given it
            may be absent, and each sound is then a token.
        category: An optional column of true categories, for scoring.
        word: An optional column that says which word a token truly is, for scoring.
        drop_missing: Leave out the tokens that lack a measurement, rather than refuse them.
    """
    flag("drop_missing", drop_missing)
    if not isinstance(dimensions, Sequence | None) or isinstance(dimensions, str):
        raise InputError(f"dimensions must be a list of names, not {dimensions!r}.")
    token, category, word = roles = [*map(column_name, (token, category, word))]
    named = [name for name in roles if name not in ("token", "category", "word")]
    columns = [*map(column_name, dimensions or ())]
    if len({*columns, *roles}) < len(columns) + len(roles):
        raise InputError(f"A column is named twice among {listing(columns + roles)}.")
    source = _frame(path) if isinstance(path, list | tuple | np.ndarray) else path
    table = read_responses(source, [*dict.fromkeys((columns or [token]) + named)])  # type: ignore[arg-type]
    columns = columns or [name for name in table.cells if name not in roles]
    if not 1 <= len(columns) <= MAX_DIMENSIONS:
        raise InputError(
            f"{table.name} has {len(columns)} columns of measurements. It needs from 1 to "
            f"{MAX_DIMENSIONS}; `dimensions` chooses them."
        )
    if token not in table:
        table = table.assign(**{token: np.arange(1, len(table) + 1).astype(str)})
    owners = table.codes(token)
    apart = np.diff(owners, prepend=0) < 0
    table.refuse(apart, token, "comes back after another; a token's rows must be together")
    dropped = np.unique(owners[table.is_missing(columns)])
    if len(dropped) and not drop_missing:
        for column in columns:
            why = "is missing; drop_missing=true leaves out such tokens"
            table.refuse(table.is_missing([column]), column, why)
    kept = ~np.isin(owners, dropped)
    table, owners = table.select(kept), owners[kept]
    if not len(table):
        raise InputError(f"{table.name}: every token lacks a measurement.")
    try:
        values = table.matrix(columns, MAX_MAGNITUDE)
    except InputError as error:
        hint = "" if dimensions else " If it is no measurement, list those that are in dimensions."
        raise InputError(f"{error}{hint}") from None
    starts = np.flatnonzero(np.diff(owners, prepend=-1, append=-1))
    words = _labels(table, word)
    differs = words != np.repeat(words[starts[:-1]], np.diff(starts))
    table.refuse(differs, word, "is not that of its token's first row")
    notes = [f"{len(values):,} sounds in {len(starts) - 1:,} tokens, on {listing(columns)}."]
    notes += [f"Tokens left out for a missing measurement: {len(dropped):,}."] * bool(len(dropped))
    return Sounds(
        name=table.name if isinstance(path, str | os.PathLike) else "Sounds",
        dimensions=tuple(columns),
        values=values,
        starts=starts,
        tokens=table.text(token)[starts[:-1]],
        categories=_labels(table, category),
        words=words[starts[:-1]],
        notes=tuple(notes),
    )


def _labels(table: Responses, column: str) -> np.ndarray:
    if column not in table:
        return np.full(len(table), "", object)
    # "?" is how the glottal stop is typed, and "nan" is a word.
    unknown = table.cells[column].isin(NO_VALUE - {"?", "nan"})
    return np.where(unknown, "", table.text(column))


def _frame(tokens: Any) -> pd.DataFrame:
    """A list of tokens as a table with the dimensions x1, x2 and so on."""
    parts: list[np.ndarray] = []
    for number, token in enumerate(tokens, 1):
        try:
            sounds = np.array(token, float)
            sounds = sounds.reshape(len(sounds), parts[0].shape[1] if parts else -1)
        except (TypeError, ValueError):
            sounds = np.empty(0)
        if not sounds.size:
            raise InputError(
                f"Token {number} must be a list of sounds, each with as many numbers as the first."
            )
        parts.append(sounds)
    if not parts:
        raise InputError("The list of tokens is empty.")
    frame = pd.DataFrame(np.concatenate(parts)).rename(columns=lambda place: f"x{place + 1}")
    return frame.assign(token=np.repeat(np.arange(1, len(parts) + 1), [*map(len, parts)]))
