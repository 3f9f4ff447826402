"""The free parameters of a model: their names, ranges, priors and coordinates for an optimiser.

The coordinates are those of MINUIT (James & Roos 1975): sin² between two bounds, and a square
above one. A bound is then an ordinary minimum that BFGS reaches quickly, where a logistic
coordinate would have it at infinity.
"""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from nevidence.engine.checkpoint import digest
from nevidence.errors import InputError, listing
from nevidence.parameters import Parameter, Range, parameters

FreeSpec: TypeAlias = Sequence[str] | Mapping[str, Any]

ON_BOUND = 1e-6


class OneOf:
    """A parameter that takes one of a few values, each of which is tried."""

    def __init__(self, *values: float) -> None:
        self.values = np.array(values, float)


@dataclass(frozen=True)
class Free:
    """One free parameter, which sets all the leaves that its name matches."""

    name: str
    leaves: tuple[int, ...]
    start: np.ndarray
    range: Range
    options: np.ndarray | None
    given_prior: Any

    @property
    def dimensions(self) -> int:
        return 0 if self.options is not None else self.start.size - self.range.simplex

    @property
    def kind(self) -> str:
        low, high = self.range.low, self.range.high
        if self.range.simplex:
            return "simplex"
        if self.range.positive and low <= 0 and high == math.inf:
            return "positive"
        return ["free", "one bound", "two bounds"][math.isfinite(low) + math.isfinite(high)]

    @property
    def edge(self) -> tuple[float, Any]:
        """The one bound, and the start's signed distance from it."""
        edge, side = (self.range.low, 1) if math.isfinite(self.range.low) else (self.range.high, -1)
        return edge, side * np.where(self.start == edge, 1, abs(self.start - edge))

    def value(self, z: Float[Any, "*batch coordinate"]) -> Float[Any, "*batch element"]:
        xp, (low, high, *_) = z.__array_namespace__(), self.range

        def like(values: Any) -> Any:
            return np.reshape(values, (1,) * (z.ndim - 1) + (-1,))

        if self.kind == "simplex":  # Each share is cos² of what the earlier ones leave.
            one = xp.ones_like(z[..., :1])
            left = xp.cumprod(xp.concatenate([one, xp.sin(z) ** 2], -1), -1)
            return left * xp.concatenate([xp.cos(z) ** 2, one], -1)
        if self.kind == "positive":
            return like(self.start) * xp.exp(z)
        if self.kind == "two bounds":
            return low + (high - low) * xp.sin(z) ** 2
        if self.kind == "one bound":
            return self.edge[0] + like(self.edge[1]) * z**2
        return like(self.start) + like(np.maximum(abs(self.start), 1)) * z

    def starts(self, uniform: Float[np.ndarray, "start coordinate"]) -> np.ndarray:
        """The model's own value, kept off the bounds, and then values spread over the range."""
        from scipy.special import ndtri

        start, (low, high, *_) = self.start.ravel(), self.range
        if self.kind == "simplex":
            left = np.cumsum(start[::-1] + 0.01)[::-1]
            own, rest = np.arcsin(np.sqrt(left[1:] / left[:-1])), np.arange(self.dimensions, 0, -1)
            return np.vstack([own, np.arcsin(uniform ** (0.5 / rest))])
        if self.kind == "two bounds":
            own = np.clip((start - low) / (high - low), 0.001, 0.999)
            return np.vstack([np.arcsin(np.sqrt(own)), (0.02 + 0.96 * uniform) * np.pi / 2])
        spread = np.vstack([0 * start, ndtri(0.01 + 0.98 * uniform)])
        return np.exp(0.6 * spread) if self.kind == "one bound" else spread

    def on_bound(self, values: Float[np.ndarray, "*batch element"]) -> np.ndarray:
        low, high = (0, 1) if self.range.simplex else self.range[:2]
        if self.options is not None or self.kind in ("free", "positive"):
            return np.zeros(values.shape, bool)
        width = abs(self.edge[1]).ravel() if self.kind == "one bound" else high - low
        return np.minimum(values - low, high - values) <= ON_BOUND * width

    def prior(self) -> Any:
        """The given prior, or else one that is broad on the scale of the model's own value."""
        import numpyro.distributions as dist

        start, kind = self.start.astype(float), self.kind
        if self.options is not None:
            raise InputError(f"{self.name}: a sampler needs a range or a prior, not OneOf.")
        if kind == "simplex":
            return self.given_prior or dist.Dirichlet(np.ones(start.shape))
        if self.given_prior:
            each = self.given_prior
        elif kind == "two bounds":
            each = dist.Uniform(self.range.low, self.range.high)
        elif kind == "positive":
            each = dist.LogNormal(np.log(start), 1.5)
        elif kind == "free":
            each = dist.Normal(start, 2.5 * np.maximum(abs(start), 1))
        elif math.isfinite(self.range.low):
            each = dist.TruncatedNormal(self.edge[0], 5 * self.edge[1], low=self.edge[0])
        else:
            each = dist.TruncatedNormal(self.edge[0], -5 * self.edge[1], high=self.edge[0])
        return each.expand(start.shape).to_event(start.ndim) if start.ndim else each


