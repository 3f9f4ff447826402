"""Gaussian categories whose means and covariances are integrated out.

Under a normal-inverse-Wishart prior, n sounds in D dimensions have the probability

    pi^(-nD/2) (k_0 / k_n)^(D/2) Gamma_D(v_n / 2) / Gamma_D(v_0 / 2) |S_0|^(v_0/2) / |S_n|^(v_n/2),

with k_n = k_0 + n, v_n = v_0 + n and the posterior scale S_n. Samplers need ratios of these, which
are formed here with no difference of large numbers, so that float32 is enough.
"""

import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array, Float, UInt32

from nevidence.loops import get

MAX_UNROLLED = 3
STIRLING_FROM = 16


class Moments(NamedTuple):
    """The number, mean and scatter of each of some groups of sounds.

    Groups are on the last axis, along which XLA vectorises. For a category, the mean and scatter
    are the posterior's.
    """

    count: Float[Array, " group"]  # type: ignore[assignment]
    mean: Float[Array, "dimension group"]
    scatter: Float[Array, "dimension dimension group"]

    def at(self, group: Any) -> "Moments":
        """One group, on an axis of length one."""
        options: dict[str, Any] = {"axis": -1, "allow_negative_indices": False}
        return Moments(*(jax.lax.dynamic_slice_in_dim(x, group, 1, **options) for x in self))

    def set(self, group: Any, one: "Moments") -> "Moments":
        options: dict[str, Any] = {"axis": -1, "allow_negative_indices": False}
        pairs = zip(self, one, strict=True)
        return Moments(*(jax.lax.dynamic_update_slice_in_dim(*p, group, **options) for p in pairs))


def singles(values: Float[Array, "sound dimension"]) -> Moments:
    """Each sound as a group of its own."""
    size, width = values.shape
    return Moments(jnp.ones(size), values.T, jnp.zeros((width, width, size)))


def pooled(
    values: Float[Array, "sound dimension"], groups: UInt32[Array, " sound"], size: int
) -> Moments:
    count = jax.ops.segment_sum(jnp.ones(len(values)), groups, size)
    mean = jax.ops.segment_sum(values, groups, size) / jnp.maximum(count, 1)[:, None]
    gaps = values - mean[groups]
    scatter = jax.ops.segment_sum(gaps[:, :, None] * gaps[:, None, :], groups, size)
    return Moments(count, mean.T, scatter.T)


class Prior(NamedTuple):
    """Covariance ~ IW(`freedom`, `scale` I), and mean ~ N(0, covariance / `weight`).

    `constants[n]` is what the log probability of n sounds owes to n alone, less the terms that
    grow as fast as n.
    """

    weight: Float[Array, ""]
    freedom: Float[Array, ""]
    scale: Float[Array, ""]
    constants: Float[Array, " count"]

    def empty(self, width: int, size: int) -> Moments:
        scatter = jnp.broadcast_to(self.scale * jnp.eye(width)[..., None], (width, width, size))
        return Moments(jnp.zeros(size), jnp.zeros((width, size)), scatter)

    def add(self, categories: Moments, sounds: Moments, sign: Any = 1.0) -> Moments:
        """The categories with more sounds, or with a `sign` of -1, without them."""
        shift, growth = self._changes(categories, sounds, sign)
        count, empty = categories.count + sign * sounds.count, self.empty(len(shift), 1)
        return Moments(
            count,
            jnp.where(count[None] > 0, categories.mean + shift, empty.mean),
            jnp.where(count[None, None] > 0, categories.scatter + growth, empty.scatter),
        )

    def log_predictive(self, categories: Moments, sounds: Moments) -> Float[Array, " category"]:
        """The log probability of a group of sounds, all together, under each category."""
        width, before, more = len(categories.mean), categories.count, sounds.count
        freedom, added = self.freedom + before, self._changes(categories, sounds, 1.0)[1]
        rounding = 2 * width * jnp.finfo(added.dtype).eps

        def eliminate(axis: Array, carry: tuple[Array, ...]) -> tuple[Array, ...]:
            """A step of Gaussian elimination on the scatter, and what the growth adds to it."""
            scatter, growth, log_ratio, log_size = carry
            row, extra = get(scatter, axis), get(growth, axis)
            # Where sounds lie in a plane, a pivot may be all rounding, and must not be divided by.
            least = [rounding * get(get(each, axis), axis) for each in (categories.scatter, added)]
            pivot = jnp.maximum(get(row, axis), jnp.maximum(least[0], self.scale))
            gain = jnp.maximum(get(extra, axis), jnp.maximum(least[1], 0))
            square = _outer(row, row) / pivot[None, None]
            cross = _outer(row + extra, extra) + _outer(extra, row) - square * gain[None, None]
            return (
                scatter - square,
                growth - cross / (pivot + gain)[None, None],
                log_ratio + jnp.log1p(gain / pivot),
                log_size + jnp.log((pivot + gain) / (freedom + more)),
            )

        zeros = jnp.zeros_like(before)
        start = categories.scatter, added, zeros, zeros
        *_, log_ratio, log_size = jax.lax.fori_loop(
            0, width, eliminate, start, unroll=width <= MAX_UNROLLED
        )
        after, now = (
            self.constants.at[count.astype(jnp.uint32)].get(mode="clip")
            for count in (before + more, before)
        )
        stretch = freedom * (log_ratio - width * jnp.log1p(more / freedom))
        return after - now - (stretch + more * (log_size + width * math.log(math.tau * math.e))) / 2

    def _changes(self, categories: Moments, sounds: Moments, sign: Any) -> tuple[Array, Array]:
        count, gap, sign = categories.count, sounds.mean - categories.mean, jnp.atleast_1d(sign)
        share = sign * sounds.count / (self.weight + (count + sign * sounds.count))
        between = ((self.weight + count) * share)[None, None] * _outer(gap, gap)
        return share[None] * gap, sign[None, None] * sounds.scatter + between


def conjugate_prior(spread: Any, strength: Any, width: int, most: int) -> Prior:
    """The prior whose mean covariance is spread^2 I, and under which means have a variance of 1."""
    weight, freedom = jnp.square(spread), width + 1 + jnp.asarray(strength)
    counts, axes = jnp.arange(most + 1.0)[None], jnp.arange(float(width))[:, None]
    half = (freedom + counts - axes) / 2
    small = half[:, :STIRLING_FROM]
    exact = gammaln(small) - (small - 0.5) * jnp.log(small) + small - math.log(math.tau) / 2
    remainder = (1 / (12 * half) - 1 / (360 * half**3)).at[:, :STIRLING_FROM].set(exact)
    logs = (freedom + counts) * jnp.log1p(-axes / (freedom + counts)) - (axes + 1) * jnp.log(half)
    constants = (remainder + (logs - jnp.log(weight + counts)) / 2).sum(0)
    return Prior(weight, freedom, strength * weight, constants)


def _outer(left: Array, right: Array) -> Array:
    return left[:, None] * right[None, :]
