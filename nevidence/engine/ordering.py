"""The order in which each seed meets the events. It is the same on every device."""

import functools
import itertools
from typing import Any, Literal, TypeAlias, get_args

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Key, UInt32

from nevidence.draws import random_bits
from nevidence.loops import bucket, get, one_kernel, pad, put, pytree, static, take
from nevidence.representations.encoding import Encoding

Order: TypeAlias = Literal["shuffle_events", "shuffle_items", "given", "replacement"]
ORDERS = get_args(Order)

Orders: TypeAlias = UInt32[Array, "run slot"]


@pytree
class Timeline:
    """One pass through a design as it is given, and the way to reorder it.

    A slot holds one event. Arrays are padded beyond `num_slots` and `num_trials`.
    """

    events: UInt32[Array, "variant slot"]
    lengths: UInt32[Array, " trial"] | None  # Events in each trial, where the order needs them.
    num_slots: UInt32[Array, ""]
    num_trials: UInt32[Array, ""]
    order: Order = static()
    epochs: int = static()
    sequential: bool = static()

    @property
    def capacity(self) -> int:
        return self.epochs * self.events.shape[1]

    def draw(self, keys: Key[Array, " seed"]) -> UInt32[Array, "seed time"]:
        """The event that each seed meets at each time, with the padding after the last epoch."""
        variants, slots = self.events.shape
        if variants == 1:
            passes = take(self.events[0], self._slots(keys))
        else:
            chosen = self._variants(jax.vmap(lambda key: jax.random.fold_in(key, 1))(keys))
            events = take(self.events.ravel(), chosen * slots + _count(slots)[None])
            passes = jax.vmap(take)(events, self._slots(keys))
        passes = passes.reshape(len(keys), self.capacity)
        if self.epochs == 1:
            return passes
        epoch, slot = jnp.divmod(_count(self.capacity), self.num_slots)
        return jnp.take(passes, epoch * slots + slot, axis=1, mode="clip")

    def _bits(self, keys: Key[Array, " seed"], size: int) -> Orders:
        return random_bits(keys, self.epochs * size).reshape(-1, size)

    def _slots(self, keys: Key[Array, " seed"]) -> Orders:
        """The slot that fills each place, in each seed's each epoch."""
        slots = self.events.shape[1]
        shuffle = _shuffle_in_sequence if self.sequential else _shuffle_at_once
        if self.order == "given":
            return jnp.broadcast_to(_count(slots), (len(keys) * self.epochs, slots))
        if self.order == "replacement":
            return _below(self._bits(keys, slots), self.num_slots)
        if self.order == "shuffle_events":
            return shuffle(_swaps(self._bits(keys, slots)), self.num_slots)
        assert self.lengths is not None
        lengths, size = self.lengths, len(self.lengths)

        def unfold(trials: UInt32[Array, " trial"]) -> UInt32[Array, " slot"]:
            moved = jnp.where(_count(size) < self.num_trials, lengths[trials], 0)
            shift = (jnp.cumsum(lengths) - lengths)[trials] - (jnp.cumsum(moved) - moved)
            return _repeat(shift.astype(jnp.uint32), moved, slots) + _count(slots)

        return jax.vmap(unfold)(shuffle(_swaps(self._bits(keys, size)), self.num_trials))

    def _variants(self, keys: Key[Array, " seed"]) -> Orders:
        assert self.lengths is not None
        variants, slots = self.events.shape
        trial = _repeat(_count(len(self.lengths)), self.lengths, slots)
        return _below(self._bits(keys, len(self.lengths)), jnp.uint32(variants))[:, trial]


