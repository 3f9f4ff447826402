"""Where a topic model's chain starts.

From a random start, a chain spends hundreds of sweeps on two things: gathering each word's repeats
in a document, and growing a broad topic of common words. The search begins with both. Most of its
passes then explore, under a loose prior on words, so that topics can take up new ones, and a
tightening prior on documents. The last passes settle, by squared chances. It decides only where the
exact sampler starts, and not what that converges to.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray, UInt32

from nevidence.draws import uniforms
from nevidence.learners.topics.sampler import NO_TOPIC, Assignment, Items, Sweep
from nevidence.loops import pad
from nevidence.parameters import Scalar

COMMON_SHARE = 0.35  # The most widespread words start in topic 0, up to this share of the tokens.
EXPLORING_SHARE = 0.8
ALPHA_FACTORS = 3, 0.3  # Of the first exploring pass and the last.
LEAST_EXPLORING = 0.1, 0.1  # Alpha and beta.
LEAST_SETTLING = 0.6, 0.25  # Squared chances would freeze under sparser priors.
FLAT = 1e15  # A prior count that drowns the data.


class Start(NamedTuple):
    """The groups that the search moves, where it begins, and each token's group."""

    groups: Items
    found: Assignment
    owners: UInt32[Array, " token"]


def plan_start(
    tokens: Items, groups: Items | None, room: Int[np.ndarray, " word"], topics: int
) -> Start:
    """Put the common words in topic 0 and the rest in none. Without groups, no word is common."""
    share = 0 if groups is None else COMMON_SHARE
    sizes: Any = np.ones(len(tokens.words), np.int32) if groups is None else groups.sizes
    groups = (groups or tokens)._replace(sizes=sizes)
    frequency = np.bincount(tokens.words, minlength=len(room))
    order = np.argsort(-np.bincount(groups.words, minlength=len(room)), kind="stable")
    common = np.zeros(len(room), bool)
    common[order] = frequency[order].cumsum() < share * len(tokens.words)
    common &= frequency > 0
    firsts, counts = room.cumsum() - room, np.zeros(room.sum() + 1, np.int32)
    counts[firsts[common]] = frequency[common]
    by_document = np.zeros((len(tokens.starts) - 1, topics), np.int32)
    by_document[:, 0] = np.diff(np.append(0, common[tokens.words].cumsum())[tokens.starts])
    found: dict[str, Any] = {
        "by_item": np.where(common, 0, NO_TOPIC).astype(np.uint32)[groups.words],
        "by_topic": by_document.sum(0, np.int32),
        "by_document": by_document.ravel(),
        "topics": np.where(counts > 0, 0, NO_TOPIC).astype(np.uint32),
        "counts": counts,
        "ends": (firsts + common).astype(np.uint32),
    }
    owners: Any = np.arange(len(sizes), dtype=np.uint32).repeat(sizes)
    return Start(groups, Assignment(**found), owners)


def search(
    start: Start,
    firsts: UInt32[Array, " word"],
    alpha: Scalar,
    beta: Scalar,
    passes: int,
    key: PRNGKeyArray,
) -> Assignment:
    """Each token's topic after some passes. With none, the topics are uniformly random."""

    def one(found: Assignment, each: tuple[Array, ...]) -> tuple[Assignment, None]:
        key, alpha, beta, squared = each
        draws = uniforms(key, len(found.by_item))
        return Sweep(start.groups, firsts, draws, alpha, beta, squared)(found), None

    keys = jax.random.split(key, max(passes, 1))
    found, _ = jax.lax.scan(one, start.found, (keys, *_schedule(alpha, beta, passes)))
    return found._replace(by_item=found.by_item[start.owners])


def _schedule(
    alpha: Scalar, beta: Scalar, passes: int
) -> tuple[Float[Array, " pass"], Float[Array, " pass"], Bool[Array, " pass"]]:
    """Each pass's alpha and beta, and whether it squares the chances."""
    dtype, exploring = jnp.result_type(alpha), int(EXPLORING_SHARE * passes)
    if not passes:
        return jnp.full(1, FLAT, dtype), jnp.full(1, FLAT, dtype), jnp.zeros(1, bool)
    settles = jnp.arange(passes) >= exploring
    least = jnp.where(settles[:, None], np.array([LEAST_SETTLING]), np.array([LEAST_EXPLORING]))
    factors = pad(np.geomspace(*ALPHA_FACTORS, exploring), passes, fill=1, dtype=dtype)
    alphas, betas = jnp.maximum(least.T.astype(dtype), jnp.stack([alpha, beta])[:, None])
    return alphas * factors, betas, settles
