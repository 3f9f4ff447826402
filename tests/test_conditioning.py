"""Phased designs: the engine, the representations, the command line and the two experiments."""

import runpy
import tracemalloc
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from references import sourced

import nevidence as ne
from nevidence.engine import subjects

EXPERIMENTS = Path(__file__).parent.parent / "experiments"
CALMR = {
    "default": lambda stimuli: ne.RescorlaWagner(0.4, 0.4, 0.4),
    "asym": lambda stimuli: ne.RescorlaWagner(
        {s: {"A": 0.5, "B": 0.2, "US": 0.4}[s] for s in stimuli}, 0.3, 0.1, {"US": 2, "*": 1}
    ),
}
MIXED = ne.read_phases({"long": ["2B>(US)", "!6A>(US)/3AB/3#B"], "short": ["!2A>(US)/1AB"]})


def experiment(name):
    return runpy.run_path(str(EXPERIMENTS / f"{name}.py"))


@pytest.mark.parametrize(("x64", "tolerance"), [(False, 1e-5), (True, 1e-10)])
def test_rescorla_wagner_matches_calmr(data, x64, tolerance):
    table = pd.read_csv(data / "peers/calmr/generated/rw1972_associations.csv")
    assert table.groupby(["design", "params"]).ngroups == 12
    for params, cases in table.groupby("params"):
        design = ne.read_phases({row.design: row.phases.split("|") for row in cases.itertuples()})
        with jax.enable_x64(x64):
            result = ne.condition(design, ne.Elemental(), CALMR[params](design.stimuli))
        keys = pd.MultiIndex.from_frame(cases[["design", "trial", "from", "to"]])
        ours = result["association"].to_dataframe().loc[keys]
        assert list(ours["trial_type"]) == list(cases["trial_type"])
        np.testing.assert_allclose(ours["association"], cases.v_before_trial, 0, tolerance)


def test_periods_probes_and_short_groups():
    design = ne.read_phases({"a": ["1A>B>(US)", "2#AB>(US)"], "b": ["1A(US)"]})
    learner = ne.RescorlaWagner({"A": 0.5, "*": 0.25}, asymptote={"US": 2, "*": 1}, beta_present=1)
    result = ne.condition(design, ne.Elemental(), learner)
    expected = [[[0, 0.5, 0], [0, 0, 0.5], [0, 0, 0]], [[0, 0, 1], [0, 0, 0], [0.25, 0, 0]]]
    np.testing.assert_allclose(result["final"], expected)
    np.testing.assert_allclose(result["response"].sel(outcome="US"), [[0, 0.5, 0.5], [0, 0, 0]])
    assert result["trial_type"].values[1].tolist() == ["A(US)", "", ""]
    assert result["probe"].values[0].tolist() == [False, True, True]
    assert not result["final_se"].any()


def test_each_seed_learns_from_its_own_shuffle_of_the_miniblocks():
    result = ne.condition(MIXED, ne.Elemental(), ne.DeltaRule(0.3), seeds=500, per_seed=True)
    own = result.sel(group="long", outcome="US")
    orders, as_written = own["seed_trial_type"].values, own["trial_type"].values
    assert (orders[:, :2] == "B>(US)").all()
    assert (np.sort(orders[:, 2:].reshape(-1, 4)) == ["#B", "A>(US)", "A>(US)", "AB"]).all()
    counts = np.unique(orders[:, 2:].reshape(-1, 4), axis=0, return_counts=True)[1]
    assert len(counts) == 12
    assert abs(counts - 125).max() < 45  # Four standard deviations.
    for seed in range(5):
        weights, responses = np.zeros(2), {name: [] for name in as_written}
        for time, name in enumerate(orders[seed]):
            np.testing.assert_allclose(own["seed_association"][seed, time, :2], weights, atol=1e-6)
            cues = np.array(["A" in name, "B" in name])
            responses[name].append(cues @ weights)
            weights = weights + ("#" not in name) * 0.3 * cues * (("US" in name) - cues @ weights)
        filed = [responses[name].pop(0) for name in as_written]
        np.testing.assert_allclose(own["seed_response"][seed], filed, atol=1e-6)


