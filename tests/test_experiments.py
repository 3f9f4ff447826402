import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from references import sourced

import nevidence as ne

ROOT = Path(__file__).parent.parent


def test_broeker_ramscar(cli, tmp_path):
    done = cli("experiment=broeker_ramscar")
    keys = ["task", "model", "item"]
    reference = pd.read_csv(ROOT / "experiments/broeker_ramscar.csv", index_col=keys)
    ours = pd.read_csv(tmp_path / "out/predictions.csv", index_col=keys)
    assert len(ours) == len(reference) == 280
    gap = (ours.prediction[reference.index] - reference.prediction).abs()
    assert (gap <= reference.tolerance).all()
    assert done.stdout.count("the claim holds") == 3
    assert len(list(tmp_path.glob("out/hsu_griffiths_?.p[nd][gf]"))) == 6
    results = pd.read_csv(tmp_path / "out/results.csv")
    assert list(results) == ["quantity", "value", "reference", "source"]
    assert results.source.str.startswith("our second calculation", na=False).all()


def experiment(name):
    return runpy.run_path(str(ROOT / f"experiments/{name}.py"))


def test_grammar_induction_counts_failures_and_names_what_it_cannot_run(monkeypatch):
    def fail(*arguments, **options):
        raise ne.LearningError("no grammar")

    monkeypatch.setattr(ne, "learn", fail)
    report = experiment("grammar_induction")["run"](size=1)
    values, tables = sourced(report).value, report.tables
    assert values.languages_failed == values.languages > values.languages_learned == 0
    named = sorted([*tables["languages"].language, *tables["not_run"].language])
    assert named == [*ne.language_names(every=True)]
    assert all(name in str(report) for name in named)


def test_verdicts_within_sampling_error():
    """At .95, 1.96 standard errors are .0096 for 2,000 draws and .030 for 200 tests."""
    rows = [(1, 0.94, 1), (1, 0.941, 1), (1, 1, 0.975), (1, 1, np.nan), (0.949, 1, 1)]
    table = pd.DataFrame(rows, columns=["top_f", "total_precision", "longer_recall"])
    found = experiment("grammar_induction")["verdicts"](table.assign(error=""))
    assert [*found.learned] == [False, False, True, True, False]
    assert [*found.near_bar] == [False, True, True, False, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("iterated_learning", {"chains": 2000}),
        ("regularisation", {"chains": 100}),
        ("word_segmentation", {"unigram_sweeps": 20, "bigram_sweeps": 20, "listeners": 1}),
    ],
)
def test_references_have_sources(name, settings, data):
    assert sourced(experiment(name)["run"](data, **settings)).reference.notna().any()


@pytest.mark.slow
def test_bayesian_regression_reads_bigrams():
    """Its posterior mean lies near the mode, which a different algorithm finds."""
    parts = ne.hsu_griffiths(3), ne.GrammaticalityFirst()
    sampled = ne.simulate(*parts, ne.BayesianLogisticRegression(), ne.MinMax())
    mode = ne.simulate(*parts, ne.LogisticRegression(), ne.MinMax())
    assert abs(sampled.prediction - mode.prediction).max() < 0.05
    assert sampled.r_hat <= 1.01
    assert sampled.divergences == 0
