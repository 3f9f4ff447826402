"""Any Optax optimiser, with a rate that can be swept."""

from collections.abc import Callable
from typing import Any, TypeAlias

import optax

from nevidence.errors import InputError

Optimiser: TypeAlias = str | Callable[[Any], optax.GradientTransformation]
"""The name of one of Optax's optimisers, or any function from a rate to a transformation."""


def transformation(optimiser: Optimiser, rate: Any) -> optax.GradientTransformation:
    """Build it. Call this with any rate to check a user's choice."""
    maker = getattr(optax, optimiser, None) if isinstance(optimiser, str) else optimiser
    try:
        made = maker(rate)  # type: ignore[misc]
    except TypeError:
        made = None
    if not isinstance(made, optax.GradientTransformation):
        raise InputError(
            "optimiser must name one of Optax's, such as 'sgd' or 'adam', or be a function from "
            f"a rate to a transformation, not {optimiser!r}."
        )
    return made
