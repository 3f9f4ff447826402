import os
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest

import nevidence as ne
from nevidence.analysis.choices import Choice, parse_choice
from nevidence.analysis.variance import variance_shares
from nevidence.engine import cases

DESIGN = ne.hsu_griffiths(2)
CONDITIONS = {
    "a": {"learner.rate": 0.2},
    "b": {"representation": ne.GrammaticalityFirst(), "learner.rate": 0.03},
}


def made_up(effect, **choices):
    axes = [Choice(name, kind, labels, []) for name, (kind, labels) in choices.items()]
    errors = np.where(np.isnan(effect), "no", "")
    return ne.Multiverse(
        ("a", "b"),
        axes,
        effect,
        0 * effect,
        0 * effect,
        errors,
        32,
        np.arange(effect.size).reshape(effect.shape),
        errors,
    )


def test_variance_of_the_ishigami_function():
    """Its split is known in closed form."""
    x, y, z = np.meshgrid(*[(np.arange(100) + 0.5) / 100 * 2 * np.pi - np.pi] * 3, indexing="ij")
    shares = variance_shares(np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x))
    expected = np.zeros((2, 2, 2))
    expected[1, 0, 0] = (1 + 0.1 * np.pi**4 / 5) ** 2 / 2
    expected[0, 1, 0] = 49 / 8
    expected[1, 0, 1] = 0.01 * np.pi**8 * 8 / 225
    np.testing.assert_allclose(shares, expected / expected.sum(), atol=1e-3)


def test_totals_by_kind_leave_out_an_option_that_fails():
    a, b, c = np.meshgrid([-1.0, 1], [-1, 1, np.nan], [-1, 1], indexing="ij")
    kinds = {
        "a": ("algorithm", [0, 1]),
        "b": ("parameters", [0, 1, 2]),
        "c": ("parameters", [0, 1]),
    }
    found = made_up(a + 2 * b * c + 3 * a * c, **kinds)
    totals = found.variance_by_kind.set_index("kind") * 14
    np.testing.assert_allclose(totals.loc[["algorithm", "parameters"]], [[1, 10], [4, 13]])
    assert found.variance.source[0] == "a × c"
    assert found.left_out == ["b = 2"]
    assert found.share_supporting == (found.effect > 0).sum() / 8


def test_smallest_reversals():
    rates, switch = np.meshgrid([0.2, 0.4, 0.1, 0.3, 0.5], [0, 1], indexing="ij")
    effect = 0.35 - rates - 0.1 * switch
    found = made_up(
        effect, rate=("parameters", rates[:, 0].tolist()), switch=("task", ["off", "on"])
    )
    assert found.reversals.specification.tolist() == ["rate = 0.4", "rate = 0.3; switch = on"]


def test_each_effect_is_that_of_two_simulations_and_shared_work_is_done_once(monkeypatch):
    calls, real = [], cases.estimate
    monkeypatch.setattr(cases, "estimate", lambda *given: calls.append(given) or real(*given))
    choices = {
        "a.learner.rate": [0.2, 0.1, 0.9],
        "representation.start_event": [False, True],
        "readout": [ne.MinMax(), ne.Logistic()],
    }
    found = ne.multiverse(DESIGN, CONDITIONS, choices, seeds=64)
    assert sorted(call[1].size for call in calls) == [1, 1, 2]
    higher, lower = (
        ne.simulate(DESIGN, representation, ne.DeltaRule(rate), ne.Logistic(), seeds=64).prediction
        for representation, rate in [
            (ne.SentenceFirst(), 0.1),
            (ne.GrammaticalityFirst(2, True), 0.03),
        ]
    )
    assert found.effect[1, 1, 1] == pytest.approx(
        (higher - lower).sel(item="V5-C2").item(), abs=1e-5
    )
    failed = found.specifications.query("verdict == 'failed'")
    assert len(failed) == 4
    assert failed.error.str.contains("diverges").all()


def test_the_error_of_a_contrast_between_items_matches_its_spread():
    parts = DESIGN, CONDITIONS, {"learner.rate": [0.03, 0.1]}, ["b:V5-C2", "b:V3-C2"]
    runs = [ne.multiverse(*parts, seed=seed) for seed in range(80)]
    spread = np.std([run.effect for run in runs], 0)
    np.testing.assert_allclose(np.mean([run.se for run in runs], 0), spread, rtol=0.25)


@pytest.mark.parametrize(
    ("choices", "claim", "message"),
    [
        ({"learner.rat": [0.1, 0.2]}, None, "no setting 'rat'"),
        ({"c.learner.rate": [0.1, 0.2]}, None, "Unknown key"),
        ({"learner.rate": [0.1]}, None, "two or more"),
        ({"learner.rate": [5, 0.1]}, None, "reference specification fails"),
        ({"epochs": [1, 2]}, ["a", "c"], "no condition 'c'"),
        ({"epochs": [1, 2]}, ["a:V9", "b"], "no item 'V9'"),
        ({key: range(1, 2000) for key in ("epochs", "learner.rate")}, None, "over the limit"),
    ],
)
def test_bad_input(choices, claim, message):
    with pytest.raises(ne.NevidenceError, match=message):
        ne.multiverse(DESIGN, CONDITIONS, choices, claim, seeds=32)


