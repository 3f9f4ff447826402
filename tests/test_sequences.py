import dataclasses
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
import pytest
from references import sourced

import nevidence as ne
from nevidence.learners.gradient import through_time

EXPERIMENTS = Path(__file__).parent.parent / "experiments"
LABELLED = pd.DataFrame(
    {
        "string": ["a", "a", "ab", "bab", "b" * 19, "abba", "bb", "aab" * 3, "ba", "baa"],
        "label": [*"xyzxyzxyzx"],
        "count": [3, 1, 1, 1, 1, 1, 2, 1, 1, 1],
    }
)
PREDICTOR = ne.SequencePredictor(ne.Elman())


def reference_step(cell, weights, carry, inputs):
    """Each cell's equations, in NumPy."""
    matrix, hidden, rest = np.vstack(weights[:2]), carry[0], carry[-1]
    if isinstance(cell, ne.Window):
        seen = np.r_[inputs, rest]
        return np.tanh(seen @ matrix + weights[2]), seen[: len(rest)]
    net = np.r_[inputs, hidden] @ matrix + weights[2]
    if isinstance(cell, ne.Elman):
        return (np.tanh(net),)
    admit, keep, _, emit = np.split(1 / (1 + np.exp(-net)), 4)
    memory = keep * rest + admit * np.tanh(np.split(net, 4)[2])
    return emit * np.tanh(memory), memory


def reference_outputs(cell, weights, symbols):
    """The probability of each outcome after each symbol."""
    carry = np.zeros(cell.units), np.zeros(len(weights.cell.memory))
    for symbol in symbols:
        carry = reference_step(cell, weights.cell, carry, weights.embedding[symbol])
        odds = np.exp(carry[0] @ weights.output + weights.bias)
        yield odds / odds.sum()


def random_like(shapes, random):
    return jax.tree.map(lambda leaf: random.normal(0, 0.5, leaf.shape), shapes)


def slope(loss, weights, direction, step):
    ahead, behind = (
        loss(jax.tree.map(lambda w, d, s=s: w + s * d, weights, direction)) for s in (step, -step)
    )
    return (ahead - behind) / (2 * step)


def inner(first, second):
    return sum(jax.tree.leaves(jax.tree.map(np.vdot, first, second)))


@pytest.mark.parametrize("cell", [ne.LSTM(3), ne.Window(3, width=3)], ids=["lstm", "window"])
def test_gradient_matches_differences_of_a_loss_in_numpy(cell):
    strings, random = ne.read_strings(LABELLED, positive=[*"xyz"]), np.random.default_rng(0)
    learner = ne.SequencePredictor(cell, embedding=2)
    lessons = learner.encode(strings)
    shapes = jax.eval_shape(learner.init, lessons, jax.random.key(0)).weights
    weights, batch = random_like(shapes, random), lessons.strings

    @jax.jit
    def ours(weights, batch, chance):
        def one(lengths):
            some = batch._replace(starts=batch.starts[:15], lengths=lengths)
            tape = through_time.blank_tape(cell, weights, 15, 20)
            dropout = through_time.Dropout(chance, jnp.uint32([1, 2]))
            return through_time.loss_and_gradient(cell, weights, some, 1 / 13, dropout, tape)[:2]

        lengths = batch.lengths[:15]
        if isinstance(cell, ne.LSTM):
            return one(lengths)
        # Beside a shorter minibatch, as on a GPU, where networks advance together.
        both = jax.vmap(one)(jnp.stack([lengths.clip(max=1), lengths]))
        return jax.tree.map(lambda leaf: leaf[1], both)

    def loss(weights):
        each = [
            -np.log([*reference_outputs(cell, weights, (2, *row))])[range(len(row) + 1), [*row, 2]]
            for row in strings.tuples
        ]
        return np.average([*map(sum, each)], weights=strings.counts)

    (value, gradient), (noisy, noisy_gradient) = (ours(weights, batch, p) for p in (0.0, 0.5))
    assert value == pytest.approx(loss(weights), rel=1e-5)
    assert abs(noisy - value) > 1e-3
    for _ in range(3):
        way = random_like(shapes, random)
        assert inner(gradient, way) == pytest.approx(slope(loss, weights, way, 1e-6), abs=1e-4)
        rough = slope(lambda other: float(ours(other, batch, 0.5)[0]), weights, way, 1e-3)
        assert inner(noisy_gradient, way) == pytest.approx(rough, abs=3e-3)


def test_dropout_keeps_the_mean():
    dropout = through_time.Dropout(0.3, np.uint32([1, 2]))
    scales = np.asarray(jax.jit(dropout.scales, static_argnums=1)(np.int32(3), 500))
    assert (scales == 0).mean() == pytest.approx(0.3, abs=0.01)
    assert scales.mean() == pytest.approx(1, abs=0.015)


