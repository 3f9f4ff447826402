"""Advance chains a batch at a time, and keep only their totals."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nevidence.analysis.channels.base import Channel, Stream
from nevidence.draws import threefry
from nevidence.engine import devices
from nevidence.engine.moments import Moments
from nevidence.loops import bucket, put
from nevidence.parameters import float_type

MAX_RECORD = 1 << 22  # The numbers that one batch may return.
GPU_FACTOR = 64


class Batch(NamedTuple):
    """Some chains of one setting. The first `real` of its `width` count."""

    channel: Channel
    first: int
    real: int
    width: int


class Totals(NamedTuple):
    """What is kept of some chains.

    Attributes:
        moments: By generation and label: of the values, or of each language's occurrence.
        histories: Every language of the first chains.
        failures: The diagnosis of each learner who did not converge.
    """

    moments: Moments
    histories: tuple[np.ndarray, ...]
    failures: int
    failure: str | None

    def merge(self, other: "Totals") -> "Totals":
        return Totals(
            self.moments.merge(other.moments),
            self.histories + other.histories,
            self.failures + other.failures,
            self.failure or other.failure,
        )


def batches(channel: Channel, chains: int, generations: int, labels: int) -> Iterator[Batch]:
    """On a CPU their width does not depend on the number of chains, so neither does rounding."""
    record, width = (generations + 1) * (1 if channel.is_finite else labels), channel.width()
    if not devices.on_cpu():
        record, width = max(1, record // 8), min(width * GPU_FACTOR, bucket(chains))
    width, channel = max(1, min(width, MAX_RECORD // record)), jax.device_put(channel)
    for first in range(0, chains, width):
        yield Batch(channel, first, min(width, chains - first), width)


def run_batch(batch: Batch, generations: int, labels: int, seed: int, keep: int) -> Totals:
    channel, first, real, width = batch
    kind = np.min_scalar_type(-labels) if channel.is_finite else float_type()
    found = _run(channel, np.uint32(seed), np.uint32(first), width, generations, kind)
    languages, states = jax.tree.map(lambda leaf: np.asarray(leaf)[:, :real], found)
    histories = (languages[:, : keep - first].copy(),) if first < keep or not first else ()
    if channel.is_finite:
        sums = np.array([np.bincount(each, minlength=labels) for each in languages])
        return Totals(Moments(real, sums / real, 0.0), histories, 0, None)
    with np.errstate(all="ignore"):  # The caller reports what is not finite.
        offsets = np.asarray(_moments(found[0], np.int32(real)), float)
        moments = Moments.around(languages[:, 0], real, *offsets)
    failures = [*filter(None, _diagnoses(channel, states, (generations, real)))]
    return Totals(moments, histories, len(failures), next(iter(failures), None))


def _diagnoses(channel: Any, states: Any, shape: tuple[int, int]) -> Iterator[str | None]:
    leaves, structure = jax.tree.flatten(states)
    for place in np.ndindex(shape) if leaves else ():
        state = jax.tree.unflatten(structure, [leaf[place] for leaf in leaves])
        yield channel.learner.diagnose(state).failure


@jax.jit
def _moments(languages: Float[Array, "generation chain label"], real: Array) -> Array:
    """The sums and the summed squares of the values, measured from the first chain's."""
    counts = jnp.arange(languages.shape[1]) < real

    def one(values: Array) -> Array:
        offsets = jnp.where(counts[:, None], values - values[:1], 0)
        return jnp.stack([offsets.sum(0), (offsets**2).sum(0)])

    return jax.lax.map(one, languages).swapaxes(0, 1)


@functools.partial(jax.jit, static_argnums=(3, 4, 5))
def _run(
    channel: Channel, seed: Array, first: Array, width: int, generations: int, kind: Any
) -> Any:
    """The languages by generation and chain, and any states to diagnose."""
    chains = first + jnp.arange(width, dtype=jnp.uint32)
    words = threefry((jnp.uint32(0), seed), jnp.uint32(0), chains)  # The engine's `seed_keys`.
    each: Any = Stream(0, None)  # type: ignore[arg-type]

    def generation(carried: tuple[Array, Array], number: Array) -> tuple[Any, Any]:
        languages, states = jax.vmap(channel.hand_on, (0, each))(carried[0], Stream(words, number))
        return (languages, put(carried[1], number, languages.astype(kind))), states

    start = jax.vmap(channel.begin, (each, 0))(Stream(words, jnp.uint32(0)), chains)
    numbers = jnp.arange(1, generations + 1, dtype=jnp.uint32)
    record = jnp.broadcast_to(start.astype(kind), (generations + 1, *start.shape))
    (_, record), states = jax.lax.scan(generation, (start, record), numbers)
    return record, states
