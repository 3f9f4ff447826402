"""Overhypotheses, against quadrature. Every run has one shape, so the sampler compiles once."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import sourced
from scipy.special import betaln

import nevidence as ne
from nevidence.learners.bayesian import diagnostics

ROOT = Path(__file__).parent.parent
SIZES = {"chains": 2, "warmup": 300, "draws": 1200}
TABLE = pd.DataFrame(
    [
        ("", "x", 3, "p", "p", "p", "p"),
        ("", "y", 2, "q", "p", "", "p"),
        ("", "y", 1, "q", "q", "q", "p"),
        ("one", "", "", "p", "q", "", "p"),
        ("other", "", "", "q", "p", "", "p"),
    ],
    columns=["object", "category", "count", "a", "b", "c", "d"],
)


def quadrature(counts):
    """For two values: the mean of alpha, and each category's chance of the first."""
    alpha, beta = np.meshgrid(np.arange(0.01, 20, 0.02), np.arange(0.005, 1, 0.01))
    p, q = alpha * beta, alpha * (1 - beta)
    weights = np.exp(sum(betaln(p + m, q + n) - betaln(p, q) for m, n in counts) - alpha)
    chances = [np.average((p + m) / (alpha + m + n), weights=weights) for m, n in [*counts, (0, 0)]]
    return np.average(alpha, weights=weights), np.array(chances)


def test_against_quadrature_and_unconverged_chains_are_an_error(monkeypatch):
    objects = ne.read_objects(TABLE, values={"d": 10})
    learned = ne.learn(objects, ne.Overhypotheses(**SIZES))
    counts = [(3, 0), (0, 3)], [(3, 0), (2, 1)], [(3, 0), (0, 1)]
    alphas, chances = zip(*map(quadrature, counts), strict=True)
    tables = learned.tables()
    np.testing.assert_allclose(tables["overhypotheses"]["concentration"][:3], alphas, 0.1)
    first = tables["values"].query("value == 'p' and feature != 'd'")["probability"]
    np.testing.assert_allclose(first, np.ravel(chances), atol=0.02)
    one, other = chances[0] * (1 - chances[1]), (1 - chances[0]) * chances[1]
    choices = learned.predict(["one", "other"]).isel(seed=0)
    np.testing.assert_allclose(choices.sel(object="one"), one / (one + other), atol=0.03)
    np.testing.assert_allclose(tables["tested"]["choice"], np.ravel(choices), 1e-5)
    assert learned.results["r_hat"].item() <= diagnostics.MAX_R_HAT
    with pytest.raises(ne.InputError, match="no object 'third'"):
        learned.predict(["one", "third"])

    monkeypatch.setattr(diagnostics, "MIN_ESS", 10**6)
    with pytest.raises(ne.LearningError, match="effective sample size"):
        ne.learn(objects, ne.Overhypotheses(**SIZES))


def test_the_shape_bias(data):
    report = runpy.run_path(str(ROOT / "experiments/shape_bias.py"))["run"](data, **SIZES)
    found = sourced(report)["value"]
    assert found["shape_choice_trained"] > found["shape_choice_new"] > 0.5
    assert found["shape_choice_untrained"] == pytest.approx(1 / 3, abs=0.04)
    alpha = np.arange(0.01, 30, 0.02)  # Four categories, each of two values that no other has.
    mean = np.average(alpha, weights=np.exp(-alpha) * (alpha / (alpha + 1)) ** 4)
    assert found["texture_concentration"] == pytest.approx(mean, rel=0.06)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("category\nx", {}, "no column of features"),
        ("category,a\n,p", {}, "1 to 2,000 categories, not 0"),
        ("category,a\nx,p\ny,", {}, "line 3: this object has no value"),
        ("category,a\nx,", {}, "'a' has 0 values"),
        ("category,a\nx,red\nx,Red", {}, "line 3: the a 'Red' is spelled in another way"),
        ("category,a,object\nx,p,o\nx,q,o", {}, "line 3: the object 'o' has other features"),
        ("category,a,count\nx,p,-1", {}, "line 2: the count '-1' is below 0"),
        ("category,a\nx,p\nx,q", {"values": 1}, "from 2 to 1,000"),
        ("category,a\nx,p", {"values": {"b": 2}}, "no feature 'b'"),
        ("category,a\nx,p", {"features": ["b"]}, "missing column 'b'"),
    ],
)
def test_faulty_objects_are_refused(tmp_path, text, options, message):
    (path := tmp_path / "objects.csv").write_text(text, "utf-8")
    with pytest.raises(ne.InputError, match=message):
        ne.read_objects(path, **options)


CELLS = st.sampled_from(["", "a", "b", "1", "2", "0,5", "?", "a/b"])


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4))
def test_any_table_is_counted_or_refused(rows):
    try:
        objects = ne.read_objects(pd.DataFrame(rows, columns=["category", "a", "b"]))
    except ne.InputError:
        return
    seen = [cell for row in rows if row[0] not in "?" for cell in row[1:] if cell not in "?"]
    assert objects.counts.sum() == len(seen)
