"""Run a batch learner on a design's counts."""

import dataclasses
import functools
from collections import Counter
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nevidence.engine import devices
from nevidence.engine.estimate import GROUPS, Estimate, Schedule
from nevidence.engine.formulations import check_cells, dense
from nevidence.engine.queries import Queries, as_queries, prediction_terms
from nevidence.engine.sweep import Sweep, stack
from nevidence.errors import InputError, LearningError
from nevidence.learners.bayesian.diagnostics import LENGTHS, MAX_DRAWS
from nevidence.learners.counts import Counts
from nevidence.loops import bucket, pad
from nevidence.parameters import float_type
from nevidence.progress_bar import progress
from nevidence.representations.encoding import LABEL_KIND, Encoding, Indices

ROUNDING = 1e-6


def run_batch(encoding: Encoding, learners: Sweep, schedule: Schedule) -> Estimate:
    """Learn once for each setting. A sampler's errors come from batches of successive draws."""
    learner = learners.at(0)
    if schedule.per_seed or schedule.curve:
        raise InputError(
            f"{type(learner).__name__} learns from all events at once, "
            "so it has neither per_seed values nor a curve."
        )
    contexts, terms = prediction_terms(encoding, supports=True)
    counts = tabulate(encoding, contexts, schedule.epochs)
    if reason := learner.objection(counts):
        raise InputError(f"{type(learner).__name__} cannot read {encoding.name}: {reason}.")
    queries = as_queries(terms, counts.counts.shape[1], least=64)

    more = [min(learner.draws * n, MAX_DRAWS) for n in LENGTHS[1:]] if learner.samples else []

    def run(part: tuple[slice, Sweep]) -> list[tuple[np.ndarray, Any]]:
        settings, some = part
        for draws in None, *more:
            if draws:
                some = stack([dataclasses.replace(some.at(0), draws=draws)])
            inputs = devices.resident((some, counts, queries, np.uint32(schedule.seed)))
            states, values = jax.device_get(_learn(*inputs))
            found = [
                (values[i], some.at(i).diagnose(jax.tree.map(lambda leaf, i=i: leaf[i], states)))
                for i in range(min(some.size, learners.size - settings.start))
            ]
            if not found[0][1].failure or found[0][1].statistics.get("divergences"):
                break  # More draws cannot undo a divergence.
        return found

    each = 8 * (
        counts.cues.size + counts.counts.size + counts.cues.shape[1] * counts.counts.shape[1]
    )
    most = 1 if learner.samples else max(1, min(256, devices.chunk_bytes() // each))
    parts = list(learners.split(most))
    done = progress(devices.in_parallel(run, parts), len(parts), "Learning")
    values, diagnoses = zip(*(result for results in done for result in results), strict=True)
    return _estimate(np.array(values, float)[..., : len(terms)], diagnoses, learners)


def tabulate(encoding: Encoding, contexts: list[Indices], epochs: int = 1) -> Counts:
    """Count the events by context. Each variant of a trial gets an equal share of its count."""
    sizes = len(contexts), len(encoding.cues), len(encoding.outcomes)
    rows, cues, outcomes = bucket(sizes[0], 32), bucket(sizes[1], 32), bucket(sizes[2], 4)
    check_cells(encoding, rows * (cues + outcomes) + cues * outcomes)
    occurrences: Counter[int] = Counter()
    for item, trial in zip(encoding.design.items, encoding.trials, strict=True):
        for events in trial:
            for event in events:
                occurrences[event] += item.count * epochs
    counts, totals = np.zeros((rows, outcomes), float_type()), np.zeros(rows, float_type())
    row_of = {context: row for row, context in enumerate(contexts)}
    for event, times in occurrences.items():
        row, share = row_of[encoding.event_cues[event]], times / len(encoding.design.variants)
        counts[row, list(encoding.event_outcomes[event])] += share
        totals[row] += share
    kinds = [cue.kind for cue in encoding.cues]
    return Counts(
        pad(dense(contexts, cues), rows),
        counts,
        totals,
        is_outcome=np.arange(outcomes) < sizes[2],
        kinds=pad(np.unique(kinds, return_inverse=True)[1], cues, fill=cues - 1, dtype=np.int32),
        is_label=pad([kind == LABEL_KIND for kind in kinds], cues),
    )


@jax.jit
def _learn(
    learners: Sweep, counts: Counts, queries: Queries, seed: Array
) -> tuple[Any, Float[Array, "setting group query"]]:
    def answer(learner: Any, state: Any) -> Float[Array, " query"]:
        predict = functools.partial(learner.predict, state)
        batch = max(1, 2**20 // (counts.cues.size + sum(map(jnp.size, jax.tree.leaves(state)))))
        return queries(jax.lax.map(predict, counts.cues, batch_size=batch)[..., None])[:, 0]

    def learn(values: Array) -> tuple[Any, Array]:
        learner = learners.layout.fill(values)  # type: ignore[arg-type]
        state = learner.learn(counts, jax.random.key(seed, impl="threefry2x32"))
        if not learner.samples:
            return state, answer(learner, state)[None]
        return state, jax.lax.map(
            lambda group: answer(learner, state.batch(group, GROUPS)), jnp.arange(GROUPS)
        )

    return jax.lax.map(learn, learners.values)


def _estimate(
    values: Float[np.ndarray, "setting group query"], diagnoses: Any, learners: Sweep
) -> Estimate:
    groups = values.reshape(*values.shape[:2], 3, -1).swapaxes(0, 1)
    scores, supports = groups[:, :, 0], groups[:, :, 1:]
    scores[abs(scores) < ROUNDING * abs(supports).sum(2)] = 0  # The two supports are equal.
    mean, size = groups.mean(0), len(groups)
    if size == 1:
        estimate = Estimate(mean, np.zeros_like(mean), groups[:0])
    else:
        leave_out = (size * mean - groups) / (size - 1)
        estimate = Estimate(mean, groups.std(0, ddof=1) / np.sqrt(size), leave_out)
    for name in diagnoses[0].statistics:
        estimate.statistics[name] = np.array([each.statistics[name] for each in diagnoses])
    for setting, (_, failure) in enumerate(diagnoses):
        if failure:
            estimate.failures[setting] = LearningError(f"{learners.describe(setting)}: {failure}.")
    return estimate
