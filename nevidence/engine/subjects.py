"""Take simulated subjects through a protocol, a chunk of seeds and settings at a time."""

import functools
import itertools
import operator
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.engine import devices
from nevidence.engine.estimate import Schedule
from nevidence.engine.moments import Moments
from nevidence.engine.ordering import seed_keys
from nevidence.engine.protocol import Protocol, within_limit
from nevidence.engine.sweep import Sweep
from nevidence.learners.base import OnlineLearner, bound, start_key
from nevidence.learners.stability import ceiling, unless_diverged
from nevidence.loops import bucket
from nevidence.parameters import named_fields
from nevidence.progress_bar import progress

MAX_SEEDS_AT_ONCE = 1024


class Record(NamedTuple):
    """What is measured of one subject."""

    association: Float[Any, "*batch trial cue outcome"]
    response: Float[Any, "*batch trial outcome"]
    final: Float[Any, "*batch cue outcome"]


class Summary(NamedTuple):
    """Records over (setting, group), and each seed's over (setting, seed, group) on request."""

    mean: Record
    squares: Record  # The summed squared deviations from the mean.
    per_seed: Record | None
    types: Int[Any, "seed group trial"] | None


def subjects_differ(protocol: Protocol, learners: Sweep) -> bool:
    """Whether the subjects of a group have orders, or first states, of their own."""
    return protocol.shuffled or learners.at(0).starts_at_random


def run_subjects(protocol: Protocol, learners: Sweep, schedule: Schedule) -> Summary:
    """Memory does not grow with the seeds, unless each is kept."""
    seeds = schedule.seeds if subjects_differ(protocol, learners) else 1
    (groups, trials), stimuli = protocol.types.shape, len(protocol.stimuli)
    kept = groups * trials * stimuli * (stimuli + 1)
    within_limit("The results", kept * learners.size * (seeds if schedule.per_seed else 1))
    learner = _for_outcome(learners.at(0), protocol, 0)
    state = jax.eval_shape(lambda: learner.init(len(protocol.units), 1))
    carried = groups * stimuli * sum(leaf.size for leaf in jax.tree.leaves(state))
    within_limit("The learner's states", carried)
    room = max(1, devices.chunk_bytes() // (8 * (kept + carried)))
    size = min(room, MAX_SEEDS_AT_ONCE, bucket(seeds))
    parts, starts = [part for _, part in learners.split(room // size)], range(0, seeds, size)

    def run(task: tuple[Sweep, int]) -> Summary:
        part, first = task
        indices = np.arange(first, first + size, dtype=np.uint32)
        inputs = protocol, part, np.uint32(schedule.seed), indices, indices < seeds
        return jax.device_get(_chunk(*devices.resident(inputs), per_seed=schedule.per_seed))

    tasks, total = ((part, first) for part in parts for first in starts), len(parts) * len(starts)
    chunks = progress(devices.in_parallel(run, tasks), total, "Conditioning")
    merged = [_merge(itertools.islice(chunks, len(starts)), size, seeds) for _ in parts]
    joined = jax.tree.map(lambda *x: np.concatenate(x)[: learners.size], *(m[:3] for m in merged))
    return Summary(joined[0], joined[1], joined[2], merged[0].types)


def _merge(chunks: Any, size: int, seeds: int) -> Summary:
    pooled, kept = [Moments(0, 0.0, 0.0)] * len(Record._fields), []
    for number, chunk in enumerate(chunks):
        added = min(size, seeds - number * size)
        fields = zip(pooled, chunk.mean, chunk.squares, strict=True)
        pooled = [old.merge(Moments(added, mean, squares)) for old, mean, squares in fields]
        if chunk.per_seed is not None:
            kept.append(chunk)
    _, mean, squares = zip(*pooled, strict=True)
    if not kept:
        return Summary(Record(*mean), Record(*squares), None, None)
    each = jax.tree.map(lambda *x: np.concatenate(x, 1)[:, :seeds], *(c.per_seed for c in kept))
    types = np.concatenate([chunk.types for chunk in kept])[:seeds]
    return Summary(Record(*mean), Record(*squares), each, types)


@functools.partial(jax.jit, static_argnames="per_seed")
def _chunk(
    protocol: Protocol, learners: Sweep, seed: Any, indices: Any, counted: Any, per_seed: bool
) -> Summary:
    def draw(key: PRNGKeyArray) -> tuple[Array, ...]:
        def one(group: Array) -> tuple[Array, ...]:
            return *protocol.draw(key, group), jax.random.fold_in(start_key(key), group)

        return jax.vmap(one)(jnp.arange(len(protocol.types)))

    types, times, keys = jax.vmap(draw)(seed_keys(seed, indices))

    def subjects(learner: OnlineLearner) -> Record:
        return jax.vmap(jax.vmap(functools.partial(_subject, protocol, learner)))(
            types, times, keys
        )

    def total(values: Array) -> Array:
        return values.sum(1, where=counted.reshape(1, -1, *[1] * (values.ndim - 2)))

    records = learners.vmap(subjects)
    mean = jax.tree.map(lambda x: total(x) / counted.sum(), records)
    squares = jax.tree.map(lambda x, centre: total((x - centre[:, None]) ** 2), records, mean)
    return Summary(mean, squares, *((records, types) if per_seed else (None, None)))


def _subject(
    protocol: Protocol, learner: OnlineLearner, types: Array, times: Array, key: PRNGKeyArray
) -> Record:
    """Each outcome has its own copy of the learner, which never gets that stimulus as a cue.

    That keeps the diagonal empty without a look inside the learner's state.
    """

    def learn(outcome: Int[Array, ""]) -> Record:
        own = _for_outcome(learner, protocol, outcome)

        def predict(state: Any, compound: Array) -> Array:
            return own.predict(state, protocol.activity[compound])[0]

        def associations(state: Any) -> Array:
            return jax.vmap(functools.partial(predict, state))(protocol.alone[:, outcome])

        def period(state: Any, shown: tuple[Array, ...]) -> tuple[Any, None]:
            compound, present, learns = shown
            outcomes = jnp.stack([present, 1 - present])[:num_outcomes]
            after = own.step(state, protocol.activity[compound], outcomes)[0]
            return jax.tree.map(functools.partial(jnp.where, learns), after, state), None

        def trial(state: Any, kind: Array) -> tuple[Any, tuple[Array, Array]]:
            tables = protocol.cues, protocol.outcomes, protocol.learns
            shown = tuple(table[kind, :, outcome] for table in tables)
            measured = associations(state), predict(state, shown[0][0])
            return jax.lax.scan(period, state, shown)[0], measured

        start = own.start(len(protocol.units), num_outcomes, jax.random.fold_in(key, outcome))
        state, measured = jax.lax.scan(trial, start, types)
        targets = jnp.ones((1, num_outcomes))
        most = ceiling(own, protocol.activity, targets, len(types) * protocol.cues.shape[1])
        found = measured[0], measured[1][times], associations(state)
        return Record(*(unless_diverged(each, most) for each in found))

    num_outcomes = 2 if learner.predicts_probabilities else 1  # Absence needs a probability too.
    return jax.vmap(learn, out_axes=-1)(jnp.arange(len(protocol.stimuli)))


def _for_outcome(learner: OnlineLearner, protocol: Protocol, outcome: Any) -> OnlineLearner:
    own = bound(learner, protocol.units, protocol.stimuli)
    for field, axis in named_fields(learner).items():
        if axis == "outcome":
            own = eqx.tree_at(operator.attrgetter(field), own, getattr(own, field)[outcome])
    return own
