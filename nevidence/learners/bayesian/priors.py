"""Priors: the default for each kind of range, any other cut to a range, and their names."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
from jaxtyping import Array, Float
from numpyro.distributions import constraints

from nevidence.errors import InputError
from nevidence.parameters import Range

LEAST_MASS = 1e-4
DRAWS_FOR_MASS = 1 << 20


class Truncated(dist.Distribution):
    """A distribution of one number, given that it lies in a range. `draw` samples it."""

    pytree_data_fields = ("whole", "low", "high", "mass")

    def __init__(self, whole: Any, low: float, high: float, mass: Any) -> None:
        self.whole, self.low, self.high, self.mass = whole, low, high, mass
        super().__init__(whole.batch_shape)

    @constraints.dependent_property(is_discrete=False, event_dim=0)
    def support(self) -> Any:  # type: ignore[override]
        if math.isinf(self.high):
            return constraints.greater_than(self.low)
        if math.isinf(self.low):
            return constraints.less_than(self.high)
        return constraints.interval(self.low, self.high)

    def log_prob(self, value: Array) -> Array:  # type: ignore[override]
        return self.whole.log_prob(value) - jnp.log(self.mass)


def support(prior: Any) -> tuple[float, float]:
    own = getattr(prior.support, "base_constraint", prior.support)
    ends = getattr(own, "lower_bound", -math.inf), getattr(own, "upper_bound", math.inf)
    return float(np.min(ends[0])), float(np.max(ends[1]))


def within(name: str, prior: Any, allowed: Range) -> Any:
    """The prior, less whatever it gives to values that the parameter cannot take."""
    if prior.support.is_discrete:
        raise InputError(f"free: {name} has a discrete prior. For a few values, use OneOf.")
    (first, last), (low, high, *_) = support(prior), allowed
    if allowed.simplex or (low <= first + 1e-7 and last <= high + 1e-7):
        return prior
    while isinstance(prior, dist.Independent):
        prior = prior.base_dist
    low, high = max(low, first), min(high, last)
    try:
        mass = (prior.cdf(high) if high < last else 1) - (prior.cdf(low) if low > first else 0)
    except NotImplementedError:
        drawn = draw(name, prior, DRAWS_FOR_MASS, np.random.default_rng(0))
        mass = np.mean((drawn >= low) & (drawn <= high), 0)
    if not (low < high and np.min(mass) > LEAST_MASS):
        raise InputError(f"free: {name} must be {allowed}, where {describe(prior)} hardly ever is.")
    return Truncated(prior, low, high, np.asarray(mass))


def default(allowed: Range, start: np.ndarray) -> Any:
    """Flat between two bounds, and otherwise broad on the scale of the model's own value."""
    low, high, positive, simplex = allowed
    if simplex:
        return dist.Dirichlet(np.ones(start.shape))
    if math.isfinite(low) and math.isfinite(high):
        return dist.Uniform(low, high)
    if positive and low <= 0:
        return dist.LogNormal(np.log(start), 1.5)
    if math.isinf(low) and math.isinf(high):
        return dist.Normal(start, 2.5 * np.maximum(abs(start), 1))
    edge = low if math.isfinite(low) else high
    scale = np.maximum(5 * abs(start - edge), np.where(start == edge, 5, 1))
    return Truncated(dist.Normal(edge, scale), low, high, 0.5)


def draw(
    name: str, prior: Any, size: int, random: np.random.Generator, shape: tuple[int, ...] = ()
) -> Float[np.ndarray, "draw *element"]:
    """Draws for a parameter of some `shape`. A truncated prior's are by rejection."""
    shape = shape[: max(0, len(shape) - len(prior.shape()))]
    if isinstance(prior, Truncated):
        found = np.full((size, *shape, *prior.shape()), np.nan)
        tries = int(np.clip(2 / np.min(prior.mass), 1, max(1, DRAWS_FOR_MASS // found.size)))
        while np.isnan(found).any():
            more = draw(name, prior.whole, size * tries, random, found.shape[1:])
            for each in more.reshape(tries, *found.shape):
                found = np.where((each > prior.low) & (each < prior.high), each, found)
        return found
    try:
        return np.asarray(prior.sample(jax.random.key(random.integers(2**31)), (size, *shape)))
    except NotImplementedError:
        raise InputError(f"{name} needs a proper prior here, not {describe(prior)}.") from None


def describe(prior: Any) -> str:
    """A distribution as text. An argument that is itself sampled is left as its name."""
    if isinstance(prior, Truncated):
        return f"{describe(prior.whole)} truncated to ({prior.low:g}, {prior.high:g})"
    if isinstance(prior, dist.Independent | dist.ExpandedDistribution):
        return describe(prior.base_dist)
    if isinstance(prior, dist.MaskedDistribution):
        return "set by a factor"

    def shown(name: str, value: Any) -> str:
        if isinstance(value, jax.core.Tracer) or value is None:
            return name
        flat = np.ravel(value)
        text = ", ".join(f"{each:.6g}" for each in flat[:12]) + ", ..." * (len(flat) > 12)
        return f"{name}={flat[0]:.6g}" if len(set(flat)) == 1 else f"{name}=[{text}]"

    arguments = [shown(name, getattr(prior, name, None)) for name in prior.arg_constraints]
    inner = [describe(prior.base_dist)] if "Truncated" in type(prior).__name__ else []
    return f"{type(prior).__name__}({', '.join(inner + arguments)})"
