"""Evaluation and its test strings, against enumeration and closed forms."""

import itertools
import re
from collections import Counter
from random import Random

import numpy as np
import pandas as pd
import pytest

import nevidence as ne
from nevidence.tasks.string_sets import Attested

AMBIGUOUS = """
S -> S T [0.2] | T 'b' [0.3] | T [0.5]
T -> 'a' S [0.1] | 'a' [0.6] | 'b' [0.3]
"""


def strings_up_to(longest, alphabet="ab"):
    return [
        "".join(s) for n in range(1, longest + 1) for s in itertools.product(alphabet, repeat=n)
    ]


def test_probabilities_are_sums_over_the_trees_of_nltk():
    nltk = pytest.importorskip("nltk")
    parser, every = nltk.InsideChartParser(nltk.PCFG.fromstring(AMBIGUOUS)), strings_up_to(4)
    expected = [sum(tree.prob() for tree in parser.parse([*each])) for each in every]
    np.testing.assert_allclose(ne.read_grammar(AMBIGUOUS).probability(every), expected)


def test_top_strings_and_draws_of_given_lengths_match_enumeration():
    language, every = ne.read_grammar(AMBIGUOUS), strings_up_to(8)
    chances = pd.Series(language.probability(every), every)
    np.testing.assert_allclose(language.most_probable(25, 8), chances.nlargest(25))
    middle = chances[chances.index.str.len().isin([3, 4])]
    drawn = Counter(map("".join, language.draw(10_000, Random(0), range(3, 5))))
    assert set(drawn) <= set(middle.index)
    shares = [drawn[each] / 10_000 for each in middle.index]
    np.testing.assert_allclose(shares, middle / middle.sum(), atol=0.015)


def test_a_grammar_that_is_all_but_always_empty_is_refused():
    with pytest.raises(ne.InputError, match="empty rules less weight"):
        ne.read_grammar("S -> [1e30] | a")


def test_a_sample_knows_its_members_and_how_far_it_can_be_trusted():
    language = Attested(ne.read_strings(["a"] * 5 + ["aa"] * 4 + ["aaaa"]))
    assert language.probability(["a", "aaa", "b"]).tolist() == [0.5, 0, 0]
    assert (language.exact, language.reach, language.missing) == (False, 3, 0.1)


@pytest.fixture(scope="module")
def unigrams():
    """P(a^n) = p^n (1 - p), with p = (3 + pseudocount) / (5 + 2 pseudocount): 3/5, and 1/2."""
    learner = ne.Ngram(1, "lidstone", pseudocount=np.array([0, 1e9]))
    return ne.learn(ne.read_strings(["a", "aa"]), learner, seeds=2)


def test_recall_by_hand_at_each_setting(unigrams):
    """An gives a^n (2/3)^n / 2. The models get a quarter of that up to n = 11, and up to n = 4."""
    language, measures = ne.formal_language("An"), ["unseen", "longer", "total"]
    found = ne.evaluate(unigrams, language, measures, tests=2000, tolerance=4)
    assert [*found] == ["total_precision", "unseen_recall", "longer_recall"]
    assert dict(found.sizes) == {"pseudocount": 2, "seed": 2}
    for name in "unseen_recall", "longer_recall":
        np.testing.assert_allclose(found[name][:, 0], 1 - (2 / 3) ** np.array([9, 2]), atol=0.03)
    np.testing.assert_allclose(found.total_precision[:, 0], [0.6, 0.5], atol=0.03)  # Less P(ε).


def test_a_long_draw_is_judged_and_an_endless_one_is_reported(unigrams):
    """Of the first model's mass, .6 is in the language. Within n symbols, it is .6 - .6^(n + 1)."""
    for longest in 1, 6:
        found = ne.evaluate(
            unigrams, ne.formal_language("An"), "total", longest=longest, draws=9000
        )
        expected = 0.6 - 0.6 ** (4 * longest + 1)
        np.testing.assert_allclose(found.total_precision[0], expected, atol=0.015)
        assert ("had not ended" in found.notes) == (longest == 1)


def test_negative_rows_are_neither_seen_nor_members():
    table = pd.DataFrame({"string": ["a", "aa"], "label": ["ok", "*"]})
    learned = ne.learn(ne.read_strings(table), ne.Ngram(1, "none"))
    assert ne.evaluate(learned, table, "top", top=2).top_precision == 0.5
    assert ne.evaluate(learned, ne.read_grammar("S -> a | a a"), "unseen").unseen_recall == 1


def test_top_recall_stops_at_the_floor(unigrams):
    """2^-(n + 1) is above e^-15 up to n = 20."""
    found = ne.evaluate(unigrams, ne.formal_language("An"), "top").isel(seed=0)
    assert found.top_recall.to_numpy().tolist() == [1, 20 / 25]
    assert (found.top_precision == 1).all()


def test_rejection_by_hand(unigrams):
    """The only near miss of aa is aaa, since training has a. It is p times as probable."""
    found = ne.evaluate(unigrams, ["aa", "aa"], "rejection", tests=2000, tolerance=1.8)
    assert (found.rejection[0] == 0).all()
    assert (found.rejection[1] == 1).all()


def test_agreement_by_hand():
    learned = ne.learn(ne.read_strings(["a"]), ne.Ngram(1, "none"), seeds=2)
    for seed, p in enumerate([1 / 2, 1 / 10]):  # Make the seeds differ: P(a^n) = p^n (1 - p).
        shares = learned.states.log_shares[seed]
        shares[np.flatnonzero(np.isclose(shares, np.log(0.5)))[:2]] = np.log([p, 1 - p])
    found = ne.evaluate(learned, ne.formal_language("An"), "agreement", draws=4000, tests=2000)
    # The second has a hundredth of the first's probability up to n = 3: 3/4 of its novel strings.
    np.testing.assert_allclose(found.agreement, [1, 0.75], atol=0.04)


def test_an_undefined_measure_says_why(unigrams):
    found = ne.evaluate(unigrams, ne.read_grammar("S -> a | a a"), "longer")
    assert found.longer_recall.isnull().all()
    assert "no string longer" in found.notes


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "give a language"),
        ({"language": ["xy"]}, "none of them"),
        ({"language": ["a"], "measures": "f"}, "measures must be"),
        ({"language": ["a"], "tolerance": 1}, "tolerance"),
        ({"language": ["aaa"], "longest": 2}, "no string within"),
    ],
)
def test_bad_arguments_are_refused(unigrams, arguments, message):
    with pytest.raises(ne.InputError, match=message):
        ne.evaluate(unigrams, **arguments)


@pytest.mark.parametrize(
    ("name", "kind", "pattern"),
    [
        ("ApBApp", "beyond", r"a+(ba+)\1*"),
        ("AsBAsp", "beyond", r"a*(ba*)\1*"),
        ("XY", "regular", r"ab|ba|[ab]{3,}"),
    ],
)
def test_classes_that_differ_from_the_authors_labels(name, kind, pattern, data):
    table = pd.read_csv(data / f"formal_languages/languages/{name}.tsv.gz", sep="\t")
    assert ne.language_names(data)[name] == kind
    assert all(re.fullmatch(pattern, each) for each in table.string)
    assert {each for each in strings_up_to(7) if re.fullmatch(pattern, each)} <= set(table.string)
