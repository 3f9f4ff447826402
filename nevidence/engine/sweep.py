"""Many settings of one model, as a table with a row of numbers for each."""

import dataclasses
import math
from collections.abc import Callable, Container, Iterator, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Float, PyTree

from nevidence.errors import InputError
from nevidence.loops import bucket, pytree, static
from nevidence.parameters import Range, float_type, parameters

MAX_SETTINGS = 1_000_000


class Layout(NamedTuple):
    """All of a model but its numbers. Models with equal layouts can share a compiled call."""

    structure: Any
    leaves: tuple[Any, ...]  # `None` where a parameter goes.
    names: tuple[str, ...]
    ranges: tuple[Range, ...]
    kind: Any  # The model's class.

    def fill(self, values: Sequence[Any]) -> Any:
        numbers = iter(values)
        leaves = [next(numbers) if leaf is None else leaf for leaf in self.leaves]
        return jax.tree.unflatten(self.structure, leaves)


def take_apart(model: PyTree) -> tuple[Layout, list[np.ndarray]]:
    """A model's layout, and the value of each of its parameters."""
    found = list(parameters(model))
    leaves, structure = jax.tree.flatten(model)
    for each in found:
        leaves[each.leaf] = None
    names, ranges = tuple(each.name for each in found), tuple(each.range for each in found)
    return Layout(structure, tuple(leaves), names, ranges, type(model)), [
        each.value for each in found
    ]


@pytree
class Sweep:
    """Settings of a model that differ only in their numbers."""

    layout: Layout = static()
    values: Float[Any, "setting parameter"]

    @property
    def size(self) -> int:
        return len(self.values)

    def at(self, setting: int) -> Any:
        """The model at one setting."""
        return self.layout.fill(self.values[setting])

    def stacked(self, trailing_axes: int = 0) -> Any:
        """The model with a leading axis of settings on every parameter."""
        columns = self.values.T
        return self.layout.fill(columns.reshape(columns.shape + (1,) * trailing_axes))

    def vmap(self, function: Callable[..., Any], *batched: Any) -> Any:
        """`function(model, *rest)` at every setting."""
        return jax.vmap(lambda row, *rest: function(self.layout.fill(row), *rest))(
            self.values, *batched
        )

    def split(self, most: int) -> Iterator[tuple[slice, "Sweep"]]:
        """Parts of one size, the last filled up with copies."""
        size = min(most, bucket(self.size))
        for first in range(0, self.size, size):
            rows = np.minimum(np.arange(first, first + size), self.size - 1)
            yield slice(first, first + size), Sweep(self.layout, self.values[rows])

    def describe(self, setting: int | np.integer, swept: Container[str] = ()) -> str:
        """The model at one setting as text, less the parameters that are `swept`."""
        pairs = zip(self.layout.names, self.values[setting], strict=True)
        shown = [f"{name}={value:g}" for name, value in pairs if name not in swept]
        others = _other_settings(self.at(int(setting)), "")
        return f"{self.layout.kind.__name__}({', '.join([*shown, *others])})"

    def out_of_range(self) -> dict[int, str]:
        """A message for each setting that has a value which its parameter does not allow."""
        layout = self.layout
        return {
            int(setting): f"{self.describe(setting)}: {name} must be {allowed}."
            for name, allowed, column in zip(
                layout.names, layout.ranges, self.values.T, strict=True
            )
            for setting in np.flatnonzero(~allowed.allows(column))
        }

    def check_ranges(self) -> None:
        if wrong := self.out_of_range():
            raise InputError(wrong[min(wrong)])


def _other_settings(model: Any, prefix: str) -> Iterator[str]:
    """All that is set in a model, and in those that it wraps, but for its parameters."""
    for field in dataclasses.fields(model) if dataclasses.is_dataclass(model) else ():
        value, name = getattr(model, field.name), prefix + field.name
        if value is None or not field.repr:
            continue
        if isinstance(value, eqx.Module):
            yield f"{name}={type(value).__name__}"
            yield from _other_settings(value, f"{name}.")
        elif field.metadata.get("static") or not any(parameters(value)):
            yield f"{name}={getattr(value, '__name__', None) or repr(value)}"


def stack(models: Sequence[PyTree]) -> Sweep:
    """The sweep over a list of models with one layout and scalar parameters."""
    distinct = {key: take_apart(model) for key, model in {id(m): m for m in models}.items()}
    parts = [distinct[id(model)] for model in models]
    return Sweep(parts[0][0], np.array([values for _, values in parts], float_type()))


def grid(model: PyTree) -> tuple[Sweep, dict[str, np.ndarray]]:
    """Every combination of a model's array-valued parameters, and their values by name."""
    layout, values = take_apart(model)
    axes = {name: value for name, value in zip(layout.names, values, strict=True) if value.ndim}
    for name, value in axes.items():
        if value.ndim > 1 or not value.size:
            raise InputError(
                f"{name} must be a number or a flat array, not of shape {value.shape}."
            )
    size = math.prod(map(len, axes.values()))
    if size > MAX_SETTINGS:
        raise InputError(f"A grid of {size:,} settings is over the limit of {MAX_SETTINGS:,}.")
    columns = [column.ravel() for column in np.meshgrid(*values, indexing="ij")]
    return Sweep(layout, np.array(columns, float_type()).reshape(len(values), size).T), axes
