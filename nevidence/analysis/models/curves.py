"""Curves of practice and forgetting, over any two columns of a table."""

import abc
from typing import ClassVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import ArrayLike

from nevidence.analysis.fitting.model import CurveModel, PerRow, Rows
from nevidence.errors import InputError
from nevidence.parameters import Scalar, as_floats, parameter
from nevidence.tasks.responses import Responses

FLAT = 36  # exp(-36) is lost in rounding, and leaves an optimiser no slope to follow.


class Curve(CurveModel):
    """A response that approaches an asymptote as one column grows.

    Attributes:
        asymptote: Where it ends.
        scale: How far above that it starts. Negative for a curve that rises.
        x: The column of trials or times.
        y: The column of responses.
    """

    remembers: ClassVar[bool] = False

    asymptote: Scalar = parameter(0.0)
    scale: Scalar = parameter(1.0)
    x: str = eqx.field(default="x", static=True, converter=str, kw_only=True)
    y: str = eqx.field(default="y", static=True, converter=str, kw_only=True)

    @property
    def columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.x.lower(), self.y.lower()

    @property
    def response_columns(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.y.lower(),)

    def read(self, table: Responses) -> Rows:
        return {"x": table.numbers(self.x, low=0), "response": table.numbers(self.y)}

    def predict(self, rows: Rows) -> PerRow:
        return self.asymptote + self.scale * self.remaining(rows["x"])

    def __call__(self, x: ArrayLike) -> PerRow:
        """The curve's height. A fitted curve is in float64, which the caller may not be."""
        return jax.tree.map(as_floats, self).predict({"x": as_floats(x)})

    @abc.abstractmethod
    def remaining(self, x: PerRow) -> PerRow:
        """The share of `scale` that is left."""


class PowerCurve(Curve):
    """asymptote + scale (offset + rate x)^-exponent: the share lost at each step keeps falling.

    Farrell & Lewandowsky (2018). The law of practice has offset and rate 1, their forgetting curve
    frees the rate, and a plain power law has offset 0.

    Attributes:
        exponent: The slope on logarithmic axes, once x is large.
        rate: What a unit of x is worth.
        offset: The practice or time before x = 0.
    """

    exponent: Scalar = parameter(0.5, positive=True)
    rate: Scalar = parameter(1.0, positive=True)
    offset: Scalar = parameter(1.0, low=0)

    def read(self, table: Responses) -> Rows:
        rows = super().read(table)
        if float(self.offset) == 0:
            table.refuse(rows["x"] == 0, self.x, "makes a power curve with no offset infinite")
        return rows

    def remaining(self, x: PerRow) -> PerRow:
        return jnp.exp(-self.exponent * jnp.log(self.offset + self.rate * x))


class ExponentialCurve(Curve):
    """asymptote + scale exp(-rate x): the same share of what is left is lost at each step.

    Heathcote, Brown & Mewhort (2000), as given by Farrell & Lewandowsky (2018).

    Attributes:
        rate: Per unit of x.
    """

    rate: Scalar = parameter(0.1, positive=True)

    def read(self, table: Responses) -> Rows:
        rows = super().read(table)
        later = rows["x"][rows["x"] > 0]
        if later.size and float(self.rate) * later.min() > FLAT:
            raise InputError(
                f"{table.name}: at a rate of {float(self.rate):g} the curve is flat by {self.x} = "
                f"{later.min():g}. Start from a rate near {1 / np.median(later):.1g}."
            )
        return rows

    def remaining(self, x: PerRow) -> PerRow:
        return jnp.exp(-self.rate * x)
