"""Chains of learners, against enumeration, closed forms and NumPy written afresh."""

import itertools
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import betabinom, binom

import nevidence as ne
from nevidence.draws import threefry
from nevidence.report.iterated import iterated_report
from nevidence.tasks.hypotheses import read_hypotheses
from nevidence.tasks.starts import read_function, read_tallies

ROOT = Path(__file__).parent.parent
CHANCES = np.array([[0.7, 0.2, 0.1], [0.2, 0.8, 0], [0.2, 0.8, 0], [0.1, 0.1, 0.8], [0.4, 0, 0.6]])
PRIOR = np.array([0.4, 0.2, 0.2, 0.15, 0.05])
TABLE = pd.DataFrame(
    [(f"h{h}", "abc"[s], CHANCES[h, s], PRIOR[h]) for h, s in np.argwhere(CHANCES)],
    columns=["hypothesis", "signal", "probability", "prior"],
)
LINE = pd.DataFrame({"x": [0, 0.5, 1], "y": [1, 0.5, 0]})
DESIGN = ne.read_design(
    pd.DataFrame(
        [("a", "p q", "yes", 3), ("b", "q r", "no", 1), ("c", "p r", "", 0)],
        columns=["item", "sentence", "label", "count"],
    )
)
WORDS = ne.SentenceFirst(interaction=False, constants=0)


@pytest.mark.parametrize(("bottleneck", "maximise"), [(3, False), (9, True)])
def test_hypotheses_follow_the_enumerated_chain(bottleneck, maximise):
    data = np.array([*itertools.product(range(3), repeat=bottleneck)])
    likelihood = CHANCES[:, data].prod(2)
    joint = likelihood * PRIOR[:, None]
    joint = np.isclose(joint, joint.max(0), atol=0) if maximise else joint
    matrix = likelihood @ (joint / joint.sum(0)).T
    parts = read_hypotheses(TABLE, start="h4"), ne.FiniteHypotheses(noise=0)
    options = {"bottleneck": bottleneck, "maximise": maximise, "generations": 5}
    exact = ne.transmission(*parts, **options)
    np.testing.assert_allclose(exact["transition"], matrix, atol=1e-12)
    np.testing.assert_allclose(exact["stationary"], np.linalg.matrix_power(matrix, 9999)[0])
    assert maximise or np.allclose(exact["stationary"], PRIOR)
    assert exact["rate"] == pytest.approx(np.sort(abs(np.linalg.eigvals(matrix)))[-2])
    found = ne.iterate(*parts, chains=40_000, **options)
    assert abs(found["share"] - exact["share"]).max() < 0.01  # Four standard errors.
    assert "stationary" in iterated_report(found, exact).tables["final"]


def test_posterior_and_languages_that_never_meet():
    task = read_hypotheses(TABLE, observed=["a", "c", "c"])
    learned = ne.learn(task, ne.FiniteHypotheses(noise=0))
    joint = PRIOR * CHANCES[:, 0] * CHANCES[:, 2] ** 2
    posterior = learned.tables()["posterior"].sort_values("hypothesis")["posterior"]
    np.testing.assert_allclose(posterior, joint / joint.sum(), atol=1e-6)
    apart = pd.DataFrame({"hypothesis": ["x", "y"], "signal": ["a", "b"]})
    exact = ne.transmission(read_hypotheses(apart, ["b"]), ne.FiniteHypotheses(noise=0))
    assert not exact["unique"]
    np.testing.assert_allclose(exact["stationary"], [0, 1])
    with pytest.raises(ne.InputError, match="No hypothesis can produce"):
        ne.iterate(read_hypotheses(apart, ["a", "b"]), ne.FiniteHypotheses(noise=0))


