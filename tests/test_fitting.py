"""Fitting and comparison, against closed forms."""

from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
from scipy import special, stats

import nevidence as ne
from nevidence.analysis.fitting import intervals, optimiser, search


class Coin(ne.ProportionModel):
    columns: ClassVar = ("trials",)
    chance: float = ne.parameter(0.5, low=0, high=1)
    factor: float = ne.parameter(1.0, low=0, high=1)

    def read(self, table):
        return self.read_counts(table)

    def predict(self, rows):
        return self.chance * self.factor * jnp.ones_like(rows["trials"])


class Line(ne.CurveModel):
    columns: ClassVar = ("x", "y")
    response_columns: ClassVar = ("y",)
    intercept: float = ne.parameter(0.0)
    slope: float = ne.parameter(1.0)
    shares: jax.Array = ne.parameter((0.5, 0.25, 0.25), simplex=True)

    def read(self, table):
        return {"x": table.numbers("x"), "response": table.numbers("y")}

    def predict(self, rows):
        return self.intercept + self.slope * rows["x"]


class Mixture(Line):
    def predict(self, rows):
        return self.shares[rows["x"].astype(int)]


COINS = pd.DataFrame(
    {"participant": [*"abab", "c"], "yes": [3, 40, 4, 30, 10], "trials": [10, 50, 10, 50, 10]}
)
X = np.arange(12.0)
POINTS = pd.DataFrame({"x": X, "y": 500 + 30 * X + np.random.default_rng(0).normal(0, 20, 12)})


def test_only_equal_models_share_compiled_code():
    traces = []

    class Counted(Coin):
        def predict(self, rows):
            traces.append(None)
            return super().predict(rows)

    def chance(model, table=COINS, free=("chance",)):
        return ne.fit(model, table, free, pooled=True, starts=2).estimates.chance.item()

    assert chance(Counted()) == pytest.approx(87 / 130, abs=1e-5)
    before = len(traces)
    assert chance(Counted(), COINS.assign(yes=5)) == pytest.approx(25 / 130, abs=1e-5)
    assert len(traces) == before
    assert chance(Counted(factor=0.8)) == pytest.approx(87 / 130 / 0.8, abs=1e-5)
    assert chance(Counted(), free={"chance": (0, 0.6)}) == pytest.approx(0.6, abs=1e-5)


def test_a_coin_for_each_participant():
    found = ne.fit(Coin(), COINS, ["chance"], bootstrap=2000)
    table = found.parameters.set_index("participant")
    np.testing.assert_allclose(table.estimate, [0.35, 0.7, 1], atol=1e-5)
    np.testing.assert_allclose(table.se[:2], np.sqrt([0.35 * 0.65 / 20, 0.21 / 100]), rtol=1e-3)
    assert table.flag.tolist() == ["", "", "on bound"]
    assert "on bound" in str(found)
    np.testing.assert_allclose(
        table.loc["b", ["low", "high"]].tolist(),
        stats.binom(100, 0.7).ppf([0.025, 0.975]) / 100,
        atol=0.011,
    )
    expected = stats.binom(50, 0.7).logpmf([40, 30]).sum()
    assert found.summary.iloc[1][["log_likelihood", "aic", "bic"]].tolist() == pytest.approx(
        [expected, 2 - 2 * expected, np.log(100) - 2 * expected]
    )
    np.testing.assert_allclose(found.predictions.predicted, [0.35, 0.7, 0.35, 0.7, 1], atol=1e-5)
    assert found.model("b").chance == pytest.approx(0.7, abs=1e-5)
    assert not jax.config.jax_enable_x64


def test_least_squares_and_its_cross_validation():
    found = ne.fit(
        Line(),
        POINTS,
        ["slope", "intercept"],
        method="least_squares",
        folds="x",
        starts=2,
        bootstrap=500,
    )
    line = stats.linregress(X, POINTS.y)
    np.testing.assert_allclose(found.parameters.estimate, line[:2], rtol=1e-5)
    assert found.summary.r2[0] == pytest.approx(line.rvalue**2)
    assert found.resamples[0, :, 0].std() == pytest.approx(line.stderr, rel=0.1)
    rest = stats.linregress(X[1:], POINTS.y[1:])
    misses = POINTS.y - rest.intercept - rest.slope * X
    assert found.predictions.held_out[0] == pytest.approx(
        stats.norm(0, misses[1:].std(ddof=0)).logpdf(misses[0]), abs=1e-3
    )


