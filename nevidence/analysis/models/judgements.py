"""People's judgements of a design's items, as predicted by any learner on any representation."""

import copy
from collections.abc import Mapping
from typing import Any, ClassVar, Self

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from nevidence.analysis.fitting.free import Free
from nevidence.analysis.fitting.model import Constant, PerRow, ProportionModel, Rows
from nevidence.engine.differentiable import Measures, Problem, measures
from nevidence.engine.estimate import Schedule
from nevidence.engine.ordering import Order
from nevidence.engine.simulate import choose_readout
from nevidence.engine.sweep import stack
from nevidence.errors import InputError, listing
from nevidence.learners.base import BatchLearner, Learner
from nevidence.parameters import Range, Scalar, parameter
from nevidence.readouts import Readout
from nevidence.representations.base import Representation
from nevidence.representations.encoding import Encoding, encode
from nevidence.tasks.design import Design
from nevidence.tasks.responses import Responses

ONLY = "all"


class Condition(eqx.Module):
    learner: Learner
    readout: Readout


class Judgements(ProportionModel):
    """p(positive label) = lapse / 2 + (1 - lapse) * the prediction of `simulate`.

    A table has the column `item`, the responses of a `ProportionModel` and, if there are several
    conditions, `condition`. Parameters have names such as `CONDITION.learner.rate`.

    Args:
        design: What people were shown.
        representation: One, or one for each condition by name.
        learner: Likewise. Each condition has its own copy.
        readout: Likewise, with the default of `simulate`.
        lapse: The share of guesses. Min-max and the threshold predict exactly 0 and 1 without it.
        seeds: The simulated orders that the prediction is a mean over.
        seed: As in `simulate`.
        order: As in `simulate`.
        epochs: As in `simulate`.
    """

    remembers: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ("item",)
    conditions: dict[str, Condition]
    encodings: Constant[dict[str, Encoding]] = eqx.field(static=True)
    schedule: Schedule = eqx.field(static=True)
    plans: Constant[dict[str, Measures]] = eqx.field(static=True)
    lapse: Scalar = parameter(0.05, low=0, high=1)

    def __init__(
        self,
        design: Design,
        representation: Representation | Mapping[str, Representation],
        learner: Learner | Mapping[str, Learner],
        readout: Readout | Mapping[str, Readout] | None = None,
        *,
        lapse: float = 0.05,
        seeds: int = 1000,
        seed: int = 0,
        order: Order = "shuffle_events",
        epochs: int = 1,
    ) -> None:
        parts: list[Any] = [representation, learner, readout or None]
        named = [part for part in parts if isinstance(part, Mapping)]
        if any(set(part) != set(named[0]) for part in named):
            raise InputError(f"The parts must all name the conditions {listing(named[0])}.")
        conditions, encodings = {}, {}
        for name in named[0] if named else [ONLY]:
            own = [part[name] if isinstance(part, Mapping) else part for part in parts]
            encodings[str(name)] = encode(design, own[0])
            conditions[str(name)] = Condition(
                own[1], choose_readout(encodings[str(name)], *own[1:])
            )
        self.conditions, self.encodings, self.plans = conditions, Constant(encodings), Constant({})
        self.lapse, self.schedule = lapse, Schedule(seeds, seed, order, epochs)

    def specialise(self, table: Responses, free: Mapping[str, Free]) -> Self:
        plans, special = {}, copy.copy(self)
        for name in self.conditions:
            own = {
                key.removeprefix(_prefix(name)): each.span
                for key, each in free.items()
                if key.startswith(_prefix(name))
            }
            plans[name] = measures(self._problem(name), own)
        object.__setattr__(special, "plans", Constant(plans))
        return special

    def limits(self) -> dict[str, Range]:
        plans = self.plans.value.items()
        return {
            _prefix(name) + key: limit for name, plan in plans for key, limit in plan.limits.items()
        }

    def cells(self) -> int:
        return sum(plan.cells for plan in self.plans.value.values())

    def check(self) -> None:
        for name, plan in self.plans.value.items():
            if plan.cells and isinstance(learner := self.conditions[name].learner, BatchLearner):
                self._problem(name).at(stack([learner]))

    def meaning(self) -> str:
        design = next(iter(self.encodings.value.values())).design
        return f"A yes stands for the label {str(design.labels[0])!r}."

    def _problem(self, name: str) -> Problem:
        own = self.conditions[name]
        return Problem(self.encodings.value[name], own.learner, own.readout, self.schedule)

    def read(self, table: Responses) -> Rows:
        names, design = sorted(self.conditions), next(iter(self.encodings.value.values())).design
        if names != [ONLY]:
            condition = table.codes("condition", names)
        elif "condition" in table and len(found := set(table.text("condition"))) > 1:
            raise InputError(
                f"{table.name} has the conditions {listing(sorted(found))}. "
                "Give each its representation."
            )
        else:
            condition = np.zeros(len(table), int)
        items = table.codes("item", [item.name for item in design.items])
        return self.read_counts(table, design.labels) | {"condition": condition, "item": items}

    def predict(self, rows: Rows) -> PerRow:
        table = jnp.stack([self._predictions(name) for name in sorted(self.conditions)])
        return self.lapse / 2 + (1 - self.lapse) * table[rows["condition"], rows["item"]]

    def _predictions(self, name: str) -> Float[Array, " item"]:
        own = self.conditions[name]
        return own.readout.of_measures(self.plans.value[name].function(own.learner))


def _prefix(condition: str) -> str:
    return f"conditions.{condition}.learner."
