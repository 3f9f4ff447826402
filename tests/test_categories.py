import runpy
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from references import sourced
from scipy.spatial.distance import cdist
from scipy.special import expit, ndtr

import nevidence as ne
from nevidence.tasks.responses import read_responses

EXPERIMENT = Path(__file__).parent.parent / "experiments/nosofsky_faces.py"
POINTS = np.array([[0, 0], [1, 0.5], [-1, 2], [0.3, 0.3]])
COUNTS = np.array([[3, 0], [1, 2], [0, 1], [0, 0]])
NAMES = ["wug", "dax"]
STIMULI = pd.DataFrame(
    {
        "stimulus": [*"abbcd"],
        "category": ["wug", "wug", "dax", "dax", ""],
        "count": [3, 1, 2, 1, None],
        "size": POINTS[[0, 1, 1, 2, 3], 0],
        "hue": POINTS[[0, 1, 1, 2, 3], 1],
    }
)


def supports(kind, metric=2, power=1):
    stored, strengths = POINTS, COUNTS
    if kind is ne.PrototypeModel:
        stored, strengths = [np.average(POINTS, 0, each) for each in COUNTS.T], np.eye(2)
    distances = cdist(POINTS, stored, "minkowski", p=metric, w=[0.8, 0.2])
    return np.exp(-((1.5 * distances) ** power)) @ strengths


@pytest.mark.parametrize("kind", [ne.ContextModel, ne.PrototypeModel])
@pytest.mark.parametrize(("metric", "power"), [(1, 1), (2, 2), (3, 1)])
def test_summed_similarity_with_a_stimulus_at_the_origin(kind, metric, power):
    def total(learner):
        memory = learner.learn(ne.Counts(POINTS, COUNTS))
        found = jax.vmap(lambda point: learner.predict(memory, point))(POINTS)
        return found.sum(), found

    gradient, found = jax.jit(jax.grad(total, has_aux=True))(kind(1.5, [0.8, 0.2], metric, power))
    np.testing.assert_allclose(found, supports(kind, metric, power), atol=1e-5)
    assert all(np.isfinite(each).all() for each in jax.tree.leaves(gradient))


@pytest.mark.parametrize("kind", [ne.ContextModel, ne.PrototypeModel])
def test_padding_changes_nothing(kind):
    @jax.jit
    def predict(learner, points, counts):
        return learner.predict(learner.learn(ne.Counts(points, counts)), points[3])

    padded = predict(kind(), np.pad(POINTS, (0, 3)), np.pad(COUNTS, (0, 3)))
    expected = predict(kind(attention=[0.5, 0.5]), POINTS, COUNTS)
    np.testing.assert_allclose(padded, np.pad(expected, (0, 3)), rtol=1e-5)


def test_runs_on_a_design():
    design = ne.hsu_griffiths(1)
    result = ne.simulate(design, ne.SentenceFirst(), ne.ContextModel(np.array([1.0, 500.0])))
    scores = result["score"].isel(sensitivity=1)  # So sensitive that it recalls only the item.
    seen = [item for item in design.items if item.count]
    np.testing.assert_allclose(
        [abs(scores.sel(item=item.name)) for item in seen], [item.count for item in seen], rtol=1e-4
    )
    with pytest.raises(ne.InputError, match="attention needs a share"):
        ne.simulate(design, ne.SentenceFirst(), ne.ContextModel(attention=[0.5, 0.5]))


@pytest.mark.parametrize(
    ("kind", "readout"),
    [
        (ne.ContextModel, None),
        (ne.PrototypeModel, None),
        (ne.ContextModel, ne.LuceChoice(2.0)),
        (ne.ContextModel, ne.Logistic()),
    ],
)
def test_response_rules(kind, readout):
    learner, (first, second) = kind(1.5, [0.8, 0.2]), supports(kind).T
    model = ne.Categorisation(
        learner, STIMULI, readout, categories=NAMES, noise=0.7, bias=0.2, criterion=1.1
    )
    spread = 0.7 * np.sqrt(7 if kind is ne.ContextModel else 2)
    classified = {
        type(None): ndtr((first - second - 0.2) / spread),
        ne.LuceChoice: expit(2 * (np.log(first / second) - 0.2)),
        ne.Logistic: expit(first - second - 0.2),
    }[type(readout)]
    expected = [*classified, *ndtr((first + second - 1.1) / spread)]
    np.testing.assert_allclose(model.probabilities()["probability"], expected, atol=1e-5)


