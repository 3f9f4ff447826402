"""Fit by maximum likelihood or least squares, with bootstrap intervals and cross-validation."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from nevidence.analysis.fitting.descent import Method
from nevidence.analysis.fitting.model import ResponseModel, Rows
from nevidence.analysis.fitting.optimiser import Optimiser, Optimum
from nevidence.analysis.fitting.resampling import cross_validate, resample
from nevidence.analysis.fitting.space import FreeSpec
from nevidence.analysis.fitting.study import Missing, Study, in_float64
from nevidence.errors import LearningError, whole_number
from nevidence.parameters import as_floats

UNIDENTIFIED = 2.0  # A standard error that spans a bounded range, or a factor of e² otherwise.


@dataclass(frozen=True, eq=False)
class Fit:
    """The best parameters for each participant, or for all together.

    Attributes:
        parameters: A row for each participant and parameter: `estimate`; `se` from the Hessian; the
            95% bootstrap interval `low` to `high`; and a `flag` if the fit did not converge, or the
            parameter is on a bound or is not identified.
        summary: A row for each participant: `log_likelihood`, `aic`, `bic`, `rmsd`, `r2`,
            `converged` and, with folds, the `held_out` log likelihood.
        predictions: The table of responses, with `observed`, `predicted` and any `held_out`.
        resamples: The bootstrap's estimates. NaN where one did not converge.
        notes: What was skipped or went wrong.
    """

    parameters: pd.DataFrame
    summary: pd.DataFrame
    predictions: pd.DataFrame = field(repr=False)
    resamples: Float[np.ndarray, "set resample value"] = field(repr=False)
    notes: tuple[str, ...]
    study: Study = field(repr=False)
    digest: str = field(repr=False)

    @property
    def estimates(self) -> pd.DataFrame:
        """The estimates, with a row for each participant and a column for each parameter."""
        values = self.parameters["estimate"].to_numpy().reshape(len(self.study.names), -1)
        return pd.DataFrame(values, self.study.names, self.study.space.labels)

    def model(self, participant: Any = None) -> Any:
        """The model at one participant's estimates, by default the first's."""
        row = (
            self.estimates.iloc[0] if participant is None else self.estimates.loc[str(participant)]
        )
        return jax.tree.map(
            lambda x: as_floats(x) if hasattr(x, "dtype") else x,
            self.study.space.fill(row.to_numpy()),
        )

    def __str__(self) -> str:
        tables = (
            each.to_string(index=False, na_rep="", max_rows=60)
            for each in (self.parameters, self.summary)
        )
        return "\n\n".join([*tables, *self.notes])


@in_float64
def fit(
    model: ResponseModel,
    responses: Any,
    free: FreeSpec,
    *,
    method: Method = "likelihood",
    by: str | None = None,
    pooled: bool = False,
    starts: int = 16,
    bootstrap: int = 0,
    folds: int | str | None = None,
    missing: Missing = "error",
    seed: int = 0,
) -> Fit:
    """Fit a model to each participant, with all participants and starts in one vmapped function.

    Args:
        model: The model. Its values fix the other parameters, and are the first start.
        responses: A table, as a path or a DataFrame, with the columns that the model reads.
        free: The names of the parameters to fit. The end of a dotted name is enough, and a name
            that matches several parameters ties them. As a mapping, each may have `(low, high)`,
            a NumPyro prior (whose support is the range), `OneOf` some values, or None.
        method: "likelihood", "least_squares", or "posterior_mode", which adds the log prior.
        by: The column whose values are fitted separately. By default `participant`, if present.
        pooled: Give all participants the same parameters.
        starts: Starting points for each fit.
        bootstrap: Data sets to simulate from each fit and refit, for intervals.
        folds: Cross-validate over this many random folds of each fit's rows, or a column's values.
        missing: Whether a missing response is an "error", or its row is to "skip" and name.
        seed: For the starts, folds and simulations.
    """
    starts, bootstrap = (
        whole_number("starts", starts, 1, 10_000),
        whole_number("bootstrap", bootstrap, 0, 10**6),
    )
    random = np.random.default_rng(seed := whole_number("seed", seed, 0, 2**32 - 1))
    study = Study(model, responses, free, by, pooled, missing)
    optimiser, sets = Optimiser(study, method), np.arange(len(study.names))
    data = optimiser.data()
    best = optimiser.search(data, starts, seed)
    if not np.isfinite(best.loss).all():
        name = study.names[np.isfinite(best.loss).argmin()]
        raise LearningError(
            f"The fit to {name!r} has no finite likelihood and gradient at any start."
        )
    values = study.space.values(best.z, best.chosen)
    if method == "posterior_mode":
        each = np.where(study.weights > 0, study.evaluate("log_likelihood", values, sets), 0)
        best = best._replace(loss=-each.sum((1, 2)))
    if type(model).check is not ResponseModel.check:
        for row in values:
            study.space.fill(row).check()
    observed, predicted = study.observed(), study.evaluate("predict", values, sets)
    squares = (study.weights * (observed - predicted) ** 2).sum((1, 2))
    counts = study.weights.sum((1, 2))
    if method == "least_squares":  # An exact fit has no curvature to check.
        is_exact = squares <= 1e-12 * (study.weights * observed**2).sum((1, 2))
        best = best._replace(converged=best.converged | is_exact)
    spread = (
        study.weights
        * (observed - ((study.weights * observed).sum((1, 2)) / counts)[:, None, None]) ** 2
    ).sum((1, 2))
    rmsd = np.sqrt(squares / counts)
    summary = pd.DataFrame(
        {
            study.key: study.names,
            "log_likelihood": -best.loss,
            **criteria(optimiser, data, best.loss),
        }
    )
    summary = summary.assign(
        rmsd=rmsd, r2=1 - squares / np.where(spread > 0, spread, np.nan), converged=best.converged
    )
    columns, notes = {"observed": observed, "predicted": predicted}, [*study.notes]
    if folds:
        columns["held_out"], failed = cross_validate(optimiser, data, folds, starts, seed, random)
        summary["held_out"] = (study.weights * columns["held_out"]).sum((1, 2))
        notes += [f"{failed:,} fits to folds did not converge."] * bool(failed)
    resamples = resample(
        optimiser,
        best,
        predicted,
        squares / np.maximum(counts - optimiser.size, 1),
        bootstrap,
        starts,
        random,
    )
    if failed := int(np.isnan(resamples).any(2).sum()):
        notes.append(f"{failed:,} bootstrap fits did not converge; the intervals omit them.")
    if failed := int((~best.converged).sum()):
        notes.append(f"{failed:,} of {len(sets):,} fits did not converge. Try more starts.")
    table = parameter_table(study, best)
    table.insert(0, study.key, np.repeat(study.names, len(study.space.labels)))
    if bootstrap:
        limits = [pd.DataFrame(each).quantile([0.025, 0.975]).T for each in resamples]
        table.insert(4, "low", np.concatenate([each[0.025] for each in limits]))
        table.insert(5, "high", np.concatenate([each[0.975] for each in limits]))
    return Fit(
        table,
        summary,
        study.frame(**columns),
        resamples,
        tuple(notes),
        study,
        study.digest + method,
    )


def criteria(optimiser: Optimiser, data: Rows, loss: np.ndarray) -> dict[str, np.ndarray]:
    """A row of counts weighs as its trials, so BIC does not depend on how a table is grouped."""
    is_squares = optimiser.method == "least_squares"
    size = optimiser.size + len(optimiser.study.space.discrete) + is_squares
    counts = (data["_weights"] * (1 if is_squares else data.get("trials", 1))).sum((1, 2))
    return {"aic": 2 * loss + 2 * size, "bic": 2 * loss + size * np.log(counts)}


def parameter_table(study: Study, best: Optimum) -> pd.DataFrame:
    """Estimates, standard errors by the delta method, and flags."""
    space = study.space
    values = space.values(best.z, best.chosen)
    steps = 1e-6 * np.eye(space.dimensions)
    chosen = np.repeat(best.chosen[:, None], space.dimensions, 1)
    slopes = (
        space.values(best.z[:, None] + steps, chosen)
        - space.values(best.z[:, None] - steps, chosen)
    ) / 2e-6
    se = np.linalg.norm(np.einsum("pcv,pcd->pvd", slopes, best.root), axis=2)
    vagueness = np.linalg.norm(best.root, axis=2)
    vague, bound = [np.zeros((len(values), 0), bool)], [np.zeros((len(values), 0), bool)]
    for each, z, own, part in zip(
        space.free,
        space.split(best.z, True),
        space.split(vagueness, True),
        space.split(values),
        strict=True,
    ):
        own = own / np.maximum(1, abs(z)) if each.kind in ("free", "one bound") else own
        is_vague = own > UNIDENTIFIED
        vague.append(
            np.broadcast_to(
                is_vague if is_vague.shape == part.shape else is_vague.any(1, keepdims=True),
                part.shape,
            )
        )
        bound.append(each.on_bound(part))
    cases = [
        np.broadcast_to(~best.converged[:, None], values.shape),
        np.hstack(vague),
        np.hstack(bound),
    ]
    flags = np.select(cases, ["not converged", "not identified", "on bound"], "")
    se = np.where((flags == "") & (se > 0), se, np.nan)
    names = np.tile(space.labels, len(values))
    return pd.DataFrame(
        {"parameter": names, "estimate": values.ravel(), "se": se.ravel(), "flag": flags.ravel()}
    )
