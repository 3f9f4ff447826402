"""The job that takes a learner through a phased design."""

import pandas as pd
import xarray as xr

from nevidence.cli.config import Config, Job, build
from nevidence.engine.conditioning import condition
from nevidence.report.conditioning import conditioning_figure, trial_table
from nevidence.report.files import Report
from nevidence.tasks.phases import PhasedDesign

MAX_CSV_ROWS = 1_000_000


def run(config: Config, job: Job) -> Report:
    design, *model = (build(config, key) for key in ("task", "representation", "learner"))
    result = condition(design, *model, **{k: config[k] for k in ("seeds", "seed", "per_seed")})
    outcomes = _announced(design)
    shown = _summary(result, outcomes)
    report = Report(shown, datasets={"results": result})
    for file, name in ("predictions", "response"), ("associations", "association"):
        if result[name].size <= MAX_CSV_ROWS:
            report.tables[file] = trial_table(result, name)
        else:
            shown.append(f"\nThe {file} are too many for a CSV file: see results.nc.")
    if result["final"].ndim == 3:
        report.figures["associations"] = conditioning_figure(result, outcomes)
    return report


def _announced(design: PhasedDesign) -> list[str]:
    """The stimuli that follow another or, if none does, all. The files hold every outcome."""
    trials = (trial for phases in design.groups.values() for p in phases for _, trial in p.trials)
    later = {each for trial in trials for period in trial.periods[1:] for each in period}
    return sorted(later or design.stimuli)


def _summary(result: xr.Dataset, outcomes: list[str]) -> list[str | pd.DataFrame]:
    about, chosen = result.attrs, result.sel(outcome=outcomes)
    settings = [*result["final"].dims[:-3]]

    def wide(table: pd.DataFrame, rows: list[str], values: str) -> pd.DataFrame:
        table = table.pivot_table(values, [*settings, *rows], "outcome", sort=False)
        return table.add_prefix("→ ").rename_axis(columns=None).reset_index()

    final = chosen["final"].to_dataframe().reset_index()
    final = final[final["cue"] != final["outcome"]]
    means = f", mean of {about['seeds']:,} seeds" if about["seeds"] > 1 else ""
    lines: list[str | pd.DataFrame] = [
        f"{about['task']}: {about['representation']}, {about['learner']}{means}"
    ]
    if len(final):
        lines += ["\nAssociations after the last trial:", wide(final, ["group", "cue"], "final")]
    if result["probe"].any():
        probes = chosen["response"].to_dataframe().reset_index().query("probe")
        rows = ["group", "phase", "trial_type"]
        lines += ["\nMean responses to probes:", wide(probes, rows, "response")]
    return lines
