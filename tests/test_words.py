"""The size principle, against a worked case and sums over sets written afresh."""

import runpy
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from references import sourced

import nevidence as ne
from nevidence.tasks.responses import read_responses

ROOT = Path(__file__).parent.parent
CLASSES = {"c": "123", "d": "4", "f": "56", "g": "789"}
ROWS = [("root", "", 1.0), ("a", "root", 0.8), ("b", "a", 0.3), ("e", "a", 0.3)]
ROWS += [("c", "b", 0), ("d", "b", 0), ("f", "e", 0), ("g", "e", 0)]
ROWS += [(each, parent, 0) for parent, members in CLASSES.items() for each in members]
TREE = pd.DataFrame(ROWS, columns=["node", "parent", "height"])
TREE["level"] = np.where(TREE["node"].isin(["b", "e"]), "Basic", "")
WORDS = {"fep": [1, 2], "dax": ["4"], "wug": ["9", "5", "5"], "zib": ["3", "7"]}


@pytest.fixture(autouse=True, scope="module")
def quick_compilation():
    """These problems are tiny, so optimising their code costs far more than it saves."""
    before = jax.config.read("jax_disable_most_optimizations")
    jax.config.update("jax_disable_most_optimizations", True)
    yield
    jax.config.update("jax_disable_most_optimizations", before)


def by_sets(examples, target, strength=1.0, bias=1.0):
    members = {name: set(each) for name, each in CLASSES.items()}
    members |= {"b": set("1234"), "e": set("56789"), "a": set("123456789")}
    priors = dict.fromkeys(CLASSES, 0.3) | {"b": 0.5 * bias, "e": 0.5 * bias, "a": 0.2}
    sizes = dict.fromkeys(CLASSES, 0.05) | {"b": 0.35, "e": 0.35, "a": 0.85}
    joint = {
        node: priors[node] / sizes[node] ** (strength * len(examples))
        for node in members
        if set(map(str, examples)) <= members[node]
    }
    return sum(p for node, p in joint.items() if target in members[node]) / sum(joint.values())


def written(tmp_path, text):
    (path := tmp_path / "table.csv").write_text(text, "utf-8")
    return path


def test_the_worked_case():
    """That of forestdb.org's page on the model."""
    tables = ne.learn(ne.read_taxonomy(TREE, WORDS), ne.SizePrinciple()).tables()
    fep = tables["meanings"].query("word == 'fep'")
    assert [*fep["node"]] == ["c", "b", "a"]
    assert [*fep["objects"]] == [3, 4, 9]
    np.testing.assert_allclose(fep["posterior"], [0.96495, 0.03282, 0.00223], atol=5e-6)
    chances = tables["generalisation"].set_index(["word", "object"])["probability"]
    np.testing.assert_allclose(chances, [by_sets(WORDS[w], o) for w, o in chances.index], 1e-5)


def test_a_sweep_of_a_shuffled_tree_matches_sums_over_sets():
    tree, strengths = ne.read_taxonomy(TREE.sample(frac=1, random_state=0), WORDS), [0, 0.5, 1]
    learner = ne.SizePrinciple(strength=strengths, basic_bias=3)
    found = ne.learn(tree, learner).predict([*"123456789"]).isel(seed=0)
    expected = [
        [
            [by_sets(examples, each, strength, 3) for each in "123456789"]
            for examples in WORDS.values()
        ]
        for strength in strengths
    ]
    np.testing.assert_allclose(found, expected, 1e-5)


def test_gradient_in_a_users_jit_and_very_many_examples():
    tree = ne.read_taxonomy(TREE, {"fep": ["1"], "dax": ["1"] * 100_000})
    encoded, (query, _) = (
        ne.SizePrinciple().encode(tree),
        ne.SizePrinciple().encode_query(tree, "4"),
    )

    def chances(strength):
        learner = ne.SizePrinciple(strength)
        return learner.predict(learner.learn(encoded), query)[:, 0]

    values, slopes = jax.jit(lambda x: jax.jvp(chances, (x,), (1.0,)))(0.5)
    slope = (by_sets(["1"], "4", 0.5001) - by_sets(["1"], "4", 0.4999)) / 0.0002
    np.testing.assert_allclose(values, [by_sets(["1"], "4", 0.5), 0], 1e-5)
    np.testing.assert_allclose(slopes, [slope, 0], 1e-4)


def test_heights_count_objects_by_default():
    tree = ne.read_taxonomy(TREE[["node", "parent"]])
    heights = dict(zip(tree.nodes, tree.heights, strict=True))
    assert [heights[name] for name in "1cbea"] == [0, 2 / 8, 3 / 8, 4 / 8, 1]


