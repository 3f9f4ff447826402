import os
import subprocess
import sys
from pathlib import Path

import forked
import jax
import pytest
from hypothesis import settings

from nevidence.engine import devices

ROOT = Path(__file__).parent.parent
DATA = Path(os.environ.get("NEVIDENCE_DATA", ROOT.parent / "shared" / "data"))

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Tests share a GPU.
jax.config.update("jax_numpy_rank_promotion", "raise")
settings.register_profile("quick", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("quick")


@pytest.fixture(params=["cpu", "gpu"])
def formulation(request, monkeypatch):
    """Have the engine take the path that it takes on each kind of device."""
    if request.param == "cpu":
        with jax.default_device(jax.local_devices(backend="cpu")[0]):
            yield
    else:
        monkeypatch.setattr(devices, "on_cpu", lambda: False)
        yield


@pytest.fixture(scope="session")
def environment(tmp_path_factory):
    cache = tmp_path_factory.getbasetemp().parent / "cache"
    variables = {"XDG_CACHE_HOME": str(cache), "TQDM_DISABLE": "1"}
    return {"MPLCONFIGDIR": str(cache / "matplotlib")} | os.environ | variables


@pytest.fixture
def python(tmp_path, environment):
    """Run a new Python process in the test's folder: a quick one, unless it must be `fresh`."""

    def run(*arguments, fails=False, fresh=False, **variables):
        arguments = [*map(str, arguments)]
        if fresh or variables or os.name != "posix" or arguments[0] not in ("-m", "-c"):
            options = {"cwd": tmp_path, "env": environment | variables, "text": True}
            done = subprocess.run([sys.executable, *arguments], capture_output=True, **options)
        else:
            done = forked.run(arguments, tmp_path, environment)
        assert bool(done.returncode) == fails, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    return run


@pytest.fixture
def cli(python):
    """Run the command line, into the folder `out`."""

    def run(*arguments, out="out", **options):
        key = "sweep" if "-m" in arguments else "run"
        return python("-m", "nevidence", *arguments, f"hydra.{key}.dir={out}", **options)

    return run


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public data is absent: set NEVIDENCE_DATA to its folder")
    return DATA