def test_predictor_learns_the_counts_and_reports_divergence():
    table = pd.DataFrame({"string": ["aA", "bB", "awxyzA"], "count": [60, 30, 10]})
    strings = ne.read_strings(table)
    learner = dataclasses.replace(PREDICTOR, decay=1.0)
    learned, paused = (ne.learn(strings, learner, points=points) for points in (1, 7))
    found = learned.predict([*table["string"], "aB"]).to_numpy()[0]
    assert np.exp(found) == pytest.approx([0.6, 0.3, 0.1, 0], abs=0.02)
    assert paused.trace["loss"][0, -1] == learned.trace["loss"][0, -1]
    outputs = [*reference_outputs(learner.cell, learned[0].state.weights, [8, 2, 1])]
    assert found[3] == pytest.approx(np.log(outputs)[range(3), [2, 1, 8]].sum(), rel=1e-4)
    for rate in 100, 1e30:
        with pytest.raises(ne.LearningError, match="diverges"):
            ne.learn(strings, dataclasses.replace(PREDICTOR, rate=rate))
    with pytest.raises(ne.InputError, match="'q'"):
        learned.predict(["aq"])


def test_long_range_is_beyond_a_bigram_only():
    run = runpy.run_path(str(EXPERIMENTS / "long_range.py"))["run"]
    report = run(networks=1, gaps=[0, 2], models=["bigram", "elman"])
    values = sourced(report)["value"]
    assert [*values[["bigram_same_0", "bigram_same_2", "elman_same_2"]]] == [1, 0.5, 1]
    assert str(report).startswith("Simulated")


def test_agreement_on_simulated_phrases():
    run = runpy.run_path(str(EXPERIMENTS / "agreement.py"))["run"]
    report = run(networks=1, units=8, rates=[0.03], dropouts=[0.1])
    results = sourced(report)
    values = results["value"]
    assert values["lstm_error_with_seen"] < 0.03
    assert values["lstm_error"] < 0.1 < min(values[["last_word_error", "singular_error"]])
    # Training has nearly every lone subject, and those are four fifths of the 500.
    assert 80 < report.tables["errors"].query("test == 'annotated'")["sentences"].max() < 120
    assert values["lstm_error_attractors_1"] < 0.2 < 0.9 < values["last_word_error_attractors_1"]
    assert results["reference"].isna().all() and str(report).startswith("Simulated")


def test_agreement_reads_the_words_before_each_verb(data):
    training, tests = runpy.run_path(str(EXPERIMENTS / "agreement.py"))["read"](data)
    assert [len(training), *map(len, tests.values())] == [15772, 5000, 52599, 9380, 2051, 561, 159]
    assert tests["annotated"]["string"].isin(training["string"]).sum() == 800


def test_classifier_gives_probabilities_in_the_order_asked():
    strings, learner = ne.read_strings(LABELLED), ne.SequenceClassifier(ne.Elman(3))
    state = jax.eval_shape(learner.init, learner.encode(strings), jax.random.key(0))
    state = random_like(state, np.random.default_rng(1))
    query, labels = learner.encode_query(strings, strings)
    expected = [
        [*reference_outputs(learner.cell, state.weights, row)][-1] for row in strings.tuples
    ]
    assert jax.jit(learner.predict)(state, query) == pytest.approx(np.array(expected), abs=1e-5)
    assert labels["label"] == [*"xyz"]
    tested = ne.read_strings(LABELLED, test=LABELLED.assign(label=[*"yz"] * 5))
    accuracy = np.average(np.argmax(expected, 1) == [1, 2] * 5, weights=LABELLED["count"])
    assert 0 < learner.scores(state, None, tested)["test_accuracy"] == accuracy


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ne.LSTM(0), "units"),
        (lambda: ne.LSTM(forget_bias=np.nan), "forget_bias"),
        (lambda: ne.Window(width=1.5), "width"),
        (lambda: ne.SequencePredictor("lstm"), "cell"),
        (lambda: ne.SequencePredictor(batch_size=0), "batch_size"),
        (lambda: ne.SequencePredictor(optimiser="eve"), "optimiser"),
        (lambda: ne.SequencePredictor(optimiser=optax.adam(0.1)), "optimiser"),
        (lambda: ne.learn(ne.read_strings(["a"]), ne.SequencePredictor(dropout=1)), "dropout"),
        (lambda: ne.learn(ne.read_strings(["a"]), ne.SequenceClassifier()), "label"),
        (
            lambda: PREDICTOR.encode(ne.read_strings(LABELLED[["string"]].assign(count=10**9))),
            "counts sum",
        ),
        (lambda: PREDICTOR.encode(ne.read_strings(["a" * 400_000])), "batch_size"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(ne.InputError, match=message):
        make()
