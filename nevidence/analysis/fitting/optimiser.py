"""Many minimisations at once, and the checks on where they ended."""

from typing import Any, NamedTuple, get_args

import numpy as np
from jaxtyping import Bool, Float

from nevidence.analysis.fitting.descent import CONVERGED, Method, descent
from nevidence.analysis.fitting.model import Rows
from nevidence.analysis.fitting.study import Study, in_chunks
from nevidence.errors import InputError, listing

MORE_STEPS, ROUNDS = 150, 6
STAGE = 15
NUMBERS_AT_ONCE = 1 << 22
STEP = 1e-5
LEAST_CURVATURE = 1e-6


class Optimum(NamedTuple):
    """For each problem: coordinates, the values of any `OneOf`, the negative log likelihood."""

    z: Float[np.ndarray, "problem coordinate"]
    chosen: Float[np.ndarray, "problem discrete+1"]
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

    def finish(self, data: Rows, sets: np.ndarray, z: np.ndarray, chosen: np.ndarray) -> Optimum:
        """Descend in coordinates that the Hessian makes round, until there is no more to gain."""
        z, size = z.copy(), self.size
        loss, gains, roots = np.zeros(len(z)), np.zeros(len(z)), np.zeros((len(z), size, size))
        todo = np.arange(len(z))
        for remaining in range(ROUNDS, -1, -1):
            loss[todo], gains[todo], roots[todo], nudge = self.examine(
                data, sets[todo], z[todo], chosen[todo]
            )
            unfinished = np.isfinite(loss[todo]) & ~(gains[todo] < CONVERGED * 1e-4)
            if not remaining or not len(todo := todo[unfinished]):
                break
            start, basis = z[todo] + nudge[unfinished], capped(roots[todo])
            moved, lower, _ = self.descend(
                data, sets[todo], start, chosen[todo], basis, MORE_STEPS, "Refining"
            )
            better = lower < loss[todo]
            z[todo[better]] = moved[better]
            if not len(todo := todo[better]):
                break
        return Optimum(z, chosen, loss, np.isfinite(loss) & (gains < CONVERGED), roots)

    def descend(
        self,
        data: Rows,
        sets: np.ndarray,
        z: np.ndarray,
        chosen: np.ndarray,
        basis: np.ndarray,
        steps: int,
        name: str = "",
        least: float = CONVERGED * 1e-6,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The end, its loss, and the gradient there along the last basis. One step only evaluates.

        Lanes wait for their slowest, so descents go in stages, and only the unfinished go on.
        """
        z, basis, todo, lanes = z.copy(), basis.copy(), np.arange(len(z)), self.study.lanes
        loss, gradient = np.zeros(len(z)), np.zeros(z.shape)
        while len(todo) and steps:
            stage = steps if len(todo) <= lanes else min(steps, STAGE)
            limits, steps = (np.full(len(todo), each) for each in (stage, least)), steps - stage
            parts = (each[todo] for each in (sets, z, chosen, basis))
            z[todo], loss[todo], gradient[todo], inverse, goes_on = in_chunks(
                self._descend, lanes, data, *parts, *limits, name=name
            )
            goes_on &= np.isfinite(inverse).all((1, 2)) & np.isfinite(loss[todo]) & bool(steps)
            todo, (values, vectors) = todo[goes_on], np.linalg.eigh(inverse[goes_on])
            basis[todo] = basis[todo] @ (vectors * np.sqrt(abs(values))[:, None])
        return z, np.where(np.isfinite(loss) & np.isfinite(gradient).all(1), loss, np.inf), gradient

    def plain_basis(self, data: Rows, sets: np.ndarray) -> np.ndarray:
        """Coordinates in which a first step is of a sensible size."""
        counts = (data["_weights"] * data.get("trials", 1)).sum((1, 2))
        return np.eye(self.size) / np.sqrt(4 * counts[sets])[:, None, None]

    def examine(self, data: Rows, sets: np.ndarray, z: np.ndarray, chosen: np.ndarray) -> Any:
        """The loss, a Newton step's gain, a root of the inverse Hessian, and a way off a saddle."""
        size, eye, half = self.size, np.eye(self.size), len(z) // 2
        if half and len(z) * size**3 > NUMBERS_AT_ONCE:
            parts = (slice(half), slice(half, None))
            found = (self.examine(data, sets[part], z[part], chosen[part]) for part in parts)
            return tuple(map(np.concatenate, zip(*found, strict=True)))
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


def capped(roots: np.ndarray) -> np.ndarray:
    """A flat direction must not invite a leap."""
    return roots / np.maximum(1, 2 * np.linalg.norm(roots, axis=1, keepdims=True))
