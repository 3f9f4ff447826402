"""One link of a chain of learners, and the random numbers that it uses."""

import abc
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from nevidence.draws import Words, threefry
from nevidence.loops import pad, take, when

CERTAIN = 2**31


class Stream(NamedTuple):
    """The random numbers of one chain in one generation. Each `use` has numbers of its own."""

    words: Words
    generation: UInt32[Array, ""]

    def key(self, use: int) -> PRNGKeyArray:
        words = threefry(self.words, self.generation, jnp.uint32(use << 24))
        return jax.random.wrap_key_data(jnp.stack(words), impl="threefry2x32")

    def integers(self, use: int, size: int | None = None) -> UInt32[Array, "..."]:
        """Uniform below `CERTAIN`."""
        return self._draw(lambda bits: bits >> 1, use, size)

    def uniform(self, use: int, size: int | None = None) -> Float[Array, "..."]:
        return self._draw(_fraction, use, size)

    def normal(self, use: int, size: int | None = None) -> Float[Array, "..."]:
        def inverse(bits: Array) -> Array:
            return 2**0.5 * jax.lax.erf_inv(2 * _fraction(bits) - (1 - 2.0**-24))

        return self._draw(inverse, use, size)

    def _draw(self, shape: Callable[[Array], Array], use: int, size: int | None) -> Array:
        def one(place: Array) -> Array:
            return shape(threefry(self.words, self.generation, place + (use << 24))[0])

        # A loop keeps XLA from fusing the draws into look-ups, where they would not be vectorised.
        if size is None:
            blank = shape(jnp.uint32(0))
            always = self.generation < np.uint32(CERTAIN)
            return when(always, lambda _: one(jnp.uint32(0)), blank)
        return jax.lax.map(one, jnp.arange(size, dtype=jnp.uint32))


def _fraction(bits: Array) -> Array:
    return (bits >> 8).astype(jnp.int32).astype(float) * 2.0**-24


def aliases(weights: Float[np.ndarray, " choice"]) -> UInt32[np.ndarray, " slot"]:
    """Walker's table for `pick`. An entry's high bits are its own share, its low bits the alias."""
    size = 1 << (len(weights) - 1).bit_length()
    shares, others = pad(weights / weights.sum() * size, size).tolist(), [*range(size)]
    short, long = ([i for i in others if (shares[i] < 1) == side] for side in (True, False))
    while short and long:
        slot = short.pop()
        others[slot] = donor = long[-1]
        shares[donor] -= 1 - shares[slot]
        if shares[donor] < 1:
            short.append(long.pop())
    return (np.round(np.clip(shares, 0, 1) * (CERTAIN // size)) * size + others).astype(np.uint32)


def pick(table: UInt32[Array, "*row slot"], draws: Array, row: Any = 0) -> Int[Array, "..."]:
    """The choice on which each of `Stream.integers` falls, in a row of `aliases`."""
    last = table.shape[-1] - 1
    slot = (draws & last).astype(jnp.int32)
    entry = take(table.ravel(), row * (last + 1) + slot)
    return jnp.where(draws | last < entry, slot, (entry & last).astype(jnp.int32))


class Channel(eqx.Module):
    """A kind of learner on a kind of data, at one setting, for one chain.

    What passes along is a *language*: the number of one of finitely many or, unless `is_finite`,
    a vector of values. Either is labelled along `axis`.
    """

    axis: ClassVar[str]
    is_finite: ClassVar[bool]

    @abc.abstractmethod
    def begin(self, stream: Stream, chain: UInt32[Array, ""]) -> Array:
        """The language of generation 0."""

    @abc.abstractmethod
    def hand_on(self, language: Array, stream: Stream) -> tuple[Array, Any]:
        """The next learner's language, and its state if that has to be diagnosed."""

    @abc.abstractmethod
    def width(self) -> int:
        """How many chains to advance together on one CPU core."""


def fitting_in_cache(cells: int) -> int:
    """The chains, in powers of two, whose working numbers come to about two megabytes."""
    return 1 << min(13, max(0, 19 - (cells - 1).bit_length()))
