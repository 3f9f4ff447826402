"""Gradient learners against NumPy written afresh, and their seeds through the engine."""

import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import sourced

import nevidence as ne
from nevidence.engine import devices
from nevidence.engine.differentiable import Problem, measures
from nevidence.engine.estimate import Schedule
from nevidence.representations.encoding import encode

EXPERIMENTS = Path(__file__).parent.parent / "experiments"
RANDOM = np.random.default_rng(0)
X, Y = RANDOM.normal(size=(7, 3)).astype("f4"), np.eye(2, dtype="f4")[[0, 1, 1, 0, 1, 0, 0]]
DESIGN = ne.hsu_griffiths(1), ne.SentenceFirst()


def stepped(learner, cues=X, outcomes=Y):
    """The states before and after the events."""

    @jax.jit
    def run(learner):
        first = learner.init(cues.shape[1], outcomes.shape[1])
        return first, jax.lax.scan(lambda s, e: learner.step(s, *e), first, (cues, outcomes))[0]

    return jax.device_get(run(learner))


def back_propagate(layers, inputs, targets, size, rate):
    """Minibatch SGD for tanh units under a softmax."""
    (w, b), (v, c) = [[np.array(part, float) for part in layer] for layer in layers]
    for first in range(0, len(inputs), size):
        x, y = inputs[first : first + size], targets[first : first + size]
        hidden = np.tanh(x @ w + b)
        odds = np.exp(hidden @ v + c)
        error = rate * (y - odds / odds.sum(1, keepdims=True)) / len(x)
        back = error @ v.T * (1 - hidden**2)
        w, b, v, c = w + x.T @ back, b + back.sum(0), v + hidden.T @ error, c + error.sum(0)
    return [w, b, v, c]