def read(model, **columns):
    return model.read(read_responses(pd.DataFrame(columns), model.columns))


def test_reads_single_trials_of_both_tasks_in_interleaved_conditions():
    even = STIMULI.assign(count=1, condition="even")
    stimuli = pd.concat([STIMULI.assign(condition="skewed"), even]).sort_index(kind="stable")
    model = ne.Categorisation(ne.ContextModel(), stimuli, categories=NAMES)
    trials = {
        "stimulus": [*"dadb"],
        "condition": ["even", "skewed", "skewed", "even"],
        "task": ["recognition", "classification"] * 2,
    }
    rows = read(model, **trials, response=["old", "dax", "new", "Wug"])
    assert [*rows["response"]] == [1, 0, 0, 1]
    apart = pd.concat(
        ne.Categorisation(ne.ContextModel(), own, categories=NAMES).probabilities()
        for _, own in stimuli.groupby("condition")
    )
    expected = pd.DataFrame(trials).merge(apart, how="left")["probability"]
    np.testing.assert_allclose(jax.jit(lambda m: m.predict(rows))(model), expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"stimulus": ["a", "z"]}, "Row 1: the stimulus 'z' is unknown"),
        ({"task": ["recognition", "naming"]}, "Row 1: the task 'naming' is unknown"),
        ({"response": ["wug", "old"]}, "Row 1: the response 'old' is none of"),
    ],
)
def test_names_the_wrong_response(columns, message):
    with pytest.raises(ne.InputError, match=message):
        model = ne.Categorisation(ne.ContextModel(), STIMULI, categories=NAMES)
        read(model, **{"stimulus": ["a", "b"], "response": "1"} | columns)


@pytest.mark.parametrize(
    ("columns", "learner", "message"),
    [
        ({"category": [*"xyzxy"]}, ne.ContextModel(), "there must be two categories"),
        ({"hue": range(5)}, ne.ContextModel(), "Row 2: the stimulus 'b' has other coordinates"),
        ({"hue": "red"}, ne.ContextModel(), "Row 0: the hue 'red' is not a number"),
        ({"count": -1}, ne.ContextModel(), "Row 0: the count '-1' is below 0"),
        ({"count": [1, 1, 0, 0, 0]}, ne.ContextModel(), "no presentation of 'dax'"),
        ({}, ne.ContextModel(attention=[1.0]), "attention needs a share for each of"),
        ({}, ne.DeltaRule(), "needs a ContextModel or PrototypeModel"),
    ],
)
def test_refuses_impossible_stimuli(columns, learner, message):
    with pytest.raises(ne.InputError, match=message):
        ne.Categorisation(learner, STIMULI.assign(**columns))


@pytest.mark.slow
def test_nosofsky_faces(data):
    report = runpy.run_path(str(EXPERIMENT))["run"](data, starts=4)
    results, summary = sourced(report), report.tables["summary"]
    fitted = results.filter(like="_r2", axis=0).dropna()
    assert len(fitted) == 6
    np.testing.assert_allclose(fitted["value"], fitted["reference"], atol=1e-3)
    np.testing.assert_allclose(summary["log_likelihood"][:2], [-279.07, -361.12], atol=0.01)
    assert summary["converged"].all()
    values = results["value"]
    assert values["exemplar_a2_minus_a1"] > 0 > values["prototype_a2_minus_a1"]
    assert (values.filter(like="exemplar_gain") > 0).sum() == 4


def test_the_order_of_rows_never_picks_the_first_category():
    def fitted(stimuli, yes, **options):
        responses = pd.DataFrame({"stimulus": [*"abcd"], "yes": yes, "trials": 40})
        return ne.fit(ne.Categorisation(ne.ContextModel(), stimuli, **options), responses, [])

    expected = fitted(STIMULI, [37, 12, 3, 25], categories=NAMES).summary.log_likelihood.item()
    for stimuli in STIMULI, STIMULI[::-1]:
        found = fitted(stimuli, [37, 12, 3, 25])
        assert found.summary.log_likelihood.item() == pytest.approx(expected)
        assert "the category 'wug'" in str(found)
        with pytest.raises(ne.InputError, match="in the setting `categories`"):
            fitted(stimuli, [21, 20, 19, 25])
        with pytest.raises(ne.InputError, match="in the setting `categories`"):
            ne.Categorisation(ne.ContextModel(), stimuli).probabilities()
