"""Learners as models of responses, in Python and from the command line."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from scipy import optimize, special

import nevidence as ne

DESIGN = ne.hsu_griffiths(1)
ITEMS = [item.name for item in DESIGN.items]


def exact_table(representation, learner, readout=None, **options):
    """So many trials that the estimates must be the values that made them."""
    with jax.enable_x64(True):
        chances = ne.simulate(DESIGN, representation, learner, readout, **options).prediction.values
    return pd.DataFrame({"item": ITEMS, "proportion": 0.05 + 0.9 * chances, "trials": 10**8})


@pytest.mark.parametrize(
    ("representation", "true", "start", "name"),
    [
        (ne.GrammaticalityFirst(), ne.DeltaRule(0.123), ne.DeltaRule(), "rate"),
        (
            ne.SentenceFirst(),
            ne.RescorlaWagner(0.5, 0.3, 0.123),
            ne.RescorlaWagner(0.5, 0.3),
            "beta_absent",
        ),
        (ne.LabelledCounts(), ne.GenerativeFlat(0.123), ne.GenerativeFlat(), "pseudocount"),
    ],
    ids=["tabulated", "steps", "batch"],
)
def test_fits_agree_with_simulate(representation, true, start, name):
    table = exact_table(representation, true, seeds=20)
    found = ne.fit(
        ne.Judgements(DESIGN, representation, start, seeds=20), table, [name, "lapse"], starts=4
    )
    np.testing.assert_allclose(found.parameters.estimate, [0.123, 0.1], rtol=1e-4)
    np.testing.assert_allclose(found.predictions.predicted, table.proportion, atol=1e-5)
    assert not found.parameters.flag.any()


def trials(seed=0, size=60):
    random = np.random.default_rng(seed)
    cues = random.choice(["a_x", "b_x", "a_b"], size)
    outcomes = np.where(random.random(size) < np.where(cues == "a_x", 0.9, 0.2), "L", "R")
    choices = np.where((random.random(size) < 0.8) == (cues == "a_x"), "L", "R")
    outcomes[::7] = ""
    return pd.DataFrame(
        {"block": np.arange(size) // 30, "cues": cues, "outcomes": outcomes, "choice": choices}
    )


def test_choices_against_a_loop_and_scipy():
    table = trials()

    def loss(values):
        total, weights = 0, {}
        for trial in table.itertuples():
            keys = [(trial.block, cue) for cue in trial.cues.split("_")]
            predicted = sum(weights.get(key, np.zeros(2)) for key in keys)
            total -= special.log_softmax(values[1] * predicted)["LR".index(trial.choice)]
            for key in keys if trial.outcomes else []:
                error = np.eye(2)["LR".index(trial.outcomes)] - predicted
                weights[key] = weights.get(key, 0) + values[0] * error
        return total

    theirs = optimize.minimize(loss, [0.1, 3], bounds=[(0.01, 0.9), (0, 30)])
    found = ne.fit(ne.Choices(ne.DeltaRule()), table, {"rate": (0.01, 0.9), "sensitivity": (0, 30)})
    assert loss(found.parameters.estimate.values) == pytest.approx(-found.summary.log_likelihood[0])
    assert -found.summary.log_likelihood[0] <= theirs.fun + 1e-6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"item": ["V9", *ITEMS[1:]]}, "Row 0: the item 'V9' is unknown"),
        ({"condition": ["a", "b"] * 6}, "has the conditions 'a', 'b'"),
        ({"response": "maybe"}, "Row 0: the response 'maybe' is none of .* 11 more rows"),
    ],
)
def test_bad_judgements_are_named(change, message):
    table = pd.DataFrame({"item": ITEMS, "response": "Grammatical"} | change)
    with pytest.raises(ne.InputError, match=message):
        ne.fit(ne.Judgements(DESIGN, ne.SentenceFirst(), ne.DeltaRule()), table, ["lapse"])


def test_command_line_fits_two_conditions(cli, tmp_path):
    made = {
        "sentence_first": (ne.SentenceFirst(), 0.2),
        "grammaticality_first": (ne.GrammaticalityFirst(), 0.03),
    }
    tables = [
        exact_table(r, ne.DeltaRule(rate)).assign(condition=name)
        for name, (r, rate) in made.items()
    ]
    pd.concat(tables).to_csv(tmp_path / "r.csv", sep=";", decimal=",")
    cli("model=two_conditions", "responses=r.csv", "+options.bootstrap=20")
    found = pd.read_csv(tmp_path / "out/parameters.csv")
    np.testing.assert_allclose(
        found[["estimate", "low", "high"]].T, [[0.2, 0.03, 0.1]] * 3, rtol=0.01
    )
    assert (tmp_path / "out/fit.png").exists()


@pytest.mark.slow
def test_command_line_compares_methods_in_a_sweep(cli, tmp_path):
    trials().to_csv(tmp_path / "r.csv")
    free = "ranges={sensitivity:[0,10]}"
    cli(
        "-m",
        "model=choices",
        "responses=r.csv",
        "learner.rate=0.1",
        free,
        "method=likelihood,evidence,bayes,recovery",
    )
    results = pd.read_csv(tmp_path / "out/results.csv").set_index("quantity").value
    assert results["log_evidence"] < results["elpd"] < results["log_likelihood"]
    assert results["Choices_sensitivity_correlation"] > 0.7
    assert (tmp_path / "out/2/posterior.nc").exists()


@pytest.mark.slow
def test_recovery_experiment():
    run = runpy.run_path(str(Path(__file__).parent.parent / "experiments/recovery.py"))["run"]
    report = run(datasets=80, experiments=(3,), seeds=100)
    power = report.tables["power"].set_index("participants")[["single", "dual"]].min(axis=1)
    assert power[1] < 0.9 < power[32]
    assert (
        report.tables["results"].set_index("quantity").value.filter(like="position") > 0.5
    ).all()
