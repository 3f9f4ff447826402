"""Sums and draws as scalar loops, for the inside of a kernel."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from nevidence.loops import get, put

T = TypeVar("T")


def repeat(count: Any, body: Callable[[Array, T], T], value: T) -> T:
    return jax.lax.fori_loop(jnp.uint32(0), jnp.uint32(count), body, value)


def increase(array: Array, index: Any, amount: Any) -> Array:
    return put(array, index, get(array, index) + amount)


def first_free(counts: Float[Array, " place"], start: Any = 0) -> UInt32[Array, ""]:
    """The first place from `start` whose count is zero, or one past the end if there is none."""
    return jax.lax.while_loop(
        lambda at: (at < len(counts)) & (get(counts, at) > 0), lambda at: at + 1, jnp.uint32(start)
    )


def pick(weights: Float[Array, " option"], threshold: Array, size: Any) -> UInt32[Array, ""]:
    """The option at which the running sum passes a threshold. It never has a weight of zero."""

    def step(carry: tuple[Any, Any, Array]) -> tuple[Any, Any, Array]:
        at, chosen, total = carry
        weight = get(weights, at)
        return at + 1, jnp.where(weight > 0, at, chosen), total + weight

    start = jnp.uint32(0), jnp.uint32(0), jnp.zeros(())
    return jax.lax.while_loop(lambda c: (c[0] < size) & (c[2] <= threshold), step, start)[1]


def draw(logits: Float[Array, " option"], uniform: Array) -> tuple[UInt32[Array, ""], Array]:
    """An option with probability in proportion to exp(logit), and the log of their sum."""
    size = len(logits)
    top = repeat(size, lambda at, top: jnp.maximum(top, get(logits, at)), jnp.array(-jnp.inf))
    weights = jnp.exp(logits - top)
    total = repeat(size, lambda at, total: total + get(weights, at), jnp.zeros(()))
    return pick(weights, uniform * total, size), top + jnp.log(total)
