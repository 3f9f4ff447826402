"""Parameter and model recovery: simulate from each model, and refit them all."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from nevidence.analysis.fitting.free import FreeSpec
from nevidence.analysis.fitting.intervals import estimate, parameter_table
from nevidence.analysis.fitting.model import ResponseModel
from nevidence.analysis.fitting.optimiser import Optimiser
from nevidence.analysis.fitting.point import criteria
from nevidence.analysis.fitting.resampling import ROWS_AT_ONCE
from nevidence.analysis.fitting.search import search
from nevidence.analysis.fitting.study import Study, in_float64
from nevidence.errors import InputError, LearningError, listing, whole_number
from nevidence.progress_bar import progress
from nevidence.tasks.responses import read_responses

MAX_REDRAWS = 100


@dataclass(frozen=True, eq=False)
class Recovery:
    """What refitting simulated data sets gave.

    Attributes:
        parameters: By `scale`, `model`, `dataset` and `parameter`: `true`, and a fit's columns.
        selections: By `scale`, simulating `model` and `dataset`: the `selected` model, and
            whether all fits `converged`.
        priors: For each model, those that its parameters were drawn from.
    """

    parameters: pd.DataFrame = field(repr=False)
    selections: pd.DataFrame = field(repr=False)
    priors: dict[str, dict[str, str]]

    @property
    def confusion(self) -> pd.DataFrame:
        """How often each model (columns) is selected, by scale and simulating model (rows)."""
        found, names = self.selections, self.selections["model"].unique()
        shares = pd.crosstab([found["scale"], found["model"]], found["selected"], normalize="index")
        return shares.reindex(columns=names, fill_value=0.0).reindex(names, level="model")

    @property
    def summary(self) -> pd.DataFrame:
        """Each parameter's correlation, bias and error, and the shares flagged and covered."""
        rows, keys = [], ["scale", "model", "parameter"]
        for key, own in self.parameters.groupby(keys, sort=False):
            gap, varies = (
                own["estimate"] - own["true"],
                own[["true", "estimate"]].nunique().min() > 1,
            )
            correlation = own["true"].corr(own["estimate"]) if varies else np.nan
            rows.append(
                (
                    *key,
                    correlation,
                    gap.mean(),
                    np.sqrt((gap**2).mean()),
                    (own["flag"] != "").mean(),
                    own["true"].between(own["low"], own["high"]).mean(),
                )
            )
        return pd.DataFrame(
            rows, columns=[*keys, "correlation", "bias", "rmse", "flagged", "coverage"]
        )


@in_float64
def recover(
    models: Mapping[str, tuple[ResponseModel, FreeSpec]],
    design: Any,
    *,
    datasets: int = 1000,
    scales: Sequence[int] = (1,),
    starts: int = 4,
    criterion: Literal["aic", "bic"] = "bic",
    by: str | None = None,
    seed: int = 0,
) -> Recovery:
    """Draw parameters from their priors, simulate a data set for each draw, and fit every model.

    Args:
        models: For each name, a model and its free parameters, as in `fit`.
        design: The table of one data set, which need not have responses.
        datasets: How many to simulate from each model.
        scales: Multiples of the design's `trials` to try, such as numbers of participants.
        starts: Starting points for each fit.
        criterion: What selects a model.
        by: As in `fit`. The participants of one data set share their parameters.
        seed: The seed.
    """
    if criterion not in ("aic", "bic"):
        raise InputError(f"criterion must be 'aic' or 'bic', not {criterion!r}.")
    datasets, starts = (
        whole_number("datasets", datasets, 2, 10**6),
        whole_number("starts", starts, 1, 10_000),
    )
    scales = [whole_number("scales", each, 1, 10**6) for each in scales]
    random = np.random.default_rng(seed := whole_number("seed", seed, 0, 2**32 - 1))
    optimisers = _optimisers(models, design, by)
    parameters, selections = [], []
    cases = [*itertools.product(scales, optimisers)]
    for scale, name in progress(cases, len(cases), "Recovery"):
        study = optimisers[name].study
        if scale != 1 and "trials" not in study.rows:
            raise InputError(f"scales multiplies a table's trials, which {name!r} does not read.")
        truths, step = (
            _draw(name, study, datasets, random),
            max(1, ROWS_AT_ONCE // study.weights.size),
        )
        for numbers in np.array_split(np.arange(datasets), range(step, datasets, step)):
            own, about = truths[numbers], {"scale": scale, "model": name}
            data = study.simulate(own, 0 * numbers, random, scale)
            if not all(np.isfinite(each).all() for each in data.values()):
                raise LearningError(
                    f"{name!r} is undefined at some draws from its prior. Narrow the ranges."
                )
            data["_weights"] = study.weights[0 * numbers]
            found, limits = estimate(optimisers[name], data, starts, seed)
            fits = {
                key: (found if key == name else search(each, data, starts, seed)).best
                for key, each in optimisers.items()
            }
            scores = [
                criteria(each, data, fits[key].loss)[criterion] for key, each in optimisers.items()
            ]
            selected = np.array([*fits], object)[np.argmin(scores, 0)]
            converged = np.all([each.converged for each in fits.values()], 0)
            selections.append(
                pd.DataFrame(
                    about | {"dataset": numbers, "selected": selected, "converged": converged}
                )
            )
            labels = about | {"dataset": np.repeat(numbers, own.shape[1]), "true": own.ravel()}
            table = parameter_table(optimisers[name], data, found, limits)
            parameters.append(pd.DataFrame(labels).join(table))
    return Recovery(
        pd.concat(parameters, ignore_index=True),
        pd.concat(selections, ignore_index=True),
        {name: each.study.space.priors for name, each in optimisers.items()},
    )


def _optimisers(
    models: Mapping[str, tuple[ResponseModel, FreeSpec]], design: Any, by: str | None
) -> dict[str, Optimiser]:
    if not models or not all(
        isinstance(each, tuple) and len(each) == 2 for each in models.values()
    ):
        raise InputError("models must map each name to a pair (model, free).")
    optimisers = {}
    for name, (model, free) in models.items():
        table = read_responses(
            design, [c for c in model.columns if c not in model.response_columns]
        )
        if not any(column in table for column in model.response_columns):
            table = table.assign(**model.blank_responses(table))
        optimisers[name] = Optimiser(Study(model, table, free, by, pooled=True), "likelihood")
    first, *others = (each.study.rows for each in optimisers.values())
    if not all(
        rows.keys() == first.keys() and all(np.array_equal(rows[k], first[k]) for k in first)
        for rows in others
    ):
        raise InputError(f"{listing(models)} do not read the table in the same way.")
    return optimisers


def _draw(name: str, study: Study, size: int, random: np.random.Generator) -> np.ndarray:
    """From the priors, given that the model has predictions there: no learner diverges."""
    found, step = np.zeros((0, len(study.space.labels))), max(1, ROWS_AT_ONCE // study.weights.size)
    for _ in range(MAX_REDRAWS * -(-size // step)):
        count = min(max(size, 64), step)
        parts = (np.reshape(each.draw(count, random), (count, -1)) for each in study.space.free)
        drawn = np.hstack([np.zeros((count, 0)), *parts])
        is_defined = np.isfinite(study.evaluate("predict", drawn, np.zeros(count, int))).all((1, 2))
        if len(found := np.vstack([found, drawn[is_defined]])) >= size:
            return found[:size]
    raise LearningError(f"{name!r} is undefined at nearly all draws from its prior. Narrow it.")
