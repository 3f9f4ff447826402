"""All the free parameters of a model, as one vector."""

import functools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from nevidence.analysis.fitting.free import DOMAINS, FreeSpec, free_parameters, specs
from nevidence.engine.checkpoint import digest
from nevidence.errors import InputError, listing


class Space:
    """The free parameters, laid end to end as one vector of values.

    Spaces of equal models, free in the same ways, are equal, and so share compiled code.
    """

    def __init__(self, model: Any, free: FreeSpec) -> None:
        self.model, self.free = model, free_parameters(model, free, model.limits())
        leaves = [leaf for each in self.free for leaf in each.leaves]
        if len(set(leaves)) < len(leaves):
            raise InputError(f"free: two of {listing(specs(free))} name the same parameter.")
        self.dimensions = sum(each.dimensions for each in self.free)
        self.discrete = [each for each in self.free if each.options is not None]
        self.labels = [
            f"{each.name}[{i}]" if each.start.ndim else each.name
            for each in self.free
            for i in range(each.start.size)
        ]

    @functools.cached_property
    def _digest(self) -> str:
        free = [(f.name, f.leaves, f.allowed, f.range, id(f.given_prior)) for f in self.free]
        arrays = jax.tree.leaves((self.model, [each.options for each in self.free]))
        return digest((free, [*map(np.shape, arrays)]), arrays)

    def __hash__(self) -> int:
        return hash(self._digest)

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Space) or self._digest != other._digest:
            return False
        try:
            return jax.tree.structure(self.model) == jax.tree.structure(other.model)  # type: ignore[operator]
        except ValueError:  # A static field holds an array.
            return False

    def split(self, values: Any, coordinates: bool = False) -> list[Any]:
        sizes = [each.dimensions if coordinates else each.start.size for each in self.free]
        return [
            values[..., end - size : end] for size, end in zip(sizes, np.cumsum(sizes), strict=True)
        ]

    @property
    def priors(self) -> dict[str, str]:
        from nevidence.learners.bayesian.priors import describe

        return {
            each.name: describe(each.element_prior)
            if each.options is None
            else f"equal over {each.options.tolist()}"
            for each in self.free
        }

    def values(self, z: Any, chosen: Float[Any, "*batch discrete+1"]) -> Float[Any, "*batch value"]:
        """From the optimiser's coordinates, and what is `chosen`.

        That is the value of each `OneOf`, and last a turn: the share that a simplex starts from.
        Only that share has a coordinate to itself, which its profile needs.
        """
        xp, places, parts = z.__array_namespace__(), iter(range(len(self.discrete))), []
        for each, part in zip(self.free, self.split(z, coordinates=True), strict=True):
            own = each.value(part) if each.options is None else chosen[..., next(places), None]
            if each.range.simplex:
                shares = np.arange(each.start.size).reshape((1,) * (z.ndim - 1) + (-1,))
                turned = (shares - chosen[..., -1:].astype(int)) % each.start.size
                own = xp.take_along_axis(own, turned, -1)
            parts.append(own)
        return xp.concatenate([z[..., :0], *parts], -1)

    def coordinates(self, values: Float[np.ndarray, "batch value"], turn: int) -> np.ndarray:
        pairs = zip(self.free, self.split(values), strict=True)
        parts = [
            each.coordinates(np.roll(own, -turn * each.range.simplex, 1))
            for each, own in pairs
            if each.options is None
        ]
        return np.hstack([values[:, :0], *parts])

    def axes(self) -> Iterator[tuple[int, int, int, tuple[float, float]]]:
        """Each continuous value, the coordinate and the turn that isolate it, and the domain."""
        places = (
            self.split(np.arange(len(self.labels))),
            self.split(np.arange(self.dimensions), True),
        )
        for each, values, coordinates in zip(self.free, *places, strict=True):
            for i, value in enumerate(values if each.dimensions else ()):
                coordinate, turn = (
                    (coordinates[0], i) if each.range.simplex else (coordinates[i], 0)
                )
                yield value, coordinate, turn, DOMAINS[each.kind]

    def starts(self, uniform: Float[np.ndarray, "start coordinate"], first: bool) -> np.ndarray:
        """The `first` begin with the model's own values. Later ones range further from them."""
        width = 1 if first else 1 + np.arange(len(uniform))[:, None] % 3
        pairs = zip(self.free, self.split(uniform, coordinates=True), strict=True)
        parts = [(each, each.starts(part, width)) for each, part in pairs if each.options is None]
        for each, part in parts if first else ():
            part[0] = each.own_start()
        return np.hstack([uniform[:, :0], *(part for _, part in parts)])

    def log_prior(self, values: Float[Any, " value"]) -> Any:
        pairs = zip(self.free, self.split(values), strict=True)
        return sum(
            f.prior().log_prob(v.reshape(f.start.shape)) for f, v in pairs if f.options is None
        )

    def fill(self, values: Float[Any, " value"]) -> Any:
        """The model, with these values for its free parameters."""
        leaves, structure = jax.tree.flatten(self.model)
        for each, part in zip(self.free, self.split(values), strict=True):
            for leaf in each.leaves:
                leaves[leaf] = jnp.reshape(part, each.start.shape)
        return jax.tree.unflatten(structure, leaves)

    def each_unit(self, method: str, values: Float[Any, " value"], rows: Any, *more: Any) -> Any:
        """One of the model's methods, over the units of one set."""
        model = self.fill(values)
        return jax.vmap(functools.partial(getattr(type(model), method), model))(rows, *more)
