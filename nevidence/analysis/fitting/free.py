"""A free parameter: its name, its range, its prior, and its coordinates for an optimiser.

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
import numpy as np
from jaxtyping import Float

from nevidence.errors import InputError, listing
from nevidence.parameters import Parameter, Range, parameters

FreeSpec: TypeAlias = Sequence[str] | Mapping[str, Any]

ON_BOUND = 1e-6
DOMAINS = {  # Of a coordinate. Where it has no end, one that is as good as infinite.
    "simplex": (0, math.pi / 2),
    "two bounds": (0, math.pi / 2),
    "one bound": (0, 1e4),
    "positive": (-20, 20),
    "free": (-1e8, 1e8),
}
SPAN = 0.005, 0.995


class OneOf:
    """A parameter that takes one of a few values, each of which is tried."""

    def __init__(self, *values: float) -> None:
        self.values = np.array(values, float)


@dataclass(frozen=True)
class Free:
    """One free parameter, which sets all the leaves that its name matches.

    `allowed` is what the model declares and the user asks for, and alone bears on the prior.
    `range` is the part of it in which the model has a likelihood, for the optimiser.
    """

    name: str
    leaves: tuple[int, ...]
    start: np.ndarray
    allowed: Range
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

    def coordinates(self, values: Float[np.ndarray, "batch element"]) -> np.ndarray:
        """The inverse of `value`, within `DOMAINS`."""
        start, (low, high, *_) = self.start.ravel(), self.range
        if self.kind == "simplex":
            left = np.cumsum(values[:, ::-1] + 1e-12, 1)[:, ::-1]
            return np.arcsin(np.sqrt(left[:, 1:] / left[:, :-1]))
        if self.kind == "positive":
            return np.log(np.clip(values / start, 1e-300, 1e300))
        if self.kind == "two bounds":
            return np.arcsin(np.sqrt(np.clip((values - low) / (high - low), 0, 1)))
        if self.kind == "one bound":
            return np.sqrt(abs((values - self.edge[0]) / np.ravel(self.edge[1])))
        return (values - start) / np.maximum(abs(start), 1)

    def own_start(self) -> Float[np.ndarray, " coordinate"]:
        """The model's own value, kept off the bounds, where the gradient is zero."""
        if self.kind not in ("simplex", "two bounds"):
            return np.full(self.dimensions, float(self.kind == "one bound"))
        own = self.coordinates(self.start.reshape(1, -1) + 0.01 * self.range.simplex)[0]
        return own.clip(0.03, np.pi / 2 - 0.03)

    def starts(self, uniform: Float[np.ndarray, "start coordinate"], width: Any) -> np.ndarray:
        """Points spread over the range, or around the model's own value by some `width`."""
        from scipy.special import ndtri

        if self.kind == "simplex":
            return np.arcsin(uniform ** (0.5 / np.arange(self.dimensions, 0, -1)))
        if self.kind == "two bounds":
            return (0.02 + 0.96 * uniform) * np.pi / 2
        spread = width * ndtri(0.01 + 0.98 * uniform)
        return np.exp(0.6 * spread) if self.kind == "one bound" else spread

    def on_bound(self, values: Float[np.ndarray, "*batch element"]) -> np.ndarray:
        low, high = (0, 1) if self.range.simplex else self.range[:2]
        if self.options is not None or self.kind in ("free", "positive"):
            return np.zeros(values.shape, bool)
        width = abs(self.edge[1]).ravel() if self.kind == "one bound" else high - low
        return np.minimum(values - low, high - values) <= ON_BOUND * width

    @functools.cached_property
    def element_prior(self) -> Any:
        """The given prior or the default, which may be that of one element."""
        from nevidence.learners.bayesian import priors

        if self.options is not None:
            raise InputError(f"{self.name}: a sampler needs a range or a prior, not OneOf.")
        with jax.ensure_compile_time_eval():
            if self.given_prior is None:
                return priors.default(self.allowed, self.start)
            return priors.within(self.name, self.given_prior, self.allowed)

    def prior(self) -> Any:
        each, shape = self.element_prior, self.start.shape
        if each.event_shape == shape and not each.batch_shape:
            return each
        if each.event_shape or each.batch_shape not in ((), shape):
            raise InputError(f"free: {self.name} has the shape {shape}, and its prior another.")
        return each.expand(shape).to_event(len(shape))

    def draw(self, size: int, random: np.random.Generator) -> Float[np.ndarray, "draw *element"]:
        from nevidence.learners.bayesian import priors

        if self.options is not None:
            return random.choice(self.options, size)
        return priors.draw(self.name, self.element_prior, size, random, self.start.shape)

    def span(self) -> tuple[float, float]:
        """Where nearly all of the prior lies."""
        low, high = np.quantile(self.draw(20_000, np.random.default_rng(0)), SPAN)
        return float(low), float(high)


def free_parameters(model: Any, free: FreeSpec, limits: Mapping[str, Range]) -> list[Free]:
    known = [*parameters(model)]
    for each in known:
        if not each.range.allows(each.value).all():
            raise InputError(f"{each.name} must be {each.range}, not {each.value}.")
        if each.is_number and each.value.ndim:
            raise InputError(f"To be fitted, {each.name} must be one number, not an array.")
    return [_free(name, spec, matches(known, name), limits) for name, spec in specs(free).items()]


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
    ranges = [each.range for each in found]
    positive, simplex = any(r.positive for r in ranges), ranges[0].simplex
    low = max(0 if positive else -math.inf, *(r.low for r in ranges))
    high, options, prior = min(r.high for r in ranges), None, None
    if isinstance(spec, OneOf):
        options, wanted = spec.values, (spec.values.min(), spec.values.max())
    elif hasattr(spec, "log_prob"):
        from nevidence.learners.bayesian.priors import support

        prior, ends = spec, (low, high) if simplex else support(spec)
        wanted = max(low, ends[0]), min(high, ends[1])
        positive = positive or ends == (0, math.inf)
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
    allowed = narrow = Range(wanted[0], wanted[1], positive, simplex)
    for limit in (limits[each.name] for each in found if each.name in limits):
        narrow = narrow._replace(low=max(narrow.low, limit.low), high=min(narrow.high, limit.high))
        if not narrow.low < narrow.high:
            raise InputError(f"free: the model is defined only where {name} is {limit}.")
    return Free(name, leaves, start, allowed, narrow, options, prior)
