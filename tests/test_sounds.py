import itertools
import math
import runpy
from collections import Counter
from pathlib import Path
from types import SimpleNamespace

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import multigammaln
from scipy.stats import multivariate_t

import nevidence as ne
from nevidence.learners.phonetic.base import pairwise
from nevidence.learners.phonetic.gaussians import conjugate_prior, pooled

EXPERIMENT = Path(__file__).parent.parent / "experiments/phonetic_categories.py"
TINY = [[[0.0, 0.1], [0.3, 0.2]], [[1.1, 0.9]], [[0.2, 0.5], [1.0, 0.4]]]
PRIOR = {"concentration": 0.7, "spread": 0.6, "strength": 1.5}
NOVELTY, STOP = 6.0, 0.4
DRAWS = 10_000


@pytest.fixture(scope="module", autouse=True)
def quick_compilation():
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", False)


def posterior(points, spread, strength):
    size, width = points.shape
    weight, total = spread**2 + size, points.sum(0)
    scale = (
        strength * spread**2 * np.eye(width) + points.T @ points - np.outer(total, total) / weight
    )
    return weight, width + 1 + strength + size, total / weight, scale


def log_marginal(points, spread=PRIOR["spread"], strength=PRIOR["strength"]):
    def log_normaliser(points):
        weight, freedom, mean, scale = posterior(points, spread, strength)
        log_size = freedom * np.linalg.slogdet(scale)[1] + len(mean) * np.log(weight)
        return multigammaln(freedom / 2, len(mean)) - log_size / 2

    return log_normaliser(points) - log_normaliser(points[:0]) - points.size / 2 * np.log(np.pi)


def canonical(labels):
    seen = {}
    return tuple(seen.setdefault(label, len(seen)) for label in labels)


def partitions(size):
    return {canonical(labels) for labels in itertools.product(range(size), repeat=size)}


def log_seating(labels, concentration):
    shares = [
        (labels[:i].count(x) or concentration) / (i + concentration) for i, x in enumerate(labels)
    ]
    return np.log(shares).sum()


def log_sounds(points, labels):
    return sum(log_marginal(points[np.equal(labels, each)]) for each in set(labels))


def mixture_joint(points):
    return {
        labels: log_seating(labels, PRIOR["concentration"]) + log_sounds(points, labels)
        for labels in partitions(len(points))
    }


def lexical_joint(points):
    joint, lengths = {}, [*map(len, TINY)]
    for items in partitions(len(TINY)):
        types = set(zip(items, lengths, strict=True))
        if len(types) > len(set(items)):
            continue
        slots = canonical((i, j) for i, n in zip(items, lengths, strict=True) for j in range(n))
        lexicon = log_seating(items, NOVELTY)
        lexicon += sum(math.log(STOP * (1 - STOP) ** (length - 1)) for _, length in types)
        for forms in partitions(max(slots) + 1):
            labels = canonical(forms[slot] for slot in slots)
            categories = log_seating(forms, PRIOR["concentration"]) + log_sounds(points, labels)
            joint[items + labels] = lexicon + categories
    return joint


@pytest.mark.parametrize("is_lexical", [False, True])
def test_samplers_match_enumeration(is_lexical):
    sounds, settings = ne.read_sounds(TINY), PRIOR | {"initial": 2, "capacity": 8}
    learner = ne.InfiniteMixture(**settings)
    if is_lexical:
        learner = ne.LexicalDistributional(lexical_concentration=NOVELTY, stop=STOP, **settings)
    encoded = jax.device_put(learner.encode(sounds))

    def step(state, key):
        state = learner.sweep(state, encoded, key, 0)
        items = state.items if is_lexical else np.zeros(0)
        return state, (
            items,
            learner.assignments(state, encoded),
            learner.objective(state, encoded),
        )

    def chain(key):
        return jax.lax.scan(step, learner.start(encoded, key), jax.random.split(key, DRAWS))[1]

    items, labels, objective = jax.device_get(jax.jit(chain)(jax.random.key(0)))
    visited = [
        canonical(i) + canonical(c) for i, c in zip(items.tolist(), labels.tolist(), strict=True)
    ]
    points = (sounds.values - sounds.values.mean(0)) / sounds.values.std(0)
    joint = (lexical_joint if is_lexical else mixture_joint)(points)
    np.testing.assert_allclose(objective, [joint[state] for state in visited], atol=1e-4)
    exact, counts = np.exp([*joint.values()]), Counter(visited)
    expected = DRAWS * exact / exact.sum()
    chi_squared = np.sum(([counts[state] for state in joint] - expected) ** 2 / expected)
    assert chi_squared < 2 * len(joint)  # Independent draws would give about len(joint).