def test_tallies_sweep_and_chains_do_not_depend_on_their_number():
    task, counts, learner = read_tallies([5, 2]), np.arange(11), ne.BetaBinomial([0.5, 4])
    exact = ne.transmission(task, learner)
    for alpha in 0.5, 4:
        one = exact.sel(alpha=alpha)
        np.testing.assert_allclose(one["stationary"], betabinom.pmf(counts, 10, *[alpha / 2] * 2))
        assert one["rate"] == pytest.approx(10 / (10 + alpha))
    many = ne.iterate(task, learner, chains=40_000, keep=9000)
    assert abs(many["share"] - exact["share"]).max() < 0.01
    few = ne.iterate(task, ne.BetaBinomial(4), chains=8500, keep=9000)
    np.testing.assert_array_equal(few["history"], many["history"][1, :8500])
    best = ne.transmission(task, ne.BetaBinomial(1), maximise=True)["transition"]
    np.testing.assert_allclose(best[3], binom.pmf(counts, 10, 3.5 / 11))


def test_the_generator_is_jax_s():
    words = threefry((jnp.uint32(0), jnp.uint32(7)), jnp.uint32(0), jnp.uint32(9))
    expected = jax.random.fold_in(jax.random.key(7, impl="threefry2x32"), 9)
    np.testing.assert_array_equal(words, jax.random.key_data(expected))


class Plain(ne.DeltaRule):
    """It declares no linear rule, so it takes the general path."""


class Restless(ne.DeltaRule):
    def start(self, num_cues, num_outcomes, key):
        return jax.random.uniform(key, (num_cues, num_outcomes))


def test_delta_rule_against_enumeration():
    cues, labels = np.array([[1, 1, 0], [0, 1, 1], [1, 0, 1]]), np.eye(2)
    mean = np.zeros(3)
    for items in itertools.product([0, 1], repeat=3):
        weights = np.zeros((3, 2))
        for item in items:
            weights += 0.25 * np.outer(cues[item], labels[item] - cues[item] @ weights)
        support = np.maximum(cues @ weights, 0)
        mean += np.prod(np.array([0.75, 0.25])[[*items]]) * support[:, 0] / support.sum(1)
    options = {"bottleneck": 3, "generations": 2, "chains": 10_000, "keep": 10_000}
    quick, plain = (ne.iterate(DESIGN, k(0.25), WORDS, **options) for k in (ne.DeltaRule, Plain))
    np.testing.assert_allclose(quick["mean"][1], mean, atol=0.015)
    np.testing.assert_allclose(quick["history"], plain["history"], atol=1e-5)
    np.testing.assert_allclose(quick["sd"], quick["history"].astype(float).std("chain"), atol=1e-5)


def test_each_learner_has_a_start_of_its_own():
    found = ne.iterate(read_function(LINE), Restless(0), generations=2, keep=1000)
    first, second = found["history"][:, 1:, 0].to_numpy().T
    assert first.std() == pytest.approx(12**-0.5, abs=0.02)
    assert abs(np.corrcoef(first, second)[0, 1]) < 0.12


def test_a_batch_learner_on_a_design_converges_to_its_prior():
    found = ne.iterate(DESIGN, ne.BetaBinomial(2), WORDS, bottleneck=2, generations=8, chains=2000)
    np.testing.assert_allclose(found["mean"][-1], 0.5, atol=0.03)
    np.testing.assert_allclose(found["sd"][-1], 12**-0.5, atol=0.02)


class General(ne.BayesianLinearRegression):
    """A subclass takes the general path."""


@pytest.mark.parametrize("kind", [ne.BayesianLinearRegression, General])
def test_regression_converges_to_its_prior(kind):
    learner = kind({"x": 1, "*": 0}, prior_scale=0.5, noise_variance=0.25)
    found = ne.iterate(read_function(LINE), learner, bottleneck=2, generations=40, chains=10_000)
    np.testing.assert_allclose(found["mean"][-1], LINE["x"], atol=0.03)
    np.testing.assert_allclose(found["sd"][-1], 0.5 * np.hypot(1, LINE["x"]), atol=0.02)
    inputs = np.column_stack([LINE["x"], np.ones(3)])
    means = [
        np.linalg.solve(x.T @ x + np.eye(2), x.T @ (1 - x[:, 0]) + [1, 0])
        for x in inputs[[*itertools.product(range(3), repeat=2)], :]
    ]
    np.testing.assert_allclose(found["mean"][1], inputs @ np.mean(means, 0), atol=0.03)


class Stuck(ne.BetaBinomial):
    def draw(self, state, key):
        return state

    def diagnose(self, state):
        return super().diagnose(state)._replace(failure="it is stuck")


