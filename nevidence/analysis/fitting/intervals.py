"""95% intervals from the profile likelihood (Venzon & Moolgavkar 1988), and flags on estimates.

A value is inside if the best fit that has it is not significantly worse than the best of all.
Unlike a standard error, that holds for a skewed likelihood, at a bound, and over several optima.
"""

from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Float
from scipy import special

from nevidence.analysis.fitting.model import CurveModel, Rows
from nevidence.analysis.fitting.optimiser import MORE_STEPS, Optimiser, capped
from nevidence.analysis.fitting.search import CLOSE, ROUGH, SAME, Ends, Found, least_of_each, search

Z = special.ndtri(0.975)
TOLERANCE, MAX_ROUNDS = 0.01, 40
UNIDENTIFIED = 2.0  # A standard error that spans a bounded range, or a factor of e² otherwise.
COVERAGE, SKEW = 0.015, 0.25  # How far ± 1.96 se may be from 95%, and its ends from the profile's.

Limits = Float[np.ndarray, "2 set value"]


def estimate(optimiser: Optimiser, data: Rows, starts: int, seed: int) -> tuple[Found, Limits]:
    """Search, and profile. Where a profile comes upon a better optimum, search again from it."""
    found = search(optimiser, data, starts, seed)
    limits, better = _profile(optimiser, data, found)
    for _ in range(3):
        if not len(sets := np.unique(better.sets)):
            break
        own = {name: each[sets] for name, each in data.items()}
        hints = better._replace(sets=np.searchsorted(sets, better.sets))
        again = search(optimiser, own, starts, seed + 1, hints)
        limits[:, sets], better = _profile(optimiser, own, again)
        better = better._replace(sets=sets[better.sets])
        for old, new in zip(
            (*found.best, found.reached), (*again.best, again.reached), strict=True
        ):
            old[sets] = new
        found.starts[sets] += again.starts
        ends = again.ends._replace(sets=sets[again.ends.sets])
        found = found._replace(ends=found.ends.join(ends))
    found.best.converged[better.sets] = False
    return found, limits


def parameter_table(optimiser: Optimiser, data: Rows, found: Found, limits: Limits) -> pd.DataFrame:
    """Estimates, standard errors, intervals and flags."""
    space, best = optimiser.study.space, found.best
    values, (se, has_rival) = space.values(best.z, best.chosen), _curvature(optimiser, found)
    if (freedom := _freedom(optimiser, data)) is not None:
        se = se * np.sqrt(data["_weights"].sum((1, 2)) / freedom)[:, None]
    vague, bound = np.zeros((2, *values.shape), bool)
    coordinates = (space.split(each, True) for each in (best.z, np.linalg.norm(best.root, axis=2)))
    parts = (*coordinates, *map(space.split, (values, vague, bound)))
    for each, z, spread, value, is_vague, is_bound in zip(space.free, *parts, strict=True):
        spread = spread / np.maximum(1, abs(z)) if each.kind in ("free", "one bound") else spread
        flat = spread > UNIDENTIFIED
        is_vague[:] = flat if flat.shape == value.shape else flat.any(1, keepdims=True)
        is_bound[:] = each.on_bound(value)
    with np.errstate(all="ignore"):
        ratios = Z * se / abs(limits - values)
        covered = special.ndtr(Z * ratios).sum(0) - 1
        is_normal = (abs(covered - 0.95) < COVERAGE) & (abs(1 / ratios - 1) < SKEW).all(0)
    cases = [np.broadcast_to(~best.converged[:, None], values.shape), vague, bound]
    names = ["not converged", "not identified", "on bound", "not normal"]
    flags = np.select([*cases, (~is_normal | has_rival) & (se > 0)], names, "")
    se = np.where(~np.any(cases, 0) & (se > 0), se, np.nan)
    columns = {"estimate": values, "se": se, "low": limits[0], "high": limits[1], "flag": flags}
    labels = {"parameter": np.tile(space.labels, len(values))}
    return pd.DataFrame(labels | {name: each.ravel() for name, each in columns.items()})


