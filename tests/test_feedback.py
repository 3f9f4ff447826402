"""Learning from feedback, against a trial loop in NumPy and the author's likelihoods."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from references import sourced
from scipy.special import softmax

import nevidence as ne
from nevidence.analysis.fitting.study import Study
from nevidence.tasks.responses import read_responses

EXPERIMENT = str(Path(__file__).parent.parent / "experiments" / "feedback_learning.py")
NAMES = ["rate", "stickiness", "reliance", "decay", "lapse", "capacity"]
NAMES += ["inverse_temperature", "from_errors"]
VALUES = [0.25, 0.125, 0.75, 0.25, 0.0625, 2.5, 6.0]
KEYS = "abcd"


def design(people=2, trials=30, **columns):
    random, rows = np.random.default_rng(0), []
    for person in range(people):
        for block, size in enumerate([2, 5, 4]):
            shown = random.integers(size, size=trials + person)
            rows += [(person, block, size, f"s{s}", KEYS[(s + block) % 4]) for s in shown]
    names = ["participant", "block", "set_size", "stimulus", "correct_action"]
    return pd.DataFrame(rows, columns=names).assign(**columns)


def trial_loop(table, rate, stickiness, reliance, decay, lapse, capacity, beta, from_errors):
    """The probability of each row's choice, and of its correct action."""
    found = []
    for _, block in table.groupby(["participant", "block"], sort=False):
        values, memory = ({s: np.full(4, 1 / 4) for s in block.stimulus} for _ in "QM")
        previous = np.zeros(4)
        for row in block.itertuples():
            s, a = row.stimulus, KEYS.index(row.choice)
            slow, fast = (softmax(beta * (v[s] + stickiness * previous)) for v in (values, memory))
            weight = reliance * min(1, capacity / int(row.set_size))
            chances = lapse / 4 + (1 - lapse) * (weight * fast + (1 - weight) * slow)
            found.append(chances[[a, KEYS.index(row.correct_action)]])
            for each in memory.values():
                each += decay * (1 / 4 - each)
            if row.reward:
                values[s][a] += rate * (1 - values[s][a])
                memory[s][a] = 1
            else:
                values[s][a] -= from_errors * rate * values[s][a]
            previous = np.eye(4)[a]
    return np.transpose(found)


def evaluate(study, method, values):
    found = study.evaluate(method, np.asarray(values), np.arange(len(values)))
    return found[study.places]


@pytest.mark.parametrize(
    ("from_errors", "table", "closed_form"),
    [
        (0.0, design(), True),
        (0.5, design(), False),
        (0.0, design(reward_probability=0.7), False),
        (
            0.0,
            design(correct_action=lambda t: np.where(t.index % 30 < 15, t.correct_action, "a")),
            False,
        ),
    ],
    ids=["stable", "from errors", "uncertain", "reversals"],
)
def test_probabilities_are_those_of_a_trial_loop(from_errors, table, closed_form):
    model = ne.FeedbackLearning(*VALUES, from_errors, actions=[*KEYS])
    table = model.play(table)
    # Participants may take turns in the table.
    mixed = table.loc[table.groupby("participant").cumcount().sort_values(kind="stable").index]
    with jax.enable_x64(True):
        study = Study(model, mixed, [])
        found = [evaluate(study, m, np.zeros((2, 0))) for m in ("log_likelihood", "predict")]
    assert study.space.model.closed_form == closed_form
    chosen, correct = trial_loop(table, *VALUES, from_errors)[:, mixed.index]
    np.testing.assert_allclose(found, [np.log(chosen), correct], rtol=1e-10)


@pytest.mark.parametrize("values", [VALUES, [1, -0.25, 1, 1, 0.0625, 9, 25]])
def test_the_closed_form_has_the_gradient_of_the_loop(values):
    table = read_responses(ne.FeedbackLearning(*VALUES).play(design(1)), [])
    with jax.enable_x64(True):
        slopes = []
        for free in [], ["from_errors"]:
            model = ne.FeedbackLearning(*values).specialise(table, free)
            slope = jax.jit(jax.grad(lambda m, r: m.log_likelihood(r).sum()))
            slopes.append(np.array(jax.tree.leaves(slope(model, model.read(table)))[:-1]))
    assert np.isfinite(slopes).all()
    inside = np.array(values) != 1  # The optimiser's coordinates are flat on a bound.
    np.testing.assert_allclose(slopes[0][inside], slopes[1][inside], rtol=1e-8, atol=1e-10)


