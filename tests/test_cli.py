import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from hydra import compose, initialize_config_dir
from hydra.utils import instantiate

import nevidence as ne

ROOT = Path(__file__).parent.parent
DESIGN = (ROOT / "tests/data/hsu_griffiths_1.csv").read_text()


def test_one_run(cli, tmp_path):
    done = cli("task=hsu_griffiths_2", "representation=grammaticality_first", "learner.rate=0.03")
    expected = ne.simulate(ne.hsu_griffiths(2), ne.GrammaticalityFirst(), ne.DeltaRule(0.03))
    table = pd.read_csv(tmp_path / "out/predictions.csv")
    assert list(table) == ["item", "prediction", "score", "score_se"]
    np.testing.assert_allclose(table.prediction, expected.prediction, atol=1e-5)
    xr.testing.assert_allclose(
        xr.load_dataset(tmp_path / "out/results.nc", engine="scipy"), expected, atol=1e-5
    )
    assert (tmp_path / "out/predictions.png").read_bytes().startswith(b"\x89PNG")
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert record["config"]["learner"]["rate"] == 0.03
    assert {"seed", "versions", "device", "format_version"} <= set(record)
    assert "V5-C2" in done.stdout
    assert "HYDRA" not in done.stdout


def test_a_users_text_stays_text(cli, tmp_path):
    names = {"V1-C1": "=1+1", "V1-C2": "$\\frac$", "V1-C3": "猫", "V2-C1": "007"}
    text = DESIGN
    for old, new in names.items():
        text = text.replace(old, new)
    (tmp_path / "données (1).csv").write_text(text, "utf-8")
    cli("task=design", "task.path=données (1).csv", "curve=true")
    written = pd.read_csv(tmp_path / "out/predictions.csv")["item"][:4].tolist()
    assert written == ["'=1+1", "$\\frac$", "猫", "007"]
    stored = xr.load_dataset(tmp_path / "out/results.nc", engine="scipy")
    assert stored["item"].values[:4].tolist() == [*names.values()]
    assert (tmp_path / "out/curve.pdf").exists()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("learner.rat=0.1", "learner.rat"),
        ("+learner.rat=0.1", "learner: .*'rat'"),
        ("+sedes=5", "Unknown config key 'sedes'"),
        ("learner.rate=fast", "learner: .*'fast'"),
        ("learner.rate=0.9", "diverges"),
        ("task=design", "task.path needs a value"),
        ("task=design task.path=absent.csv", "absent.csv: cannot be read"),
        ("experiment=broeker_ramscar learner.rate=0.1", "does not read 'learner'"),
    ],
)
def test_errors_name_the_cause_and_leave_no_result(cli, tmp_path, arguments, message):
    error = cli(*arguments.split(), fails=True).stderr
    assert pd.Series([error]).str.contains(message).all(), error
    assert not list(tmp_path.glob("out/[!.]*"))


@pytest.mark.parametrize("arguments", [[], ["-m", "learner.rate=0.01,0.02"]])
def test_a_full_disk_is_an_error_without_a_traceback(cli, tmp_path, arguments):
    if not Path("/dev/full").exists():
        pytest.skip("this system has no device that is always full")
    (folder := tmp_path / "out" / ("1" if arguments else "") / ".hydra").mkdir(parents=True)
    (folder / "config.yaml").symlink_to("/dev/full")
    assert "No space left" in cli(*arguments, fails=True).stderr


def test_help_has_a_line_on_every_part(python, tmp_path):
    (tmp_path / "mine/learner").mkdir(parents=True)
    (tmp_path / "mine/learner/own.yaml").write_text("# It costs $5.\n_target_: parts.Own\n")
    text = python("-m", "nevidence", "--config-dir", "mine", "--help").stdout
    assert re.search(r"own +It costs \$5", text)
    for path in ROOT.glob("conf/[!h]*/*.yaml"):
        assert re.search(rf"^  {path.stem}  +\S.{{9}}", text, re.MULTILINE), path


def test_a_sweep_of_experiments_writes_one_page(cli, tmp_path):
    cli("-m", "experiment=feature_label_order,forgetting", "data_dir=null,absent", fails=True)
    page = (tmp_path / "out/report.html").read_text("utf-8")
    assert page.count("<img") == len([*tmp_path.glob("out/*/*.png")]) >= 2
    assert page.count("<th>ours</th>") == page.count("It failed: data_dir") == 2


@pytest.mark.parametrize("path", sorted(ROOT.glob("conf/[lr]*/*.yaml")), ids=lambda path: path.stem)
def test_configs_have_the_library_defaults(path):
    with initialize_config_dir(str(ROOT / "conf"), version_base="1.3"):
        config = compose(f"{path.parent.name}/{path.stem}").get(path.parent.name)
    if config:
        built = instantiate(config, _convert_="all")
        assert built == type(built)()


def test_a_failed_write_leaves_the_old_files(tmp_path):
    def full(path):
        raise OSError(28, "No space left on device")

    ne.Report(files={"a.txt": "old"}).save(tmp_path)
    with pytest.raises(ne.InputError, match="No space left"):
        ne.Report(files={"a.txt": "new", "b.txt": full}).save(tmp_path)
    assert {path.name for path in tmp_path.iterdir()} <= {"a.txt", ".lock", ".written.json"}
    assert (tmp_path / "a.txt").read_text() == "old"
