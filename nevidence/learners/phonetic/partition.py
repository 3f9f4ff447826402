"""Moves that sort blocks of sounds into the categories of a Dirichlet process.

A block is one sound in the mixture, and all the sounds in a slot of a lexical item in the lexical
model. Gibbs sampling (Neal 2000, algorithm 3) moves a block at a time. Sequentially allocated
splits and merges (Dahl 2003) cross the valleys that such steps cannot.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.scipy.special import gammaln
from jaxtyping import Array, Bool, Float, PRNGKeyArray, UInt32

from nevidence.learners.phonetic.draws import draw, first_free, increase, repeat
from nevidence.learners.phonetic.gaussians import Moments, Prior
from nevidence.loops import get, put, scalar_kernel, when

SPLITS_AND_MERGES = 4  # Attempts in each sweep.


class Partition(NamedTuple):
    """Each block's category, each category's number of blocks, and whether room ever ran out."""

    labels: UInt32[Array, " block"]
    users: Float[Array, " category"]
    exhausted: Bool[Array, ""]


class Blocks(NamedTuple):
    """The blocks in use are the first `size` of those that `order` lists."""

    moments: Moments
    order: UInt32[Array, " block"]
    size: UInt32[Array, ""]


def resample(
    partition: Partition,
    categories: Moments,
    blocks: Blocks,
    prior: Prior,
    concentration: Any,
    key: PRNGKeyArray,
) -> Partition:
    """A Gibbs step for every block, and then some attempts to split or merge."""
    room = len(blocks.order)
    uniforms = jax.random.uniform(key, (room + SPLITS_AND_MERGES * (room + 3),))
    return _moves(partition, categories, blocks, prior, concentration, uniforms)


def log_shares(users: Float[Array, " category"], free: Array, concentration: Any) -> Array:
    """The log of each category's users, and of the concentration for one that is free."""
    is_new = jnp.arange(len(users), dtype=jnp.uint32) == free
    return jnp.log(jnp.where(is_new, concentration, users))


def log_restaurant(sizes: Float[Array, " group"], concentration: Any, most: int) -> Array:
    """The log probability of a partition of at most so many things under a Dirichlet process."""
    tables = jnp.where(sizes > 0, jnp.log(concentration) + gammaln(jnp.maximum(sizes, 1)), 0)
    seats = jnp.arange(float(most))
    return tables.sum() - jnp.where(seats < sizes.sum(), jnp.log(concentration + seats), 0).sum()


@scalar_kernel
def _moves(
    partition: Partition,
    categories: Moments,
    blocks: Blocks,
    prior: Prior,
    concentration: Array,
    uniforms: Float[Array, " draw"],
) -> Partition:
    def gibbs(at: Array, carry: tuple[Partition, Moments]) -> tuple[Partition, Moments]:
        (labels, users, exhausted), table = carry
        block = get(blocks.order, at)
        sounds, old = blocks.moments.at(block), get(labels, block)
        table, users = (
            table.set(old, prior.add(table.at(old), sounds, -1.0)),
            increase(users, old, -1),
        )
        free = first_free(users)
        logits = log_shares(users, free, concentration) + prior.log_predictive(table, sounds)
        new = draw(logits, get(uniforms, at))[0]
        moved = put(labels, block, new), increase(users, new, 1), exhausted | (free == len(users))
        return Partition(*moved), table.set(new, prior.add(table.at(new), sounds))

    def attempt(number: Array, partition: Partition) -> Partition:
        offset = len(blocks.order) + number * (len(blocks.order) + 3)
        return _split_or_merge(partition, blocks, prior, concentration, uniforms, offset)

    partition = repeat(blocks.size, gibbs, (partition, categories))[0]
    return repeat(jnp.where(blocks.size > 1, SPLITS_AND_MERGES, 0), attempt, partition)


def _split_or_merge(
    partition: Partition,
    blocks: Blocks,
    prior: Prior,
    concentration: Array,
    uniforms: Float[Array, " draw"],
    offset: Array,
) -> Partition:
    """Propose to split the category that two blocks share, or to merge the two that they are in.

    The other blocks join one or the other in turn, with their predictive probabilities. The odds
    of the split against the merge, over the probability of proposing it, are then a product with
    a factor for each block. Three categories grow side by side: the two parts and their union.
    """
    labels, users, exhausted = partition
    spare = [get(uniforms, offset + len(blocks.order) + i) for i in range(3)]
    first = (spare[0] * blocks.size).astype(jnp.uint32) % blocks.size
    gap = jnp.minimum((spare[1] * (blocks.size - 1)).astype(jnp.uint32), blocks.size - 2)
    second = (first + 1 + gap) % blocks.size
    anchor, other = get(blocks.order, first), get(blocks.order, second)
    left, right = get(labels, anchor), get(labels, other)
    splits, free = left == right, first_free(users)

    def involved(at: Array) -> tuple[Array, Array, Array]:
        place = (first + at) % blocks.size  # The anchors come first, so the other changes places.
        place = jnp.where(at == 1, second, jnp.where(place == second, first + 1, place))
        block = get(blocks.order, place % blocks.size)
        label = get(labels, block)
        return block, label == right, (label == left) | (label == right)

    def allocate(at: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        block, was_right, is_in = involved(at)

        def join(carry: tuple[Any, ...]) -> tuple[Any, ...]:
            parts, sizes, log_odds, proposed = carry
            sounds = blocks.moments.at(block)
            logits = log_shares(sizes, jnp.where(at == 1, at, len(sizes)), concentration)
            logits += prior.log_predictive(parts, sounds)
            either = jnp.where(at == 1, logits[1], jnp.logaddexp(logits[0], logits[1]))
            drawn = get(uniforms, offset + at) < jnp.exp(logits[1] - either)
            goes_right = jnp.where(at < 2, at == 1, jnp.where(splits, drawn, was_right))
            grows = jnp.stack([~goes_right, goes_right, True]).astype(float)
            return (
                prior.add(parts, sounds, grows),
                sizes + grows,
                log_odds + jnp.where(at == 0, 0, either - logits[2]),
                put(proposed, block, jnp.where(splits & goes_right, free, left)),
            )

        return when(is_in, join, carry)

    start = prior.empty(len(blocks.moments.mean), 3), jnp.zeros(3), jnp.zeros(()), labels
    _, sizes, log_odds, proposed = repeat(blocks.size, allocate, start)
    accepted = jnp.log(spare[2]) < jnp.where(splits, log_odds, -log_odds)
    has_room = ~splits | (free < len(users))
    changed = put(users, jnp.where(splits, free, right), jnp.where(splits, sizes[1], 0))
    changed = put(changed, left, jnp.where(splits, sizes[0], sizes[2]))
    return Partition(
        jnp.where(accepted & has_room, proposed, labels),
        jnp.where(accepted & has_room, changed, users),
        exhausted | (accepted & ~has_room),
    )
