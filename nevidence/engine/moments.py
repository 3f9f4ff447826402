"""Means and spreads of results that arrive in chunks."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float


class Moments(NamedTuple):
    """The number of some values, their mean, and their summed squared deviations from it."""

    size: int
    mean: Float[Any, "*value"]
    squares: Float[Any, "*value"]

    @classmethod
    def around(cls, origin: Any, size: int, sums: Any, squares: Any) -> "Moments":
        """From the sums, and the summed squares, of the values' differences from an origin."""
        return cls(size, origin + sums / size, squares - sums**2 / size)

    def merge(self, other: "Moments") -> "Moments":
        """In float64, by Chan, Golub & LeVeque (1979). What is not finite stays so, quietly."""
        size = self.size + other.size
        with np.errstate(all="ignore"):
            gap = np.subtract(other.mean, self.mean, dtype=float)
            between = gap**2 * (self.size * other.size / size)
            mean = self.mean + gap * (other.size / size)
            return Moments(size, mean, between + self.squares + other.squares)
