"""Combine the folders of a sweep's jobs into one table, one Dataset and one figure."""

import csv
import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy.io import netcdf_file

from nevidence.cli import runtime
from nevidence.cli.catalogue import summary
from nevidence.cli.main import bundled
from nevidence.cli.sweep_callback import JOURNAL
from nevidence.cli.sweep_folder import read_record, supersede_others
from nevidence.report.files import Report, as_csv
from nevidence.report.folder import RECORD, SUPERSEDED, written
from nevidence.report.reproduction import Reproduced, reproduction_page
from nevidence.report.style import render
from nevidence.report.sweeps import sweep_figure

VARIABLES = ("prediction", "prediction_se", "score", "score_se")
MAX_FAILURES_SHOWN = 20


def collect(sweep: Path) -> str | None:
    """Write and print the combined results. Returns the failures, if there are any."""
    entries = map(json.loads, (sweep / JOURNAL).read_text().splitlines())
    jobs = [job for _, job in sorted({entry["number"]: entry for entry in entries}.items())]
    supersede_others(sweep, {Path(job["folder"]) for job in jobs})
    keys, failed = _swept(jobs), [job for job in jobs if job["error"]]
    done = {index: Path(job["folder"]) for index, job in enumerate(jobs) if not job["error"]}
    report = Report([f"\n{len(done):,} of {len(jobs):,} jobs are done."])
    for name in ("predictions.csv", "results.csv"):
        if text := _stacked(keys, {i: folder / name for i, folder in done.items()}):
            report.files[name] = text
    results = {i: found for i, folder in done.items() if (found := _read(folder / "results.nc"))}
    if results:
        values = np.concatenate([each for _, each in results.values()])
        table = pd.DataFrame(values, columns=[*VARIABLES, "critical"]).astype({"critical": bool})
        table["item"] = [item for items, _ in results.values() for item in items]
        table["job"] = np.repeat([*results], [len(items) for items, _ in results.values()])
        table = table.join(keys, on="job")
        report.datasets["results"] = _dataset(table, keys, [bool(job["error"]) for job in jobs])
        report.files["sweep.png"] = render(sweep_figure(table, [*keys]), "png")
        shown = table[table["critical"]] if table["critical"].any() else table
        labels = {key: shown[key].map("{:g}".format) for key in keys.select_dtypes("float")}
        report.shown = [*report.shown, shown.assign(**labels)[[*keys, "item", *VARIABLES[:3]]]]
    if experiments := [*filter(None, map(_reproduced, jobs))]:
        report.files["report.html"] = reproduction_page(experiments)
    if failed:
        report.tables["failures"] = pd.DataFrame(
            {"job": j["number"], "overrides": " ".join(j["overrides"]), "error": j["error"]}
            for j in failed
        )
    if "failures.csv" in written(sweep):
        (sweep / "failures.csv").unlink()
    report.inputs = runtime.paths(n for each in done.values() for n in read_record(each)["inputs"])
    report.files[RECORD] = runtime.record(report.names(), jobs=len(jobs), failed=len(failed))
    print(f"{report}\n\nWrote {', '.join(report.save(sweep))} to {sweep}")
    if (sweep / SUPERSEDED).exists():
        print(f"Results of other settings, input files or code are in {sweep / SUPERSEDED}")
    lines = [f"  #{j['number']} {' '.join(j['overrides'])}: {j['error']}" for j in failed]
    summary = f"Error: {len(failed):,} of {len(jobs):,} jobs failed, as failures.csv lists:"
    return "\n".join([summary, *lines[:MAX_FAILURES_SHOWN]]) if failed else None


def _reproduced(job: dict[str, Any]) -> Reproduced | None:
    name = dict(each.partition("=")[::2] for each in job["overrides"]).get("experiment")
    if not (config := bundled("conf") / f"experiment/{name}.yaml").is_file():
        return None
    folder, settings = Path(job["folder"]), " ".join(job["overrides"])
    files = [] if job["error"] else [folder / each for each in read_record(folder)["files"]]
    return Reproduced(str(name), f"{summary(config)} ({settings})", files, job["error"])


def _swept(jobs: list[dict[str, Any]]) -> pd.DataFrame:
    """A column for each key that differs between jobs, as numbers where all values are."""
    given = [
        dict(each.lstrip("+").partition("=")[::2] for each in job["overrides"]) for job in jobs
    ]
    table = pd.DataFrame(given, index=range(len(jobs))).fillna("")
    columns = {}
    for key, values in table.items():
        if values.nunique() > 1:
            try:
                numbers = values.str.replace(r"^0\d", "text", regex=True).map(
                    float
                )  # 01 is a name.
                whole = values.str.fullmatch(r"-?\d{1,9}").all()
                columns[key] = numbers.astype(int) if whole else numbers
            except ValueError:
                columns[key] = values.str.replace(r"^(['\"])(.*)\1$", r"\2", regex=True)
    return pd.DataFrame(columns, index=table.index)


def _stacked(keys: pd.DataFrame, paths: dict[int, Path]) -> str | None:
    """The jobs' CSV files one under another, with their text as it stands."""
    swept, rows = keys.to_dict("index"), []
    for index, path in paths.items():
        if path.is_file():
            with open(path, encoding="utf-8", newline="") as file:
                rows += [swept[index] | row for row in csv.DictReader(file)]
    columns = [*dict.fromkeys(column for row in rows for column in row)]
    return as_csv(columns, ([row.get(c) for c in columns] for row in rows)) if rows else None


def _read(path: Path) -> tuple[list[str], np.ndarray] | None:
    """A job's items and values. SciPy opens a file in a tenth of xarray's time."""
    try:
        file = netcdf_file(path, mmap=False)
    except (FileNotFoundError, TypeError):  # It has none, or netCDF-4 for a grid of its own.
        return None
    with file:
        found = file.variables
        if "prediction" not in found or found["prediction"].dimensions != ("item",):
            return None
        items = [row.tobytes().rstrip(b"\0").decode() for row in found["item"][:]]
        return items, np.column_stack([found[name][:] for name in (*VARIABLES, "critical")])


def _dataset(table: pd.DataFrame, keys: pd.DataFrame, failed: list[bool]) -> xr.Dataset:
    """A dimension for each swept key if the jobs form a grid, and otherwise one of jobs."""
    codes, items = pd.factorize(table["item"])
    values = np.full((len(VARIABLES), len(keys), len(items)), np.nan)
    values[:, table["job"], codes] = table[[*VARIABLES]].to_numpy().T
    variables: dict[str, Any] = {
        n: (("job", "item"), v) for n, v in zip(VARIABLES, values, strict=True)
    }
    names = {key: key.replace("/", "_") for key in keys}
    coordinates = {names[key]: ("job", column.to_numpy()) for key, column in keys.items()}
    dataset = xr.Dataset(
        variables | {"failed": ("job", failed)}, {"item": np.array(items, object), **coordinates}
    )
    if names and len(keys) == math.prod(keys.nunique()) and not keys.duplicated().any():
        grid = dataset.set_index(job=[*names.values()])
        grid = (
            grid.unstack("job") if len(names) > 1 else grid.rename(job=next(iter(names.values())))
        )
        return grid.transpose(..., "item")
    return dataset