DESCRIPTION = """
conditions:
  a: {learner.rate: 0.2}
  <script>b: {representation: grammaticality_first, learner.rate: 0.03}
choices:
  learner: [delta, generative_features]
  <img src=x>:
    roles: {}
    merged: {representation.merge: [N1, N2]}
  a.learner.rate: [0.2, 1e-1]
  <script>b.learner.rate: [0.03, 0.1]
"""


def test_command_line_and_page(cli, tmp_path):
    (tmp_path / "choices.yaml").write_text(DESCRIPTION)
    cli("task=hsu_griffiths_2", "multiverse=choices.yaml")
    effects = pd.read_csv(tmp_path / "out/specifications.csv").effect
    assert len(effects) == 16
    assert effects[[0, 4]].tolist() == pytest.approx([0.813 - 0.656, 0.813 - 0.969], abs=0.02)
    page = tmp_path / "out/report.html"
    text = page.read_text("utf-8")
    assert "<script" not in text
    assert text.count("<img") == text.count('src="data:image/png') == 3
    if browser := shutil.which("chromium"):
        flags = "--headless --disable-gpu --no-first-run --disable-background-networking --dump-dom"
        flags += " --disable-component-update --disable-sync" + " --no-sandbox" * (
            os.geteuid() == 0
        )
        command = [browser, *flags.split(), f"--user-data-dir={tmp_path}/profile", page.as_uri()]
        shown = subprocess.run(command, capture_output=True, text=True, timeout=120).stdout
        assert "<td>&lt;img src=x&gt;</td>" in shown


@pytest.mark.slow
def test_broeker_ramscar(cli, tmp_path):
    cli("experiment=multiverse")
    results = pd.read_csv(tmp_path / "out/results.csv", index_col="quantity")
    assert results.value["num_specifications"] >= 10_000
    models = pd.read_csv(tmp_path / "out/specifications.csv").query("distinct")
    assert len(models) == results.value["num_distinct_models"] == 7200 + 2 * 144
    own = models.query("learner == 'delta rule'").verdict == "supports"
    assert results.value["share_supporting_DeltaRule"] == pytest.approx(own.mean())
    known = results.dropna()
    assert len(known) == 12
    np.testing.assert_allclose(known.value, known.reference, atol=0.03)
    changes = pd.read_csv(tmp_path / "out/sensitivities.csv").query("verdict != 'supports'")
    assert changes[["change", "experiment", "verdict"]].values.tolist() == [
        ["start_event", 2, "reverses"],
        ["one_noun_token", 2, "reverses"],
    ]
    gaps = results.value[["gap_original", "gap_both_labels", "gap_same_features"]]
    assert gaps.is_monotonic_decreasing


BOTH = {
    "a": {"representation": ne.SentenceFirst()},
    "b": {"representation": ne.GrammaticalityFirst()},
}


def test_learners_share_one_readout_and_count_once_each():
    choices = {
        "learner": [ne.DeltaRule(), ne.GenerativeFeatures()],
        "learner.rate": [0.1, 0.03, 0.2],
    }
    named = {name: own | {"readout": ne.MinMax()} for name, own in BOTH.items()}
    found, expected = (
        ne.multiverse(ne.hsu_griffiths(2), each, choices, seeds=64) for each in (BOTH, named)
    )
    np.testing.assert_array_equal(found.effect, expected.effect)
    assert found.by_learner[["learner", "models"]].values.tolist() == [
        ["DeltaRule", 3],
        ["GenerativeFeatures", 1],
    ]
    verdicts = [*found.verdicts[0], found.verdicts[1, 0]]
    assert found.share_supporting == verdicts.count("supports") / 4
    counts = {"a.representation": [ne.LabelledCounts(), ne.GrammaticalCounts()]}
    with pytest.raises(ne.InputError, match="different default read-outs"):
        ne.multiverse(ne.hsu_griffiths(2), {"a": {"learner": ne.GenerativeFlat()}, "b": {}}, counts)


@pytest.mark.parametrize(
    ("name", "options", "kind"),
    [
        ("learner", [ne.Network(4), ne.Network(16)], "parameters"),
        ("learner", [ne.DeltaRule(0.1), ne.DeltaRule(0.2)], "parameters"),
        ("learner", [ne.DeltaRule(), ne.Network()], "algorithm"),
        ("x", {"p": {}, "q": {"learner.rate": 0.1, "learner": ne.Network()}}, "algorithm"),
        (
            "x",
            {"p": {}, "q": {"learner": ne.Network(), "readout": ne.MinMax()}},
            "algorithm + read-out",
        ),
        ("x", {"p": {"epochs": 2, "learner.rate": 0.1}, "q": {"epochs": 2}}, "parameters"),
    ],
)
def test_a_choice_is_booked_to_what_it_changes(name, options, kind):
    assert parse_choice(name, options, BOTH, None).kind == kind