@pytest.mark.parametrize(("linkage", "top"), [("average", 0.75), ("single", 0.625)])
def test_trees_from_similarities(tmp_path, linkage, top):
    pairs = pd.DataFrame(
        [("A", "b", 8), ("b", "A", 6), ("c", "A", 2), ("b", "c", 4)],
        columns=["first", "second", "similarity"],
    )
    triangle = written(tmp_path, "object,c,A,b\nc,,,\nA,2,,\nb,4,7,\n")
    square = pd.DataFrame([[9, 7, 2], [7, 9, 4], [2, 4, 9]], [*"Abc"], [*"Abc"])
    for source, form in (pairs, "pairs"), (triangle, "matrix"), (square, "matrix"):
        tree = ne.read_taxonomy(source, form=form, linkage=linkage, scale=(1, 9))
        assert sorted(tree.objects) == ["A", "b", "c"]
        assert [*tree.heights[tree.lineage(tree.find("A", ""), "")]] == [0, 0.25, top, 1]
    with pytest.raises(ne.InputError, match="distances"):
        ne.read_taxonomy(9 - square, form="matrix")
    with pytest.raises(ne.InputError, match="no similarity, such as 'b' and 'c'"):
        ne.read_taxonomy(pairs[:3], form="pairs")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("r,,1\na,x,0", "line 3: the parent 'x' has no row"),
        ("r,,1\na,,0", "line 3: the node 'a' has no parent"),
        ("r,,1\na,r,0\na,r,0", "line 4: the node 'a' has an earlier row"),
        ("r,,1\na,r,2", "line 3: the node 'a' is higher than its parent"),
        ("r,,\na,r,0", "line 2: the node 'r' has children"),
        ("r,,1\na,b,0\nb,a,0", "'a', 'b' lead in a circle"),
        ("r,,1\na,r,1", "nothing to mean"),
        ("r,,1\nb,r,0", "the tree has no 'a'"),
        ("r,,1\na,r,0\nb,r,0", "no node lower than the root contains all of 'a', 'b'"),
    ],
)
def test_faulty_trees_are_refused(tmp_path, rows, message):
    path = written(tmp_path, f"node,parent,height\n{rows}\n")
    with pytest.raises(ne.InputError, match=message):
        ne.SizePrinciple().encode(ne.read_taxonomy(path, {"fep": ["a", "b"]}))


def test_examples_from_a_table(tmp_path):
    tree = ne.read_taxonomy(TREE, written(tmp_path, "Word;Object;Count\nfep;1;2\nfep;4;1\n"))
    assert tree.examples == ne.read_taxonomy(TREE, {"fep": [1, 1, 4]}).examples
    with pytest.raises(ne.InputError, match="line 2: the object 'x' is unknown"):
        tree.with_examples(written(tmp_path, "word,object\nfep,x\n"))


CELLS = st.sampled_from(["", "a", "b", "c", "0", "1", "-1", "0,5", "NA", "1e999"])


@given(st.lists(st.tuples(CELLS, CELLS, CELLS), max_size=4))
def test_any_table_is_a_tree_or_is_refused(rows):
    forms = {
        "tree": ["node", "parent", "height"],
        "pairs": ["first", "second", "similarity"],
        "matrix": ["object", "a", "b"],
    }
    for form, columns in forms.items():
        try:
            tree = ne.read_taxonomy(pd.DataFrame(rows, columns=columns), form=form)
        except ne.InputError:
            continue
        assert (tree.heights[tree.parents] >= tree.heights).all()
        assert tree.ends[0] == len(tree.nodes)


def test_the_response_model_matches_sums_over_sets():
    cases = [("1 2", "4"), ("9; 5,5", "1"), ("4", "4"), ("3 7", "8"), ("1 2", "7")]
    table = pd.DataFrame(cases, columns=["examples", "object"]).assign(response=1)
    model = ne.Generalisation(ne.SizePrinciple(basic_bias=2), TREE, miss=0.1, false_alarm=0.2)
    found = jax.jit(type(model).predict)(model, model.read(read_responses(table, ())))
    applies = np.array([by_sets([*filter(str.isdigit, e)], o, bias=2) for e, o in cases])
    np.testing.assert_allclose(found, 0.2 + 0.7 * applies, 1e-5)


def test_the_suspicious_coincidence(data):
    report = runpy.run_path(str(ROOT / "experiments/word_learning.py"))["run"](data, starts=2)
    results = sourced(report)
    value, reference = results.loc["suspicious_coincidence", ["value", "reference"]]
    assert reference == pytest.approx(0.588 - 0.160, abs=0.001)
    assert value == pytest.approx(reference, abs=0.05)
    assert results["value"]["suspicious_coincidence_weak"] == pytest.approx(0, abs=1e-12)
    assert report.tables["summary"]["converged"].all()