@pytest.mark.parametrize("width", [1, 5])
def test_predictives_keep_their_digits_in_large_categories(width):
    random = np.random.default_rng(width)
    points = 2 + random.normal(size=(50_003, width)) @ random.normal(size=(width, width)) / 5
    points = points.astype(np.float32).astype(float)

    @jax.jit
    def predictives(points):
        prior = conjugate_prior(0.25, 1.0, width, len(points))
        groups = pooled(points, np.repeat([0, 1, 2], [50_000, 1, 2]), 3)
        category = prior.add(prior.empty(width, 1), groups.at(0))
        return prior.log_predictive(jax.tree.map(lambda x: x.repeat(3, -1), category), groups)[1:]

    known = points[:50_000]
    exact = [
        log_marginal(np.concatenate([known, new]), 0.25, 1.0) - log_marginal(known, 0.25, 1.0)
        for new in (points[-3:-2], points[-2:])
    ]
    np.testing.assert_allclose(predictives(points), exact, atol=2e-3)


def test_pairwise_scores_count_pairs():
    random = np.random.default_rng(0)
    found, truth = random.integers(3, size=40), random.choice(["a", "b", ""], 40).astype(object)
    pairs = [*itertools.combinations(np.flatnonzero(truth != ""), 2)]
    joined, belong = (np.array([x[i] == x[j] for i, j in pairs]) for x in (found, truth))
    accuracy, completeness = belong[joined].mean(), joined[belong].mean()
    expected = [accuracy, completeness, 2 / (1 / accuracy + 1 / completeness)]
    np.testing.assert_allclose([*pairwise(found, truth).values()], expected)
    assert pairwise(found, np.full(40, "", object)) == {}


def test_capacity_grows_and_new_sounds_are_classified():
    random, truth = np.random.default_rng(0), np.repeat([0, 1, 2], [30, 20, 10])
    table = pd.DataFrame({"x": random.normal(100.0 * truth), "category": truth})
    learner = ne.InfiniteMixture(0.01, 0.02, initial=1, capacity=2, sweeps=50)
    learned = ne.learn(ne.read_sounds(table, ["x"]), learner)
    assert learned[0].learner.capacity == 4
    assert learned.results["pairwise_f"].item() == 1
    assert learned.tables()["categories"]["mostly"].tolist() == ["0", "1", "2"]

    points = ((table[["x"]] - table["x"].mean()) / table["x"].std(ddof=0)).to_numpy()
    query, weights = (108 - table["x"].mean()) / table["x"].std(ddof=0), []
    for own in (points[truth == each] for each in (-1, 0, 1, 2)):
        weight, freedom, mean, scale = posterior(own, 0.02, 1.0)
        student = multivariate_t(mean, scale * (weight + 1) / weight / freedom, freedom)
        weights.append((len(own) or 0.01) * student.pdf(query))
    expected = np.append(weights, 0) / sum(weights)
    np.testing.assert_allclose(learned.predict(["108"])[0, 0], expected, atol=1e-4)
    for wrong in ["1 2"], ["x"], ["nan"], ["1e30"], [], 3:
        with pytest.raises(ne.InputError, match="query"):
            learned.predict(wrong)


