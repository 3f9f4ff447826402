"""Optima, intervals, priors and groups of participants, against brute force."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import integrate, optimize, special, stats
from test_fitting import POINTS, Coin, Line, X

import nevidence as ne
from nevidence.analysis.fitting import search
from nevidence.analysis.fitting.study import Study

DESIGN = ne.hsu_griffiths(1)
YES = np.array([71, 63, 10, 33, 77, 17, 90, 29, 17, 90, 46, 10])  # Simulated.
JUDGED = pd.DataFrame({"item": [item.name for item in DESIGN.items], "yes": YES, "trials": 100})


class Wave(Line):
    """Its frequency has an optimum every 0.6 or so."""

    frequency: float = ne.parameter(0.5, low=0, high=3)

    def predict(self, rows):
        return jnp.sin(self.frequency * rows["x"])


class Shares(ne.ResponseModel):
    columns: ClassVar = ("response",)
    response_columns: ClassVar = columns
    shares: jax.Array = ne.parameter((0.5, 0.25, 0.25), simplex=True)

    def read(self, table):
        return {"response": table.numbers("response").astype(int)}

    def log_likelihood(self, rows):
        return jnp.log(self.shares[rows["response"]])

    predict = simulate = log_likelihood


def test_the_best_of_many_optima_is_reached_repeatedly(monkeypatch):
    table = pd.DataFrame({"x": X, "y": np.sin(2.3 * X)})
    for seed in range(5):
        found = ne.fit(Wave(sd=1), table, ["frequency"], starts=2, seed=seed)
        assert found.estimates.frequency.item() == pytest.approx(2.3, abs=1e-4)
        assert found.summary.converged.item()
        assert 3 <= found.summary.reached.item() < found.summary.starts.item()
    monkeypatch.setattr(search, "REPEATS", 10_000)
    assert ne.fit(Wave(sd=1), table, ["frequency"]).parameters.flag.item() == "not converged"


def binomial_interval(yes, trials):
    def excess(p):
        return stats.binom.logpmf(yes, trials, [yes / trials, p]) @ [1, -1] - 1.920729

    ends = (1e-12, yes / trials), (yes / trials, 1 - 1e-12)
    return [optimize.brentq(excess, *each) if each[0] < each[1] else 1 for each in ends]


def test_intervals_are_those_of_the_likelihood_ratio():
    coins = pd.DataFrame({"participant": [*"abc"], "yes": [1, 70, 10], "trials": [20, 100, 10]})
    found = ne.fit(Coin(), coins, ["chance"]).parameters
    expected = [*map(binomial_interval, coins.yes, coins.trials)]
    np.testing.assert_allclose(found[["low", "high"]], expected, atol=2e-3)
    assert found.flag.tolist() == ["not normal", "", "on bound"]
    shares = ne.fit(Shares(), pd.DataFrame({"response": [0] * 3 + [1] * 20 + [2] * 7}), ["shares"])
    expected = [binomial_interval(count, 30) for count in (3, 20, 7)]
    np.testing.assert_allclose(shares.parameters[["low", "high"]], expected, atol=2e-3)


def test_a_regressions_intervals_are_students():
    line, found = (
        stats.linregress(X, POINTS.y),
        ne.fit(Line(), POINTS, ["slope", "intercept"]),
    )
    low, high = found.parameters[["low", "high"]].values.T
    half = stats.t(10).ppf(0.975) * np.array([line.stderr, line.intercept_stderr])
    np.testing.assert_allclose((high - low)[:2] / 2, half, rtol=0.015)
    np.testing.assert_allclose(found.parameters.se[:2], half / stats.t(10).ppf(0.975), rtol=1e-3)
    squares = np.sum((POINTS.y - line.intercept - line.slope * X) ** 2)
    exact = np.sqrt(squares / stats.chi2(10).ppf([0.975, 0.025]))
    np.testing.assert_allclose([low[2], high[2]], exact, rtol=1e-4)


def test_refits_and_evidence_agree_with_a_grid():
    representation, rates = ne.GrammaticalityFirst(), np.geomspace(0.004, 0.9, 400)
    model = ne.Judgements(DESIGN, representation, ne.DeltaRule(), seeds=32)
    with jax.enable_x64(True):
        grid = ne.simulate(DESIGN, representation, ne.DeltaRule(rates), seeds=32).prediction.values
    lapses = np.linspace(0.005, 0.5, 100)[:, None, None]
    chances = lapses / 2 + (1 - lapses) * grid

    def log_likelihood(yes):
        return np.log(chances) @ yes + np.log1p(-chances) @ (100 - yes)

    found = ne.fit(model, JUDGED, {"rate": (0, 0.9), "lapse": None}, bootstrap=300)
    assert "A yes stands for the label 'grammatical'." in str(found)
    drawn = np.random.default_rng(0).binomial(100, np.tile(found.predictions.predicted, (300, 1)))
    best = [rates[log_likelihood(yes).max(0).argmax()] for yes in drawn]
    assert np.mean(abs(found.resamples[0, :, 0] / best - 1) < 0.03) > 0.98
    assert np.mean(np.array(best) > 0.05) > 0.01  # Some have another mode than the data.

    priors = {"rate": dist.Beta(1, 9), "lapse": dist.Normal(0.1, 0.2)}
    evidence = ne.marginal_likelihood(model, JUDGED, priors)
    lapse = stats.truncnorm(-0.5, 4.5, 0.1, 0.2).pdf(lapses[:, 0])
    joint = np.exp(log_likelihood(YES) + np.log(special.comb(100, YES)).sum())
    total = integrate.trapezoid(joint * lapse * stats.beta(1, 9).pdf(rates), rates)
    exact = np.log(integrate.trapezoid(total, lapses.ravel()))
    assert evidence.log_evidence == pytest.approx(exact, abs=0.15)
    assert evidence.priors["lapse"] == "Normal(loc=0.1, scale=0.2) truncated to (0, 1)"


def test_the_default_prior_is_not_set_by_the_representation_or_the_class():
    class Mine(ne.DeltaRule):
        pass

    stated = [
        Study(ne.Judgements(DESIGN, reads, learner, seeds=32), JUDGED, ["rate"]).space.priors
        for reads, learner in [
            (ne.GrammaticalityFirst(), ne.DeltaRule()),
            (ne.SentenceFirst(), Mine()),
        ]
    ]
    assert stated == [{"rate": "Normal(loc=0, scale=1) truncated to (0, inf)"}] * 2


def simulated_choices():
    random, rows = np.random.default_rng(0), []
    for person in range(6):
        weights = np.zeros((2, 2))
        for cue in random.integers(2, size=25 + person):
            outcome, chances = cue ^ (random.random() < 0.1), special.softmax(3 * weights[cue])
            choice = random.choice(2, p=chances)
            rows.append(
                (
                    f"p{person}",
                    "gh"[person // 4],
                    "ab"[cue],
                    "XY"[outcome],
                    "XY"[choice],
                    np.log(chances[choice]),
                )
            )
            weights[cue] += 0.1 * (np.eye(2)[outcome] - weights[cue])
    return pd.DataFrame(
        rows, columns=["participant", "group", "cues", "outcomes", "choice", "exact"]
    )


def test_learning_follows_the_participant_however_rows_are_grouped():
    table, model = simulated_choices(), ne.Choices(ne.DeltaRule(0.1))
    table["half"] = table.groupby("participant").cumcount() // 16
    table.loc[table.index % 3 == 0, ["choice", "exact"]] = None
    for by in "group", "half":
        found = ne.fit(model, table, [], by=by, missing="skip")
        np.testing.assert_allclose(found.summary.log_likelihood, table.groupby(by).exact.sum())
        assert found.predictions.exact.astype(float).tolist() == pytest.approx(
            table.exact.dropna().tolist()
        )
    renamed = table.rename(columns={"participant": "subjID"})
    found = ne.fit(model, renamed, [], by="group", missing="skip").summary
    np.testing.assert_allclose(found.log_likelihood, table.groupby("group").exact.sum())
    renumbered = table.replace({"participant": {"p4": "p0", "p5": "p1"}})
    with pytest.raises(ne.InputError, match="'p0' occurs apart under several values of group"):
        ne.fit(model, renumbered, [], by="group", missing="skip")


def test_a_column_that_may_not_name_people_does_not_restart_learning():
    table, model = simulated_choices(), ne.Choices(ne.DeltaRule(0.1))
    table["subject"] = table.cues.map({"a": "cat", "b": "dog"})
    found = ne.fit(model, table, [], pooled=True).summary.log_likelihood
    np.testing.assert_allclose(found, table.exact.sum())
    for unclear in table.drop(columns="participant"), table.rename(columns={"participant": "pid"}):
        with pytest.raises(ne.InputError, match="tells people apart"):
            ne.fit(model, unclear, [])


@pytest.mark.parametrize("from_errors", [0, 1e-12], ids=["closed form", "loop"])
def test_memory_decays_in_a_trial_without_a_choice(from_errors):
    columns = {"subjID": [*"pppqq"], "stimulus": [*"abaab"], "correct_action": [*"jkjjk"]}
    table = pd.DataFrame(columns).assign(choice=["j", None, "j", "j", "k"])
    model = ne.FeedbackLearning(0, 0, 1, 0.5, 0, 3, 4, from_errors)
    found = ne.fit(model, table, [], by="subjID", missing="skip").predictions.predicted
    np.testing.assert_allclose(found, [0.5, special.expit(4 * 0.25), 0.5, 0.5])


TRIALS = pd.DataFrame({"cues": [*"aba"], "outcomes": ["x", "y", "NA"], "choice": [*"xyx"]})


@pytest.mark.parametrize(
    ("model", "table", "message"),
    [
        (Coin(), pd.DataFrame({"response": [1], "trials": 20}), "beside a single response"),
        (Coin(), pd.DataFrame({"proportion": [0.7], "trials": 1}), "no share of"),
        (Coin(), pd.DataFrame({"yes": [7], "proportion": 0.3, "trials": 10}), "no share of"),
        (ne.Choices(ne.DeltaRule([0.1, 0.2])), TRIALS, "rate must be one number"),
        (ne.Choices(ne.DeltaRule()), TRIALS.assign(trial=[1, 3, 2]), "'2' follows a later one"),
    ],
)
def test_slips_that_would_give_a_plausible_fit(model, table, message):
    with pytest.raises(ne.InputError, match=message):
        ne.fit(model, table, [])


def test_a_missing_outcome_is_a_test_trial():
    found = ne.fit(ne.Choices(ne.DeltaRule(0.1)), TRIALS, []).predictions.predicted
    np.testing.assert_allclose(found, [0.5, 0.5, special.expit(0.3)])


@pytest.mark.parametrize(
    ("learner", "name"), [(ne.PearceHall(), "rate"), (ne.LogisticRegression(), "prior_scale")]
)
def test_a_gradient_that_would_fill_the_memory_is_refused(learner, name):
    items = [f"i{i}" for i in range(8000)]
    design = pd.DataFrame({"item": items, "sentence": items, "label": ["yes", "no"] * 4000})
    model = ne.Judgements(ne.read_design(design.assign(count=1)), ne.SentenceFirst(), learner)
    with pytest.raises(ne.InputError, match="a gradient would keep"):
        ne.fit(model, pd.DataFrame({"item": items, "response": 1}), [name])