def test_simulated_rows_are_what_reading_them_would_give():
    model = ne.FeedbackLearning(*VALUES)
    table = read_responses(model.play(design(), seed=1), [])
    model = model.specialise(table, [])
    rows = jax.device_get(
        jax.jit(type(model).simulate)(model, model.read(table), jax.random.key(2))
    )
    assert (rows["choice"] != model.read(table)["choice"]).any()
    cells = {
        "choice": np.array([*KEYS])[rows["choice"]],
        "reward": np.where(rows["reward"], "1", "0"),
    }
    for name, expected in model.read(table.assign(**cells)).items():
        np.testing.assert_array_equal(rows[name], expected, name)


def test_simulated_choices_and_rewards_have_the_stated_probabilities():
    table = ne.FeedbackLearning(*VALUES, 1).play(design(40, reward_probability=0.8))
    correct, expected = table.choice == table.correct_action, trial_loop(table, *VALUES, 1)[1]
    for some in expected < 0.4, expected >= 0.4:
        error = np.sqrt(np.sum(expected[some] * (1 - expected[some])))
        assert abs(correct[some].sum() - expected[some].sum()) < 4 * error
    assert (table.reward == correct).mean() == pytest.approx(0.8, abs=4 * 0.4 / len(table) ** 0.5)


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("choice", "-1", "line 42: the choice '-1' is unknown; there are 'a'"),
        ("reward", "0", "line 42: the reward '0' does not follow from the choice"),
        ("reward", "2", "line 42: the reward '2' is above 1"),
        ("set_size", "3", "line 42: the set_size '3' is less than the number of stimuli"),
        ("block", "0", "line 42: the block '0' resumes after another"),
        ("stimulus", "", "line 42: the stimulus '' is empty"),
    ],
)
def test_a_wrong_cell_is_named_by_line(tmp_path, column, cell, message):
    table = design(choice=lambda t: t.correct_action, reward=1).astype(str)
    table.loc[40, column] = cell
    table.to_csv(tmp_path / "trials.csv", index=False)
    with pytest.raises(ne.InputError, match=message):
        ne.fit(ne.FeedbackLearning(), tmp_path / "trials.csv", ["rate"])


def test_three_columns_are_enough():
    table = read_responses(design(1, choice="a").query("block == 1").iloc[:, 3:], [])
    assert set(ne.FeedbackLearning().specialise(table, []).read(table)["set_size"]) == {5}


def test_the_authors_parameters_give_her_likelihoods(data):
    trials, author = (
        pd.read_csv(data / "collins2012_learning" / f"{name}.csv")
        for name in ("trials", "author_fits")
    )
    trials = trials.loc[trials.rt_s > 0.15, [*design(), "choice"]]
    with jax.enable_x64(True):
        study = Study(ne.FeedbackLearning(), trials, NAMES[:6])
        each = evaluate(study, "log_likelihood", author.iloc[:, 1:7].to_numpy())
    totals = pd.Series(each).groupby(trials.participant.to_numpy(), sort=False).sum()
    np.testing.assert_allclose(totals, author.loglik, atol=1e-9, rtol=0)


@pytest.mark.slow
def test_the_experiment_matches_the_author_and_prefers_the_mixture(data):
    report = runpy.run_path(EXPERIMENT)["run"](data, participants=2, hierarchy=False)
    results = sourced(report)
    assert results.value.total_log_likelihood >= results.reference.total_log_likelihood - 1e-4
    assert results.value.bic_mixture < results.value.bic_delta_rule
    rows = pd.read_csv(data / "collins2012_learning" / "trials.csv").participant.isin([1, 2]).sum()
    assert results.value.filter(like="rows_").sum() == rows


def test_the_experiment_simulates_people_who_find_small_sets_easier():
    trials = runpy.run_path(EXPERIMENT)["simulated"](6, 0)
    accuracy = (trials.choice == trials.correct_action).groupby(trials.set_size).mean()
    assert accuracy[2] > accuracy[6] + 0.05
