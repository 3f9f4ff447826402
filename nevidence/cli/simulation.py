"""The job that trains a learner on a design."""

import itertools
from collections.abc import Iterator, Sequence

import pandas as pd
import xarray as xr

from nevidence.cli.config import Config, Job, build
from nevidence.cli.settings import PARTS, SCHEDULE
from nevidence.engine.cases import Answer, Case, batch_size, run_group
from nevidence.engine.estimate import Schedule
from nevidence.engine.simulate import simulate
from nevidence.errors import NevidenceError
from nevidence.report.files import Report, as_csv
from nevidence.report.predictions import curve_figure, prediction_png

COLUMNS = ["prediction", "score", "score_se"]


def as_case(config: Config) -> Case:
    design, representation, learner, readout = (build(config, key) for key in PARTS)
    return Case(design, representation, learner, readout, Schedule(*map(config.get, SCHEDULE)))  # type: ignore[arg-type]


def run(config: Config, job: Job) -> Report:
    result = simulate(*as_case(config)[:4], **{key: config[key] for key in SCHEDULE})
    report = _report(result)
    report.shown = [] if job.quiet else _summary(result)
    return report


def jobs_per_batch(config: Config) -> int:
    return batch_size(as_case(config))


def run_fused(configs: Sequence[Config]) -> Iterator[Report | NevidenceError]:
    """Compute all at once, and then make the reports one at a time."""
    answers = run_group([as_case(config) for config in configs])
    return (_report(each.dataset()) if isinstance(each, Answer) else each for each in answers)


def _report(result: xr.Dataset) -> Report:
    variables, dims = result.variables, result.variables["prediction"].dims
    places = itertools.product(*(variables[dim].values for dim in dims))
    values = zip(*(variables[name].values.ravel().tolist() for name in COLUMNS), strict=True)
    rows = (place + value for place, value in zip(places, values, strict=True))
    report = Report(datasets={"results": result})
    report.files["predictions.csv"] = as_csv([*dims, *COLUMNS], rows)
    if len(dims) == 1:
        report.files["predictions.png"] = prediction_png(result)
        if "curve" in result:
            report.figures["curve"] = curve_figure(result)
    return report


def _summary(result: xr.Dataset) -> list[str | pd.DataFrame]:
    about, table = result.attrs, result[COLUMNS].to_dataframe().reset_index()
    marks = table["critical"].map({True: "withheld", False: ""})
    statistics = [name for name in result if "item" not in result[name].dims]
    lines: list[str | pd.DataFrame] = [
        f"{about['task']}: {about['representation']}, {about['learner']}, {about['readout']}",
        f"The prediction is the probability of the label {about['positive_label']!r}.\n",
        table[[*result["prediction"].dims, *COLUMNS]].assign(**{"": marks}),
    ]
    if statistics:
        checks = result[statistics].expand_dims("_").to_dataframe().reset_index().drop(columns="_")
        lines += ["\nConvergence checks passed:", checks]
    if table["score_se"].isna().any():
        lines.append("\nOne seed has no standard error.")
    return lines
