"""Advance chains a batch at a time, and keep only their totals."""

import functools
from collections.abc import Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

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
    kept = width if channel.is_finite else min(width, bucket(keep, 16))
    numbers = np.uint32(seed), np.uint32(first), np.int32(real)
    *record, offsets = _run(channel, *numbers, width, kept, generations, kind)
    languages, states = jax.tree.map(lambda leaf: np.asarray(leaf)[:, :real], record)
    histories = (languages[:, : keep - first].copy(),) if first < keep or not first else ()
    if channel.is_finite:
        sums = np.array([np.bincount(each, minlength=labels) for each in languages])
        return Totals(Moments(real, sums / real, 0.0), histories, 0, None)
    with np.errstate(all="ignore"):  # The caller reports what is not finite.
        sums, squares = np.asarray(offsets, float).swapaxes(0, 1)
        moments = Moments.around(languages[:, 0], real, sums, squares)
    failures = [*filter(None, _diagnoses(channel, states, (generations, real)))]
    return Totals(moments, histories, len(failures), next(iter(failures), None))


def _diagnoses(channel: Any, states: Any, shape: tuple[int, int]) -> Iterator[str | None]:
    leaves, structure = jax.tree.flatten(states)
    for place in np.ndindex(shape) if leaves else ():
        state = jax.tree.unflatten(structure, [leaf[place] for leaf in leaves])
        yield channel.learner.diagnose(state).failure


@functools.partial(jax.jit, static_argnums=(4, 5, 6, 7))
def _run(
    channel: Channel,
    seed: Array,
    first: Array,
    real: Array,
    width: int,
    kept: int,
    generations: int,
    kind: Any,
) -> Any:
    """By generation: the first `kept` chains' languages, any states to diagnose, and `offsets`."""
    chains = first + jnp.arange(width, dtype=jnp.uint32)
    words = threefry((jnp.uint32(0), seed), jnp.uint32(0), chains)  # The engine's `seed_keys`.
    each: Any = Stream(0, None)  # type: ignore[arg-type]

    def offsets(languages: Array) -> Array:
        """The sums and the summed squares of the values, measured from the first chain's."""
        if channel.is_finite:
            return jnp.zeros(0)
        gaps = jnp.where((jnp.arange(width) < real)[:, None], languages - languages[:1], 0)
        return jnp.stack([gaps.sum(0), (gaps**2).sum(0)])

    def generation(carried: tuple[Array, Any], number: Array) -> tuple[Any, Any]:
        languages, states = jax.vmap(channel.hand_on, (0, each))(carried[0], Stream(words, number))
        news = languages[:kept].astype(kind), offsets(languages)
        return (languages, [*map(put, carried[1], (number, number), news)]), states

    start = jax.vmap(channel.begin, (each, 0))(Stream(words, jnp.uint32(0)), chains)
    numbers = jnp.arange(1, generations + 1, dtype=jnp.uint32)
    firsts = start[:kept].astype(kind), offsets(start)
    records = [jnp.broadcast_to(x, (generations + 1, *x.shape)) for x in firsts]
    (_, records), states = jax.lax.scan(generation, (start, records), numbers)
    return records[0], states, records[1]
