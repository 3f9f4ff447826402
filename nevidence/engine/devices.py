"""How work reaches the hardware: cores, devices and memory."""

import contextlib
import functools
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import jax
import numpy as np
from jaxtyping import Array

from nevidence.engine.crowding import keep_room

T = TypeVar("T")
R = TypeVar("R")

CPU_CHUNK_BYTES = 32 << 20
THREAD_SETTINGS: tuple[Any, ...] = (  # What `with jax.NAME(...)` sets for one thread alone.
    *(jax.enable_x64, jax.default_device, jax.default_matmul_precision, jax.default_prng_impl),
    *(jax.numpy_rank_promotion, jax.numpy_dtype_promotion, jax.threefry_partitionable),
    *(jax.check_tracer_leaks, jax.log_compiles, jax.explain_cache_misses, jax.enable_checks),
)


def devices() -> list[Any]:
    """All local devices, or the one chosen with `jax.default_device`."""
    chosen = jax.config.jax_default_device  # type: ignore[attr-defined]
    if isinstance(chosen, str):
        return jax.local_devices(backend=chosen)
    return [chosen] if chosen else jax.local_devices()


def on_cpu() -> bool:
    return devices()[0].platform == "cpu"


def host() -> Any:
    """The CPU or, where `JAX_PLATFORMS` leaves it out, the default device."""
    try:
        return jax.local_devices(backend="cpu")[0]
    except RuntimeError:
        return devices()[0]


@contextlib.contextmanager
def on_host(is_narrow: bool = True) -> Iterator[None]:
    """Keep work off a GPU if it has too few lanes: each of its steps would wait for a launch."""
    with jax.default_device(host()) if is_narrow and not on_cpu() else contextlib.nullcontext():
        yield


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def workers() -> int:
    """Compiled loops use one core, so a lone CPU device gets a thread for each core."""
    return cores() if on_cpu() and len(devices()) == 1 else 1


def chunk_bytes() -> int:
    """The working memory to plan for in one compiled call on one device."""
    if on_cpu():
        return CPU_CHUNK_BYTES
    return min(4 << 30, (devices()[0].memory_stats() or {}).get("bytes_limit", 8 << 30) // 8)


def resident(inputs: T) -> T:
    """Reuse the GPU's copies of small arrays: each transfer takes longer than most kernels."""

    def find(leaf: Any) -> Any:
        if not isinstance(leaf, np.ndarray | np.generic) or leaf.nbytes > 1 << 20:
            return leaf
        return _copy(leaf.tobytes(), leaf.dtype, leaf.shape, devices()[0])

    if jax.config.jax_disable_jit:  # type: ignore[attr-defined]
        return jax.device_put(inputs)  # Nothing else would turn NumPy's arrays into JAX's.
    return inputs if on_cpu() else jax.tree.map(find, inputs)


@functools.lru_cache(128)
def _copy(content: bytes, dtype: np.dtype, shape: tuple[int, ...], device: Any) -> Array:
    return jax.device_put(np.frombuffer(content, dtype).reshape(shape))


def in_parallel(
    function: Callable[[T], R], tasks: Iterable[T], threads: int | None = None
) -> Iterator[R]:
    """Map in order over a few threads, with the caller's JAX settings and few results held."""
    keep_room()
    threads = threads or workers()
    config: Any = jax.config
    is_debugging = config.jax_disable_jit or config.jax_debug_nans or config.jax_debug_infs
    if threads == 1 or is_debugging or threading.current_thread().name.startswith("nevidence"):
        yield from map(function, tasks)
        return
    settings = [(manager, manager.value) for manager in THREAD_SETTINGS]

    def call(task: T) -> R:
        with contextlib.ExitStack() as stack:
            for manager, value in settings:
                if manager.value != value:
                    stack.enter_context(manager(value))
            return function(task)

    pending: deque[Future[R]] = deque()
    try:
        for task in tasks:
            pending.append(_pool(threads, os.getpid()).submit(call, task))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()


@functools.cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    return ThreadPoolExecutor(threads, "nevidence")
