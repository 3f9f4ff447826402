"""The engine of structure learners, on a random walk whose statistics are known."""

import dataclasses
import sys

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import nevidence as ne
from nevidence.engine import devices, runs


@dataclasses.dataclass
class Origin:
    name: str = "origin"


class Walk(ne.IterativeLearner):
    reads = Origin
    scale: float = ne.parameter(1.0, positive=True)

    def encode(self, data):
        return np.zeros(3, np.float32)

    def init(self, encoded, key):
        return encoded

    def sweep(self, state, encoded, key, time):
        return state + self.scale * jax.random.normal(key, (3,))

    def objective(self, state, encoded):
        return jnp.sum(state**2)

    def encode_query(self, data, query):
        return np.array(query), {"axis": query}

    def predict(self, state, query):
        return state[query]

    def tables(self, state, encoded, data):
        return {"places": pd.DataFrame({"place": state})}


def test_runs_are_independent_and_unmoved_by_batches_and_pauses(monkeypatch):
    learned = ne.learn(Origin(), Walk([1.0, 2.0], sweeps=12), seeds=1000, points=3)
    expected = 3 * np.outer([1, 4], [4, 8, 12])
    np.testing.assert_allclose(learned.results.log_joint.mean("seed"), expected, rtol=0.1)
    monkeypatch.setattr(devices, "chunk_bytes", lambda: 24)
    few = ne.learn(Origin(), Walk(2.0, sweeps=12), seeds=5, points=50)
    np.testing.assert_allclose(few.states, learned.states[1000:1005], atol=1e-5)
    np.testing.assert_array_equal(few.predict([2]).sel(seed=4), few[-1].state[2:])
    table = few.tables()["places"]
    assert list(table) == ["seed", "place"]
    np.testing.assert_array_equal(table.query("seed == 3").place, few[3].state)


@pytest.mark.parametrize("steps", [1, 5, 8])
def test_an_interrupted_run_resumes(monkeypatch, tmp_path, steps):
    monkeypatch.setattr(devices, "chunk_bytes", lambda: 24)
    monkeypatch.setattr(devices, "workers", lambda: 1)
    parts, real, calls = (Origin(), Walk(2.0, sweeps=12)), runs._advance, []
    settings = {"seeds": 5, "points": 3, "checkpoint": tmp_path / "saved", "checkpoint_seconds": 0}
    whole = ne.learn(*parts, seeds=5, points=3)

    def advance(*arguments):
        calls.append(None)
        if len(calls) == steps + 1:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(runs, "_advance", advance)
    with pytest.raises(KeyboardInterrupt):
        ne.learn(*parts, **settings)
    resumed = ne.learn(*parts, **settings)
    assert len(calls) == 3 * 3 + 1
    xr.testing.assert_identical(resumed.results, whole.results)
    np.testing.assert_array_equal(resumed.states, whole.states)
    assert not (tmp_path / "saved").exists()


@pytest.mark.parametrize(
    ("data", "learner", "message"),
    [
        (Origin(), Walk(1e30, sweeps=12), r"scale=1e\+30\) diverges at seed 0"),
        (Origin(), Walk(-1.0), "scale must be above 0"),
        ("text", Walk(), "Walk cannot read str"),
        (Origin(), ne.DeltaRule(), "learns from events"),
    ],
)
def test_refusals(data, learner, message):
    with pytest.raises(ne.NevidenceError, match=message):
        ne.learn(data, learner, seeds=2)


def test_command_line(cli, tmp_path):
    (tmp_path / "speech.txt").write_text("ab cd\nab ef\ncd ab\ncd ef\n=1\n")
    task = "task=utterances", "task.path=speech.txt", "learner=transition_segmenter"
    cli("-m", *task, "learner.threshold=0.1,0.9", "query=[ab]")
    for job, recall in enumerate([0, 1]):
        results = xr.load_dataset(tmp_path / f"out/{job}/results.nc")
        assert results.boundary_recall.item() == recall
    assert "'=1" in (tmp_path / "out/1/lexicon.csv").read_text()
    combined = pd.read_csv(tmp_path / "out/results.csv").query("quantity == 'boundary_recall'")
    assert combined.value.tolist() == [0, 1]


@pytest.mark.skipif(sys.platform != "linux", reason="the limit on memory mappings is Linux's")
def test_a_crowded_process_drops_its_compiled_code(python):
    code = """
import jax, nevidence as ne
from nevidence.engine import crowding
(double := jax.jit(lambda x: 2 * x))(1)
crowding.SECONDS_BETWEEN_LOOKS = 0
for crowding.AT_MOST in 0.75, 0:
    ne.learn(ne.read_strings(["ab"]), ne.Memoriser())
    print(double._cache_size())
"""
    assert python("-c", code).stdout.split() == ["1", "0"]
