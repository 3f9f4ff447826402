from pathlib import Path

import pandas as pd
import pytest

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
    assert list(pd.read_csv(tmp_path / "out/results.csv")) == ["quantity", "value", "reference"]


@pytest.mark.slow
def test_bayesian_regression_reads_bigrams():
    """Its posterior mean lies near the mode, which a different algorithm finds."""
    parts = ne.hsu_griffiths(3), ne.GrammaticalityFirst()
    sampled = ne.simulate(*parts, ne.BayesianLogisticRegression(), ne.MinMax())
    mode = ne.simulate(*parts, ne.LogisticRegression(), ne.MinMax())
    assert abs(sampled.prediction - mode.prediction).max() < 0.05
    assert sampled.r_hat <= 1.01
    assert sampled.divergences == 0
