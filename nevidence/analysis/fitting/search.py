"""Search for the best of several optima: start afresh until it has been reached repeatedly."""

import itertools
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int
from scipy.stats import qmc

from nevidence.analysis.fitting.descent import CONVERGED
from nevidence.analysis.fitting.model import Rows
from nevidence.analysis.fitting.optimiser import NUMBERS_AT_ONCE, Optimiser, Optimum

FIRST_STEPS = 90
ROUGH = 1e-5  # A short descent ends where a step promises less.
FINALISTS = 3
SAME = 0.01  # Descents that end this close in log likelihood have reached one optimum.
REPEATS = 3
LEAST_RUGGED, MAX_STARTS = 16, 2048
CHEAP = 1024  # So few starts in all are always made.
BEHIND = 4.0  # In log likelihood, for the values of a OneOf and the ends of a refit.
RIVAL = 20.0  # A worse optimum within this of the best shows that there are several.
CLOSE = 8.0  # One within this could be the best for similar data.


class Ends(NamedTuple):
    """Where some descents ended, and the set of data that each belongs to."""

    sets: Int[np.ndarray, " end"]
    z: Float[np.ndarray, "end coordinate"]
    chosen: Float[np.ndarray, "end discrete+1"]
    loss: Float[np.ndarray, " end"]

    def select(self, which: np.ndarray) -> "Ends":
        return Ends(*(each[which] for each in self))

    def join(self, other: "Ends") -> "Ends":
        return Ends(*map(np.concatenate, zip(self, other, strict=True)))


class Found(NamedTuple):
    """Each set's best optimum, how many starts it took, how many reached it, and the good ends."""

    best: Optimum
    starts: Int[np.ndarray, " set"]
    reached: Int[np.ndarray, " set"]
    ends: Ends


def search(
    optimiser: Optimiser, data: Rows, starts: int, seed: int, hints: Ends | None = None
) -> Found:
    """Add to each set's starts until its best optimum is trusted, or `MAX_STARTS` are spent.

    It is trusted once `REPEATS` starts have reached it. Since a better optimum may have a small
    basin, there must also have been `starts` for each coordinate, unless many sets are fitted and
    this one's starts agree.

    Args:
        optimiser: What descends.
        data: The sets of data.
        starts: Those of the first round, for each combination of the `OneOf` values.
        seed: For the starts.
        hints: The optima of similar data, which a full search found. One that leads to the best
            optimum here too spares that set the many starts that rival optima otherwise call for.
    """
    space, size = optimiser.study.space, len(data["_weights"])
    options = np.array([*itertools.product(*(each.options for each in space.discrete), [0])])  # type: ignore[arg-type]
    points = qmc.Halton(max(optimiser.size, 1), rng=seed)
    todo, (tried, reached, rivals) = np.arange(size), np.zeros((3, size), int)
    blank = np.zeros((size, optimiser.size)), options[0 * todo], np.full(size, np.inf), todo < 0
    best = Optimum(*blank, np.zeros((size, optimiser.size, optimiser.size)))
    ends, count = Ends(todo, *blank[:3]).select(todo[:0]), starts if optimiser.size else 1
    rugged = np.clip(starts * optimiser.size, LEAST_RUGGED, MAX_STARTS)
    least, hinted = np.full((size, len(options)), np.inf), np.full(size, np.inf)
    while len(todo):
        done = tried[todo[0]]
        z = space.starts(points.random(count), first=not done)
        step = max(1, NUMBERS_AT_ONCE // (count * len(options) * (optimiser.size**2 + 16)))
        for sets in np.split(todo, range(step, len(todo), step)):
            place, option, start = np.indices((len(sets), len(options), count)).reshape(3, -1)
            new = Ends(sets[place], z[start], options[option], 0.0 * place)
            if done and len(options) > 1:  # A value that is far behind gets no more starts.
                new = new.select(
                    (least[new.sets, option] < best.loss[new.sets] + BEHIND)
                    | np.isinf(best.loss[new.sets])
                )
            fresh = len(new.sets)
            if hints is not None and not done:
                new = new.join(hints.select(np.isin(hints.sets, sets)))
            new = _descend(optimiser, data, new, best, RIVAL if hints is None else BEHIND)
            np.minimum.at(hinted, new.sets[fresh:], new.loss[fresh:])
            which = (new.chosen[:, None] == options).all(2).argmax(1)
            np.minimum.at(least, (new.sets, which), new.loss)
            ends = ends.join(new)
        ends = ends.select(ends.loss < best.loss[ends.sets] + RIVAL)
        own = ends.select((ends.chosen == best.chosen[ends.sets]).all(1))
        is_best = own.loss < best.loss[own.sets] + SAME
        reached = np.bincount(own.sets[is_best], minlength=size)
        rivals = np.bincount(own.sets[~is_best], minlength=size)
        tried[todo] += count
        is_smooth = (4 * reached >= 3 * tried) & (rivals == 0) & (size * rugged > CHEAP)
        is_smooth |= hinted < best.loss + SAME
        trusted = (reached >= REPEATS) & (is_smooth | (tried >= rugged))
        trusted |= not optimiser.size
        is_hopeless = ~np.isfinite(best.loss) & (tried >= rugged)
        todo = todo[~(trusted | is_hopeless | (tried >= MAX_STARTS))[todo]]
        total = done + count
        count = rugged - total if total < rugged and hints is None else total
    return Found(best._replace(converged=best.converged & trusted), tried, reached, ends)


def distinct(ends: Ends, most: int) -> Int[np.ndarray, " end"]:
    """The best few ends of each set and `OneOf` value, with one for each optimum."""
    order = np.lexsort((ends.loss, *ends.chosen.T, ends.sets))
    keys = np.column_stack([ends.sets, ends.chosen])[order]
    leads = np.append(True, (keys[1:] != keys[:-1]).any(1))[: len(order)]
    is_new = leads | (np.diff(np.minimum(ends.loss[order], 1e300), prepend=0) > SAME)
    number = np.cumsum(is_new)
    return order[is_new & (number - np.maximum.accumulate(number * leads) < most)]


def least_of_each(
    sets: Int[np.ndarray, " end"], values: Float[np.ndarray, " end"]
) -> Int[np.ndarray, " set"]:
    """The place of each set's least value."""
    order = np.lexsort((values, sets))
    return order[np.unique(sets[order], return_index=True)[1]]


def _descend(optimiser: Optimiser, data: Rows, starts: Ends, best: Optimum, margin: float) -> Ends:
    """A short descent from every start, and a full one from the best few, which updates `best`."""
    sets, z, chosen, _ = starts
    basis = optimiser.plain_basis(data, sets)
    z, loss, _ = optimiser.descend(data, sets, z, chosen, basis, FIRST_STEPS, "Starts", ROUGH)
    ends = Ends(sets, z, chosen, loss)
    few, bar = distinct(ends, FINALISTS), best.loss.copy()
    np.minimum.at(bar, sets, loss)
    few = few[~(loss[few] > bar[sets[few]] + margin)]
    if not len(few):
        return ends
    found = optimiser.finish(data, sets[few], z[few], chosen[few])
    z[few], loss[few] = found.z, found.loss
    merit = found.loss + CONVERGED * ~found.converged
    winners = least_of_each(sets[few], merit)
    winners = winners[
        merit[winners] < (best.loss + CONVERGED * ~best.converged)[sets[few][winners]]
    ]
    for old, new in zip(best, found, strict=True):
        old[sets[few][winners]] = new[winners]
    return ends
