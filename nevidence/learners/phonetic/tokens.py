"""The move that gives each word token a lexical item.

The proposal treats a token's sounds as independent given the categories, so that the weight of a
new item is summed over all its possible forms. That is the exact conditional unless a form repeats
a category, and for such forms a Metropolis-Hastings test corrects it.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float, UInt32

from nevidence.learners.phonetic.draws import draw, first_free, increase, pick, repeat
from nevidence.learners.phonetic.gaussians import Moments, Prior, singles
from nevidence.learners.phonetic.partition import Partition, log_shares
from nevidence.loops import get, put, scalar_kernel, when


class Corpus(NamedTuple):
    """The sounds, and room for an item for every token, so that the lexicon can never fill up.

    Items are in order of length, and their slots lie end to end.

    Attributes:
        starts: Each token's first sound.
        owners: Each sound's token.
        homes: The item that each token starts in.
        slots: Each item's first slot.
        firsts: The first item of each length.
    """

    values: Float[Array, "sound dimension"]
    starts: UInt32[Array, " token+1"]
    owners: UInt32[Array, " sound"]
    homes: UInt32[Array, " token"]
    slots: UInt32[Array, " item+1"]
    firsts: UInt32[Array, " length"]


class LexicalState(NamedTuple):
    """The blocks of `partition` are the items' slots.

    Attributes:
        items: Each token's item.
        sizes: Each item's number of tokens.
        ends: For each length, one past the last item that has been put to use.
    """

    partition: Partition
    categories: Moments
    items: UInt32[Array, " token"]
    sizes: Float[Array, " item"]
    ends: UInt32[Array, " length"]


class Scratch(NamedTuple):
    """For one token: its old and proposed forms end to end, and the weight of each option."""

    forms: UInt32[Array, " 2*length"]
    densities: Float[Array, "length category"]
    weights: Float[Array, " item+1"]


@scalar_kernel
def reassign(
    state: LexicalState,
    corpus: Corpus,
    prior: Prior,
    concentration: Array,
    log_novelty: Float[Array, " length"],
    for_tokens: Float[Array, "token 2"],
    for_sounds: Float[Array, " sound"],
) -> LexicalState:
    """Move every token. `log_novelty` is the prior weight of a new item, by its length."""
    longest, room = len(corpus.firsts), len(state.partition.users)

    def move(token: Array, carry: tuple[Any, ...]) -> tuple[Any, ...]:
        ((labels, users, exhausted), table, items, sizes, ends), scratch, num_slots = carry
        start = get(corpus.starts, token)
        length = get(corpus.starts, token + 1) - start

        def leave(carry: Any) -> Any:
            old = get(items, token)
            sizes = increase(carry[0], old, -1)
            return sizes, old, get(sizes, old) == 0, get(ends, length)

        # The condition always holds. Reading in a loop of their own saves copying the tables.
        sizes, old, was_alone, end = when(length > 0, leave, (sizes, token, exhausted, token))
        first = get(corpus.firsts, length)

        def sound(at: Array) -> Moments:
            return singles(get(corpus.values, start + at)[None])

        def copy(item: Array, offset: int, count: Array, forms: Array) -> Array:
            slot = get(corpus.slots, item)
            return repeat(count, lambda j, f: put(f, offset + j, get(labels, slot + j)), forms)

        def count(offset: Any, sign: float, alone: Array, table: Moments, users: Array) -> Any:
            def one(at: Array, carry: tuple[Moments, Array]) -> tuple[Moments, Array]:
                (table, users), category = carry, get(forms, offset + at)
                changed = prior.add(table.at(category), sound(at), sign)
                return table.set(category, changed), increase(users, category, sign * alone)

            return repeat(length, one, (table, users))

        forms = copy(old, 0, length, scratch.forms)
        table, users = count(0, -1.0, was_alone, table, users)
        num_slots -= was_alone * length
        free = first_free(users)
        shares = log_shares(users, free, concentration)

        def invent(at: Array, carry: Any) -> Any:
            """Draw a slot of a new item. No two slots get the same new category."""
            forms, densities, log_new, unused = carry
            density = prior.log_predictive(table, sound(at))
            category, log_total = draw(shares + density, get(for_sounds, start + at))
            spare = first_free(users, unused)
            return (
                put(forms, longest + at, jnp.where(category == free, spare, category)),
                put(densities, at, density),
                log_new + log_total - jnp.log(num_slots + at + concentration),
                jnp.where(category == free, spare + 1, unused),
            )

        begun = forms, scratch.densities, get(log_novelty, length), free
        forms, densities, log_new, unused = repeat(length, invent, begun)
        has_room = (free < room) & (unused <= room)

        def density(at: Array, category: Array) -> Array:
            return get(densities.ravel(), at * room + category)

        def weigh(option: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            slot, is_used = get(corpus.slots, first + option), get(sizes, first + option) > 0
            logit = repeat(
                length * is_used,
                lambda at, total: total + density(at, get(labels, slot + at)),
                jnp.where(is_used, jnp.zeros(()), -jnp.inf),
            )
            return put(carry[0], option, logit), jnp.maximum(carry[1], logit)

        def scale(option: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            weights = put(
                carry[0], option, get(sizes, first + option) * jnp.exp(get(carry[0], option) - top)
            )
            return weights, carry[1] + get(weights, option)

        options = end - first
        weights, top = repeat(options, weigh, (scratch.weights, log_new))
        weights, total = repeat(options, scale, (weights, jnp.exp(log_new - top)))
        weights, uniforms = put(weights, options, jnp.exp(log_new - top)), get(for_tokens, token)
        option = pick(weights, uniforms[0] * total, options + 1)
        is_new = option == options
        new = jnp.where(is_new, first_free(sizes, first), first + option)
        forms = copy(new, longest, length * ~is_new, forms)

        def correct(step: Array, log_ratio: Array) -> Array:
            """What the proposal missed at one slot, first of the old form and then of the new."""
            is_old = step < length
            at, offset = step - length * ~is_old, jnp.uint32(longest) * ~is_old
            category = get(forms, offset + at)

            def recall(earlier: Array, own: Moments) -> Moments:
                same = get(forms, offset + earlier) == category
                return when(same, lambda own: prior.add(own, sound(earlier)), own)

            own = repeat(at, recall, table.at(category))
            repeats = own.count[0] - get(table.count, category)

            def add(log_ratio: Array) -> Array:
                missed = prior.log_predictive(own, sound(at))[0] - density(at, category)
                seated = jnp.log1p(repeats / get(users, category))
                missed += jnp.where(jnp.where(is_old, was_alone, is_new), seated, 0)
                return log_ratio + jnp.where(is_old, -missed, missed)

            return when(repeats > 0, add, log_ratio)

        log_ratio = repeat(2 * length * (is_new | (new != old)), correct, jnp.zeros(()))
        # In the first sweep a token is still at home, which no proposal could lead back to.
        accepted = has_room & ((old >= end) | (jnp.log(uniforms[1]) < log_ratio))
        new, alone = jnp.where(accepted, new, old), jnp.where(accepted, is_new, was_alone)
        offset, slot = jnp.uint32(longest) * accepted, get(corpus.slots, new)
        table, users = count(offset, 1.0, alone, table, users)
        labels = repeat(
            length * alone, lambda j, x: put(x, slot + j, get(forms, offset + j)), labels
        )

        def settle(tables: Any) -> Any:
            items, sizes, ends = tables
            ends = put(ends, length, jnp.maximum(end, new + 1))
            return put(items, token, new), increase(sizes, new, 1), ends

        partition = Partition(labels, users, exhausted | ~has_room)
        state = LexicalState(partition, table, *when(length > 0, settle, (items, sizes, ends)))
        return state, Scratch(forms, densities, weights), num_slots + alone * length

    users = state.partition.users
    scratch = Scratch(
        jnp.zeros(2 * longest, jnp.uint32),
        jnp.zeros((longest, room)),
        jnp.zeros(len(state.sizes) + 1),
    )
    num_slots = repeat(room, lambda at, total: total + get(users, at), jnp.zeros(()))
    todo = jnp.where(state.partition.exhausted, 0, len(state.items))
    return repeat(todo, move, (state, scratch, num_slots))[0]
