"""Refit to simulated data sets, or to parts of the real one."""

import numpy as np
from jaxtyping import Bool, Float

from nevidence.analysis.fitting.model import Rows
from nevidence.analysis.fitting.optimiser import Optimiser
from nevidence.analysis.fitting.search import CLOSE, REPEATS, Ends, Found, distinct, search
from nevidence.errors import InputError, whole_number

ROWS_AT_ONCE = 5_000_000
OPTIMA_KEPT = 4


def resample(
    optimiser: Optimiser,
    first: Found,
    predicted: np.ndarray,
    variances: np.ndarray,
    size: int,
    starts: int,
    random: np.random.Generator,
) -> Float[np.ndarray, "set resample value"]:
    """Responses come from the fitted model or, for least squares, a normal around it."""
    study, space, best = optimiser.study, optimiser.study.space, first.best
    values, origins = space.values(best.z, best.chosen), np.repeat(np.arange(len(best.z)), size)
    optima = _optima(optimiser, first) if size else first.ends
    results, step = [values[:0]], max(1, ROWS_AT_ONCE // study.weights[0].size)
    for sets in (origins[i : i + step] for i in range(0, len(origins), step)):
        if optimiser.method != "least_squares":
            data = study.simulate(values[sets], sets, random)
        else:
            data = {name: each[sets] for name, each in study.rows.items()}
            data["_target"] = random.normal(predicted[sets], np.sqrt(variances)[sets, None, None])
        data["_weights"] = study.weights[sets]
        hints = _hints(optima, sets)
        has_rivals = len(hints.sets) > len(sets)
        found = search(
            optimiser, data, starts if has_rivals else min(starts, REPEATS), 0, hints
        ).best
        results.append(
            np.where(found.converged[:, None], space.values(found.z, found.chosen), np.nan)
        )
    return np.concatenate(results).reshape(len(values), size, len(space.labels))


def _optima(optimiser: Optimiser, first: Found) -> Ends:
    """The best few optima of each set. A descent that was only slow ends at one of the others."""
    ends = first.ends.select(first.ends.loss < first.best.loss[first.ends.sets] + CLOSE)
    ends = ends.select(distinct(ends, 4 * OPTIMA_KEPT))
    found = optimiser.finish(optimiser.data(), *ends[:3])
    ends = Ends(ends.sets, found.z, found.chosen, found.loss)
    return ends.select(distinct(ends, OPTIMA_KEPT))


def _hints(optima: Ends, origins: np.ndarray) -> Ends:
    """For each new set of data, the optima of the set that it was made from."""
    firsts, lasts = (np.searchsorted(optima.sets, origins, side) for side in ("left", "right"))
    places = np.concatenate([*map(np.arange, firsts, lasts)])
    nudged = optima.z[places] + 0.01  # Exactly on a bound, the gradient is zero.
    sets = np.repeat(np.arange(len(origins)), lasts - firsts)
    return optima.select(places)._replace(sets=sets, z=nudged)


def cross_validate(
    optimiser: Optimiser,
    data: Rows,
    first: Found,
    folds: int | str,
    starts: int,
    seed: int,
    random: np.random.Generator,
) -> tuple[Float[np.ndarray, "set unit row"], Bool[np.ndarray, " set"]]:
    """Each row's log likelihood when its fold is not fitted, and whether all those fits converged.

    A row that is held out still counts as experience.
    """
    study, real = optimiser.study, optimiser.study.weights > 0
    if isinstance(folds, str):
        labels = study.table.codes(folds)[study.index]
    else:
        noise = np.where(real, random.random(real.shape), 2).reshape(len(real), -1)
        labels = noise.argsort(1).argsort(1).reshape(real.shape) % whole_number(
            "folds", folds, 2, 1000
        )
    optima = _optima(optimiser, first)
    held_out, converged = np.zeros(real.shape), np.ones(len(real), bool)
    for fold in np.unique(labels[real]):
        sets = np.flatnonzero((real & (labels == fold)).any((1, 2)))
        own = {name: each[sets] for name, each in data.items()}
        own["_weights"] = own["_weights"] * (labels[sets] != fold)
        if not own["_weights"].any((1, 2)).all():
            raise InputError(f"folds={folds} leaves a participant no rows to fit.")
        found = search(optimiser, own, starts, seed, _hints(optima, sets)).best
        values = study.space.values(found.z, found.chosen)
        if optimiser.method != "least_squares":
            scores = study.evaluate("log_likelihood", values, sets)
        else:
            squares = (study.evaluate("predict", values, sets) - own["_target"]) ** 2
            variance = (own["_weights"] * squares).sum((1, 2), keepdims=True) / own["_weights"].sum(
                (1, 2), keepdims=True
            )
            scores = -(np.log(2 * np.pi * variance) + squares / variance) / 2
        held_out[sets] = np.where(labels[sets] == fold, scores, held_out[sets])
        converged[sets] &= found.converged
    return held_out, converged
