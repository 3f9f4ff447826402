import itertools
import math
import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nevidence as ne
from nevidence.tasks.languages import GRAMMARS


def test_probabilities_of_an_ambiguous_grammar_are_catalan_numbers():
    language = ne.read_grammar("S -> S S [1] | a [3]")
    expected = [math.comb(2 * n, n) / (n + 1) * 0.25**n * 0.75 ** (n + 1) for n in range(6)]
    np.testing.assert_allclose(language.probability(["a" * n for n in range(1, 7)]), expected)
    np.testing.assert_allclose(language.most_probable(6), expected)
    sample = language.sample(20_000)
    shares = np.bincount(sample.rows.sizes, sample.counts)[1:7] / 20_000
    np.testing.assert_allclose(shares, expected, atol=0.01)


def test_unary_cycles_empty_rules_and_nltk_notation():
    text = "S -> A 'b' [0.5] | T [0.5]\nT -> S [0.2] | 'c' [0.8]\nA -> 'a' [0.5] | [0.5]"
    expected = np.array([0.25, 0.25, 0.4, 0]) / 0.9
    np.testing.assert_allclose(ne.read_grammar(text).probability(["ab", "b", "c", "a"]), expected)


@pytest.mark.parametrize(
    ("name", "is_member"),
    [
        ("AnBn", lambda s: s == "a" * (len(s) // 2) + "b" * (len(s) // 2)),
        ("AnBnCn", lambda s: s == "".join(each * (len(s) // 3) for each in "abc")),
        ("AnB2n", lambda s: s == "a" * (len(s) // 3) + "bb" * (len(s) // 3)),
        ("GoldenMean", lambda s: "aa" not in s),
        ("Reber", re.compile(r"(TP*T(S|XX*V(PXX*V)*P?S)|VX*V(PXX*V)*P?S)").fullmatch),
    ],
)
def test_membership_by_enumeration(name, is_member):
    language = ne.formal_language(name)
    every = [
        "".join(s) for n in range(1, 7) for s in itertools.product(language.alphabet, repeat=n)
    ]
    assert language.contains(every).tolist() == [bool(is_member(each)) for each in every]


def test_every_language_of_the_authors_has_a_class(data):
    folder, kinds = data / "formal_languages", ne.language_names(every=True)
    for name in "index.csv", "run_parameters.csv":
        assert {*pd.read_csv(folder / name).language} <= {*kinds}
    assert {name for name, kind in kinds.items() if kind != "beyond"} <= {*ne.language_names(data)}


@pytest.mark.parametrize("name", [*GRAMMARS, "AnBnCn"])
def test_built_in_languages_match_the_authors_samples(name, data):
    if not (path := data / f"formal_languages/languages/{name}.tsv.gz").exists():
        pytest.skip("the authors' samples lack this language")
    table = pd.read_csv(path, sep="\t", keep_default_na=False, dtype={"string": str})
    table = table.query("sample_size == 100_000").nlargest(100, "count")
    expected = 100_000 * ne.formal_language(name).probability([*table.string])
    assert (abs(table["count"] - expected) < 5 * np.sqrt(expected) + 3).all()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("S -> S S [3] | a", "improper"),
        ("S -> a\nT -> b", "Line 2: 'T'"),
        ("S -> 'a' B", "'B' is undefined"),
        ("S -> aSb | ab", "put spaces"),
        ("S -> a [-1]", "weight"),
        ("S -> a S", "Line 1"),
    ],
)
def test_bad_grammars_are_refused(text, message):
    with pytest.raises(ne.InputError, match=message):
        ne.read_grammar(text)


@given(
    st.lists(
        st.sampled_from(
            ["S", "A", "a", "b", "'a'", "->", "|", "[2]", "[0]", "[", "'", ";", "ε", "#", "\n"]
        ),
        max_size=12,
    )
)
def test_any_text_is_a_distribution_or_is_refused(tokens):
    try:
        language = ne.read_grammar(" ".join(["S", "->", *tokens]))
    except ne.InputError:
        return
    assert 0 < language.most_probable(20, 13).sum() <= 1 + 1e-9
    assert language.contains(language.sample(5)).all()


def test_a_memoriser_by_hand():
    sample = ne.read_strings(["ab", "aabb", "aabb", "ba"])
    found = ne.evaluate(ne.learn(sample, ne.Memoriser()), ne.formal_language("AnBn"), top=4)
    expected = {
        "top_precision": 2 / 3,
        "top_recall": 2 / 4,
        "top_f": 4 / 7,
        "overlap_f": 4 / 7,
        "unseen_recall": 0,
        "longer_recall": 0,
    }
    assert {name: found[name].item() for name in expected} == pytest.approx(expected)
    assert found.total_precision.item() == pytest.approx(0.75, abs=0.03)


def test_a_bigram_accepts_all_of_anbn_and_much_else():
    """From ab, aabb: P(a | a) = P(b | b) = 1/3, so equal runs have the mass 4/9 / (1 - 1/9)."""
    sample = ne.read_strings(["ab", "aabb"])
    learned = ne.learn(sample, ne.Ngram(2, smoothing="none"), seeds=2)
    language = ne.read_grammar("S -> a S b [1] | a b [8]")
    found = ne.evaluate(learned, language, draws=5000).mean()
    assert found.total_precision.item() == pytest.approx(0.5, abs=0.02)
    assert found.longer_recall == found.unseen_recall == found.agreement == 1
    assert 0.2 < found.rejection < 0.8


def test_a_trigram_learns_saffran_but_not_its_top_25():
    sample = ne.formal_language("Saffran").sample(1000)
    found = ne.evaluate(ne.learn(sample, ne.Ngram(3, smoothing="none")))
    assert found.total_precision == found.top_f == 1
    assert found.overlap_f < 1


def test_command_line(cli, tmp_path):
    (tmp_path / "mine.txt").write_text("S -> x S | x y\n")
    cli("task=language", "task.grammar=mine.txt", "learner=memoriser", "+evaluation.top=3")
    results = pd.read_csv(tmp_path / "out/results.csv", index_col="quantity").value
    assert results[["top_f", "total_precision", "longer_recall"]].tolist() == [1, 1, 0]
