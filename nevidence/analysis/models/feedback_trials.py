"""A table of choices that earned feedback, as arrays, and each stimulus's history in counts."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Int

from nevidence.analysis.fitting.model import Rows
from nevidence.errors import InputError
from nevidence.tasks.responses import Responses


class Layout(NamedTuple):
    """What a table fixes.

    Attributes:
        actions: Their names.
        stimuli: The most that any block has.
        is_stable: Each stimulus has one action that always earns a reward, and no other does.
    """

    actions: tuple[str, ...]
    stimuli: int
    is_stable: bool


def find_layout(table: Responses, actions: Sequence[str]) -> Layout:
    """Unless they are given, the actions are those that are correct somewhere."""
    correct = table.codes("correct_action")
    actions = tuple(actions) or tuple(sorted({*table.text("correct_action")}))
    if len(actions) < 2:
        raise InputError(f"{table.name}: there is only one action. Name them all in `actions`.")
    _, item, stimulus = _items(table)
    is_fixed = (pd.Series(correct).groupby(item).transform("first") == correct).all()
    return Layout(actions, int(stimulus.max()) + 1, bool(is_fixed and _chances(table).min() == 1))


def read_trials(table: Responses, layout: Layout) -> Rows:
    block, item, stimulus = _items(table)
    correct, chance = table.codes("correct_action", layout.actions), _chances(table)
    given = ~table.is_missing(["choice"])
    choice, reward, chosen = (
        np.full(len(table), -1),
        np.zeros(len(table), bool),
        table.select(given),
    )
    choice[given] = chosen.codes("choice", layout.actions)
    is_correct = choice == correct
    if "reward" in table:
        known = given & ~table.is_missing(["reward"])
        table.refuse(
            given & ~known & (chance < 1), "reward", "is missing, though a choice was made"
        )
        reward[known] = table.select(known).numbers("reward", 0, 1, whole=True) == 1
        reward = np.where(known, reward, is_correct)
        why = "does not follow from the choice. For uncertain rewards, give a reward_probability"
        table.refuse((chance == 1) & (reward != is_correct), "reward", why)
    else:
        table.refuse(chance < 1, "reward_probability", "needs a column of rewards")
        reward = is_correct
    last = pd.Series(choice).where(given).groupby(block).ffill()
    sizes = pd.Series(stimulus).groupby(block).transform("max").to_numpy() + 1
    if "set_size" in table:
        seen, sizes = sizes, table.numbers("set_size", 1, 1e6, whole=True)
        table.refuse(sizes < seen, "set_size", "is less than the number of stimuli in its block")
    trial = pd.Series(block).groupby(block).cumcount()
    rewarded_at = trial.where(reward).groupby(item).ffill().groupby(item).shift()
    history = {
        "stimulus": stimulus,
        "correct": correct,
        "choice": choice,
        "previous": last.groupby(block).shift().fillna(-1),
        "set_size": sizes,
        "rewards": pd.Series(reward).groupby(item).cumsum() - reward,
        "lag": (trial - rewarded_at - 1).fillna(0),
    }
    whole = {name: np.asarray(each, np.int32) for name, each in history.items()}
    return whole | {"reward": reward, "reward_probability": chance}


def recount(rows: Rows, layout: Layout) -> Rows:
    """Bring `previous`, `rewards` and `lag` into line with new choices and rewards."""

    def step(counts: Int[Array, "2 stimulus"], row: Rows) -> tuple[Array, Array]:
        rewards, lags = jnp.where(row["previous"] < 0, 0, counts)
        own = jnp.stack([rewards, lags])[:, row["stimulus"]]
        earned = (jnp.arange(layout.stimuli) == row["stimulus"]) & row["reward"]
        return jnp.stack([rewards + earned, jnp.where(earned, 0, lags + (rewards > 0))]), own

    _, found = jax.lax.scan(step, jnp.zeros((2, layout.stimuli), jnp.int32), rows)
    last = jax.lax.cummax(jnp.where(rows["choice"] < 0, 0, jnp.arange(len(found))))
    previous = jnp.where(rows["previous"] < 0, -1, jnp.roll(rows["choice"][last], 1))
    return rows | {"previous": previous, "rewards": found[:, 0], "lag": found[:, 1]}


def _items(table: Responses) -> tuple[Int[np.ndarray, " row"], ...]:
    """Each row's block, its stimulus among all, and its stimulus among those of the block."""
    person, label = (
        table.codes(each) if each in table else np.zeros(len(table), int)
        for each in ("participant", "block")
    )
    block = pd.factorize(person * len(table) + label)[0]
    went_back = pd.Series(block).groupby(person).diff().to_numpy() < 0
    table.refuse(
        went_back, "block", "resumes after another. Put the rows in the order of the trials"
    )
    item = pd.factorize(block * len(table) + table.codes("stimulus"))[0]
    return block, item, pd.Series(item).groupby(block).rank("dense").to_numpy(int) - 1


def _chances(table: Responses) -> np.ndarray:
    given = "reward_probability" in table
    return table.numbers("reward_probability", 0.5, 1) if given else np.ones(len(table))
