"""The topic model against enumeration and its equations in NumPy."""

import itertools
import runpy
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from references import sourced
from scipy.special import gammaln

import nevidence as ne
from nevidence.learners.topics.sampler import Sweep

ALPHA, BETA, TOPICS = 0.4, 0.3, 11


def tallies(documents, topics, assigned):
    counts = documents.counts.tocoo()
    rows, words = (np.repeat(each, counts.data) for each in (counts.row, counts.col))
    by_word, by_document = np.zeros((topics, counts.shape[1])), np.zeros((counts.shape[0], topics))
    np.add.at(by_word, (assigned, words), 1)
    np.add.at(by_document, (rows, assigned), 1)
    return rows, words, by_word, by_document


def log_joint(documents, topics, assigned):
    def log_beta(values):
        return gammaln(values).sum(1) - gammaln(values.sum(1))

    parts = zip(tallies(documents, topics, assigned)[2:], (BETA, ALPHA), strict=True)
    return sum((log_beta(n + prior) - log_beta(0 * n + prior)).sum() for n, prior in parts)


@pytest.fixture(scope="module")
def learned():
    """Rare and common words, one that never occurs, and an empty document."""
    counts = np.random.default_rng(0).poisson(np.geomspace(6, 0.1, 12), (8, 12))
    counts[3], counts[:, 5] = 0, 0
    documents = ne.read_documents(counts, [*"abcdefghijkl"])
    return ne.learn(documents, ne.TopicModel(TOPICS, ALPHA, BETA, sweeps=50), seeds=2, points=2)


def test_chains_start_uniformly_and_reach_the_enumerated_posterior():
    documents, chains = ne.read_documents(["a a b", "b c"]), 15_000
    model = ne.TopicModel(3, ALPHA, BETA, search=0)
    encoded = model.encode(documents)

    def chain(key):
        def step(state, key):
            return model.sweep(state, encoded, key, 0), state.by_item

        return jax.lax.scan(step, model.start(encoded, key), jax.random.split(key, 20))[1]

    keys = jax.random.split(jax.random.key(0), chains)
    codes = np.asarray(jax.lax.map(chain, keys)) @ 3 ** np.arange(5)[::-1]
    exact = np.exp([log_joint(documents, 3, z) for z in itertools.product(range(3), repeat=5)])
    for sample, chances in (
        (codes[:, 0], np.full(243, 1 / 243)),
        (codes[:, -1], exact / exact.sum()),
    ):
        expected = len(sample) * chances
        chi_square = ((np.bincount(sample, minlength=243) - expected) ** 2 / expected).sum()
        assert chi_square < 242 + 4 * (2 * 242) ** 0.5


@pytest.mark.parametrize("squared", [None, False, True])
def test_each_draw_has_the_chances_of_the_equation(learned, squared):
    (model, state), encoded, grid = learned[0], learned.encoded, 500

    def draw(token, uniform):
        uniforms = jnp.zeros(len(state.by_item)).at[token].set(uniform)  # At 0 a token stays.
        sweep = Sweep(encoded.tokens, encoded.firsts, uniforms, ALPHA + zero, BETA + zero, squared)
        return sweep(state).by_item[token]

    zero, draws = jnp.zeros_like(model.alpha), jax.jit(jax.vmap(draw, (None, 0)))
    rows, words, by_word, by_document = tallies(learned.data, TOPICS, state.by_item)
    assert (by_word > 0).sum(0).max() > 4  # Some word fills more than a block.
    for token in range(len(rows)):
        own = np.arange(TOPICS) == state.by_item[token]
        weights = (by_word[:, words[token]] - own + BETA) / (by_word.sum(1) - own + 12 * BETA)
        weights *= by_document[rows[token]] - own + ALPHA
        weights **= 2 if squared else 1
        found = np.bincount(draws(token, (np.arange(grid) + 0.5) / grid), minlength=TOPICS)
        np.testing.assert_allclose(found / grid, weights / weights.sum(), atol=2.01 / grid)


@pytest.mark.parametrize("seed", [0, 1])
def test_counts_objective_and_association_follow_from_the_assignment(learned, seed):
    model, state = learned[seed]
    *_, by_word, by_document = tallies(learned.data, TOPICS, state.by_item)
    phi, theta = (n / n.sum(1, keepdims=True) for n in (by_word + BETA, by_document + ALPHA))
    np.testing.assert_allclose(model.topic_probabilities(state), theta, rtol=1e-5)
    expected = (phi / phi.sum(0)).T @ phi
    np.testing.assert_allclose(learned.predict([*"ABCDEFGHIJKL"])[seed], expected, rtol=1e-5)
    total = log_joint(learned.data, TOPICS, state.by_item)
    assert learned.results["log_joint"][seed, -1] == pytest.approx(total, rel=1e-5)
    tables = model.tables(state, learned.encoded, learned.data)
    words, documents = tables["words"], tables["documents"]
    assert words["count"].sum() == documents["count"].sum() == learned.data.num_tokens
    cells = words["topic"], words["word"].map(learned.data.words.index)
    np.testing.assert_allclose(words["probability"], phi[cells], rtol=1e-5)
    cells = documents["document"].astype(int), documents["topic"]
    np.testing.assert_allclose(documents["probability"], theta[cells], rtol=1e-5)


def test_the_search_grows_with_the_sweeps_unless_it_is_given():
    assert [ne.TopicModel(sweeps=sweeps).passes for sweeps in (1, 300, 5000)] == [1, 50, 100]
    assert ne.TopicModel(search=0).passes == 0


def test_mistakes_are_named(learned):
    with pytest.raises(ne.InputError, match="does not have the word 'zebra'"):
        learned.predict(["a", "zebra"])
    with pytest.raises(ne.InputError, match="topics must be"):
        ne.TopicModel(topics=0)
    with pytest.raises(ne.InputError, match="alpha"):
        ne.learn(learned.data, ne.TopicModel(alpha=0))
    with pytest.raises(ne.InputError, match="over the limit"):
        ne.learn(ne.read_documents(np.ones((1, 100_001))), ne.TopicModel(10_000))


@pytest.mark.slow
def test_the_experiment_recovers_the_bars_and_fits_the_news(data):
    run = runpy.run_path(str(Path(__file__).parents[1] / "experiments" / "topics.py"))["run"]
    report = run(data, chains=1, sweeps=250, bar_chains=2)
    values = sourced(report)["value"]
    assert values["bars_recovered"] in (0.5, 1)
    assert values["bars_largest_error"] < values["bars_largest_error_from_half"]
    assert values["reuters_log_joint_per_token"] > -7.87
    assert values["triangle_violations"] > 0