def test_seeds_do_not_depend_on_their_number_the_chunks_or_the_sweep(monkeypatch):
    many = ne.condition(MIXED, ne.Elemental(), ne.DeltaRule(0.3), seeds=500, per_seed=True)
    monkeypatch.setattr(subjects, "MAX_SEEDS_AT_ONCE", 4)
    learner = ne.RescorlaWagner({"A": [0.1, 0.3, 0.5], "*": 0.3}, 1, [0.5, 1])
    few = ne.condition(MIXED, ne.Elemental(), learner, seeds=11, per_seed=True)
    assert few["final"].dims == ("alpha.A", "beta_absent", "group", "cue", "outcome")
    same = few["seed_response"].isel({"alpha.A": 1, "beta_absent": 1})
    np.testing.assert_allclose(same, many["seed_response"][:11], atol=1e-6)
    for name in "association", "response", "final":
        each = few[f"seed_{name}"]
        np.testing.assert_allclose(few[name], each.mean("seed"), atol=1e-6)
        np.testing.assert_allclose(few[f"{name}_se"], each.std("seed", ddof=1) / 11**0.5, atol=1e-6)
    other = ne.condition(MIXED, ne.Elemental(), learner, seeds=11, seed=1, per_seed=True)
    assert (other["seed_trial_type"] != few["seed_trial_type"]).any()


def test_memory_is_flat_in_seeds():
    ne.condition(MIXED, ne.Elemental(), ne.DeltaRule(0.3), seeds=2000)
    tracemalloc.start()
    ne.condition(MIXED, ne.Elemental(), ne.DeltaRule(0.3), seeds=30_000)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1_000_000  # Every seed's records would take 40 MB.


def test_a_learner_of_probabilities_sees_absence_as_an_outcome():
    class Frequencies(ne.Associator):
        predicts_probabilities = True

        def step(self, state, cues, outcomes):
            return state + jnp.outer(cues, outcomes), None

        def predict(self, state, cues):
            return (cues @ state + 1) / (cues @ state + 1).sum()

    result = ne.condition(ne.read_phases({"g": ["5A>(US)/1A"]}), ne.Elemental(), Frequencies())
    assert result["final"].sel(cue="A", outcome="US").item() == pytest.approx(6 / 8)


class Unchecked(ne.DeltaRule):
    """Declares no linear rule, so that its divergence shows only in its results."""


@pytest.mark.parametrize(
    ("representation", "learner", "message"),
    [
        (ne.Elemental(), ne.DeltaRule([0.1, 1.5]), r"rate=1.5\) diverges.*safe rate is 1\."),
        (ne.Configural(), ne.DeltaRule(0.8), "safe rate is 0.6667"),
        (ne.Elemental(), ne.BushMosteller(2.5), "safe rate is 2"),
        (ne.Elemental(), Unchecked(5), r"Unchecked\(rate=5\) diverges"),
        (ne.Elemental(), ne.PearceHall(attention_rate=2), "attention_rate must be .* at most 1"),
        (ne.Elemental(), ne.KalmanFilter({"A": -1, "*": 1}), "prior_variance.A must be"),
        (ne.Elemental(), ne.RescorlaWagner({"Q": 1}), "no cue is called 'Q'"),
        (ne.Distributed(), ne.RescorlaWagner({"A": 1, "*": 1}), "'A' has no cue of its own"),
        (ne.Distributed(context="X"), ne.DeltaRule(), "context must be one of"),
        (ne.Distributed(units=5), ne.DeltaRule(), "units to at least 10"),
        (ne.SentenceFirst(), ne.DeltaRule(), "needs a representation of stimuli"),
        (ne.Elemental(), ne.LogisticRegression(), "LogisticRegression is not one"),
        (ne.Elemental(), ne.DeltaRule(np.linspace(0, 1, 50_000)), "over the limit"),
    ],
)
def test_refusals(representation, learner, message):
    with pytest.raises(ne.NevidenceError, match=message):
        ne.condition(ne.read_phases({"g": ["200AB>(US)"]}), representation, learner)


