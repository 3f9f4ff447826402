"""Where chains of learners went, as tables and a figure."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from nevidence.report.files import Report, quantities

MAX_CSV_ROWS = 1_000_000
MAX_LINES = 8
PRINTED_ROWS = 20


def iterated_report(result: xr.Dataset, exact: xr.Dataset | None = None) -> Report:
    """The result of `iterate`, beside that of `transmission` if it is given."""
    is_finite, about = "share" in result, result.attrs
    names = ["share", "prior"] if is_finite else ["mean", "sd"]
    values, last = result[names[0]], result.isel(generation=-1, drop=True)
    final = _table(
        last[names].assign(start=values.isel(generation=0, drop=True))[["start", *names]]
    )
    parts = [about[key] for key in ("representation", "learner", "readout") if key in about]
    shown: list[str | pd.DataFrame] = [
        f"{about['task']}: {', '.join(parts)}; {about['chains']:,} chains of "
        f"{'maximisers' if about['maximise'] else 'samplers'}, bottleneck {about['bottleneck']:,}"
    ]
    report = Report(shown, {"final": final}, {"results": result})
    scores = last[["distance_to_prior"] if is_finite else []]
    if exact is not None:
        final["stationary"] = exact["stationary"].to_numpy().ravel()
        scores = scores.assign(convergence_rate=exact["rate"], half_life=exact["half_life"])
        report.datasets["transmission"] = exact
    if "hypothesis" in final and len(final) > PRINTED_ROWS:
        final = final.sort_values("share", ascending=False, kind="stable")
    some = ", the first rows" * (len(final) > PRINTED_ROWS)
    shown += [f"\nGeneration {result.sizes['generation'] - 1:,}{some}:", final.head(PRINTED_ROWS)]
    if scores.data_vars and scores.dims:
        report.tables["scores"] = _table(scores)
        shown += ["", report.tables["scores"]]
    elif scores.data_vars:
        report.tables["results"] = quantities((str(k), float(v), None) for k, v in scores.items())
        shown += ["", report.tables["results"][["quantity", "value"]]]
    if exact is not None and not exact["unique"].all():
        shown.append("\nSome languages never lead to others, so the end depends on the start.")
    if "unconverged" in result:
        shown.append(f"\n{int(result['unconverged'].sum()):,} learners did not converge.")
    if values.size <= MAX_CSV_ROWS:
        report.tables["generations"] = _table(result[names[:1] if is_finite else names])
    else:
        shown.append("\nThe generations are too many for a CSV file: see results.nc.")
    report.figures["generations"] = _figure(result, values)
    return report


def _table(values: xr.Dataset) -> pd.DataFrame:
    dims = next(iter(values.values())).dims
    table = values.to_dataframe(dims).reset_index()
    return table[[*dims, *(name for name in values.coords if name not in dims), *values]]


def _figure(result: xr.Dataset, values: xr.DataArray) -> Any:
    from matplotlib.ticker import MaxNLocator

    from nevidence.report.style import figure

    *swept, _, axis = values.dims
    first = dict.fromkeys(swept, 0)
    values, labels = values.isel(first), result[axis].to_numpy()
    if axis == "point":
        labels = np.array([f"{result['x'].column} = {x:g}" for x in result["x"].to_numpy()])
    size = values.max("generation") if "share" in result else np.ptp(values.to_numpy(), axis=0)
    chosen = np.sort(np.argsort(-np.asarray(size), kind="stable")[:MAX_LINES])
    with figure(size=(6, 3.4)) as (fig, axes):
        for line in chosen:
            (drawn,) = axes.plot(result["generation"], values[:, line], label=labels[line])
            if "prior" in result:
                axes.axhline(result["prior"].isel(first)[line], c=drawn.get_color(), ls=":", lw=1)
        title = str(axis).capitalize()
        title += f" ({len(chosen)} of {len(labels):,})" * (len(chosen) < len(labels))
        fig.legend(title=title, loc="outside right center")
        meaning = {"item": "Probability of the positive label", "point": "Mean value"}
        axes.set_ylabel(meaning.get(str(axis), "Share of chains (dotted: the prior)"))
        axes.set_xlabel("Generation")
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        at = "".join(f", {name} = {float(values[name]):g}" for name in swept)
        axes.set_title(f"{result.task}{at}")
    return fig