@functools.lru_cache(16)
def timeline(encoding: Encoding, order: Order, epochs: int, sequential: bool) -> Timeline:
    """Lay out a design's trials. `sequential` picks the shuffle that suits a CPU."""
    pairs = zip(encoding.design.items, encoding.trials, strict=True)
    shown = [(item.count, trial) for item, trial in pairs if trial[0]]
    variants = len(encoding.design.variants)
    events = [
        list(itertools.chain.from_iterable(trial[variant] * count for count, trial in shown))
        for variant in range(variants)
    ]
    num_slots, num_trials = len(events[0]), sum(count for count, _ in shown)
    lengths, room = None, bucket(num_slots)
    if order == "shuffle_items" or variants > 1:  # Slow to compile, so small designs share a size.
        each = np.repeat([len(trial[0]) for _, trial in shown], [count for count, _ in shown])
        lengths, room = pad(each, bucket(num_trials, 192), dtype=np.uint32), bucket(num_slots, 640)
    sizes: Any = np.array([num_slots, num_trials], np.uint32)
    table = pad(events, variants, room, dtype=np.uint32)
    return Timeline(table, lengths, sizes[0], sizes[1], order, epochs, sequential)


def seed_keys(seed: Any, indices: UInt32[Array, " seed"]) -> Key[Array, " seed"]:
    """A run's key depends on the base seed and the run's own index, and on nothing else."""
    base = jax.random.key(seed, impl="threefry2x32")
    return jax.vmap(functools.partial(jax.random.fold_in, base))(indices)


def _count(size: int) -> UInt32[Array, " size"]:
    return jnp.arange(size, dtype=jnp.uint32)


def _repeat(values: Array, times: Array, size: int) -> Array:
    return jnp.repeat(values, times.astype(jnp.int32), total_repeat_length=size)


def _below(bits: Orders, limit: Array) -> Orders:
    """floor(bits * limit / 2**32), by halves, as there may be no 64-bit integers."""
    limit = jnp.broadcast_to(limit, bits.shape)
    high, low, limit_high, limit_low = bits >> 16, bits & 0xFFFF, limit >> 16, limit & 0xFFFF
    middle = high * limit_low + (low * limit_low >> 16)
    return high * limit_high + (middle >> 16) + (low * limit_high + (middle & 0xFFFF) >> 16)


def _swaps(bits: Orders) -> Orders:
    """For each place, a place at or before it."""
    return _below(bits, _count(bits.shape[1]) + 1)


@one_kernel
def _shuffle_in_sequence(swaps: Orders, size: UInt32[Array, ""]) -> Orders:
    """Fisher-Yates, inside out: i takes the place swaps[i], whose holder moves to place i."""

    def shuffle(swaps: UInt32[Array, " slot"]) -> UInt32[Array, " slot"]:
        def insert(i: Array, order: Array) -> Array:
            place = get(swaps, i)
            return put(put(order, i, get(order, place)), place, i)

        return jax.lax.fori_loop(jnp.uint32(0), size, insert, jnp.zeros_like(swaps))

    return jax.lax.map(shuffle, swaps)


def _shuffle_at_once(swaps: Orders, size: UInt32[Array, ""]) -> Orders:
    """The same permutation as `_shuffle_in_sequence`, from a sort and a few parallel passes.

    A place ends with the last number that took it or, if none did, with the number that was moved
    there at its own turn. That is whoever took swaps[i] last before i or, if none did, the number
    that had been moved *there*, and so on down a short chain.
    """
    places = _count(swaps.shape[1])

    def shuffle(swaps: UInt32[Array, " slot"]) -> UInt32[Array, " slot"]:
        swaps = jnp.where(places < size, swaps, places)
        taken, takers = jax.lax.sort((swaps, places), num_keys=1, is_stable=True)
        follows = (taken == jnp.roll(taken, 1)) & (places > 0)
        moved = places.at[takers].set(jnp.where(follows, jnp.roll(takers, 1), takers))
        link = jnp.where(moved == places, swaps, places)
        for _ in range((len(places) - 1).bit_length()):
            link = take(link, link)
        last = jnp.zeros_like(places).at[swaps].max(places)
        return jnp.where(last > places, last, take(moved, link))

    return jax.vmap(shuffle)(swaps)
