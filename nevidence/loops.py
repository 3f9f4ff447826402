"""What compiled loops are made of: plain pytrees, shared shapes, and in-place reads and writes."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, ParamSpec, TypeVar, dataclass_transform

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array

P = ParamSpec("P")
T = TypeVar("T")
R = TypeVar("R")


def one_kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Have XLA's CPU backend compile a nest of loops into a single native function.

    Otherwise it dispatches each operation of each iteration, at about 100 ns apiece, unless the
    loop happens to touch under a kilobyte. The function must hold nothing that XLA hands to a
    library: no scatter, sort, sum or matrix product.
    """

    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        result = jax.jit(function)(*args, **kwargs)
        return set_xla_metadata(result, xla_cpu_small_call="true", inlineable="false")

    return call


def scalar_kernel(function: Callable[..., R]) -> Callable[..., R]:
    """`one_kernel` for a sampler: under `vmap`, its chains take turns. It takes arrays only."""

    def reading_all(*arguments: Any) -> tuple[R, list[Array]]:
        # XLA aborts on an argument that a kernel never reads, and here JAX would not remove it.
        leaves = [jnp.ravel(leaf)[:1] for leaf in jax.tree.leaves(arguments)]
        return function(*arguments), [leaf == jnp.zeros_like(leaf) for leaf in leaves]

    @jax.custom_batching.sequential_vmap
    def in_turn(*arguments: Any) -> Any:
        # Without the barrier, XLA copies a constant into the kernel and leaves its argument unread.
        return one_kernel(reading_all)(*jax.lax.optimization_barrier(arguments))

    return lambda *arguments: in_turn(*arguments)[0]


def when(condition: Array, change: Callable[[T], T], value: T) -> T:
    """`change(value)` if the condition holds, and in place, as a loop that runs at most once.

    Such a loop also keeps XLA from fusing earlier reads of a table into the writes, for which it
    would copy the whole table.
    """
    return jax.lax.fori_loop(
        jnp.uint32(0), condition.astype(jnp.uint32), lambda _, each: change(each), value
    )


def static(default: Any = dataclasses.MISSING) -> Any:
    """A field of a `pytree` whose value is compiled in."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(frozen_default=True, field_specifiers=(static,))
def pytree(cls: type[T]) -> type[T]:
    """A frozen dataclass that `jit` accepts. It costs far less per call than an Equinox module."""
    return jax.tree_util.register_dataclass(dataclasses.dataclass(frozen=True, eq=False)(cls))


def get(array: Array, index: Any) -> Array:
    """`array[index]` as a loop compiles it best. An index past the end gives the last row."""
    return jax.lax.dynamic_index_in_dim(array, index, 0, False, allow_negative_indices=False)


def take(array: Array, indices: Any) -> Array:
    """`get` for any shape of indices."""
    return jnp.take(array, indices, axis=0, mode="clip")


def put(array: Array, index: Any, row: Array) -> Array:
    """`array.at[index].set(row)`, in place inside a loop."""
    row = jnp.asarray(row, array.dtype)  # Under `disable_jit`, a loop counts in Python integers.
    return jax.lax.dynamic_update_index_in_dim(array, row, index, 0, allow_negative_indices=False)


def add_each(array: Array, indices: Sequence[Any], changes: Sequence[Any]) -> Array:
    """`array.at[indices].add(changes)`, in place inside a loop. Unrolled, it would make copies."""
    places, amounts = jnp.stack(indices), jnp.stack([jnp.asarray(x, array.dtype) for x in changes])

    def add(i: Array, array: Array) -> Array:
        return put(array, get(places, i), get(array, get(places, i)) + get(amounts, i))

    return jax.lax.fori_loop(jnp.uint32(0), jnp.uint32(len(places)), add, array)


def bucket(size: int, least: int = 1) -> int:
    """Round a size up, so that similar problems share compiled code.

    Sizes go up in powers of two to 64, and by at most a quarter from there.
    """
    size = max(size, least)
    power = 1 << (size - 1).bit_length()
    step = power if power <= 64 else power // 8
    return -(-size // step) * step


def pad(array: Any, *shape: int, fill: float = 0, dtype: Any = None) -> Any:
    """Extend an array's axes to `shape`."""
    array = np.asarray(array)
    padded = np.full(shape + array.shape[len(shape) :], fill, dtype or array.dtype)
    padded[tuple(map(slice, array.shape))] = array
    return padded