def test_failures_are_errors():
    with pytest.raises(ne.LearningError, match="for 6 of 6 learners: it is stuck"):
        ne.iterate(DESIGN, Stuck(), WORDS, chains=3, generations=2)
    with pytest.raises(ne.LearningError, match="largest safe rate is 1"):
        ne.iterate(read_function(LINE), ne.DeltaRule(1.5))
    with pytest.raises(ne.LearningError, match="no finite prediction in generation 1"):
        ne.iterate(read_function(LINE), Restless(1e9), generations=2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ne.iterate(read_tallies(11), ne.BetaBinomial()), "exceeds the bottleneck"),
        (lambda: ne.iterate(read_tallies(1), ne.DeltaRule()), "instance of BetaBinomial"),
        (lambda: ne.iterate(DESIGN, ne.DeltaRule()), "needs a nevidence.Representation"),
        (lambda: ne.iterate(read_function(LINE), ne.BetaBinomial()), "predicts probabilities"),
        (lambda: read_hypotheses(TABLE[1:]), "do not sum to 1"),
        (lambda: read_hypotheses(TABLE.assign(prior=range(1, 13))), "Row 1: the prior '2' differs"),
        (lambda: read_hypotheses(TABLE, ["d"]), "'d' is unknown"),
        (lambda: read_hypotheses(TABLE.assign(priors=1)), "unknown column 'priors'"),
        (
            lambda: ne.transmission(read_hypotheses(TABLE), ne.FiniteHypotheses(), bottleneck=9999),
            "too many for an exact chain",
        ),
    ],
)
def test_refusals(call, message):
    with pytest.raises(ne.InputError, match=message):
        call()


@given(st.lists(st.tuples(*[st.sampled_from(["a", "1", "0", "0.5", "", "-1", "1e400"])] * 5)))
def test_any_table_is_read_or_refused(rows):
    table = pd.DataFrame(rows, columns=["hypothesis", "meaning", "signal", "probability", "prior"])
    for reader in (
        lambda: read_hypotheses(table).probabilities.sum(2) * read_hypotheses(table).prior.sum(),
        lambda: np.isfinite(read_function(table, ["prior"], "signal").inputs),
        lambda: read_tallies([row[0] for row in rows]).counts >= 0,
    ):
        try:
            ones = reader()
        except ne.InputError:
            continue
        np.testing.assert_allclose(ones, 1)


def test_frequencies_are_beta_binomial():
    seen, produced = np.array([0, 3, 8.0]), np.array([0, 6, 2.0])
    rows = {"seen": seen, "shown": np.full(3, 8.0), "response": produced, "trials": np.full(3, 6.0)}
    with jax.enable_x64(True):
        for alpha in 0.1, 3e4:
            found = jax.jit(ne.Frequencies.log_likelihood)(
                ne.Frequencies(ne.BetaBinomial(alpha)), rows
            )
            expected = betabinom.logpmf(produced, 6, seen + alpha / 2, 8 - seen + alpha / 2)
            np.testing.assert_allclose(found, expected, atol=1e-8)


def test_marbles(data):
    table = pd.read_csv(data / "regularisation_marbles/marbles.csv")
    table = table[table["condition"].isin(["marbles1", "marbles6"])]
    fit = ne.fit(ne.Frequencies(), table, ["alpha"], by="condition", starts=2)
    np.testing.assert_allclose(fit.estimates.to_numpy().ravel(), [1.5533, 1.2083], atol=1e-4)
    np.testing.assert_allclose(fit.summary["log_likelihood"], [-313.428, -923.381], atol=1e-3)


def test_maximisers_exaggerate_the_experiment_s_prior():
    experiment = runpy.run_path(str(ROOT / "experiments/iterated_learning.py"))
    parts = experiment["languages"](), ne.FiniteHypotheses(noise=0.2)
    ends = [
        experiment["favoured"](ne.transmission(*parts, bottleneck=2, maximise=maximise))[-1]
        for maximise in (False, True)
    ]
    assert ends[0] == pytest.approx(0.5, abs=1e-3)
    assert ends[1] > 0.7
