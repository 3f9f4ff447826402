"""What a run may do to its folder, and that each of its settings takes effect or is refused."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from hydra import compose, initialize_config_dir

import nevidence as ne
from nevidence.cli.config import resolve
from nevidence.cli.main import _quote_path
from nevidence.cli.multiverse import read_description
from nevidence.report.files import as_netcdf

ROOT = Path(__file__).parent.parent
EVENTS = "cues,outcomes\na_b,x\n"
CHOICES = """
conditions:
  a: {representation: sentence_first}
  b: {representation: grammaticality_first}
choices:
  learner: [delta, bush_mosteller]
  скорость: {once: {epochs: 1}, twice: {epochs: 2}}
"""
SETTINGS = {
    "task": "task.mirrored=true",
    "learner": "learner.rate=0.2",
    "representation": "representation=grammaticality_first",
    "readout": "readout=luce",
    "seeds": "seeds=32",
    "order": "order=replacement",
    "epochs": "epochs=2",
    "per_seed": "per_seed=true",
    "curve": "curve=5",
    "data_dir": "data_dir=somewhere",
}
READ = {
    "": "task learner representation readout seeds order epochs per_seed curve",
    "multiverse=x": "task learner representation readout seeds order epochs",
    "task=phased task.path=x": "learner representation seeds per_seed",
    "task=iterated_design task.path=x": "learner representation readout epochs",
    "task=strings task.path=x learner=delta": "learner seeds",
    "task=text task.path=x": "learner representation seeds order epochs",
    "task=text task.path=x action=equilibrium": "learner representation",
    "task=text task.path=x action=expect": "learner representation epochs curve",
    "task=text task.path=x action=score": "representation",
    "model=judgements responses=x": "task learner representation readout seeds order epochs",
    "model=two_conditions responses=x": "task learner readout seeds order epochs",
    "model=choices responses=x": "learner",
    "model=race responses=x": "",
}


def visible(folder):
    return {path.name for path in folder.iterdir() if not path.name.startswith(".")}


@pytest.mark.parametrize("job", READ)
def test_a_setting_is_read_or_refused(job):
    accepted = set()
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        for key, setting in SETTINGS.items():
            if key == "task" and "task=" in job:
                continue
            overrides = [*job.split(), setting]
            try:
                resolve(compose("config", overrides), overrides)
                accepted.add(key)
            except ne.InputError as error:
                assert key in str(error)
    assert accepted == set(READ[job].split())


def test_no_file_of_the_users_is_replaced(tmp_path):
    def save(**files):
        ne.Report(files=files).save(tmp_path)

    (tmp_path / "mine").write_text("the user's")
    save(one="1", two="2")
    save(one="new")
    assert visible(tmp_path) == {"mine", "one", "superseded"}
    assert [path.read_text() for path in tmp_path.glob("superseded/*/*")] == ["2"]
    (tmp_path / "one").write_text("edited")
    for name, text in ("mine", "the user's"), ("one", "edited"):
        with pytest.raises(ne.InputError, match=f"has '{name}', which no run wrote"):
            save(**{name: "result"})
        assert (tmp_path / name).read_text() == text
        assert next(tmp_path.glob(f"run-*/{name}")).read_text() == "result"


def test_a_folder_of_version_1_is_a_runs_own(tmp_path):
    shutil.copytree(ROOT / "tests/data/format_1", folder := tmp_path / "out")
    assert xr.load_dataset(folder / "results.nc", engine="scipy").attrs["format_version"] == 1
    assert ne.load_weights(folder / "weights.nc").sel(cues="a").item() == pytest.approx(0.01)
    ne.Report(files={"predictions.csv": "new"}).save(folder)
    assert visible(folder) == {"predictions.csv", "weights.nc", "superseded"}


def test_no_stale_result_stays_and_no_input_is_lost(cli, tmp_path):
    (tmp_path / "e.csv").write_text(EVENTS)
    out, events = tmp_path / "out", ("task=events", "task.path=e.csv")
    cli(*events, "csv=true")
    cli(*events, "action=score", "weights=out/weights.nc")
    assert {"weights.nc", "scores.csv"} <= visible(out)
    assert "weights.csv" not in visible(out)
    cli(*events, "learner.rate=5", "weights=out/weights.nc", fails=True)
    assert visible(out) - {"nevidence.log"} == {"weights.nc", "superseded"}


def test_a_sweep_notices_a_change_in_an_imported_module(cli, tmp_path):
    (tmp_path / "learner").mkdir()
    (tmp_path / "learner/own.yaml").write_text("_target_: own.make")
    (tmp_path / "own.py").write_text(
        "import nevidence, helper\ndef make(): return nevidence.DeltaRule(helper.RATE)"
    )
    (tmp_path / "001").write_text(EVENTS)
    for rate in 0.25, 0.125:
        (tmp_path / "helper.py").write_text(f"RATE = {rate}")
        cli("--config-dir", ".", "-m", "task=events", "task.path=001", "learner=own")
        assert ne.load_weights(tmp_path / "out/0/weights.nc").values.tolist() == [[rate, rate]]


def test_a_fused_sweep_sets_the_environment(cli, tmp_path):
    cli("-m", "seeds=32", "+hydra.job.env_set.JAX_ENABLE_X64='1'", fresh=True)
    assert json.loads((tmp_path / "out/0/run.json").read_text())["device"]["float64"]


def test_a_multiverse_takes_the_commands_settings(cli, tmp_path):
    (tmp_path / "c.yaml").write_text(CHOICES, "utf-8")
    cli("multiverse=c.yaml", "seeds=32", "learner.rate=0.2")
    one = ne.simulate(ne.hsu_griffiths(1), ne.SentenceFirst(), ne.DeltaRule(0.2), seeds=32)
    higher = pd.read_csv(tmp_path / "out/specifications.csv").higher[0]
    assert higher == pytest.approx(one.prediction.sel(item="V4-C2").item(), abs=1e-5)
    stored = xr.load_dataset(tmp_path / "out/multiverse.nc", engine="h5netcdf")
    assert stored["скорость"].values.tolist() == ["once", "twice"]
    assert "sets epochs throughout" in cli("multiverse=c.yaml", "epochs=3", fails=True).stderr


@pytest.mark.parametrize(
    "line",
    ["readout: {a: luce, b: {_target_: os.mkdir, path: made}}", "order: [given, '${oc.env:HOME}']"],
)
def test_a_file_of_choices_is_data(tmp_path, line):

    (tmp_path / "c.yaml").write_text(f"{CHOICES}  {line}", "utf-8")
    with pytest.raises(ne.InputError, match="is data"):
        read_description(tmp_path / "c.yaml")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ["alpha.é", "alpha.ж", "a/b", "#x"])
def test_any_name_is_stored_readably(tmp_path, name):
    (tmp_path / "r.nc").write_bytes(as_netcdf(xr.Dataset({"v": (name, [1.0])}, {name: [0.5]})))
    assert xr.load_dataset(tmp_path / "r.nc")[name.replace("/", "_")].item() == 0.5


def test_paths_reach_hydra_whole():
    assert _quote_path("hydra.run.dir=~/out") == f"hydra.run.dir={Path.home()}/out"
    assert _quote_path("mydir") == "mydir"
    assert _quote_path("task.path=001,2") == "task.path='001','2'"
    assert _quote_path("task.path=C:\\Zoë's\\") == "task.path='C:\\Zoë\\'s\\\\'"