def _curvature(
    optimiser: Optimiser, found: Found
) -> tuple[Float[np.ndarray, "set value"], np.ndarray]:
    """Standard errors by the delta method, and whether some end fits far better than they imply."""
    space, best, ends = optimiser.study.space, found.best, found.ends
    chosen, steps = (
        np.repeat(best.chosen[:, None], space.dimensions, 1),
        1e-6 * np.eye(space.dimensions),
    )
    above, below = (space.values(best.z[:, None] + each, chosen) for each in (steps, -steps))
    se = np.linalg.norm(np.einsum("pcv,pcd->pvd", (above - below) / 2e-6, best.root), axis=2)
    rise, has_rival = (ends.loss - best.loss[ends.sets])[:, None], np.zeros(se.shape, bool)
    with np.errstate(all="ignore"):
        gaps = space.values(ends.z, ends.chosen) - space.values(best.z, best.chosen)[ends.sets]
        is_far = (gaps / se[ends.sets]) ** 2 / 2 > 2 * rise + 2
    is_rival = is_far & (rise < CLOSE) & (abs(gaps) > 1e-4)  # On a bound, the se is nothing.
    is_rival &= (ends.chosen == best.chosen[ends.sets]).all(1, keepdims=True)
    np.logical_or.at(has_rival, ends.sets, is_rival)
    return se, has_rival


def _profile(optimiser: Optimiser, data: Rows, found: Found) -> tuple[Limits, Ends]:
    """The limits, and any points that fit better than the optimum."""
    space, best, size = optimiser.study.space, found.best, len(found.starts)
    # A rival optimum is a second chance to beat the truth, so each gets half of the 5%.
    level = np.where(_curvature(optimiser, found)[1].any(1), 0.9875, 0.975)
    cutoff, counts = special.ndtri(level) ** 2 / 2, data["_weights"].sum((1, 2))
    if (freedom := _freedom(optimiser, data)) is not None:
        cutoff = counts / 2 * np.log1p(special.stdtrit(freedom, level) ** 2 / freedom)
    inside = found.ends.select(found.ends.loss < (best.loss + cutoff)[found.ends.sets])
    inside = Ends(np.arange(size), best.z, best.chosen, best.loss).join(inside)
    values = space.values(inside.z, inside.chosen)
    limits = np.stack([np.full((size, values.shape[1]), end) for end in (np.inf, -np.inf)])
    np.minimum.at(limits[0], inside.sets, values)
    np.maximum.at(limits[1], inside.sets, values)
    paths, roots, turned = [], {0: best.root}, {}
    for value, coordinate, turn, domain in space.axes():
        if turn not in turned:
            chosen = np.column_stack([inside.chosen[:, :-1], np.full(len(values), turn)])
            turned[turn] = own = inside._replace(z=space.coordinates(values, turn), chosen=chosen)
            roots[turn] = optimiser.examine(data, *(each[:size] for each in own[:3]))[2]
        for side, end in zip((-1, 1), domain, strict=True):
            own = turned[turn]
            # The path leads on from the outermost point that is known to be inside.
            first = own.select(least_of_each(own.sets, -side * own.z[:, coordinate]))
            about = (np.full(size, each) for each in (value, coordinate, side, end))
            paths.append((*first, roots[turn], *about))
    if not paths:
        return limits, inside.select(inside.sets[:0])
    sets, z, chosen, loss, root, places, *ways = map(np.concatenate, zip(*paths, strict=True))
    first = Ends(sets, z, chosen, loss)
    edge, better = _follow(optimiser, data, first, root, ways, best.loss, cutoff)
    with np.errstate(over="ignore", invalid="ignore"):
        reached = space.values(edge, chosen)[np.arange(len(sets)), places]
    np.minimum.at(limits[0], (sets, places), reached)
    np.maximum.at(limits[1], (sets, places), reached)
    if freedom is not None and optimiser.method == "likelihood":  # The sd's law is known.
        column = _sd_column(space)
        quantiles = special.chdtri(freedom, np.array([[0.025], [0.975]]))
        allowed = next(each.range for each in space.free if each.name == "sd")
        exact = values[:size, column] * np.sqrt(counts / quantiles)
        limits[:, :, column] = exact.clip(allowed.low, allowed.high)
    straight = space.coordinates(space.values(better.z, better.chosen), 0)
    chosen = np.column_stack([better.chosen[:, :-1], 0 * better.loss])
    return limits, better._replace(z=straight, chosen=chosen)