def assert_close(got, expected):
    for ours, theirs in zip(jax.tree.leaves(got), expected, strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def test_a_linear_network_with_plain_sgd_is_the_delta_rule():
    rates = [0.02, 0.2]
    linear = ne.simulate(*DESIGN, ne.Network((), rate=rates), seeds=4, per_seed=True)
    delta = ne.simulate(*DESIGN, ne.DeltaRule(rates), seeds=4, per_seed=True)
    np.testing.assert_allclose(linear.seed_score, delta.seed_score, atol=1e-5)
    with pytest.raises(ne.LearningError, match="diverges"):  # The errors would still be finite.
        ne.simulate(*DESIGN, ne.Network((), rate=[0.2, 0.6]), seeds=4, per_seed=True)


def test_events_wait_for_their_minibatch():
    first, last = stepped(ne.Network(4, rate=0.5, output="softmax", batch_size=3))
    assert_close(last.weights, back_propagate(first.weights, X[:6], Y[:6], 3, 0.5))


def test_supervised_takes_a_short_last_minibatch_at_each_rate():
    data = ne.read_examples(list(zip(X, Y.argmax(1), strict=True)), held_out=0)
    network = ne.Network(4, rate=[0, 0.5], optimiser=optax.sgd, output="softmax", batch_size=3)
    learned = ne.learn(data, ne.Supervised(network, False, False, sweeps=1))
    expected = w, b, v, c = back_propagate(learned[0].state.weights, X, Y, 3, 0.5)
    assert_close(learned[1].state.weights, expected)
    accuracy = np.mean((np.tanh(X @ w + b) @ v + c).argmax(1) == Y.argmax(1))
    assert learned.results.training_accuracy[1].item() == accuracy
    confusions = learned.tables()["confusions"].query("`learner.rate` > 0 and label == predicted")
    assert confusions.examples.sum() == round(7 * accuracy)


def test_regression_is_in_the_tables_units_and_never_sees_the_test():
    train = pd.DataFrame({"x": [100, 200, 300, 400], "y": [1030, 1060, 1090, 1120]})
    data = ne.read_examples(train, targets=["y"], test=pd.DataFrame({"x": [500], "y": [1157]}))
    learned = ne.learn(data, ne.Supervised(ne.DeltaRule(0.2), sweeps=30))
    assert learned.predict(["600"]).item() == pytest.approx(1180, abs=0.01)
    assert learned.results.held_out_rmse.item() == pytest.approx(7, abs=0.01)
    with pytest.raises(ne.LearningError, match="diverges"):
        ne.learn(data, ne.Supervised(ne.DeltaRule(2.6), sweeps=30), points=30)
    with pytest.raises(ne.InputError, match="must be 0 or 1"):
        ne.learn(data, ne.Supervised(ne.Network(output="softmax")))


def test_an_elman_network_reads_tokens_in_order():
    names = ["position10=a", "position2=b", "position1=a", "position2=a", "position11=b"]
    learner = ne.RecurrentNetwork(ne.Elman(3), rate=0.1).reading(names)
    cues = np.array([[1, 1, 1, 0, 0]], "f4")  # a b a, which ends before the last position.
    first, last = stepped(learner, cues, Y[:1])

    def loss(inputs):
        (_, memory, bias), top, hidden = first.weights.cell, first.weights.top, np.zeros(3)
        for token in 0, 1, 0:
            hidden = np.tanh(inputs[token] + hidden @ memory + bias)
        return np.sum((Y[0] - hidden @ top.weights - top.biases) ** 2) / 2

    before, nudges = first.weights.cell.inputs, 1e-6 * np.eye(6).reshape(6, 2, 3)
    slopes = np.reshape([(loss(before + d) - loss(before - d)) / 2e-6 for d in nudges], (2, 3))
    assert_close(last.weights.cell.inputs, [before - 0.1 * slopes])
    with pytest.raises(ne.InputError, match="needs the representation Positions"):
        ne.simulate(*DESIGN, ne.RecurrentNetwork())


def test_each_seed_has_its_own_start_in_any_sweep_or_chunking(monkeypatch):
    parts, options = (
        (ne.hsu_griffiths(1), ne.Positions()),
        {"order": "given", "per_seed": True, "readout": ne.Logistic()},
    )
    few = ne.simulate(*parts, ne.Network(2, rate=0.1), seeds=4, **options)
    assert (few.score_se > 0).all()
    monkeypatch.setattr(devices, "chunk_bytes", lambda: 1)
    more = ne.simulate(*parts, ne.Network(2, rate=[0.3, 0.1]), seeds=5, **options)
    np.testing.assert_allclose(more.seed_score[1, :4], few.seed_score, atol=1e-4)


def test_conditioning_runs_a_network_from_many_starts():
    design = ne.read_phases({"patterning": ["/".join(["1A>(US)/1B>(US)/1AB"] * 150)]})
    network = ne.Network(8, rate=0.2, scale=2)
    result = ne.condition(design, ne.Elemental(), network, seeds=4).sel(outcome="US")
    np.testing.assert_allclose(result.response[0, -3:], [1, 1, 0], atol=0.2)
    assert result.seeds == 4
    assert result.response_se[0, 0] > 0.01


def test_training_in_the_given_order_averages_over_starts():
    events, learner = [("a_b", "x"), ("a", "y")], ne.Perceptron(rate=0)
    assert set(np.unique(ne.train(events, learner, seeds=8))) - {0, 1}


def test_xor():
    experiment = runpy.run_path(str(EXPERIMENTS / "xor.py"))
    report = experiment["run"](seeds=20, sizes=())
    results = sourced(report)["value"]
    assert results["gates_correct"] == results["configural_perceptron_solved"] == 1
    assert results["perceptron_solved"] == 0
    assert results["network_solved"] >= 0.95


def test_the_control_for_absence_changes_one_count():
    design = runpy.run_path(str(EXPERIMENTS / "network_absence.py"))["design"]
    for number, name in (1, "V4-C1"), (2, "V5-C1"), (3, "M4-P1"):
        pairs = zip(design(number).items, design(number, once=True).items, strict=True)
        assert [(b.name, b.count) for a, b in pairs if a != b] == [(name, 1)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ne.Network(hidden=[0]), "hidden layer's size"),
        (lambda: ne.Network(optimiser="adma"), "optimiser must name"),
        (lambda: ne.Network(output="probit"), "output must be"),
        (lambda: ne.RecurrentNetwork().init(3, 2), "names of its cues"),
        (lambda: ne.ThresholdUnits([[1, 1]], [2]), "Layer 1 needs"),
        (lambda: ne.ThresholdUnits([[[1]], [[1, 1]]], [[1], [1]]), "layer 2 needs 1 weights"),
        (lambda: ne.ThresholdUnits().init(3, 1), "from 2 inputs"),
        (lambda: ne.read_examples([([1], "a"), ([1, 2], "b")]), "Example 2"),
        (lambda: ne.read_examples([([1], "cat"), ([2], "Cat")]), "Row 2.*nearly 'cat'"),
        (lambda: ne.read_examples([([1], 0.5), ([2], 1)]), "Row 1.*in targets"),
        (lambda: ne.read_examples([([1], "a"), ([2], None)]), "Row 2.*missing"),
        (lambda: ne.read_examples([([1], "a"), ([jnp.inf], "b")]), "Row 2.*not a number"),
        (lambda: ne.read_examples([([1], "a"), ([2], "b")], test=[([1], "c")]), "'c' is unknown"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ne.InputError, match=message):
        make()


def test_a_spreadsheets_table_is_split_within_each_class(tmp_path):
    rows = "".join(f"{i},5;{i % 2}{',0' * (i > 4)}\r\n" for i in range(10))
    (tmp_path / "a.csv").write_text(f"My data\r\nSize;Label\r\n\r\n{rows}", newline="")
    data = ne.read_examples(tmp_path / "a.csv", held_out=0.4)
    assert (data.cues, data.outcomes) == (("size",), ("0", "1"))
    assert data.inputs[:, 0].tolist() == [i + 0.5 for i in range(10)]
    assert data.targets[data.held_out].sum(0).tolist() == [2, 2]


@given(st.lists(st.text('01.,;"e- ab\t', max_size=6), max_size=5))
def test_any_table_is_read_or_refused(tmp_path_factory, lines):
    path = tmp_path_factory.getbasetemp() / "examples.csv"
    path.write_text("\n".join(["x,label", "1,a", "2,b", *lines]))
    try:
        data = ne.read_examples(path)
    except ne.InputError as error:
        assert "examples.csv" in str(error)
    else:
        assert np.isfinite(data.inputs).all()
        assert (data.targets.sum(1) == 1).all()


def test_a_network_that_starts_at_random_is_fitted_traced_and_iterated():
    network, design = ne.Network(hidden=[2]), ne.hsu_griffiths(3)
    simulated = ne.simulate(design, ne.SentenceFirst(), network, seeds=4, order="given")
    schedule = Schedule(4, order="given")
    found = measures(
        Problem(encode(design, ne.SentenceFirst()), network, ne.MinMax(), schedule), {"rate": None}
    )
    np.testing.assert_allclose(jax.jit(found.function)(network)[0], simulated.score, atol=1e-5)
    events = [("a_b", "x"), ("b", "y")]
    traced = ne.trace(events, network, [("a", "x")], seed=3).weight[-1]
    assert traced.item() == pytest.approx(
        ne.train(events, network, seed=3).loc["x", "a"].item(), 1e-4
    )
    chains = ne.iterate(design, ne.RecurrentNetwork(), ne.Positions(), chains=8, generations=1)
    assert (chains["sd"].sel(generation=1) > 0).all()
