"""The engine of structure learners, on a random walk whose statistics are known."""

import dataclasses
import sys

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import nevidence as ne
from nevidence.engine import checkpoint, devices, runs
from nevidence.learners.structure import ChainLearner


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

    advance.lower = real.lower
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
        (Origin(), Walk(1e30, sweeps=12), r"scale=1e\+30, sweeps=12\) diverges at seed 0"),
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


class Relaxing(Walk, ChainLearner):
    """Starts at 1,000, and closes a share of the gap in each sweep."""

    usual_sweeps = 100
    share: float = ne.parameter(0.5)
    sweeps: int | None = eqx.field(default=None, static=True, kw_only=True)

    def init(self, encoded, key):
        return encoded + 1000

    def sweep(self, state, encoded, key, time):
        return (1 - self.share) * state + jax.random.normal(key, (3,))

    def objective(self, state, encoded):
        return state[0]


def test_chains_go_on_until_they_have_settled():
    learned = ne.learn(Origin(), Relaxing(share=[0.5, 0.03]), seeds=8)
    found = learned.results
    assert found.settled.all()
    assert np.median(found.sweeps[0]) == 100
    assert found.sweeps[1].min() >= 400  # At 100 to 200 sweeps it still falls from 48 to 2.
    assert abs(learned.states).max() < 20
    np.testing.assert_array_equal(found.log_joint[..., -1].values.ravel(), learned.states[:, 0])
    alone = ne.learn(Origin(), Relaxing(share=0.5), seeds=2)
    np.testing.assert_allclose(alone.states, learned.states[:2], atol=1e-5)
    spread = ne.learning_report(alone).tables["results"].set_index("quantity").value
    assert spread["log_joint_sd"] == pytest.approx(alone.states[:, 0].std(ddof=1))
    with pytest.raises(ne.LearningError, match="still drifts after 1,600 sweeps"):
        ne.learn(Origin(), Relaxing(share=0.001))
    given = ne.learn(Origin(), Relaxing(share=[0.5, 0.03], sweeps=100))
    assert given.results.sweeps.values.tolist() == [[100], [100]]
    assert given.results.settled.values.tolist() == [[True], [False]]
    assert "1 of 2 chains had not settled" in str(ne.learning_report(given))


def test_a_checkpoint_of_other_code_is_not_resumed(tmp_path):
    def learner(step):
        class Counter(Walk):
            def sweep(self, state, encoded, key, time):
                return state + step

        return Counter(sweeps=10)

    with checkpoint.kept_checkpoints():
        for step in 100, 1:
            found = ne.learn(Origin(), learner(step), checkpoint=tmp_path, checkpoint_seconds=0)
            assert found.states[0, 0] == 10 * step


def test_results_record_every_setting():
    found = ne.learn(ne.read_strings(["ab", "b"]), ne.Ngram(5, "witten_bell")).results
    assert found.learner == "Ngram(order=5, smoothing='witten_bell')"
