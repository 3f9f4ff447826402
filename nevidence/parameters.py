"""Declare a model's numeric fields once, with their ranges, for sweeps and checks."""

import copy
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Literal, NamedTuple, TypeAlias, TypeVar

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PyTree

from nevidence.errors import InputError, listing

T = TypeVar("T")

Scalar: TypeAlias = Float[Array, ""] | float
PerUnit: TypeAlias = Any
"""A number, a vector over cues or outcomes, or a mapping from their names (see `bind`)."""

OTHERS = "*"


class Range(NamedTuple):
    """The values that a parameter may take. `positive` excludes zero."""

    low: float = -math.inf
    high: float = math.inf
    positive: bool = False
    simplex: bool = False

    def allows(self, values: np.ndarray) -> np.ndarray:
        inside = np.isfinite(values) & (values >= self.low) & (values <= self.high)
        if self.simplex:
            return inside & (values >= 0) & (abs(np.sum(values) - 1) < 1e-4)
        return inside & (values > 0) if self.positive else inside

    def __str__(self) -> str:
        limits = ["above 0"] if self.positive else []
        limits += [f"at least {self.low:g}"] if self.low > -math.inf else []
        limits += [f"at most {self.high:g}"] if self.high < math.inf else []
        limits += ["shares that sum to 1"] if self.simplex else []
        return " and ".join(limits) or "finite"


class Parameter(NamedTuple):
    """A numeric leaf of a model: its dotted name, its place among the leaves, its range."""

    name: str
    leaf: int
    value: np.ndarray
    range: Range
    is_number: bool  # Declared as one, so that an array can only be a sweep.


def parameter(
    default: Any = dataclasses.MISSING,
    *,
    low: float = -math.inf,
    high: float = math.inf,
    positive: bool = False,
    simplex: bool = False,
    per: Literal["cue", "outcome"] | None = None,
    kw_only: bool = False,
) -> Any:
    """Declare a numeric field of a learner or read-out.

    The value becomes a float array, so that a new one never recompiles and `grad` sees it.

    Args:
        default: Its default, if it has one.
        low: The smallest value allowed.
        high: The largest value allowed.
        positive: Allow only values above zero.
        simplex: It is a vector of shares that sum to 1.
        per: Also allow a mapping from the names of cues, or of outcomes, to values.
        kw_only: It is passed by keyword only.
    """
    converter = _optional if default is None else _by_name if per else as_floats
    metadata: dict[str, Any] = {"range": Range(low, high, positive, simplex), "per": per}
    metadata["is_number"] = isinstance(default, int | float) and not per
    return eqx.field(
        default=default,
        converter=converter,
        metadata=metadata,
        kw_only=kw_only,
    )


def _optional(value: Any) -> Any:
    return None if value is None else as_floats(value)


def _by_name(value: Any) -> PerUnit:
    if isinstance(value, Mapping):
        return {str(name): as_floats(each) for name, each in value.items()}
    return as_floats(value)


def named_fields(model: Any) -> dict[str, str]:
    """The fields that hold a mapping by name, and whether of "cue" or of "outcome"."""
    fields = dataclasses.fields(model) if dataclasses.is_dataclass(model) else ()
    per = {field.name: field.metadata.get("per") for field in fields}
    return {
        name: axis for name, axis in per.items() if axis and isinstance(getattr(model, name), dict)
    }


def bind(model: T, cues: Sequence[str], outcomes: Sequence[str]) -> T:
    """Turn each mapping by name into a vector, along the last axis. Works on traced values too."""
    for field, axis in named_fields(model).items():
        values, names = getattr(model, field), cues if axis == "cue" else outcomes
        if unknown := set(values) - {OTHERS, *names}:
            raise InputError(f"{field}: no {axis} is called {listing(sorted(unknown))}.")
        if OTHERS not in values and (missing := [name for name in names if name not in values]):
            raise InputError(f"{field} has no value for {listing(missing)}. Give one for '*'.")
        xp: Any = jnp if any(isinstance(v, jax.core.Tracer) for v in values.values()) else np
        place = {name: index for index, name in enumerate(values)}
        places = np.array([place.get(name, place.get(OTHERS)) for name in names])
        vector = xp.concatenate([xp.atleast_1d(v) for v in values.values()], -1)[..., places]
        model = copy.copy(model)
        object.__setattr__(model, field, vector)
    return model


def as_floats(value: Any) -> Float[Array, "..."]:
    """Convert numbers to JAX's default float type, without compiling anything."""
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(value)):
        return jnp.asarray(value, float)
    array = np.asarray(value)
    if array.dtype.kind not in "fiu":
        raise InputError(f"A parameter must be a number or an array of numbers, not {value!r}.")
    with np.errstate(over="ignore"):
        return jax.device_put(array.astype(float_type()))


def float_type() -> np.dtype:
    """float32, or float64 where the user has switched it on in JAX."""
    return jax.dtypes.canonicalize_dtype(float)


def parameters(model: PyTree) -> Iterator[Parameter]:
    """The arrays and floats in a model, those of wrapped models included."""
    for index, (path, leaf) in enumerate(jax.tree.flatten_with_path(model)[0]):
        if isinstance(leaf, float) or eqx.is_array(leaf):
            name = jax.tree_util.keystr(path, simple=True, separator=".")
            about = _declaration(model, path)
            declared = about.get("range", Range()), about.get("is_number", False)
            yield Parameter(name, index, np.asarray(leaf, float_type()), *declared)


def _declaration(node: Any, path: tuple[Any, ...]) -> Mapping[str, Any]:
    """That of the innermost declared field on the way to a leaf."""
    found: Mapping[str, Any] = {}
    for key in path:
        if isinstance(key, jax.tree_util.GetAttrKey):
            if dataclasses.is_dataclass(node):
                own = node.__dataclass_fields__[key.name].metadata
                found = own if "range" in own else found
            node = getattr(node, key.name)
        elif isinstance(key, jax.tree_util.DictKey | jax.tree_util.SequenceKey):
            node = node[key.idx if isinstance(key, jax.tree_util.SequenceKey) else key.key]
        else:
            break
    return found
