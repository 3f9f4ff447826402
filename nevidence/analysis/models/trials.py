"""People's choices, trial by trial, as predicted by any online learner that saw the same trials."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from nevidence.analysis.fitting.free import Free
from nevidence.analysis.fitting.model import PerRow, ResponseModel, Rows
from nevidence.errors import InputError, whole_number
from nevidence.learners.base import OnlineLearner, bound
from nevidence.learners.stability import ceiling, unless_diverged
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.event_files import read_events
from nevidence.tasks.events import Events
from nevidence.tasks.responses import Responses

MAX_CELLS = 100_000_000


class Choices(ResponseModel):
    """On each trial a person sees cues, chooses an outcome, and is then shown the outcomes.

    p(choice) = lapse / outcomes + (1 - lapse) * softmax(sensitivity * prediction).

    A table has `cues` and `outcomes` as in an event file, and `choice`. A trial without outcomes
    is a test, and teaches nothing. One without a choice still teaches. Learning starts afresh for
    each participant, and whenever an optional `block` changes.
    What is observed, for least squares and figures, is whether the first outcome in alphabetical
    order was chosen.

    Attributes:
        learner: Any online learner.
        sensitivity: Log odds of choice per unit of prediction.
        lapse: The share of guesses.
        seed: Picks the first state of a learner that starts at random. Every participant and
            block has that one state, so the likelihood is conditional on it.
    """

    columns: ClassVar[tuple[str, ...]] = ("cues", "outcomes", "choice")
    response_columns: ClassVar[tuple[str, ...]] = ("choice",)
    reads_missing: ClassVar[bool] = True
    learner: OnlineLearner
    sensitivity: Scalar = parameter(3.0, low=0)
    lapse: Scalar = parameter(0.0, low=0, high=1)
    seed: int = eqx.field(default=0, static=True, kw_only=True)
    names: tuple[tuple[str, ...], ...] = eqx.field(default=((), ()), static=True, repr=False)
    longest: int = eqx.field(default=0, static=True, repr=False)

    def __check_init__(self) -> None:
        if not isinstance(self.learner, OnlineLearner):
            raise InputError(f"Choices need an online learner, not {type(self.learner).__name__}.")
        whole_number("seed", self.seed, 0, 2**32 - 1)

    def specialise(self, table: Responses, free: Mapping[str, Free]) -> Self:
        events = _events(table)
        if len(events.outcomes) < 2 or not events.cues:
            raise InputError(f"{table.name} needs some cues, and two outcomes to choose between.")
        if len(table) * (len(events.cues) + len(events.outcomes)) > MAX_CELLS:
            raise InputError(f"{table.name}: trials × names are over the limit of {MAX_CELLS:,}.")
        people = table.codes("participant") if "participant" in table else np.zeros(len(table), int)
        names = tuple(sorted(events.cues)), tuple(sorted(events.outcomes))
        return dataclasses.replace(self, names=names, longest=int(np.bincount(people).max()))

    def blank_responses(self, table: Responses) -> dict[str, Any]:
        return {"choice": _events(table).outcomes[0]}

    def cells(self) -> int:
        return 4 * self.longest * len(self.names[0]) * len(self.names[1])

    def read(self, table: Responses) -> Rows:
        merged = (events := _events(table)).merged()
        cues, outcomes = (
            part.matrix(len(names))
            .astype(np.int8)
            .toarray()[:, np.argsort(np.array(names, object))][merged.order]
            for part, names in ((merged.cues, events.cues), (merged.outcomes, events.outcomes))
        )
        block = table.codes("block") if "block" in table else np.zeros(len(table), int)
        choice, given = np.zeros(len(table), int), ~table.is_missing(["choice"])
        choice[given] = table.select(given).codes("choice", self.names[1])
        return {"cues": cues, "outcomes": outcomes, "block": block, "choice": choice}

    def probabilities(self, rows: Rows) -> Float[Array, "row outcome"]:
        learner, sizes = bound(self.learner, *self.names), tuple(map(len, self.names))
        fresh = learner.start(
            len(self.names[0]), len(self.names[1]), jax.random.key(int(self.seed))
        )

        def either(condition: Array, one: Any, other: Any) -> Any:
            return jax.tree.map(lambda a, b: jnp.where(condition, a, b), one, other)

        def trial(state: Any, row: tuple[Array, ...]) -> tuple[Any, Array]:
            is_first, cues, outcomes = row
            state = either(is_first, fresh, state)
            learned = learner.step(state, cues, outcomes)[0]
            return either(outcomes.any(), learned, state), learner.predict(state, cues)

        firsts = rows["block"] != jnp.roll(rows["block"], 1)
        trials = firsts, rows["cues"].astype(float), rows["outcomes"].astype(float)
        most = ceiling(learner, *trials[1:], len(firsts))
        predictions = unless_diverged(jax.lax.scan(trial, fresh, trials)[1], most)
        chosen = jax.nn.softmax(self.sensitivity * predictions)
        return self.lapse / sizes[1] + (1 - self.lapse) * chosen

    def log_likelihood(self, rows: Rows) -> PerRow:
        return jnp.log(
            jnp.take_along_axis(self.probabilities(rows), rows["choice"][:, None], 1)[:, 0]
        )

    def observed(self, rows: Rows) -> PerRow:
        return (rows["choice"] == 0).astype(float)

    def predict(self, rows: Rows) -> PerRow:
        return self.probabilities(rows)[:, 0]

    def simulate(self, rows: Rows, key: PRNGKeyArray) -> Rows:
        return rows | {"choice": jax.random.categorical(key, jnp.log(self.probabilities(rows)))}


def _events(table: Responses) -> Events:
    outcomes = np.where(table.is_missing(["outcomes"]), "", table.text("outcomes"))
    return read_events(zip(table.text("cues"), outcomes, strict=True))
