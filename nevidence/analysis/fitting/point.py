"""Fit by maximum likelihood or least squares, with bootstrap intervals and cross-validation."""

from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
import pandas as pd
from jaxtyping import Float

from nevidence.analysis.fitting.descent import Method
from nevidence.analysis.fitting.free import FreeSpec
from nevidence.analysis.fitting.intervals import estimate, parameter_table
from nevidence.analysis.fitting.model import ResponseModel, Rows
from nevidence.analysis.fitting.optimiser import Optimiser
from nevidence.analysis.fitting.resampling import cross_validate, resample
from nevidence.analysis.fitting.study import Digest, Missing, Study, in_float64
from nevidence.errors import LearningError, whole_number
from nevidence.parameters import as_floats

MOST_FAILED = 0.01  # Of the resamples. With more, the tails that an interval rests on are unknown.


@dataclass(frozen=True, eq=False)
class Fit:
    """The best parameters for each participant, or for all together.

    Attributes:
        parameters: A row for each participant and parameter: `estimate`; `se` from the Hessian; the
            95% interval `low` to `high`, by profile likelihood or from the bootstrap; and a `flag`
            wherever the estimate ± 1.96 `se` is not such an interval.
        summary: A row for each participant: `log_likelihood`, `aic`, `bic`, `rmsd`, `r2`,
            `converged`, the number of `starts`, how many `reached` the best optimum and, with
            folds, the `held_out` log likelihood.
        predictions: The table of responses, with `observed`, `predicted` and any `held_out`.
        resamples: The bootstrap's estimates. NaN where one did not converge.
        notes: What was skipped or went wrong.
        priors: Those that a posterior mode rests on.
    """

    parameters: pd.DataFrame
    summary: pd.DataFrame
    predictions: pd.DataFrame = field(repr=False)
    resamples: Float[np.ndarray, "set resample value"] = field(repr=False)
    notes: tuple[str, ...]
    study: Study = field(repr=False)
    digest: Digest = field(repr=False)
    priors: dict[str, str]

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
        return "\n\n".join(filter(None, [*tables, self.study.space.model.meaning(), *self.notes]))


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
        starts: Starting points for each fit at first. More follow, until the best optimum has been
            reached repeatedly.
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
    study = Study(model, responses, free, by, pooled, missing, method != "least_squares")
    optimiser, sets = Optimiser(study, method), np.arange(len(study.names))
    data = optimiser.data()
    found, limits = estimate(optimiser, data, starts, seed)
    if not np.isfinite((best := found.best).loss).all():
        name = study.names[np.isfinite(best.loss).argmin()]
        raise LearningError(
            f"The fit to {name!r} has no finite likelihood and gradient at any start: its learner "
            "diverges, or the model rules out some response."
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
    ).assign(starts=found.starts, reached=found.reached)
    columns, notes = {"observed": observed, "predicted": predicted}, [*study.notes]
    if method != "posterior_mode" and any(each.given_prior for each in study.space.free):
        notes.append(
            'Priors only set the ranges here. To use them, set method to "posterior_mode".'
        )
    if folds:
        columns["held_out"], sound = cross_validate(
            optimiser, data, found, folds, starts, seed, random
        )
        summary["held_out"] = (study.weights * columns["held_out"]).sum((1, 2))
        summary["converged"] &= sound
        if failed := int((~sound).sum()):
            notes.append(f"In {failed:,} cross-validations, the fit to a fold did not converge.")
    resamples = resample(
        optimiser,
        found,
        predicted,
        squares / np.maximum(counts - optimiser.size, 1),
        bootstrap,
        starts,
        random,
    )
    if failed := int(np.isnan(resamples).any(2).sum()):
        notes.append(f"{failed:,} bootstrap fits did not converge; the intervals omit them.")
    if failed := int((~best.converged).sum()):
        notes.append(
            f"{failed:,} of {len(sets):,} fits did not converge: the best point is no optimum, "
            "or was reached too seldom to be trusted."
        )
    table = parameter_table(optimiser, data, found, limits)
    table.insert(0, study.key, np.repeat(study.names, len(study.space.labels)))
    if bootstrap:
        _use_bootstrap(table, resamples)
    digest = study.digest._replace(about=study.digest.about | {"method": method})
    if folds:
        digest.about["folds"] = str(folds if isinstance(folds, str) else (folds, seed))
    priors = study.space.priors if method == "posterior_mode" else {}
    return Fit(table, summary, study.frame(**columns), resamples, (*notes,), study, digest, priors)


def _use_bootstrap(table: pd.DataFrame, resamples: Float[np.ndarray, "set resample value"]) -> None:
    """Resamples from a bound, or from a flat likelihood, are too alike: keep the profile's too."""
    draws = pd.DataFrame(resamples.swapaxes(0, 1).reshape(resamples.shape[1], -1))
    is_sound = table["flag"].isin(["", "not normal"]) & (draws.isna().mean() <= MOST_FAILED)
    for name, share, wider in ("low", 0.025, np.fmin), ("high", 0.975, np.fmax):
        own = draws.quantile(share)
        table[name] = np.where(is_sound, own, wider(own, table[name]))


def criteria(optimiser: Optimiser, data: Rows, loss: np.ndarray) -> dict[str, np.ndarray]:
    """A row of counts weighs as its trials, so BIC does not depend on how a table is grouped."""
    is_squares = optimiser.method == "least_squares"
    size = optimiser.size + len(optimiser.study.space.discrete) + is_squares
    counts = (data["_weights"] * (1 if is_squares else data.get("trials", 1))).sum((1, 2))
    return {"aic": 2 * loss + 2 * size, "bic": 2 * loss + size * np.log(counts)}
