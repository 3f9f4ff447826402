"""The rising factorial, of which every Dirichlet's evidence is made."""

from typing import Any

import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array

STIRLING_FROM = 100


def log_rising(start: Any, steps: Any) -> Array:
    """log Γ(start + steps) - log Γ(start). Stirling's series spares a large start from rounding."""
    is_small = start < STIRLING_FROM
    small, large = jnp.where(is_small, start, 1.0), jnp.where(is_small, STIRLING_FROM, start)
    series = (large + steps - 0.5) * jnp.log1p(steps / large) + steps * (jnp.log(large) - 1)
    before, after = 1 / large, 1 / (large + steps)
    series += (before**3 - after**3) / 360 - steps * before * after / 12
    return jnp.where(is_small, gammaln(small + steps) - gammaln(small), series)
