"""Learning from feedback, by a delta rule and a working memory that decays."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int, PRNGKeyArray

from nevidence.analysis.fitting.free import Free
from nevidence.analysis.fitting.model import PerRow, ResponseModel, Rows
from nevidence.analysis.models.feedback_trials import Layout, find_layout, read_trials, recount
from nevidence.errors import InputError, whole_number
from nevidence.parameters import Scalar, parameter
from nevidence.tasks.responses import Responses, read_responses
from nevidence.tasks.tables import TableSource


class _State(NamedTuple):
    values: Float[Array, "stimulus action"]
    memory: Float[Array, "stimulus action"]
    previous: Float[Array, " action"]


def _names(actions: Sequence[Any]) -> tuple[str, ...]:
    if not isinstance(actions, Sequence) or len({*map(str, actions)}) < len(actions):
        raise InputError(f"actions must be a list of different names, not {actions!r}.")
    return tuple(map(str, actions))


class FeedbackLearning(ResponseModel):
    """Choose among A actions by a mixture of slowly learnt values Q and a working memory M.

        π(V) = softmax(β (V[s] + stickiness · previous choice))
        P(a) = lapse / A + (1 - lapse) (w π(M) + (1 - w) π(Q)),  w = reliance min(1, capacity / n)

    for stimulus s of the n in a block, which starts with Q = M = 1/A. After each trial all of M
    decays, M += decay (1/A - M). Then a reward sets M[s, a] = 1 and Q[s, a] += rate (1 - Q[s, a]),
    and its absence sets Q[s, a] -= from_errors · rate · Q[s, a].

    Collins & Frank (2012), in the form of Collins's later fits, which ignores errors.
    `FeedbackLearning(reliance=0, from_errors=1)` is the plain delta rule.

    A table has a row for each trial, in order, with `stimulus`, `correct_action` and `choice`.
    `participant`, `block`, `set_size`, and `reward` with `reward_probability` are optional.
    A trial without a choice earns nothing, and memory still decays in it.

    Attributes:
        rate: The delta rule's learning rate.
        stickiness: The value of repeating the last choice, whatever its stimulus was.
        reliance: The weight of working memory when all the stimuli fit into it.
        decay: The share of working memory that each trial erases.
        lapse: The share of choices that are random.
        capacity: The number of stimuli that working memory holds.
        inverse_temperature: β.
        from_errors: The learning rate after no reward, as a share of `rate`.
        actions: Their names. By default, those in the column `correct_action`.
    """

    columns: ClassVar[tuple[str, ...]] = ("stimulus", "correct_action", "choice")
    response_columns: ClassVar[tuple[str, ...]] = ("choice", "reward")
    reads_missing: ClassVar[bool] = True

    rate: Scalar = parameter(0.05, low=0, high=1)
    stickiness: Scalar = parameter(0.0, low=-1, high=1)
    reliance: Scalar = parameter(0.9, low=0, high=1)
    decay: Scalar = parameter(0.15, low=0, high=1)
    lapse: Scalar = parameter(0.02, low=0, high=1)
    capacity: Scalar = parameter(3.0, positive=True)
    inverse_temperature: Scalar = parameter(25.0, low=0, high=100)
    from_errors: Scalar = parameter(0.0, low=0, high=1)
    actions: Sequence[Any] = eqx.field(default=(), static=True, converter=_names)
    layout: Layout = eqx.field(default=Layout((), 0, False), static=True, repr=False)
    closed_form: bool = eqx.field(default=False, static=True, repr=False)

    def specialise(self, table: Responses, free: Mapping[str, Free]) -> Self:
        layout = find_layout(table, self.actions)
        ignores_errors = "from_errors" not in free and not np.any(self.from_errors)
        closed_form = layout.is_stable and ignores_errors
        return dataclasses.replace(self, layout=layout, closed_form=closed_form)

    def read(self, table: Responses) -> Rows:
        if not self.layout.actions:
            raise InputError("Call specialise with the table first, as fit and sample do.")
        return read_trials(table, self.layout)

    def blank_responses(self, table: Responses) -> dict[str, Any]:
        return {"choice": table.text("correct_action"), "reward": "1"}

    def cells(self) -> int:
        """The loop keeps Q and M for every trial, of which a thousand are typical."""
        return 0 if self.closed_form else 2000 * self.layout.stimuli * len(self.layout.actions)

    def observed(self, rows: Rows) -> PerRow:
        """Whether the choice was the correct action."""
        return jnp.asarray(rows["choice"] == rows["correct"], float)

    def predict(self, rows: Rows) -> PerRow:
        return self._probability(rows, rows["correct"])

    def log_likelihood(self, rows: Rows) -> PerRow:
        return jnp.log(self._probability(rows, jnp.maximum(rows["choice"], 0)))

    def simulate(self, rows: Rows, key: PRNGKeyArray) -> Rows:
        """The model's own choices earn the rewards that it learns from."""

        def act(row: Rows, chances: Float[Array, " action"]) -> tuple[Array, Array]:
            choice = jnp.sum(row["luck"][0] >= jnp.cumsum(chances)[:-1], dtype=jnp.int32)
            is_usual = row["luck"][1] < row["reward_probability"]
            reward = (row["choice"] >= 0) & ((choice == row["correct"]) == is_usual)
            return jnp.where(row["choice"] >= 0, choice, -1), reward

        luck = jax.random.uniform(key, (len(rows["choice"]), 2), jnp.float32)
        _, choice, reward = self._run(rows | {"luck": luck}, act)
        return recount(rows | {"choice": choice, "reward": reward}, self.layout)

    def play(self, design: TableSource, seed: int = 0) -> pd.DataFrame:
        """A table of trials, with the `choice` and `reward` of one run of the model."""
        table = read_responses(design, ("stimulus", "correct_action"))
        table = table.assign(**self.blank_responses(table))
        model = self.specialise(table, {})
        key = jax.random.key(whole_number("seed", seed, 0, 2**32 - 1))
        rows = jax.device_get(_simulate(model, model.read(table), key))
        choices = np.array(model.layout.actions, object)[rows["choice"]]
        return table.cells.assign(choice=choices, reward=rows["reward"].astype(int))

    def _probability(self, rows: Rows, action: Int[Array, " row"]) -> PerRow:
        if self.closed_form:
            return self._from_counts(rows, action)
        chances, *_ = self._run(rows, lambda row, _: (row["choice"], row["reward"]))
        return jnp.sum(chances * jax.nn.one_hot(action, chances.shape[1]), 1)

    def _mix(self, memory: Array, values: Array, set_size: Array) -> Array:
        weight = self.reliance * jnp.where(self.capacity < set_size, self.capacity / set_size, 1)
        mixed = values + weight * (memory - values)
        return self.lapse / len(self.layout.actions) + (1 - self.lapse) * mixed

    def _run(self, rows: Rows, act: Callable[[Rows, Array], tuple[Array, Array]]) -> Any:
        """The equations, a trial at a time: each action's probability, the choice, the reward."""
        stimuli, actions = self.layout.stimuli, len(self.layout.actions)
        flat = jnp.full((stimuli, actions), 1 / actions, float)
        fresh = _State(flat, flat, jnp.zeros(actions))

        def trial(state: _State, row: Rows) -> tuple[_State, Any]:
            values, memory, previous = (
                jnp.where(row["previous"] < 0, *pair) for pair in zip(fresh, state, strict=True)
            )
            shown = jax.nn.one_hot(row["stimulus"], stimuli)[:, None]

            def policy(table: Float[Array, "stimulus action"]) -> Float[Array, " action"]:
                own = jnp.sum(shown * table, 0) + self.stickiness * previous
                return jax.nn.softmax(self.inverse_temperature * own)

            chances = self._mix(policy(memory), policy(values), row["set_size"])
            choice, reward = act(row, chances)
            chosen = jax.nn.one_hot(choice, actions)
            cell, rate = shown * chosen[None], self.rate * jnp.where(reward, 1, self.from_errors)
            values += rate * cell * (reward - values)
            memory += self.decay * (1 / actions - memory)
            memory += reward * cell * (1 - memory)
            return _State(values, memory, jnp.where(choice < 0, previous, chosen)), (
                chances,
                choice,
                reward,
            )

        return jax.lax.scan(jax.checkpoint(trial, prevent_cse=False), fresh, rows)[1]

    def _from_counts(self, rows: Rows, action: Int[Array, " row"]) -> PerRow:
        """The same without a loop, where only the correct action's Q and M ever leave 1/A.

        After k rewards, the last of them `lag` trials back, they lead the others by
        (1 - 1/A) (1 - (1 - rate)^k) and by (1 - 1/A) (1 - decay)^lag.
        """
        actions, previous = len(self.layout.actions), rows["previous"]
        bonus = jnp.exp(self.inverse_temperature * self.stickiness)
        correct, own = (jnp.where(each == previous, bonus, 1) for each in (rows["correct"], action))
        others = actions - 2 + jnp.where((previous < 0) | (previous == rows["correct"]), 1, bonus)

        def policy(lead: PerRow) -> PerRow:
            odds = jnp.exp(self.inverse_temperature * (1 / actions - 1) * lead)
            return own * jnp.where(action == rows["correct"], 1, odds) / (correct + others * odds)

        values = 1 - _left(self.rate, rows["rewards"])
        memory = jnp.where(rows["rewards"] > 0, _left(self.decay, rows["lag"]), 0)
        return self._mix(policy(memory), policy(values), rows["set_size"])


_simulate = jax.jit(FeedbackLearning.simulate)


def _left(share: Scalar, times: Int[Array, " row"]) -> PerRow:
    """(1 - share)^times, with a finite gradient at a share of 1."""
    return jnp.exp(times * jnp.log(jnp.maximum(1 - share, 1e-30)))
