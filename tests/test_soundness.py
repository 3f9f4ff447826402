"""Divergence, rounding and noise, in every verb that can meet them."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import nevidence as ne

DESIGN = ne.hsu_griffiths(1)
PHASES = pd.DataFrame({"group": ["g"], "one": ["20ABCDE>(US)"]})
EVENTS = [("a_b_c_d_e", "x")] * 20
TRIALS = pd.DataFrame({"cues": "a_b_c_d_e", "outcomes": [*"xy"] * 10, "choice": "x"})
EXAMPLES = pd.DataFrame(
    [[1, 1, 1, 1, 1, "x"], [1, 1, 1, 1, 0, "y"]] * 5, columns=[*"abcde", "label"]
)


class Own(ne.Associator):
    """The delta rule with an asymptote. Without competition, it counts."""

    rate: float = ne.parameter(0.1)
    asymptote: float = ne.parameter(1.0)
    competition: float = ne.parameter(1.0)

    def step(self, weights, cues, outcomes):
        error = self.asymptote * outcomes - self.competition * self.predict(weights, cues)
        return weights + self.rate * jnp.outer(cues, error), error


VERBS = {
    "simulate": lambda own: ne.simulate(DESIGN, ne.SentenceFirst(), own, seeds=32),
    "condition": lambda own: ne.condition(ne.read_phases(PHASES), ne.Elemental(), own),
    "train": lambda own: ne.train(EVENTS, own),
    "trace": lambda own: ne.trace(EVENTS, own),
    "learn": lambda own: ne.learn(ne.read_examples(EXAMPLES), ne.Supervised(own, sweeps=2)),
    "iterate": lambda own: ne.iterate(
        DESIGN, own, ne.SentenceFirst(), chains=8, bottleneck=60, generations=1
    ),
    "fit": lambda own: ne.fit(ne.Choices(own, 1e-3), TRIALS, []),
}


@pytest.mark.parametrize("verb", VERBS)
def test_a_users_learner_may_grow_but_not_diverge(verb):
    with pytest.raises(ne.LearningError, match="diverges"):
        VERBS[verb](Own(0.52))  # Its errors grow 1.6 times an event, and stay finite.
    for sound in Own(asymptote=100), Own(1, competition=0):
        VERBS[verb](sound)


@pytest.mark.parametrize(
    ("learner", "events"),
    [
        (ne.DeltaRule(1e-6), 20_000_000),
        (ne.RescorlaWagner(1e-3, 1e-3, 0), 8_000_000),
        (Own(1e-6), 8_000_000),
    ],
)
def test_small_rates_do_not_stall(learner, events):
    weights = ne.train([("a", "x", events)], learner)
    assert weights.item() == pytest.approx(1 - (1 - 1e-6) ** events, abs=1e-5)
    assert weights.dtype == np.float32


def test_small_rates_do_not_stall_in_designs_or_after_resuming():
    rows = [("a", "a", "yes", 1000), ("b", "b", "no", 0)]
    design = ne.read_design(
        pd.DataFrame(rows, columns=["item", "sentence", "label", "count"]), ["yes", "no"]
    )
    representation = ne.SentenceFirst(constants=0, interaction=False)
    found = ne.simulate(
        design, representation, ne.DeltaRule(2e-6), seeds=1, order="given", epochs=4000
    )
    assert found.score[0].item() == pytest.approx(1 - np.exp(-8), abs=1e-5)
    start = ne.train([("a", "x")], ne.DeltaRule(0.9))
    resumed = ne.train([("a", "x", 1_000_000)], ne.DeltaRule(1e-7), weights=start)
    assert resumed.item() == pytest.approx(1 - 0.1 * np.exp(-0.1), abs=1e-5)


def test_a_networks_cues_are_not_added_up(tmp_path):
    events = [("a", "X"), ("b", "X"), ("a_b", "")] * 600
    ne.save_weights(ne.train(events, ne.Network(8, rate=0.2, scale=2)), tmp_path / "w.nc")
    np.testing.assert_allclose(ne.activations(tmp_path / "w.nc", events[:2]), 1, atol=0.01)
    with pytest.raises(ne.InputError, match="does not add them up"):
        ne.activations(tmp_path / "w.nc", events[:3])
    with pytest.raises(ne.InputError, match="cannot go on"):
        ne.train(events, ne.DeltaRule(), weights=tmp_path / "w.nc")
    assert ne.activations(ne.train(EVENTS, Own()), EVENTS[:1]).item() == pytest.approx(1, abs=1e-4)


def test_noise_is_not_stretched():
    rows = [(f"{w}{label}", w, label, 10) for w in "abcdef" for label in ("yes", "no")]
    design = ne.read_design(pd.DataFrame(rows, columns=["item", "sentence", "label", "count"]))
    for seed in range(20):
        with pytest.raises(ne.LearningError, match="equal up to Monte Carlo error"):
            ne.simulate(design, ne.SentenceFirst(), ne.DeltaRule(0.1), seed=seed)
    found = ne.simulate(design, ne.SentenceFirst(), ne.DeltaRule(0.1), ne.LuceChoice())
    np.testing.assert_allclose(found.prediction, 0.5, atol=0.03)


def test_a_users_step_can_be_debugged_without_jit():
    calls = []

    class Counted(Own):
        def step(self, weights, cues, outcomes):
            calls.append(None)
            return super().step(weights, cues, outcomes)

    with jax.disable_jit():
        ne.simulate(DESIGN, ne.SentenceFirst(), Counted(), seeds=2, order="given")
    assert len(calls) >= sum(item.count for item in DESIGN.items)


def test_jax_settings_reach_a_users_step():
    seen = set()

    class Watched(Own):
        def step(self, weights, cues, outcomes):
            config = jax.config
            seen.add((config.jax_debug_nans, config.jax_default_matmul_precision))
            return super().step(weights, cues, outcomes)

    for context, expected in [
        (jax.default_matmul_precision("highest"), (False, "highest")),
        (jax.debug_nans(True), (True, None)),
    ]:
        seen.clear()
        with context:
            ne.simulate(DESIGN, ne.SentenceFirst(), Watched(), seeds=32)
        assert seen == {expected}


def test_cues_that_do_not_compete_may_add_up_to_much():
    phases = pd.DataFrame({"group": ["g"], "one": ["50ABCDEFGHIJKL>(US)"]})
    found = ne.condition(ne.read_phases(phases), ne.Elemental(), ne.BushMosteller(0.5))
    assert found.response.sel(outcome="US")[0, -1].item() == pytest.approx(12, abs=1e-4)


def test_small_rates_do_not_stall_on_strings():
    strings = ne.read_strings(pd.DataFrame({"string": ["a"], "count": 400_000}))
    weights = ne.learn(strings, ne.DeltaPredictor(window=1, rule=ne.DeltaRule(2e-6))).states
    with jax.enable_x64(True):
        exact = ne.learn(strings, ne.DeltaPredictor(window=1, rule=ne.DeltaRule(2e-6))).states
    jax.tree.map(lambda a, b: np.testing.assert_allclose(a, b, atol=1e-5), weights, exact)
