"""Write weights, for xarray and pyndl or for R."""

import csv
import functools
import io
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from nevidence.errors import InputError
from nevidence.report.files import guarded
from nevidence.report.folder import Writer, write_file
from nevidence.tasks.tables import PathLike
from nevidence.tasks.weights import WEIGHTS_VERSION, as_weights


def save_weights(weights: xr.DataArray, path: PathLike) -> None:
    """Write the whole file or none of it.

    Args:
        weights: With the dimensions (outcomes, cues).
        path: Ending in .nc for netCDF in pyndl's layout, or in .csv for R's, with a row per cue.
    """
    path = Path(path).expanduser()
    write_file(path, weights_writer(as_weights(weights), path.suffix))


def weights_writer(weights: xr.DataArray, suffix: str) -> Writer:
    if suffix.lower() not in (".nc", ".csv"):
        raise InputError(f"Weights are saved as .nc or .csv, not as {suffix!r}.")
    return functools.partial(_write_netcdf if suffix.lower() == ".nc" else _write_csv, weights)


def _write_netcdf(weights: xr.DataArray, path: Path) -> None:
    stamped: Any = weights.copy(deep=False).assign_attrs(format_version=str(WEIGHTS_VERSION))
    with _PatientFile(path, "w+") as file:
        try:
            stamped.to_netcdf(file, engine="h5netcdf", encoding={"weights": {"_FillValue": None}})
        finally:
            if file.error:
                raise file.error


class _PatientFile(io.FileIO):
    """Keeps a failed write to itself, since HDF5 crashes the process when the disk fills up."""

    error: OSError | None = None

    def write(self, data: Any) -> int:
        rest = view = memoryview(data).cast("B")
        try:
            while rest and not self.error:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.error = error.with_traceback(None)
        return len(view)

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.error = error.with_traceback(None)
            return size or 0


def _write_csv(weights: xr.DataArray, path: Path) -> None:
    numbers = ",%.9g" if weights.dtype == np.float32 else ",%.17g"
    with open(path, "w", encoding="utf-8", newline="") as file:
        names = csv.writer(file, lineterminator="", quoting=csv.QUOTE_ALL)
        names.writerow(map(guarded, ["cues", *weights["outcomes"].values]))
        for cue, row in zip(weights["cues"].values, weights.values.T, strict=True):
            file.write("\n")
            names.writerow([guarded(cue)])
            file.write(numbers * len(row) % tuple(row.tolist()))
        file.write("\n")
