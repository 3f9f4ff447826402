"""Many minimisations at once: where they start, and the checks on where they ended."""

import itertools
from typing import Any, NamedTuple, get_args

import numpy as np
from jaxtyping import Bool, Float
from scipy.stats import qmc

from nevidence.analysis.fitting.descent import CONVERGED, Method, descent
from nevidence.analysis.fitting.model import Rows
from nevidence.analysis.fitting.study import Study, in_chunks
from nevidence.errors import InputError, listing

FIRST_STEPS, MORE_STEPS, ROUNDS = 60, 150, 6
FINALISTS = 3
STEP = 1e-5
LEAST_CURVATURE = 1e-6


class Optimum(NamedTuple):
    """For each problem: coordinates, the values of any `OneOf`, the negative log likelihood."""

    z: Float[np.ndarray, "problem coordinate"]
    chosen: Float[np.ndarray, "problem discrete"]
    loss: Float[np.ndarray, " problem"]
    converged: Bool[np.ndarray, " problem"]
    root: Float[np.ndarray, "problem coordinate coordinate"]  # Of the inverse Hessian.


class Optimiser:
    """One compiled function serves every start, participant, fold and simulated data set."""

    def __init__(self, study: Study, method: Method) -> None:
        if method not in get_args(Method):
            raise InputError(f"method must be one of {listing(get_args(Method))}, not {method!r}.")
        self.study, self.method, self.size = study, method, study.space.dimensions
        self._descend = descent(study.space, method)

    def data(self) -> Rows:
        """What the loss reads. For least squares, that includes the values to match."""
        target = {"_target": self.study.observed()} if self.method == "least_squares" else {}
        return self.study.rows | target | {"_weights": self.study.weights}

    def search(self, data: Rows, starts: int, seed: int) -> Optimum:
        """For each set, a short descent from every start, and a full one from the best few."""
        space, sets = self.study.space, np.arange(len(data["_weights"]))
        uniform = qmc.Halton(max(self.size, 1), rng=seed).random(starts - 1)
        parts = zip(space.free, space.split(uniform, coordinates=True), strict=True)
        z = np.hstack(
            [np.zeros((starts, 0)), *(f.starts(u) for f, u in parts if f.options is None)]
        )
        options = np.array([*itertools.product(*(each.options for each in space.discrete))])  # type: ignore[arg-type]
        owner, option, start = np.indices((len(sets), len(options), starts)).reshape(3, -1)
        z, loss, _ = self.descend(
            data, owner, z[start], options[option], self._plain(data, owner), FIRST_STEPS, "Starts"
        )
        # Starts that met at one point would waste places among the finalists.
        ranked = (
            np.argsort(loss.reshape(-1, starts), 1)
            + starts * np.arange(len(loss) // starts)[:, None]
        )
        is_twin = np.diff(np.minimum(loss[ranked], 1e300), axis=1, prepend=-np.inf) < CONVERGED
        best = np.take_along_axis(ranked, np.argsort(is_twin, 1, kind="stable"), 1)[
            :, :FINALISTS
        ].ravel()
        found = self.finish(data, owner[best], z[best], options[option[best]])
        losses = (found.loss + CONVERGED * ~found.converged).reshape(len(sets), -1)
        winners = losses.argmin(1) + losses.shape[1] * sets
        return Optimum(*(each[winners] for each in found))

    def finish(self, data: Rows, sets: np.ndarray, z: np.ndarray, chosen: np.ndarray) -> Optimum:
        """Descend in coordinates that the Hessian makes round, until there is no more to gain."""
        z, size = z.copy(), self.size
        loss, gains, roots = np.zeros(len(z)), np.zeros(len(z)), np.zeros((len(z), size, size))
        todo = np.arange(len(z))
        for remaining in range(ROUNDS, -1, -1):
            loss[todo], gains[todo], roots[todo], nudge = self._examine(
                data, sets[todo], z[todo], chosen[todo]
            )
            unfinished = np.isfinite(loss[todo]) & ~(gains[todo] < CONVERGED * 1e-4)
            if not remaining or not len(todo := todo[unfinished]):
                break
            start, basis = z[todo] + nudge[unfinished], _capped(roots[todo])
            moved, lower, _ = self.descend(
                data, sets[todo], start, chosen[todo], basis, MORE_STEPS, "Refining"
            )
            better = lower < loss[todo]
            z[todo[better]] = moved[better]
            if not len(todo := todo[better]):
                break
        return Optimum(z, chosen, loss, np.isfinite(loss) & (gains < CONVERGED), roots)

    def refit(self, data: Rows, origins: np.ndarray, start: Optimum) -> Optimum:
        """Fit each set of `data` from the optimum `origins` gives it, as a bootstrap does."""
        sets, (z, chosen, _, _, roots) = np.arange(len(origins)), (each[origins] for each in start)
        basis = _capped(roots)
        nudged = z + 0.1 * basis.sum(2)  # Exactly on a bound, the gradient is zero.
        z, loss, gradient = self.descend(data, sets, nudged, chosen, basis, MORE_STEPS, "Refitting")
        converged = (gradient**2).sum(1) / 2 < CONVERGED * 1e-2
        if (rest := np.flatnonzero(~converged)).size:
            z[rest], _, loss[rest], converged[rest], _ = self.finish(
                data, rest, z[rest], chosen[rest]
            )
        return Optimum(z, chosen, loss, converged & np.isfinite(loss), roots)

    def descend(
        self,
        data: Rows,
        sets: np.ndarray,
        z: np.ndarray,
        chosen: np.ndarray,
        basis: np.ndarray,
        steps: int,
        name: str = "",
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The end, its loss, and the gradient there along `basis`. One step only evaluates."""
        limits = np.full(len(sets), steps)
        z, loss, gradient = in_chunks(
            self._descend, self.study.lanes, data, sets, z, chosen, basis, limits, name=name
        )
        return z, np.where(np.isfinite(loss) & np.isfinite(gradient).all(1), loss, np.inf), gradient

    def _plain(self, data: Rows, sets: np.ndarray) -> np.ndarray:
        """Coordinates in which a first step is of a sensible size."""
        counts = (data["_weights"] * data.get("trials", 1)).sum((1, 2))
        return np.eye(self.size) / np.sqrt(4 * counts[sets])[:, None, None]

    def _examine(self, data: Rows, sets: np.ndarray, z: np.ndarray, chosen: np.ndarray) -> Any:
        """The loss, a Newton step's gain, a root of the inverse Hessian, and a way off a saddle."""
        size, eye = self.size, np.eye(self.size)
        offsets = STEP * np.vstack([np.zeros(size), eye, -eye])
        each = np.repeat(np.arange(len(z)), len(offsets))
        points = (z[:, None] + offsets).reshape(len(each), size)
        _, loss, gradient = self.descend(
            data, sets[each], points, chosen[each], np.broadcast_to(eye, (len(each), size, size)), 1
        )
        loss, gradient = (
            loss[:: len(offsets)],
            np.nan_to_num(gradient, nan=0, posinf=0, neginf=0).reshape(len(z), len(offsets), size),
        )
        hessian = (gradient[:, 1 : size + 1] - gradient[:, size + 1 :]) / (2 * STEP)
        curvatures, directions = np.linalg.eigh((hessian + hessian.swapaxes(1, 2)) / 2)
        slopes = np.einsum("pc,pcd->pd", gradient[:, 0], directions)
        # Along a flat or falling direction, what a step of limited length would gain.
        limited = 0.5 * abs(slopes) + 0.005 * np.maximum(-curvatures, 0)
        gains = np.minimum(
            slopes**2 / (2 * np.maximum(curvatures, 1e-200)) + np.where(curvatures > 0, 0, np.inf),
            limited,
        )
        nudge = np.einsum(
            "pcd,pd->pc", directions, (curvatures < -CONVERGED) * np.where(slopes > 0, -0.02, 0.02)
        )
        roots = directions / np.sqrt(np.maximum(abs(curvatures), LEAST_CURVATURE))[:, None]
        return loss, gains.sum(1), roots, nudge


def _capped(roots: np.ndarray) -> np.ndarray:
    """A flat direction must not invite a leap."""
    return roots / np.maximum(1, 2 * np.linalg.norm(roots, axis=1, keepdims=True))