class Space:
    """The free parameters, laid end to end as one vector of values.

    Spaces of equal models, free in the same ways, are equal, and so share compiled code.
    """

    def __init__(self, model: Any, free: FreeSpec) -> None:
        self.model, known = model, [*parameters(model)]
        for each in known:
            if not each.range.allows(each.value).all():
                raise InputError(f"{each.name} must be {each.range}, not {each.value}.")
        limits = model.limits()
        self.free = [
            _free(name, spec, matches(known, name), limits) for name, spec in specs(free).items()
        ]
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
        free = [(f.name, f.leaves, f.range, id(f.given_prior)) for f in self.free]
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

    def values(self, z: Any, chosen: Any) -> Float[Any, "*batch value"]:
        """From the optimiser's coordinates, and the values chosen for each `OneOf`."""
        xp, places = z.__array_namespace__(), iter(range(len(self.discrete)))
        parts = [
            each.value(part) if each.options is None else chosen[..., next(places), None]
            for each, part in zip(self.free, self.split(z, coordinates=True), strict=True)
        ]
        return xp.concatenate([z[..., :0], *parts], -1)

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


def specs(free: FreeSpec) -> Mapping[str, Any]:
    if isinstance(free, str) or not isinstance(free, Mapping | Sequence):
        raise InputError(f"free must be a list of names, or a mapping from them, not {free!r}.")
    return free if isinstance(free, Mapping) else dict.fromkeys(map(str, free))


def matches(known: Sequence[Parameter], name: str) -> list[Parameter]:
    """The parameters whose dotted names contain those words in that order, and end in the last."""
    *outer, last = name.split(".")

    def fits(each: Parameter) -> bool:
        *own, end = each.name.split(".")
        words = iter(own)
        return end == last and all(word in words for word in outer)

    if not (found := [each for each in known if each.name == name] or [*filter(fits, known)]):
        raise InputError(
            f"free: no parameter {name!r}. There are {listing((p.name for p in known), 30)}."
        )
    return found


def _free(name: str, spec: Any, found: list[Parameter], limits: Mapping[str, Range]) -> Free:
    ranges = [r for each in found for r in (each.range, limits.get(each.name, Range()))]
    positive, simplex = any(r.positive for r in ranges), ranges[0].simplex
    low = max(0 if positive else -math.inf, *(r.low for r in ranges))
    high, options, prior = min(r.high for r in ranges), None, None
    if isinstance(spec, OneOf):
        options, wanted = spec.values, (spec.values.min(), spec.values.max())
    elif hasattr(spec, "log_prob"):
        prior, support = spec, getattr(spec.support, "base_constraint", spec.support)
        ends = getattr(support, "lower_bound", -math.inf), getattr(support, "upper_bound", math.inf)
        wanted = (low, high) if simplex else (float(np.min(ends[0])), float(np.max(ends[1])))
        positive = positive or wanted == (0, math.inf)
    elif (
        isinstance(spec, list | tuple)
        and len(spec) == 2
        and all(isinstance(x, int | float) for x in spec)
    ):
        wanted = tuple(spec)
    elif spec is None:
        wanted = low, high
    else:
        raise InputError(f"free: {name} takes (low, high), a NumPyro prior or OneOf, not {spec!r}.")
    if not (low - 1e-7 <= wanted[0] < wanted[1] <= high + 1e-7) or (
        simplex and prior is None and spec
    ):
        raise InputError(f"free: {name} can range from {low:g} to {high:g}, not over {wanted}.")
    start = np.asarray(found[0].value, float)
    start = np.where(start > 0, start, 1.0) if positive else start
    leaves = tuple(each.leaf for each in found)
    return Free(name, leaves, start, Range(wanted[0], wanted[1], positive, simplex), options, prior)
