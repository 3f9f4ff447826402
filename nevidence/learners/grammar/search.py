"""One chain of the search: change the grammar, re-estimate it, and keep the better one."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.learners.grammar.chart import Rules
from nevidence.learners.grammar.evidence import Evidence, expect, log_counted, log_prior, misses

LEAST_COUNT = 0.2  # A rule that is expected less often than this is dropped.
STEPS = 20


class Chain(NamedTuple):
    """A grammar as its rules' expected counts, and its log posterior up to a constant."""

    counts: Rules
    score: Float[Array, ""]


def normalised(counts: Rules) -> Rules:
    return counts / jnp.maximum(counts.sum((1, 2), keepdims=True), 1e-30)


def random_rules(parents: int, evidence: Evidence, key: PRNGKeyArray) -> Rules:
    """Uneven probabilities, with as many terminal children as ends most derivations soon."""
    terminal = jnp.pad(evidence.is_terminal / evidence.is_terminal.sum(), (parents, 0))
    nonterminal = (np.arange(len(terminal)) < parents) / parents
    child = 0.55 * terminal + 0.45 * nonterminal
    ordinary = jnp.column_stack([0.85 * jnp.outer(child, child), 0.15 * terminal])
    root = jnp.zeros_like(ordinary).at[:, -1].set(nonterminal)
    usual = jnp.stack([ordinary] * parents + [root])
    return normalised(usual * jnp.exp(2 * jax.random.normal(key, usual.shape)))


def settle(rules: Rules, evidence: Evidence, steps: Array | int, power: Array | float) -> Chain:
    """Re-estimate by inside-outside. In the second half, `power` has rules compete for survival."""

    def step(time: Array, carry: tuple[Rules, Rules, Array]) -> tuple[Rules, Rules, Array]:
        likelihood, counts = expect(carry[0], evidence)
        competes = (2 * time >= steps) & (time < steps - 3)
        kept = jnp.where((time >= steps - 3) & (counts < LEAST_COUNT), 0, counts)
        rules = jax.lax.cond(competes, lambda: normalised(kept) ** power, lambda: kept)
        return normalised(rules), counts, likelihood

    _, counts, likelihood = jax.lax.fori_loop(0, steps, step, (rules, rules, jnp.zeros(())))
    return Chain(counts, likelihood + log_prior(counts, evidence))


def merge(counts: Rules, evidence: Evidence, key: PRNGKeyArray, toll: Array | float) -> Rules:
    """Make two nonterminals one, if that costs under `toll` with the derivations as they are."""
    pairs, used = np.transpose(np.triu_indices(len(counts) - 1, 1)), counts.sum((1, 2)) > 0

    def merged(pair: Array) -> Rules:
        result = counts
        for axis in range(3):
            lost = jax.lax.dynamic_index_in_dim(result, pair[1], axis)
            places = np.arange(result.shape[axis]).reshape(
                [-1 if i == axis else 1 for i in range(3)]
            )
            result = jnp.where(places == pair[1], 0, result + (places == pair[0]) * lost)
        return result

    def worth(each: Rules) -> Array:
        return log_counted(each) + log_prior(each, evidence)

    def gain(pair: Array) -> Array:
        return jax.lax.cond(used[pair].all(), lambda: worth(merged(pair)), lambda: -jnp.inf)

    gains = jax.lax.map(gain, pairs) - worth(counts)
    # With a toll to pay, chance picks among the cheaper ones.
    best = jnp.argmax(
        jnp.where(toll > 0, jax.random.gumbel(key, gains.shape) - jnp.arcsinh(-gains), gains)
    )
    return jnp.where(gains[best] > -toll, merged(jnp.asarray(pairs)[best]), counts)


def propose(counts: Rules, evidence: Evidence, key: PRNGKeyArray) -> Rules:
    """Merge, split or empty a nonterminal, or drop a rule; then give all other rules a chance."""
    keys, parents = jax.random.split(key, 6), len(counts) - 1
    uses = counts.sum((1, 2))[:-1]
    chosen, spare = jax.random.categorical(keys[0], jnp.where(uses > 0, 0, -1e9)), uses.argmin()

    def split() -> Rules:
        rules = counts.at[spare].set(counts[chosen])
        share = jax.random.uniform(keys[1], counts.shape)
        left = rules[:, chosen] * share[:, chosen]
        rules = rules.at[:, chosen].add(-left).at[:, spare].add(left)
        right = rules[:, :, chosen] * share[:, :, spare]
        return rules.at[:, :, chosen].add(-right).at[:, :, spare].add(right)

    def drop() -> Rules:
        rule = jax.random.categorical(
            keys[1], jnp.where(counts > 0, -jnp.log(counts) / 2, -1e9).ravel()
        )
        return counts.ravel().at[rule].set(0).reshape(counts.shape)

    moves = [
        lambda: merge(counts, evidence, keys[1], jnp.inf),
        split,
        lambda: counts.at[chosen].set(0),
        drop,
    ]
    changed = jax.lax.switch(jax.random.randint(keys[2], (), 0, len(moves)), moves)
    noise = 10 ** jax.random.uniform(keys[3], minval=-2, maxval=0.3)
    return normalised(normalised(changed) + noise * random_rules(parents, evidence, keys[4]))


def improve(chain: Chain, evidence: Evidence, key: PRNGKeyArray) -> Chain:
    """A chain without a grammar starts at random, and takes longer over it."""
    keys, is_new = jax.random.split(key, 4), chain.score == -jnp.inf
    rules = jax.lax.cond(
        is_new,
        lambda: random_rules(len(chain.counts) - 1, evidence, keys[0]),
        lambda: propose(chain.counts, evidence, keys[0]),
    )
    power = jax.random.uniform(keys[1], minval=1.0, maxval=1.6)

    def stage(number: Array, carry: tuple[Rules, Chain]) -> tuple[Rules, Chain]:
        steps = jnp.where(number > 0, 4, STEPS * (1 + 2 * is_new))
        found = settle(carry[0], evidence, steps, power)

        def merge_once(carry: tuple[Rules, Array]) -> tuple[Rules, Array]:
            counts = merge(carry[0], evidence, keys[2], 0.0)
            return counts, (counts != carry[0]).any()

        counts = jax.lax.while_loop(
            lambda carry: carry[1], merge_once, (found.counts, number == 0)
        )[0]
        return normalised(counts), found

    found = jax.lax.fori_loop(0, 2, stage, (rules, chain))[1]
    accepts = found.score - chain.score > jnp.log(jax.random.uniform(keys[3]))
    return jax.tree.map(lambda new, old: jnp.where(accepts, new, old), found, chain)


def mend(chain: Chain, evidence: Evidence, key: PRNGKeyArray, tries: int) -> Chain:
    """Re-estimate a grammar on more strings, and go on searching for as long as it misses one."""

    def goes_on(carry: tuple[Array, Chain]) -> Array:
        return (carry[0] < tries) & misses(normalised(carry[1].counts), evidence)

    def attempt(carry: tuple[Array, Chain]) -> tuple[Array, Chain]:
        return carry[0] + 1, improve(carry[1], evidence, jax.random.fold_in(key, carry[0]))

    first = settle(normalised(chain.counts), evidence, 4, 1.0)
    return jax.lax.while_loop(goes_on, attempt, (jnp.int32(0), first))[1]