def _sd_column(space: Any) -> int | None:
    is_free = any(each.name == "sd" and each.options is None for each in space.free)
    return space.labels.index("sd") if is_free and isinstance(space.model, CurveModel) else None


def _freedom(optimiser: Optimiser, data: Rows) -> Float[np.ndarray, " set"] | None:
    """The residuals' degrees of freedom, where a normal variance is estimated."""
    has_sd = _sd_column(optimiser.study.space) is not None
    if optimiser.method != "least_squares" and not has_sd:
        return None
    return np.maximum(data["_weights"].sum((1, 2)) - optimiser.size + has_sd, 1)


def _follow(
    optimiser: Optimiser,
    data: Rows,
    first: Ends,
    root: Float[np.ndarray, "path coordinate coordinate"],
    ways: list[np.ndarray],
    least: Float[np.ndarray, " set"],
    cutoff: Float[np.ndarray, " set"],
) -> tuple[Float[np.ndarray, "path coordinate"], Ends]:
    """Move one coordinate, refitting the others, until the rise in the loss is significant.

    `ways` are each path's coordinate, its direction, and the end of its domain.
    The root of the loss's rise is nearly linear in the distance, so secants find it in a few steps.
    """
    (sets, z, chosen, loss), (coordinate, side, end), todo = first, ways, np.arange(len(root))
    root, z, origin = capped(root), z.copy(), z[todo, coordinate]
    row = root[todo, coordinate]
    spread = np.linalg.norm(row, axis=1)
    along = np.einsum("pcd,pd->pc", root, row) / spread[:, None] ** 2
    across = root - along[:, :, None] * row[:, None]
    across[todo, coordinate] = 0

    def height(loss: np.ndarray, sets: np.ndarray) -> np.ndarray:
        with np.errstate(invalid="ignore"):
            return np.sqrt(np.maximum(loss - least[sets], 0) / cutoff[sets])

    near, low, room = np.zeros(len(z)), height(loss, sets), np.maximum(side * (end - origin), 0)
    far, high = np.full((2, len(z)), np.inf)
    distance, better = (
        np.minimum(Z * spread * np.maximum(1 - low, 0.1), room),
        first.select(todo[:0]),
    )
    todo = todo[np.isfinite(loss)]
    for count in range(MAX_ROUNDS):
        if not len(todo):
            break
        start = z[todo] + (side * (distance - near))[todo, None] * along[todo]
        start += 0.1 * across[todo].sum(2)  # Exactly on a bound, the gradient is zero.
        moved, loss, _ = optimiser.descend(
            data, sets[todo], start, chosen[todo], across[todo], MORE_STEPS, "Intervals", ROUGH
        )
        met = Ends(sets[todo], moved, chosen[todo], loss)
        better = better.join(met.select(loss < least[met.sets] - SAME))
        now = height(loss, met.sets)
        inner, outer = todo[now <= 1], todo[~(now <= 1)]
        with np.errstate(all="ignore"):
            slope = (now - low[todo]) / (distance - near)[todo]
            onward = distance[todo] + (1 - now) / np.maximum(slope, 0)
            near[inner], low[inner], z[inner] = distance[inner], now[now <= 1], moved[now <= 1]
            far[outer], high[outer] = distance[outer], now[~(now <= 1)]
            share = np.nan_to_num((1 - low) / (high - low))[todo].clip(0.05, 0.95)
            share = np.where(np.isinf(high[todo]) | (count % 4 == 3), 0.5, share)
            between = near[todo] + share * (far - near)[todo]
        onward = np.fmin(onward, np.minimum(3 * distance, room)[todo])
        is_done = (abs(now - 1) < TOLERANCE) | (near >= np.minimum(room, far * 0.999))[todo]
        distance[todo[~is_done]] = np.where(np.isfinite(far[todo]), between, onward)[~is_done]
        todo = todo[~is_done]
    is_open = (near >= room) & (abs(end) > np.pi)  # The end of the search stands for infinity.
    z[np.arange(len(z)), coordinate] = origin + side * np.where(is_open, np.inf, distance)
    return z, better