def test_patterns():
    stimuli, compounds = ("A", "B", "X"), [(), ("A",), ("B",), ("X",), ("A", "B")]
    units, activity = ne.Configural().patterns(stimuli, compounds)
    assert units == ("A", "B", "X", "A+B")
    assert activity[[0, 1, 4]].tolist() == [[0, 0, 0, 0], [1, 0, 0, 0], [1, 1, 0, 1]]
    none, a, b, x, ab = ne.Distributed(context="X").patterns(stimuli, compounds).activity
    np.testing.assert_allclose([none @ none, a @ a, b @ b, x @ x, np.ptp(x)], [0, 1, 1, 1, 0])
    np.testing.assert_allclose(np.roll(a, 50), b)
    np.testing.assert_allclose(ab, np.maximum(a, b))


def test_backward_blocking_approaches_the_projection_that_solves_each_phase():
    """The delta rule converges on the solution that is nearest to where it starts."""
    module, form = experiment("conditioning"), ne.Distributed(context="X")
    design = ne.read_phases(module["groups"](2000))
    x, ax, bx, abx = form.patterns(design.stimuli, [*map(tuple, ["X", "AX", "BX", "ABX"])]).activity
    first = np.linalg.pinv([abx, x]) @ [1, 0]
    change = np.linalg.pinv([ax, x]) @ [1 - ax @ first, 0]
    found = module["effects"](ne.condition(design, form, ne.DeltaRule(0.2)))
    assert found["backward blocking"] == pytest.approx(-(bx - x) @ change, abs=1e-4)


@pytest.mark.slow
def test_conditioning_experiment():
    report = experiment("conditioning")["run"]()
    values = sourced(report).value
    assert values.blocking_effect == pytest.approx(0.5, abs=1e-3)
    assert values.backward_blocking_elemental == 0
    assert min(values.backward_blocking_distributed, values.backward_blocking_kalman) > 0.05
    shown = report.tables["phenomena"].query("shows").groupby(["learner", "representation"])
    shown = shown.phenomenon.agg(set)
    simple = {"acquisition", "extinction"}
    competitive = simple | {"blocking", "overshadowing", "conditioned inhibition"}
    assert shown["Bush-Mosteller", "elemental"] == simple
    assert shown["Rescorla-Wagner", "elemental"] == competitive
    assert shown["Rescorla-Wagner", "configural"] == competitive | {"negative patterning"}
    assert shown["Pearce-Hall", "elemental"] == competitive | {"latent inhibition"}


def test_feature_label_order_alone(tmp_path):
    run = experiment("feature_label_order")["run"]
    report = run()
    assert "simulated" in str(report).splitlines()[0]
    assert "simulated" in report.figures["feature_label_order"].get_suptitle()
    values = sourced(report).value
    assert values.cue_competition_LF < 1e-6 < 0.3 < values.cue_competition_FL
    assert values.model_choose_label_rare_FL > 0.5 > values.model_choose_label_rare_LF
    with pytest.raises(ne.InputError, match="data_dir: there is no .*training_items.csv"):
        run(tmp_path)


def test_feature_label_order_keeps_the_authors_participants(data):
    report = experiment("feature_label_order")["run"](data)
    values = sourced(report).value
    assert (values.participants_tubingen_FL, values.participants_tubingen_LF) == (44, 34)
    assert "only in part" in str(report)


def test_command_line(cli, tmp_path):
    (tmp_path / "d.csv").write_text("group,p1,p2,test\nk,1A>(US),!1AB>(US),1#B\nc,,1AB>(US),1#B\n")
    done = cli("task=phased", "task.path=d.csv", "learner.rate=0.2", "seeds=2", "per_seed=true")
    assert "Mean responses to probes" in done.stdout
    table = pd.read_csv(tmp_path / "out/predictions.csv").query("phase == 'test' & outcome == 'US'")
    np.testing.assert_allclose(table.response, [0.16, 0.2], rtol=1e-6)
    stored = xr.load_dataset(tmp_path / "out/results.nc", engine="scipy")
    assert stored["trial_type"].values[1].tolist() == ["AB>(US)", "#B", ""]
    assert (tmp_path / "out/associations.png").exists()
