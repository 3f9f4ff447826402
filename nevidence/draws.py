"""Random numbers for kernels, in which `jax.random` would cost more than the work."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Key, PRNGKeyArray, UInt32

ROTATIONS = (13, 15, 26, 6), (17, 29, 16, 24)

Words: TypeAlias = tuple[UInt32[Array, "..."], UInt32[Array, "..."]]


def threefry(key: Words, first: Array, second: Array) -> Words:
    """JAX's own generator, unrolled: on a CPU, JAX runs it as a loop that cannot be fused."""
    keys = key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDA
    x, y = first + keys[0], second + keys[1]
    for group in range(5):
        for bits in ROTATIONS[group % 2]:
            x = x + y
            y = (y << bits | y >> 32 - bits) ^ x
        x, y = x + keys[(group + 1) % 3], y + keys[(group + 2) % 3] + (group + 1)
    return x, y


def random_bits(keys: Key[Array, " key"], size: int) -> UInt32[Array, "key size"]:
    """What `jax.random.bits` gives for each Threefry key."""
    words, places = jax.random.key_data(keys), jnp.arange(size, dtype=jnp.uint32)[None]
    return jnp.bitwise_xor(*threefry((words[:, :1], words[:, 1:]), jnp.uint32(0), places))


def seed_of(key: PRNGKeyArray) -> UInt32[Array, "2"]:
    return jax.random.bits(key, (2,), jnp.uint32)


def uniform(seed: UInt32[Array, "2"], counter: UInt32[Array, "*draw"]) -> Array:
    """A draw between 0 and 1 for each counter, from two rounds of MurmurHash3's finaliser."""
    bits = counter
    for salt in seed[0], seed[1]:
        bits ^= salt
        bits = (bits ^ bits >> 16) * np.uint32(0x85EBCA6B)
        bits = (bits ^ bits >> 13) * np.uint32(0xC2B2AE35)
    return (bits >> 8 | 1).astype(jnp.int32) * 2.0**-24


def uniforms(key: PRNGKeyArray, size: int) -> Array:
    return uniform(seed_of(key), jnp.arange(size, dtype=jnp.uint32))
