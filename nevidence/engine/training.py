"""Train a learner on a long sequence of events, and get its weights."""

import datetime
import functools
import time
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
import xarray as xr

from nevidence.engine.checkpoint import Checkpoint
from nevidence.engine.estimate import Schedule
from nevidence.engine.linear_pass import linear_pass
from nevidence.engine.memory import check_fits
from nevidence.engine.ordering import Order
from nevidence.engine.passes import Pass, run_pass
from nevidence.engine.problem import Problem
from nevidence.engine.step_pass import StepPass
from nevidence.errors import InputError
from nevidence.learners.base import OnlineLearner
from nevidence.tasks.events import MAX_EVENTS, Events, reordered
from nevidence.tasks.tables import PathLike
from nevidence.tasks.weights import NOT_ADDITIVE

MAX_SHUFFLED = 500_000_000


def train(
    events: Any,
    learner: OnlineLearner,
    *,
    weights: Any = None,
    cue_vectors: Any = None,
    outcome_vectors: Any = None,
    order: Order = "given",
    epochs: int = 1,
    seeds: int = 1,
    seed: int = 0,
    checkpoint: PathLike | None = None,
    checkpoint_seconds: float = 30,
) -> xr.DataArray:
    """Learn from events, by default once and in their order.

    Args:
        events: `Events`, or anything that `read_events` reads.
        learner: Any online learner. A parameter per cue or outcome is a mapping from names.
        weights: Weights to go on from, ours or pyndl's, or their file. New names start at zero.
        cue_vectors: A real vector for each cue, as a table with a row per name, or its file. An
            event's input is then the sum of its cues' vectors (Widrow-Hoff learning).
        outcome_vectors: Likewise, for the target.
        order: "given", "shuffle_events" or "replacement".
        epochs: Passes through the events, each in a new order.
        seeds: Runs in different orders or from random starts, whose weights are averaged.
        seed: The base seed.
        checkpoint: A folder for checkpoints. The same call then resumes a run that was killed.
        checkpoint_seconds: The time between checkpoints.

    Returns:
        Weights with the dimensions (outcomes, cues), as pyndl lays them out.
    """
    started, schedule = time.perf_counter(), Schedule(seeds, seed, order, epochs)
    problem = Problem(events, learner, weights, cue_vectors, outcome_vectors)
    runs = 1 if order == "given" and not learner.starts_at_random else schedule.seeds
    check_memory(problem, copies=1 + (runs > 1))
    problem.check_before()
    total, saves, is_additive = np.zeros(problem.shape, problem.dtype), [], True
    with problem.precise(schedule.epochs):
        for run in range(runs):
            ordered, passes = in_order(problem.events, schedule, run)
            plan = _plan(problem, ordered, schedule.seed, run)
            start = (schedule.seed, run) if learner.starts_at_random else None
            marks = ordered.digest, passes, plan.blocks, start, jax.tree.structure(learner)
            name = functools.partial(problem.fingerprint, *marks)
            saves.append(Checkpoint(checkpoint, name, checkpoint_seconds))
            result = np.empty_like(total) if run else total
            run_pass(plan, ordered, passes, result, saves[-1])
            is_additive &= plan.is_additive
            if run:
                total += result
    for each in saves:
        each.remove()
    if runs > 1:
        total /= runs
    problem.check_after(total, schedule.epochs)
    about = _attributes(problem, schedule, runs, time.perf_counter() - started)
    return problem.labelled(total).assign_attrs(about | ({} if is_additive else NOT_ADDITIVE))


def _plan(problem: Problem, events: Events, seed: int, run: int) -> Pass:
    if problem.rule:
        return linear_pass(events, problem.rule, problem.initial, problem.vectors)
    parts = problem.learner, problem.shape, problem.initial, problem.vectors
    return StepPass(events, *parts, seed=seed, run=run)


def check_memory(problem: Problem, copies: int) -> None:
    def needs(cues: int, outcomes: int) -> float:
        cues = cues if problem.vectors.cues is None else problem.shape[1]
        outcomes = outcomes if problem.vectors.outcomes is None else problem.shape[0]
        cells = copies * cues * outcomes + 1024 * (cues + outcomes)
        if not problem.rule and cues and outcomes:
            state = jax.eval_shape(lambda: problem.learner.init(cues, outcomes))
            cells += 4 * sum(leaf.size for leaf in jax.tree.leaves(state))
        return cells * problem.dtype.itemsize

    check_fits(problem.events, needs)


def in_order(events: Events, schedule: Schedule, run: int) -> tuple[Events, int]:
    """The events of one run, and how many times to go through them."""
    total, limit = (
        len(events) * schedule.epochs,
        MAX_EVENTS if schedule.order == "given" else MAX_SHUFFLED,
    )
    if total > limit:
        raise InputError(
            f"{total:,} events in order={schedule.order} are over the limit of {limit:,}."
        )
    if schedule.order == "given":
        return events, schedule.epochs
    if schedule.order == "shuffle_items":
        raise InputError("order=shuffle_items needs a design. Use shuffle_events.")
    merged, random = events.merged(), np.random.default_rng([schedule.seed, run])

    def orders() -> Iterator[np.ndarray]:
        for _ in range(schedule.epochs):
            yield random.choice(merged.order, len(events), replace=schedule.order == "replacement")

    return reordered(events, orders(), merged), 1


def _attributes(problem: Problem, schedule: Schedule, runs: int, seconds: float) -> dict[str, str]:
    """Text only, with each training after a bar, since pyndl appends to them when it resumes."""
    about = {
        "date": datetime.datetime.now().strftime("%Y-%m-%d %H:%M:%S"),
        "event_path": problem.events.name,
        "number_events": str(len(problem.events) * schedule.epochs),
        "function": "nevidence.train",
        "method": problem.description,
        "order": f"{schedule.order}, seed {schedule.seed}, mean of {runs}",
        "wall_time": f"{seconds:.3f}",
    }
    if rule := problem.declared_rule:
        rate, absent, alpha, target = ("varying" if np.ptp(v) else f"{v[0]:g}" for v in rule[:4])
        about |= {"alpha": alpha, "betas": f"({rate}, {absent})", "lambda": target}
    old = {
        k: v
        for k, v in problem.history.items()
        if k not in ("hostname", "username", "format_version")
    }
    return {k: f"{old.get(k, '')} | {about.get(k, '')}" for k in old | about} if old else about
