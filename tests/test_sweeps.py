import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import nevidence as ne
from nevidence.cli import runtime
from nevidence.engine import cases, estimate

DESIGN = Path(__file__).parent / "data/hsu_griffiths_1.csv"
GRID = "-m", "learner.rate=0.01,0.03", "representation=sentence_first,grammaticality_first"
OWN_PARTS = """
import os, time
import nevidence as ne
from hydra.experimental.callback import Callback

class Leaky(ne.DeltaRule):
    decay: float = ne.parameter(0.0)
    def step(self, state, cues, outcomes):
        return super().step((1 - self.decay) * state, cues, outcomes)

class Words(ne.Representation):
    def events(self, item, label):
        yield ne.Event([item.name, *item.sentence], [label])

class Stalling(Words):
    def events(self, item, label):
        time.sleep(float(os.environ.get("STALL", 0)))
        return super().events(item, label)

class Broken(ne.Representation):
    def events(self, item, label):
        return 1 / 0

class Note(Callback):
    def on_job_end(self, config, job_return, **kwargs):
        print("ended", config.hydra.job.num, job_return.return_value)
"""


@pytest.fixture
def own(tmp_path):
    """A user's config folder."""
    folder = tmp_path / "mine"
    for group, name in [("learner", "Leaky")] + [
        ("representation", n) for n in ("Words", "Stalling", "Broken")
    ]:
        (folder / group).mkdir(parents=True, exist_ok=True)
        extra = "rate: 0.1\ndecay: 0.0" if group == "learner" else ""
        (folder / group / f"{name.lower()}.yaml").write_text(f"_target_: parts.{name}\n{extra}")
    (folder / "parts.py").write_text(OWN_PARTS)
    return "--config-dir=mine"


def table(folder):
    return pd.read_csv(folder / "predictions.csv")


def assert_is_the_grid(folder):
    combined = table(folder)
    assert list(combined)[:3] == ["learner.rate", "representation", "item"]
    assert len(combined) == 48
    stored = xr.load_dataset(folder / "results.nc", engine="scipy")
    kinds = {"sentence_first": ne.SentenceFirst, "grammaticality_first": ne.GrammaticalityFirst}
    for (rate, name), rows in combined.groupby(["learner.rate", "representation"]):
        alone = ne.simulate(ne.hsu_griffiths(1), kinds[name](), ne.DeltaRule(rate))
        for column in "prediction", "score", "score_se":
            np.testing.assert_allclose(rows[column], alone[column], atol=1e-5)
        one = stored.prediction.sel({"learner.rate": rate, "representation": name})
        np.testing.assert_allclose(one, alone.prediction, atol=1e-5)
    assert (folder / "sweep.png").exists()


