"""What every learner promises to other people's JAX code."""

import inspect

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import nevidence as ne

PUBLIC = [getattr(ne, name) for name in ne.__all__]
LEARNERS = [
    kind
    for kind in PUBLIC
    if inspect.isclass(kind)
    and issubclass(kind, ne.OnlineLearner | ne.BatchLearner)
    and kind not in (ne.OnlineLearner, ne.Associator, ne.BatchLearner, ne.SampledLearner)
    and kind not in (ne.ThresholdUnits, ne.Perceptron)  # All or none, so they have no gradient.
]
CUES = np.array([[1, 0, 1, 0], [1, 0, 0, 1], [0, 1, 1, 0], [0, 1, 0, 1]], np.float32)
COUNTS = np.array([[4, 1, 0], [0, 2, 3], [1, 0, 0], [2, 2, 1]], np.float32)


def make(kind):
    if kind is ne.Network:  # The check of slopes below needs a nearly quadratic prediction.
        return kind(4, rate=0.002, scale=0.5)
    if kind is ne.RecurrentNetwork:
        return kind(rate=0.01).reading([f"position{i}={token}" for i in (1, 2) for token in "ab"])
    return kind(chains=2, warmup=100, draws=400) if issubclass(kind, ne.SampledLearner) else kind()


def trained_prediction(learner):
    if isinstance(learner, ne.BatchLearner):
        counts = ne.Counts(CUES, COUNTS, is_label=np.arange(4) < 2)
        state = learner.learn(counts, jax.random.key(0))
    else:
        events = np.tile(CUES, (3, 1)), np.tile(COUNTS > 1, (3, 1)).astype(np.float32)
        state = jax.lax.scan(lambda s, e: learner.step(s, *e), learner.init(4, 3), events)[0]
    return learner.predict(state, CUES[0])


SLOW = {ne.GenerativeHierarchical: pytest.mark.slow}  # It has DirichletMultinomial's sampler.


@pytest.mark.parametrize("kind", [pytest.param(x, marks=SLOW.get(x, ())) for x in LEARNERS])
def test_works_inside_jit_vmap_scan_and_grad(kind):
    learner, traces = make(kind), []
    other = jax.tree.map(lambda value: 0.7 * value, learner)
    both = jax.tree.map(lambda *values: jnp.stack(values), learner, other)

    @jax.jit
    def jitted(learner):
        traces.append(learner)
        return trained_prediction(learner)

    expected = np.stack([jitted(learner), jitted(other)])
    assert len(traces) == 1
    assert expected.shape == (2, 3)
    assert not np.allclose(expected[0], expected[1], atol=1e-5)
    # A sampler's path depends on rounding, so its runs agree only up to Monte Carlo error.
    samples = isinstance(learner, ne.SampledLearner)
    close = {"atol": 0.03 if samples else 1e-5}
    np.testing.assert_allclose(trained_prediction(learner), expected[0], **close)

    def value_and_grad(learner):
        return jax.value_and_grad(lambda each: trained_prediction(each)[0])(learner)

    nested = jax.jit(
        lambda x: jax.lax.scan(lambda *_: (0, jax.vmap(value_and_grad)(x)), 0, length=1)
    )
    values, gradients = nested(both)[1]
    np.testing.assert_allclose(values[0], expected[:, 0], **close)
    slope = jax.tree.map(lambda g, a, b: (g.mean() * (b - a)).sum(), gradients, learner, other)
    change = expected[1, 0] - expected[0, 0]
    assert sum(jax.tree.leaves(slope)) == pytest.approx(change, rel=0.1, abs=0.01 * samples + 1e-6)


def test_importing_changes_nothing(python):
    python(
        "-c",
        "import jax, sys; before = dict(jax.config.values); import nevidence as ne;"
        "assert not {'hydra', 'matplotlib'} & set(sys.modules);"
        "[getattr(ne, name) for name in ne.__all__ if name[0].isupper()]; ne.simulate;"
        "assert not {'hydra', 'matplotlib'} & set(sys.modules);"
        "assert all(jax.config.values[name] == value for name, value in before.items())",
        fresh=True,
    )


def test_delta_rule_error_decays_geometrically():
    learner, events = ne.DeltaRule(0.1), (jnp.ones((5, 2)), jnp.ones((5, 1)))
    errors = jax.lax.scan(lambda w, event: learner.step(w, *event), learner.init(2, 1), events)[1]
    np.testing.assert_allclose(errors[:, 0], 0.8 ** np.arange(5), rtol=1e-6)
