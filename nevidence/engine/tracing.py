"""What happens during training, without keeping a matrix for each event."""

import dataclasses
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Int

from nevidence.engine.checkpoint import Checkpoint
from nevidence.engine.ensemble import MAX_RESULT_VALUES
from nevidence.engine.estimate import Schedule
from nevidence.engine.linear_pass import RowPass
from nevidence.engine.ordering import Order
from nevidence.engine.passes import run_pass
from nevidence.engine.problem import Problem
from nevidence.engine.rows import Tables
from nevidence.engine.step_pass import StepPass
from nevidence.engine.training import check_memory, in_order
from nevidence.errors import InputError
from nevidence.learners.base import OnlineLearner
from nevidence.loops import pad
from nevidence.tasks.events import Events

Pairs = Sequence[Sequence[str]]


def trace(
    events: Any,
    learner: OnlineLearner,
    watch: Pairs = (),
    *,
    errors: bool = True,
    weights: Any = None,
    cue_vectors: Any = None,
    outcome_vectors: Any = None,
    order: Order = "given",
    epochs: int = 1,
    seed: int = 0,
) -> xr.Dataset:
    """Follow one run of `train`, whose other arguments these are, event by event.

    Args:
        watch: The (cue, outcome) of each weight to follow.
        errors: Also record prediction errors. Without them a linear rule needs to learn only the
            watched outcomes, which is far quicker.

    Returns:
        `weight` over (event, pair), after each event; and `squared_error` over event, the summed
        squared prediction error before it. Events count from 1.
    """
    problem = Problem(events, learner, weights, cue_vectors, outcome_vectors)
    pairs = find_pairs(watch, problem)
    if not errors and not pairs.size:
        raise InputError("There is nothing to trace: watch some weights, or ask for errors.")
    ordered, passes = in_order(problem.events, Schedule(1, seed, order, epochs), 0)
    shape = len(ordered) * passes, 1 + pairs.shape[1]
    if shape[0] * shape[1] > MAX_RESULT_VALUES:
        raise InputError(
            f"A trace of {shape[0] * shape[1]:,} values is over the limit of {MAX_RESULT_VALUES:,}."
        )
    problem.check_before()
    with problem.precise(epochs):
        plan: StepPass | _Logging
        if problem.rule and problem.vectors.cues is None:
            columns = np.arange(problem.shape[0]) if errors else np.unique(pairs[1])
            plan = _Logging(ordered, problem, columns, pairs, np.zeros(shape, problem.dtype))
        else:
            check_memory(problem, copies=0)
            plan = StepPass(
                ordered,
                problem.learner,
                problem.shape,
                problem.initial,
                problem.vectors,
                pairs,
                seed=seed,
            )
        run_pass(plan, ordered, passes, None, Checkpoint(None, str, 0))
    log = np.concatenate(plan.logs, dtype=problem.dtype)
    problem.check_after(np.append(log[:, 1:], np.sqrt(log[:, 0].max() / problem.shape[0])), epochs)
    variables: dict[str, Any] = {"weight": (("event", "pair"), log[:, 1:])} if pairs.size else {}
    variables |= {"squared_error": ("event", log[:, 0])} if errors else {}
    return xr.Dataset(
        variables, {"event": np.arange(1, len(log) + 1), **pair_names(pairs, problem)}
    )


def find_pairs(watch: Pairs, problem: Problem) -> Int[np.ndarray, "2 pair"]:
    places = []
    for pair in watch:
        if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
            raise InputError(f"watch takes a list of (cue, outcome) pairs, not {pair!r}.")
        for name, names, side in zip(
            map(str, pair), (problem.cues, problem.outcomes), ("cue", "outcome"), strict=True
        ):
            if name not in names:
                raise InputError(f"watch: there is no {side} {name!r}.")
            places.append(names.index(name))
    return np.array(places, np.int32).reshape(-1, 2).T


def pair_names(pairs: Int[np.ndarray, "2 pair"], problem: Problem) -> dict[str, Any]:
    cues, outcomes = [problem.cues[i] for i in pairs[0]], [problem.outcomes[i] for i in pairs[1]]
    return {"cue": ("pair", cues), "outcome": ("pair", outcomes)} if cues else {}


class _Logging(RowPass):
    """Each block logs its own share of the error, and the watched weights that it holds."""

    def __init__(
        self, events: Events, problem: Problem, columns: Any, pairs: Any, log: Any
    ) -> None:
        assert problem.rule
        super().__init__(events, problem.rule, problem.initial, problem.vectors, columns)
        self.pairs, self.logs, self.lock = pairs, [log], threading.Lock()

    def kernel(self, block: int, *prepared: Any) -> tuple[Any, np.ndarray]:
        kernel, rates = super().kernel(block, *prepared)
        cells = self.pairs[0] * self.width + np.searchsorted(self.chosen(block), self.pairs[1])
        return dataclasses.replace(
            kernel, watched=pad(cells, len(cells) + 1, dtype=np.uint32)
        ), rates

    def advance(self, block: int, state: Tables, prepared: Any, order: Any, time: int) -> Tables:
        empty: Any = np.zeros((self.capacity, 2 + self.pairs.shape[1]), self.dtype)
        state = super().advance(block, state._replace(log=empty), prepared, order, time)
        own = np.append(True, np.isin(self.pairs[1], self.chosen(block)))
        with self.lock:
            self.logs[0][time : time + len(order), own] += np.asarray(state.log)[: len(order), :-1][
                :, own
            ]
        return state._replace(log=None)