def test_fused_jobs_equal_stock_hydras(cli, tmp_path):
    cli(*GRID, out="fused", JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu")
    cli(*GRID, "hydra/launcher=basic", "hydra/sweeper=basic", out="basic")
    fused, basic = tmp_path / "fused", tmp_path / "basic"
    for sweep in fused, basic:
        assert_is_the_grid(sweep)
    for job in "0123":
        pd.testing.assert_frame_equal(table(fused / job), table(basic / job), atol=1e-5)
        results = [
            xr.load_dataset(each / job / "results.nc", engine="scipy") for each in (fused, basic)
        ]
        xr.testing.assert_allclose(*results, atol=1e-5)
        assert results[0].attrs == results[1].attrs
        ours, stock = (
            {path.stem: yaml.safe_load(path.read_text()) for path in (each / job).glob(".hydra/*")}
            for each in (fused, basic)
        )
        assert ours["hydra"]["hydra"]["job"] == stock["hydra"]["hydra"]["job"]
        assert (ours["config"], ours["overrides"]) == (stock["config"], stock["overrides"])


@pytest.mark.parametrize("learner", [ne.DeltaRule, ne.GenerativeFlat])
def test_a_group_is_one_call(learner, monkeypatch):
    calls, real = [], cases.estimate
    monkeypatch.setattr(cases, "estimate", lambda *given: calls.append(given) or real(*given))
    parts = ne.hsu_griffiths(1), ne.LabelledCounts()
    models = [
        (learner(value), readout) for value in (0.1, 0.2, -1) for readout in (None, ne.Logistic(2))
    ]
    answers = cases.run_group(
        [cases.Case(*parts, *model, estimate.Schedule(50)) for model in models]
    )
    assert [call[1].size for call in calls] == [2]
    assert all(isinstance(answer, ne.InputError) for answer in answers[4:])
    for answer, model in zip(answers[:4], models, strict=False):
        xr.testing.assert_allclose(
            answer.dataset(), ne.simulate(*parts, *model, seeds=50), atol=1e-5
        )


def test_own_parts_sweep_and_failures_are_named(cli, own, tmp_path):
    sweep = "learner=leaky", "learner.decay=0,0.1,-90", "representation=words,broken", "seeds=20"
    error = cli(own, "-m", *sweep, fails=True).stderr
    assert "4 of 6 jobs failed" in error
    assert (
        "learner.decay=-90 representation=words seeds=20: Leaky(rate=0.1, decay=-90) diverges"
        in error
    )
    assert "ZeroDivisionError" in error
    scores = table(tmp_path / "out").groupby("learner.decay").score.max()
    assert scores.index.tolist() == [0, 0.1]
    assert scores[0] > scores[0.1]
    assert not (tmp_path / "out/4/predictions.csv").exists()


def test_a_killed_sweep_resumes(cli, own, tmp_path, environment):
    sweep = own, "-m", "representation=words,stalling", "learner.rate=0.01,0.1"
    command = [sys.executable, "-m", "nevidence", *sweep, "hydra.sweep.dir=out"]
    with subprocess.Popen(command, cwd=tmp_path, env=environment | {"STALL": "600"}) as process:
        try:
            while process.poll() is None and not (tmp_path / "out/1/run.json").exists():
                time.sleep(0.05)
            assert "another sweep is running" in cli(*sweep, fails=True).stderr
        finally:
            process.kill()
    written = (tmp_path / "out/1/results.nc").stat().st_mtime_ns
    cli(*sweep)
    assert (tmp_path / "out/1/results.nc").stat().st_mtime_ns == written
    resumed = table(tmp_path / "out").groupby("representation").score.apply(list)
    assert resumed["words"] == pytest.approx(resumed["stalling"], abs=1e-6)
    assert len(resumed["words"]) == 24


def test_changed_input_is_never_mixed_with_old_results(cli, tmp_path):
    path = Path(shutil.copy(DESIGN, tmp_path / "design.csv"))
    cli("-m", "task=design", "task.path=design.csv", "learner.rate=0.01,0.02,0.03")
    old = table(tmp_path / "out/0")
    path.write_text(path.read_text().replace(",18,", ",2,"))
    cli("-m", "task=design", "task.path=design.csv", "learner.rate=0.01,0.02")
    expected = ne.simulate(ne.read_design(path), ne.SentenceFirst(), ne.DeltaRule([0.01, 0.02]))
    np.testing.assert_allclose(
        table(tmp_path / "out").score, expected.score.values.ravel(), atol=1e-5
    )
    assert not (tmp_path / "out/2/predictions.csv").exists()
    (aside,) = tmp_path.glob("out/superseded/*")
    pd.testing.assert_frame_equal(table(aside / "0"), old)
    assert len(table(aside)) == 36


def test_callbacks_custom_folders_and_interpolation(cli, own, tmp_path):
    done = cli(
        own,
        "-m",
        "+speed=0.01,0.03",
        "learner.rate=${speed}",
        "objective=prediction:V4-C2",
        "hydra.sweep.subdir=at_${speed}",
        "+hydra.callbacks.note._target_=parts.Note",
        PYTHONPATH=f"{tmp_path / 'mine'}:{DESIGN.parents[2]}:{':'.join(sys.path)}",
    )
    expected = ne.simulate(ne.hsu_griffiths(1), ne.SentenceFirst(), ne.DeltaRule(0.03)).prediction
    np.testing.assert_allclose(table(tmp_path / "out/at_0.03").prediction, expected, atol=1e-5)
    objective = float(done.stdout.split("ended 1 ")[1].split()[0])
    assert objective == pytest.approx(expected.sel(item="V4-C2").item(), abs=1e-5)


def test_a_cluster_job_for_each_group(cli, tmp_path):
    pytest.importorskip("submitit")
    done = cli(*GRID, "hydra/launcher=slurm", "hydra.launcher.submitit.cluster=local")
    assert "Submitted 2 cluster jobs" in done.stdout
    assert_is_the_grid(tmp_path / "out")


def test_joblib(cli, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_joblib_launcher")
    cli(*GRID, "hydra/launcher=joblib", "hydra.launcher.n_jobs=2", fresh=True)
    assert_is_the_grid(tmp_path / "out")


def test_optuna_finds_the_best_of_its_trials(cli, tmp_path):
    pytest.importorskip("hydra_plugins.hydra_optuna_sweeper")
    search = "hydra/sweeper=optuna", "hydra.sweeper.n_trials=6", "hydra.sweeper.direction=maximize"
    cli("-m", *search, "learner.rate=interval(0.01,0.3)", "objective=prediction:V4-C2")
    best = yaml.safe_load((tmp_path / "out/optimization_results.yaml").read_text())
    trials = table(tmp_path / "out").query("item == 'V4-C2'")
    assert len(trials) == 6
    assert best["best_value"] == pytest.approx(trials.prediction.max())
    assert json.loads((tmp_path / "out/run.json").read_text())["jobs"] == 6


@pytest.mark.parametrize("name", ["speech/corpus.txt", "formal/languages/An.tsv.gz"])
def test_a_fingerprint_covers_the_public_data(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(parents=True)
    found = set()
    for text in "ab":
        path.write_text(text)
        runtime._digests.cache_clear()
        found.add(runtime.fingerprint({"data_dir": str(tmp_path)}))
    assert len(found) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on memory mappings is Linux's")
def test_compiled_code_does_not_pile_up_between_jobs(python):
    code = """
import jax, sys
from nevidence.cli import main, simulation
from nevidence.engine import crowding
crowding.BETWEEN_JOBS, run, double = 0, simulation.run, jax.jit(lambda x: 2 * x)
def counted(*arguments):
    print("kept", double._cache_size())
    double(1)
    return run(*arguments)
simulation.run, sys.argv[1:] = counted, ["-m", "seeds=2,3"]
main.main()
"""
    assert python("-c", code).stdout.count("kept 0") == 2