def test_an_exact_fit_has_converged():
    table = POINTS.assign(y=3 + 2 * X)
    found = ne.fit(Line(), table, ["slope", "intercept"], method="least_squares", starts=2)
    assert found.summary.converged.all()


def test_shares_and_discrete_values():
    table = pd.DataFrame({"x": [0, 1, 2], "y": [0.9, 0.3, -0.4]})
    found = ne.fit(Mixture(), table, {"shares": None, "sd": ne.OneOf(0.01, 0.25, 3)})
    np.testing.assert_allclose(found.parameters.estimate, [0.8, 0.2, 0, 0.25], atol=1e-4)
    assert found.parameters.flag.tolist() == ["not normal", "not normal", "on bound", ""]


def test_what_the_data_cannot_identify_is_flagged():
    found = ne.fit(Coin(), COINS, ["chance", "factor"], pooled=True)
    assert found.estimates.prod(axis=1).item() == pytest.approx(87 / 130, abs=1e-5)
    assert set(found.parameters.flag) == {"not identified"}


def test_an_unconverged_fit_is_flagged(monkeypatch):
    for module, name in (
        (search, "FIRST"),
        (optimiser, "MORE"),
        (intervals, "MORE"),
    ):
        monkeypatch.setattr(module, f"{name}_STEPS", 2)
    monkeypatch.setattr(search, "MAX_STARTS", 64)
    found = ne.fit(Line(), POINTS, ["slope", "intercept", "sd"])
    assert set(found.parameters.flag) == {"not converged"}
    assert "did not converge" in str(found)


@pytest.mark.parametrize(
    ("row", "free", "message"),
    [
        ("a,11,10", ["chance"], "line 3: the yes '11' is more than the trials"),
        ("a,-1,10", ["chance"], "line 3: the yes '-1' is below 0"),
        ("a,1.5,10", ["chance"], "line 3: .* not a whole number"),
        ("a,NA,10", ["chance"], "1 responses are missing, at 'line 3'"),
        (",1,10", ["chance"], "line 3: the participant '' is empty"),
        ("a,1,10", ["chanse"], "no parameter 'chanse'"),
        ("a,1,10", {"chance": (0, 2)}, "chance can range from 0 to 1"),
    ],
)
def test_bad_input_is_named(tmp_path, row, free, message):
    (tmp_path / "r.csv").write_text(f"participant,yes,trials\na,3,10\n{row}\n")
    with pytest.raises(ne.InputError, match=message):
        ne.fit(Coin(), tmp_path / "r.csv", free)


def test_skipped_rows_are_named():
    found = ne.fit(Coin(), COINS.assign(yes=[3, 40, None, 30, 10]), ["chance"], missing="skip")
    assert found.estimates.chance["a"] == pytest.approx(0.3, abs=1e-5)
    assert "'Row 2'" in found.notes[0]


def test_marginal_likelihoods_and_their_averages():
    def exact(a, b):
        ways = special.comb(COINS.trials, COINS.yes)
        return np.log(ways).sum() + special.betaln(a + 87, b + 43) - special.betaln(a, b)

    priors = {("one", "flat"): (1, 1), ("one", "fair"): (50, 50), ("two", "flat"): (2, 9)}
    found = {
        k: ne.marginal_likelihood(Coin(), COINS, {"chance": dist.Beta(*v)}, pooled=True)
        for k, v in priors.items()
    }
    expected = np.array([exact(*each) for each in priors.values()])
    np.testing.assert_allclose([each.log_evidence for each in found.values()], expected, atol=0.1)
    np.testing.assert_allclose(
        ne.compare(found).probability, sorted(special.softmax(expected))[::-1], atol=0.02
    )
    averaged, joint = (
        ne.compare_algorithms(found),
        special.softmax(expected + np.log([0.5, 0.5, 1])),
    )
    assert averaged.algorithms.log_bayes_factor[1] == pytest.approx(
        expected[2] - np.log(np.exp(expected[:2]).mean()), abs=0.15
    )
    assert averaged.representations.probability[1] == pytest.approx(joint[1], abs=0.02)
    fixed = ne.marginal_likelihood(Coin(), COINS, [], pooled=True)
    assert fixed.log_evidence == pytest.approx(
        stats.binom(COINS.trials, 0.5).logpmf(COINS.yes).sum()
    )


