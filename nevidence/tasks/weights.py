"""Read saved weights, ours or pyndl's, and tables of vectors."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nevidence.errors import InputError, listing
from nevidence.tasks import tables

WEIGHTS_VERSION = 1
NOT_ADDITIVE = {"additive": "no"}
SIDES = {
    "outcomes": ("outcomes", "outcome_vector_dimensions"),
    "cues": ("cues", "cue_vector_dimensions"),
}


def load_weights(path: tables.PathLike) -> xr.DataArray:
    """Read a netCDF file of weights, with the dimensions (outcomes, cues)."""
    try:
        weights = xr.load_dataarray(Path(path).expanduser(), engine="h5netcdf", decode_times=False)
    except (OSError, ValueError) as error:
        reason = (
            "no such file"
            if isinstance(error, FileNotFoundError)
            else "not a netCDF-4 file of one matrix"
        )
        raise InputError(f"{path}: {reason}.") from None
    version = str(weights.attrs.get("format_version", "")).partition("|")[0].strip()
    if version.isdigit() and int(version) > WEIGHTS_VERSION:
        raise InputError(f"{path} has format {version}, which needs a newer nevidence.")
    return _checked(weights, str(path))


def as_weights(source: Any) -> xr.DataArray:
    if isinstance(source, str | os.PathLike):
        return load_weights(source)
    if not isinstance(source, xr.DataArray):
        raise InputError(f"Weights are a DataArray or a path, not a {type(source).__name__}.")
    return _checked(source, "The weights")


def check_additive(weights: xr.DataArray | None, otherwise: str) -> None:
    if weights is not None and NOT_ADDITIVE.items() <= weights.attrs.items():
        raise InputError(
            "These weights are a learner's predictions from each cue alone, and it does not add "
            f"them up when cues come together. {otherwise}."
        )


def _checked(weights: xr.DataArray, origin: str) -> xr.DataArray:
    known = {alias: side for side, aliases in SIDES.items() for alias in aliases}
    if sorted(known.get(str(dim), "") for dim in weights.dims) != sorted(SIDES):
        raise InputError(
            f"{origin}: the dimensions must be outcomes and cues, not {listing(weights.dims)}."
        )
    if not all(dim in weights.coords and weights.indexes[dim].is_unique for dim in weights.dims):
        raise InputError(f"{origin}: each cue and outcome needs a name of its own.")
    names = {known[str(d)]: np.array([*map(str, weights[d].values)], object) for d in weights.dims}
    if not weights.size or not np.isfinite([weights.values.min(), weights.values.max()]).all():
        raise InputError(f"{origin}: the matrix is empty, or has values that are not finite.")
    return xr.DataArray(weights.values, names, [*names], "weights", weights.attrs).transpose(*SIDES)


def read_vectors(source: Any) -> pd.DataFrame:
    """A row of numbers for each name: a DataFrame, a DataArray, or a table that starts with names.

    A file's first column is called `cues`, `outcomes` or `name`.
    """
    origin = "The vectors"
    if isinstance(source, str | os.PathLike):
        origin, source = str(source), _vector_file(source)
    elif isinstance(source, xr.DataArray) and source.ndim == 2:
        source = source.transpose(*(set(SIDES) & set(source.dims)), ...).to_pandas()
    if not isinstance(source, pd.DataFrame):
        raise InputError(
            f"Vectors are a table with a row for each name, not a {type(source).__name__}."
        )
    table = source.rename(index=tables.cell_text, columns=str).apply(pd.to_numeric, errors="coerce")
    if table.index.has_duplicates:
        raise InputError(
            f"{origin}: {listing(table.index[table.index.duplicated()])} has two rows."
        )
    if (wrong := ~np.isfinite(table.to_numpy(float)).all(1)).any() or table.empty:
        raise InputError(f"{origin}: not all numbers in the rows {listing(table.index[wrong])}.")
    return table


def _vector_file(path: tables.PathLike) -> pd.DataFrame:
    for column in ("cues", "outcomes", "name"):
        try:
            header = tables.find_header(path, [column])
            break
        except InputError as error:
            if column == "name" or "header is missing" not in str(error):
                raise
    rows, width = {}, len(header.names)
    places = [i for i, name in enumerate(header.names) if name not in ("", column)]
    for place, cells in tables.file_records(path, header):
        if any(cells[width:]):
            raise InputError(tables.unnamed_cell(place, max(cells[width:])))
        cells += [""] * (width - len(cells))
        if (name := cells[header.names.index(column)]) in rows:
            raise InputError(f"{place}: {name!r} has two rows.")
        try:
            texts = "\t".join([cells[i] for i in places]).replace(",", ".").split("\t")
            rows[name] = np.array(texts, float)
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
    return pd.DataFrame(
        np.array([*rows.values()]).reshape(len(rows), len(places)),
        [*rows],
        [header.names[i] for i in places],
    )
