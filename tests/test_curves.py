import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import sourced

import nevidence as ne

EXPERIMENTS = Path(__file__).parent.parent / "experiments"


def run(name, *arguments, **settings):
    report = runpy.run_path(str(EXPERIMENTS / f"{name}.py"))["run"](*arguments, **settings)
    return report, sourced(report)


def test_curves_are_their_equations():
    x = np.array([0, 1, 7.5])
    power = ne.PowerCurve(asymptote=2, scale=-3, exponent=0.4, rate=0.2, offset=1.5)
    np.testing.assert_allclose(power(x), 2 - 3 * (1.5 + 0.2 * x) ** -0.4, rtol=1e-5)
    np.testing.assert_allclose(
        ne.ExponentialCurve(2, 3, 0.4)(x), 2 + 3 / np.exp(0.4 * x), rtol=1e-5
    )


@pytest.mark.parametrize(
    ("days", "message"),
    [([1, 0], "Row 1: the Day '0' makes a power curve"), ([1, -2], "the Day '-2' is below 0")],
)
def test_names_an_impossible_time(days, message):
    model = ne.PowerCurve(offset=0, x="Day", y="Score")
    with pytest.raises(ne.InputError, match=message):
        ne.fit(model, pd.DataFrame({"Day": days, "Score": 1}), ["scale"])


def test_suggests_a_rate_in_the_tables_units():
    with pytest.raises(ne.InputError, match=r"flat by x = 1000\. Start from a rate near 1e-05"):
        ne.fit(ne.ExponentialCurve(), pd.DataFrame({"x": [0, 1e3, 1e5, 1e6], "y": 1}), ["rate"])


def test_law_of_practice(data):
    report, results = run("law_of_practice", data)
    theirs = pd.read_csv(data / "palmeri1997_practice/scipy_fits.csv", index_col="pattern")
    ours = report.tables["rmsd"].astype({"pattern": int}).set_index("pattern").loc[theirs.index]
    np.testing.assert_allclose(ours, theirs[["power_rmsd", "exp_rmsd"]], rtol=1e-5)
    assert results["value"]["exponential_wins"] == 25
    averages = report.tables["averages"]
    assert [*(averages["power"] < averages["exponential"]).iloc[[0, -1]]] == [False, True]


def test_forgetting(data):
    report, results = run("forgetting", data)
    assert results["value"]["carpenter_rmsd"] == pytest.approx(0.0262, abs=5e-5)
    published = ["carpenter_scale", "carpenter_rate", "carpenter_exponent"]
    assert [*results["value"][published].round(2)] == [0.95, 0.13, 0.58]
    rest = results.drop(published)
    np.testing.assert_allclose(rest["value"], rest["reference"], rtol=3e-3)
    assert report.tables["summary"]["converged"].all()


def test_occams_razor():
    report, results = run("occams_razor", tosses=6, heads=4)
    values = results["value"]
    assert values["mle_three_heads"] == pytest.approx(1, abs=1e-5)
    assert values["map_three_heads"] == pytest.approx(0.8, abs=1e-4)
    assert values["unknown_bias_best_log_likelihood"] > values["fair_log_evidence"]
    assert values["bayes_factor_for_fair"] == pytest.approx(15 / 64 * 7, rel=0.06)
    evidence = report.tables["evidence"]
    np.testing.assert_allclose(evidence["log_evidence"], evidence["exact"], atol=0.1)