def test_marginal_likelihood_of_a_regression():
    free = {"intercept": dist.Normal(0, 1000), "slope": dist.Normal(0, 100)}
    found = ne.marginal_likelihood(Line(sd=20), POINTS, free)
    exact = stats.multivariate_normal(0 * X, 1000**2 + 100**2 * np.outer(X, X) + 400 * np.eye(12))
    assert found.log_evidence == pytest.approx(exact.logpdf(POINTS.y), abs=4 * found.se)
    assert found.se < 0.15


@pytest.mark.filterwarnings("ignore")
def test_posterior_and_leave_one_out_of_a_coin(tmp_path):
    table = pd.DataFrame({"yes": [3, 5, 4, 7, 6, 2, 5], "trials": 10})
    found = ne.sample(Coin(), table, {"chance": dist.Beta(2, 2)}, draws=1600)
    posterior = stats.beta(2 + 32, 2 + 38)
    expected = [posterior.mean(), posterior.std(), *posterior.interval(0.95)]
    np.testing.assert_allclose(found.parameters.iloc[0, 1:5].tolist(), expected, atol=0.01)
    left_out = stats.betabinom(10, 34 - table.yes, 40 - (10 - table.yes)).logpmf(table.yes)
    np.testing.assert_allclose(found.loo.pointwise, left_out, atol=0.05)
    assert found.replicates.std() == pytest.approx(stats.betabinom(10, 34, 40).std() / 10, rel=0.1)
    arviz = pytest.importorskip("arviz")
    found.to_arviz().to_netcdf(tmp_path / "posterior.nc", engine="h5netcdf")
    theirs = arviz.loo(arviz.from_netcdf(tmp_path / "posterior.nc"), pointwise=True)
    np.testing.assert_allclose(found.loo.pareto_k, theirs.pareto_k, atol=0.01)


def test_short_chains_go_on_and_then_fail():
    with pytest.raises(ne.LearningError, match="effective sample size"):
        ne.sample(Coin(), COINS, ["chance"], chains=2, draws=32)
    assert ne.sample(Coin(), COINS, ["chance"], draws=200).posterior.sizes["draw"] in (400, 800)


def test_a_hierarchy_against_quadrature():
    means = np.array([-1.0, 0.5, 2, 0.2, 1.4, -0.3])
    table = pd.DataFrame(
        [(f"p{i}", 0, mean) for i, mean in enumerate(means)], columns=["participant", "x", "y"]
    )
    found = ne.sample(
        Line(sd=0.8),
        table,
        {"intercept": dist.Normal(0, 3)},
        hierarchical=True,
        target_accept=0.97,
        draws=2000,
    )
    centre, spread = np.meshgrid(np.linspace(-5, 5, 300), np.linspace(0.005, 5, 300))
    log_density = (
        -(centre**2) / 18
        - spread**2 / 2
        + sum(stats.norm(centre, np.hypot(spread, 0.8)).logpdf(m) for m in means)
    )
    weights, got = special.softmax(log_density), found.parameters.set_index("parameter")["mean"]
    shrunk = centre + spread**2 / (spread**2 + 0.64) * (2 - centre)
    for name, value in (
        ("intercept", centre),
        ("intercept_spread", spread),
        ("intercept_each[p2]", shrunk),
    ):
        assert got[name] == pytest.approx(np.sum(weights * value), abs=0.05)


def test_fits_to_different_responses_are_not_compared():
    def beside(other):
        return ne.compare({name: ne.fit(Coin(), t, []) for name, t in (("a", table), ("b", other))})

    table = COINS.assign(item=[*"vwxyz"])
    for other in table[:4], table.assign(trials=100), table.assign(item=[*"zyxwv"]):
        with pytest.raises(ne.InputError, match="not fitted to the same responses"):
            beside(other)
    assert beside(table.assign(comment="more")).bic_weight.tolist() == [0.5, 0.5]


def test_recovery_has_the_error_rates_of_enumeration():
    models = {"fair": (Coin(), []), "any": (Coin(), ["chance"])}
    found = ne.recover(models, pd.DataFrame({"trials": [30]}), datasets=3000)
    heads = np.arange(31)
    free_wins = (
        stats.binom(30, heads / 30).logpmf(heads) - stats.binom(30, 0.5).logpmf(heads)
        > np.log(30) / 2
    )
    expected = [stats.binom(30, 0.5).pmf(heads) @ free_wins, free_wins.mean()]
    np.testing.assert_allclose(found.confusion["any"], expected, atol=0.025)
    assert found.summary.rmse[0] == pytest.approx(np.sqrt(1 / 6 / 30), rel=0.06)
    assert found.selections.converged.all()
