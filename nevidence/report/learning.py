"""What a structure learner found, as tables and a figure."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nevidence.engine.learning import Learned
from nevidence.report.files import Report, quantities

MAX_LINES = 200
PRINTED_ROWS = 20


def learning_report(
    learned: Learned, query: Any = None, evaluation: xr.Dataset | None = None
) -> Report:
    """Each run's scores, their means, what was learned, and the objective over sweeps.

    Args:
        learned: What `learn` returned.
        query: What to ask every run.
        evaluation: Further scores, from `evaluate`.
    """
    results, tables = learned.results, learned.tables()
    if evaluation is not None:
        results = results.assign(evaluation.data_vars).assign_attrs(evaluation.attrs)
    final = results.isel(sweep=-1, drop=True) if "sweep" in results.dims else results
    runs = f", {len(learned):,} runs" if len(learned) > 1 else ""
    shown: list[str | pd.DataFrame] = [
        f"{results.task}: {results.learner}{runs}",
        *getattr(learned.data, "notes", ()),
    ]
    for name, table in [*tables.items()][:1]:
        whole = len(table) <= PRINTED_ROWS
        shown += [f"\n{name.capitalize()}{'' if whole else ', the first rows'}:"]
        shown += [table.head(PRINTED_ROWS)]
    if final.data_vars:
        tables["scores"] = final.to_dataframe().reset_index()
        runs_by_score = pd.DataFrame(
            {k: v.broadcast_like(final).values.ravel() for k, v in final.items()}, dtype=float
        )
        summary = pd.DataFrame({"value": runs_by_score.mean(skipna=False)})
        values = summary["value"].to_dict()
        if final.sizes["seed"] > 1:
            spreads = {
                k: float(v.astype(float).var("seed", ddof=1).mean()) ** 0.5
                for k, v in final.items()
            }
            values |= {f"{name}_sd": each for name, each in spreads.items()}
            ends = {"min": runs_by_score.min(), "max": runs_by_score.max()}
            summary = summary.assign(**{"sd over seeds": pd.Series(spreads), **ends})
        tables["results"] = quantities(values)
        shown += [f"\nScores{', as means over the runs' if runs else ''}:"]
        shown += [summary.rename_axis("quantity").reset_index(), results.attrs.get("notes", "")]
    if "settled" in final and not final["settled"].all():
        shown += [
            f"{int((~final['settled']).sum()):,} of {len(learned):,} chains had not settled, so "
            "they are no samples of the posterior. Leave out `sweeps` to run them until they have."
        ]
    if query is not None:
        tables["predictions"] = learned.predict(query).to_dataframe().reset_index()
        shown += ["\nPredictions:", tables["predictions"]]
    report = Report(shown, tables, {"results": results})
    for name, trace in learned.trace.items():
        report.figures[name] = _trace_figure(
            name, trace.where(trace["sweep"] <= final.get("sweeps", np.inf))
        )
    return report


def _trace_figure(name: str, trace: xr.DataArray) -> Any:
    from nevidence.report.style import figure

    lines = trace.to_numpy().reshape(-1, trace.sizes["sweep"])
    with figure(size=(5, 3.2)) as (fig, axes):
        alpha = max(0.1, min(1, 4 / len(lines)))
        axes.plot(trace["sweep"], lines[:MAX_LINES].T, "C0.-", alpha=alpha, lw=1, ms=3)
        which = f"the first {MAX_LINES} runs" if len(lines) > MAX_LINES else "each run"
        axes.set(xlabel="Sweep", ylabel=name.replace("_", " ").capitalize())
        axes.set_title(f"The course of {which}")
    return fig
