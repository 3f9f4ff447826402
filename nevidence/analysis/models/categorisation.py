"""Classification and recognition, from a learner's summed similarities."""

import copy
import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import ClassVar, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax.scipy.special import erfc
from jaxtyping import Array, Float

from nevidence.analysis.fitting.free import Free
from nevidence.analysis.fitting.model import Constant, PerRow, ProportionModel, Rows
from nevidence.errors import InputError, listing
from nevidence.learners.counts import Counts
from nevidence.learners.exemplar.similarity import SimilarityLearner
from nevidence.parameters import Scalar, as_floats, parameter
from nevidence.readouts import Readout
from nevidence.tasks.categories import Categories, Condition, read_categories
from nevidence.tasks.responses import Responses
from nevidence.tasks.tables import TableSource

TASKS = ("classification", "recognition")


class Categorisation(ProportionModel):
    """With summed similarities S1 and S2 to the two categories, and n items in memory,

        P(first category) = Phi((S1 - S2 - bias) / (noise sqrt(n)))
        P(old) = Phi((S1 + S2 - criterion) / (noise sqrt(n))).

    Nosofsky (1991). A table of responses has a `stimulus`, a `condition` if the stimuli have one,
    and may have a `task`: classification, the default, or recognition. A yes is the first category,
    or "old".

    Attributes:
        learner: A `ContextModel` or `PrototypeModel`.
        recogniser: The learner for recognition, by default a copy. To free `attention` ties the
            two; `learner.attention` and `recogniser.attention` part them.
        readout: Replaces the rule for classification. `LuceChoice()` is that of Medin & Schaffer
            (1978), and reads S1 exp(-bias) and S2. A read-out of scores reads S1 - S2 - bias.
        noise: The standard deviation of each stored item's similarity.
        bias: Toward the second category.
        criterion: The summed similarity at which "old" and "new" are equally likely.
    """

    remembers: ClassVar[bool] = False
    columns: ClassVar[tuple[str, ...]] = ("stimulus",)

    learner: SimilarityLearner
    recogniser: SimilarityLearner
    readout: Readout | None
    stimuli: Constant[Categories] = eqx.field(static=True)
    tasks: tuple[str, ...] = eqx.field(static=True)
    noise: Scalar = parameter(0.3, positive=True)
    bias: Scalar = parameter(0.0)
    criterion: Scalar = parameter(1.0)

    def __init__(
        self,
        learner: SimilarityLearner,
        stimuli: TableSource,
        readout: Readout | None = None,
        *,
        recogniser: SimilarityLearner | None = None,
        dimensions: Sequence[str] | None = None,
        categories: Sequence[str] | None = None,
        noise: Scalar = 0.3,
        bias: Scalar = 0.0,
        criterion: Scalar = 1.0,
    ) -> None:
        """`read_categories` describes `stimuli`, `dimensions` and `categories`."""
        readout = readout or None
        if not isinstance(readout, Readout | None):
            raise InputError(f"{readout!r} is not a read-out, such as nevidence.LuceChoice().")
        self.stimuli = Constant(read_categories(stimuli, dimensions, categories))
        self.learner = _attending(learner, self.stimuli.value)
        self.recogniser = _attending(recogniser or learner, self.stimuli.value)
        self.readout, self.tasks = readout, TASKS
        self.noise, self.bias, self.criterion = noise, bias, criterion

    def specialise(self, table: Responses, free: Mapping[str, Free]) -> Self:
        model = copy.copy(self)
        object.__setattr__(model, "tasks", TASKS if _tasks(table).any() else TASKS[:1])
        if not self.stimuli.value.is_ordered:
            object.__setattr__(model, "stimuli", Constant(self._ordered_by(table)))
        return model

    def _ordered_by(self, table: Responses) -> Categories:
        """A yes stands for the category whose own stimuli clearly get more of them."""
        stimuli, own = self.stimuli.value, table.select(_tasks(table) == 0)
        if np.any(self.bias) or not (self.readout is None or self.readout.reads_support):
            stimuli.check_order()  # The model itself favours one of them.
        if not len(own) or ("response" in own and {*own.text("response")} <= {*stimuli.categories}):
            return dataclasses.replace(stimuli, is_ordered=True)
        rows, sides = self.read_counts(own, stimuli.categories), stimuli.sides[stimuli.find(own)]
        trials = np.array([rows["trials"] @ (sides == side) for side in (1, -1)])
        yes = np.array([(rows["trials"] * rows["response"]) @ (sides == side) for side in (1, -1)])
        if not trials.all() or abs(gap := (yes / trials) @ [1, -1]) < 1.5 * np.sqrt(
            sum(1 / trials)
        ):
            stimuli.check_order()  # The gap is within three standard errors.
        return dataclasses.replace(stimuli if gap > 0 else stimuli.reversed(), is_ordered=True)

    def read(self, table: Responses) -> Rows:
        stimuli, tasks = self.stimuli.value, _tasks(table)
        rows = {"place": tasks * len(stimuli.names) + stimuli.find(table)}
        for task, labels in enumerate([stimuli.categories, ("old", "new")]):
            own = tasks == task
            if own.any():
                for name, values in self.read_counts(table.select(own), labels).items():
                    rows.setdefault(name, np.zeros(len(table)))[own] = values
        return rows

    def predict(self, rows: Rows) -> PerRow:
        return self._chances(self.tasks)[rows["place"]]

    def meaning(self) -> str:
        return f"A yes stands for the category {self.stimuli.value.categories[0]!r}, or for old."

    def probabilities(self) -> pd.DataFrame:
        """The `probability` of a yes for each `task` and `stimulus`, and any `condition`."""
        self.stimuli.value.check_order()
        names = self.stimuli.value.names
        table = pd.concat([names.assign(task=task) for task in TASKS], ignore_index=True)
        chances = jax.jit(lambda model: model._chances(TASKS))(jax.tree.map(as_floats, self))
        return table.assign(probability=np.asarray(chances, float))

    def cells(self) -> int:
        return sum(len(each.points) * each.trained.size for each in self.stimuli.value.conditions)

    def _chances(self, tasks: Sequence[str]) -> Float[Array, " task*stimulus"]:
        rules = {"classification": self._classify, "recognition": self._recognise}
        return jnp.concatenate(
            [rules[t](each) for t in tasks for each in self.stimuli.value.conditions]
        )

    def _classify(self, stimuli: Condition) -> Float[Array, " stimulus"]:
        first, second, stored = _supports(self.learner, stimuli)
        if self.readout is None:
            return self._exceeds(first - second - self.bias, stored)
        if self.readout.reads_support:
            return self.readout(first * jnp.exp(-self.bias), second)
        return self.readout(first - second - self.bias)

    def _recognise(self, stimuli: Condition) -> Float[Array, " stimulus"]:
        first, second, stored = _supports(self.recogniser, stimuli)
        return self._exceeds(first + second - self.criterion, stored)

    def _exceeds(self, margin: Array, stored: Array) -> Float[Array, " stimulus"]:
        return erfc(-margin / (self.noise * jnp.sqrt(2 * stored))) / 2


def _supports(learner: SimilarityLearner, stimuli: Condition) -> tuple[Array, Array, Array]:
    """Each stimulus's summed similarity to either category, and the number of stored items."""
    memory = learner.learn(Counts(stimuli.trained, stimuli.counts))
    supports = jax.vmap(functools.partial(learner.predict, memory))(jnp.asarray(stimuli.points))
    return supports[:, 0], supports[:, 1], memory.strengths.sum()


def _attending(learner: SimilarityLearner, stimuli: Categories) -> SimilarityLearner:
    """The learner with its attention written out, so that it can be fitted."""
    if not isinstance(learner, SimilarityLearner):
        raise InputError(f"Categorisation needs a ContextModel or PrototypeModel, not {learner!r}.")
    size = len(stimuli.dimensions)
    if learner.attention is None:
        equal = as_floats(np.full(size, 1 / size))
        return eqx.tree_at(lambda each: each.attention, learner, equal, is_leaf=lambda x: x is None)
    if learner.attention.shape != (size,):
        raise InputError(f"attention needs a share for each of {listing(stimuli.dimensions)}.")
    return learner


def _tasks(table: Responses) -> np.ndarray:
    return table.codes("task", TASKS) if "task" in table else np.zeros(len(table), int)
