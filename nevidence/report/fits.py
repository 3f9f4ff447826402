"""The result of `fit`, `sample`, `marginal_likelihood` or `recover` as text, tables and figures."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from nevidence.errors import InputError
from nevidence.report.files import FORMAT_VERSION, Report, quantities
from nevidence.report.fit_figures import (
    observed_against_predicted,
    posterior_figure,
    recovery_figure,
)


def fit_report(result: Any) -> Report:
    """What there is to show and to store of a result. `report.save(folder)` writes it."""
    makers = {"Fit": _fit, "Samples": _samples, "Evidence": _evidence, "Recovery": _recovery}
    if type(result).__name__ not in makers:
        raise InputError(
            "fit_report takes a result of fit, sample, marginal_likelihood or recover."
        )
    priors = result.priors
    if type(result).__name__ == "Recovery":
        priors = {f"{name}: {k}": v for name, own in priors.items() for k, v in own.items()}
    return _stating(priors, makers[type(result).__name__](result))


def _stating(priors: Mapping[str, str], report: Report) -> Report:
    if priors:
        table = pd.DataFrame(priors.items(), columns=["parameter", "prior"])
        report.shown, report.tables["priors"] = [*report.shown, "", table], table
    return report


def _fit(found: Any) -> Report:
    totals = found.summary.filter(["log_likelihood", "aic", "bic", "held_out"]).sum().to_dict()
    totals["unconverged"] = int((~found.summary["converged"]).sum())
    flags = found.parameters["flag"].value_counts().drop("", errors="ignore")
    lines = [f"{count:,} estimates are {flag}." for flag, count in flags.items()]
    rows, lines = found.predictions, [*lines, *filter(None, [found.study.space.model.meaning()])]
    return Report(
        [found.parameters, "", found.summary, "", *lines, *found.notes],
        {
            "results": quantities(totals),
            "parameters": found.parameters,
            "summary": found.summary,
            "predictions": rows,
        },
        figures={
            "fit": observed_against_predicted(rows["observed"].values, rows["predicted"].values)
        },
    )


def _samples(found: Any) -> Report:
    loo, about, tree = found.loo, found.statistics, found.to_arviz()
    tree.attrs["format_version"] = FORMAT_VERSION
    shown = [
        found.parameters,
        f"\nR-hat at most {about['r_hat']:.3f}, effective sample size at least {about['ess']:.0f}, "
        f"{about['divergences']} divergences.",
        f"PSIS-LOO: elpd {loo.elpd:.1f} (standard error {loo.se:.1f}); the estimate is unreliable "
        f"for {loo.unreliable:,} of {len(loo.pointwise):,} rows.",
    ]
    check = observed_against_predicted(found.observed, found.replicates.mean(0), found.replicates)
    return Report(
        [*shown, *found.notes],
        {
            "results": quantities({"elpd": loo.elpd, "elpd_se": loo.se, **about}),
            "parameters": found.parameters,
        },
        figures={"posterior": posterior_figure(found), "predictive": check},
        files={"posterior.nc": lambda path: tree.to_netcdf(path, engine="h5netcdf")},
    )


def _evidence(found: Any) -> Report:
    line = f"Log marginal likelihood {found.log_evidence:.2f} (standard error {found.se:.2g})."
    results = quantities({"log_evidence": found.log_evidence, "log_evidence_se": found.se})
    return Report(
        [found.summary, f"\n{line}", *found.notes], {"results": results, "summary": found.summary}
    )


def _recovery(found: Any) -> Report:
    summary, confusion = found.summary, found.confusion.rename_axis(columns=None).reset_index()
    values = {f"{r.model}_{r.parameter}_correlation": r.correlation for r in summary.itertuples()}
    failed = int((~found.selections["converged"]).sum())
    return Report(
        [
            "Simulated data.",
            summary,
            *(["", confusion] if found.confusion.shape[1] > 1 else []),
            f"\nIn {failed:,} of {len(found.selections):,} data sets a fit did not converge.",
        ],
        {"results": quantities(values), "parameters": found.parameters, "confusion": confusion},
        figures={"recovery": recovery_figure(found)},
    )