def test_a_lexicon_separates_overlapping_vowels():
    report = runpy.run_path(EXPERIMENT)["run"](tokens=150, sweeps=15)
    results = report.tables["results"].set_index("quantity")["value"]
    assert str(report).startswith("Simulated")
    assert results["lexical_advantage"] > 0.1
    assert report.tables["lexicon"].groupby("seed")["tokens"].sum().tolist() == [150, 150]


def test_hillenbrands_men(data):
    frame = pd.read_csv(data / "hillenbrand_vowels/h95.csv").query("type == 'm'")
    vowels = runpy.run_path(EXPERIMENT)["measured"](frame)
    assert len(vowels) == 12
    np.testing.assert_allclose(
        [vowels["iy"][0], vowels["ah"][0]], [[343, 2323], [756, 1309]], atol=1
    )


def test_reading(tmp_path):
    path = tmp_path / "sounds.csv"
    path.write_text("Vowels\nToken;F1;Category;Word\na;1,5;i;x\na;2;?;x\n\nb;NA;u;y\nc;4;NA;\n")
    sounds = ne.read_sounds(path, drop_missing=True)
    assert sounds.values.tolist() == [[1.5], [2], [4]]
    assert sounds.starts.tolist() == [0, 2, 3]
    assert sounds.categories.tolist() == ["i", "?", ""]
    assert sounds.words.tolist() == ["x", ""]
    assert sounds.notes[-1].endswith("measurement: 1.")


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("token,x\n", {}, "has no"),
        ("token,word\n1,a\n", {}, "0 columns of measurements"),
        ("token,x\n1,1\n2,2\n1,3\n", {}, "line 4: the token '1' comes back"),
        ("token,x\n1,1\n2,\n", {}, "line 3: the x '' is missing"),
        ("token,x\n1,\n", {"drop_missing": True}, "every token lacks"),
        ("token,x\n1,1\n2,inf\n", {}, "line 3: the x 'inf' is not a number"),
        ("token,x,word\n1,1,a\n1,2,b\n", {}, "line 3: the word 'b' is not"),
        ("token,x\n1,1\n2,2\n", {"category": "vowel"}, "missing column 'vowel'"),
        ("token,x\n1,1\n2,2\n", {"dimensions": ["x", "X"]}, "named twice"),
        ("token,x,y\n1,1,0.1\n2,2,0.1\n3,3,0.1\n", {}, "'y' does not vary"),
        ("token,x\n2,2\n" + "1,1\n" * 1001, {}, "limit of 1,000"),
    ],
    ids=range(11),
)
def test_refusals(tmp_path, text, options, message):
    (tmp_path / "sounds.csv").write_text(text)
    with pytest.raises(ne.InputError, match=message):
        ne.LexicalDistributional().encode(ne.read_sounds(tmp_path / "sounds.csv", **options))


def test_the_last_capacity_is_an_error():
    state = SimpleNamespace(partition=SimpleNamespace(exhausted=True))
    with pytest.raises(ne.LearningError, match="4,096 categories"):
        ne.InfiniteMixture(capacity=4096).enlarged(state)


@given(st.text('0123456789,,,\n\n".-eNA ;', max_size=40))
def test_any_text_is_read_or_refused(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "any_sounds.csv"
    path.write_text("token,x\n" + text)
    try:
        sounds = ne.read_sounds(path)
    except ne.InputError as error:
        assert path.name in str(error)
    else:
        assert np.isfinite(sounds.values).all()
        assert sounds.starts[-1] == len(sounds.values)


@given(st.lists(st.recursive(st.floats() | st.none(), st.lists, max_leaves=6), max_size=3))
def test_any_list_is_read_or_refused(tokens):
    try:
        sounds = ne.read_sounds(tokens)
    except ne.InputError:
        return
    assert np.diff(sounds.starts).tolist() == [*map(len, tokens)]
    assert sounds.values.ravel().tolist() == [x for token in tokens for x in np.ravel(token)]
