import functools
import itertools

import jax
import numpy as np
import pandas as pd
import pytest

import nevidence as ne
from nevidence.learners.grammar import chart, evidence, search

PARENTS = 2
WORDS = ["a", "ab", "ba", "abb", "bbab", "ababa", "aabbaab"]
DATA = ne.read_strings(WORDS)
QUICK = ne.GrammarInduction(6, chains=4, substrings=30, sweeps=4)
ANBN = ne.formal_language("AnBn").sample(100)


def by_recursion(rules, string):
    """The inside probability, straight from its definition."""

    @functools.cache
    def inside(symbol, piece):
        if symbol >= PARENTS:
            return float(piece == (symbol - PARENTS,))
        if len(piece) == 1:
            return rules[symbol, PARENTS + piece[0], -1]
        return sum(
            rules[symbol, i, j] * inside(i, piece[:cut]) * inside(j, piece[cut:])
            for i, j, cut in itertools.product(range(4), range(4), range(1, len(piece)))
        )

    return sum(rules[-1, k, -1] * inside(k, string) for k in range(PARENTS))


@pytest.fixture(scope="module")
def rules():
    return np.asarray(
        search.random_rules(PARENTS, evidence.gather(DATA, 2, 9), jax.random.key(1)), float
    )


def test_likelihood_and_expected_counts_of_coarsened_strings(rules):
    """Four strings are read whole, one is known by its length, and three only as longer."""
    found = evidence.gather(ne.read_strings([*WORDS, "bab"]), 2, 3)
    assert (found.counts.sum(), found.longer, found.share_read) == (5, 3, 0.5)

    def likelihood(rules):
        every = [s for n in (1, 2, 3) for s in itertools.product((0, 1), repeat=n)]
        chance, ends = {s: by_recursion(rules, s) for s in every}, np.zeros(PARENTS)
        for _ in range(evidence.DEPTH):
            ends = np.einsum("kij,i,j->k", rules[:-1], [*ends, 1, 1], [*ends, 1, 1, 1])
        longer = rules[-1, :PARENTS, -1] @ ends - sum(chance.values())
        three = sum(p for s, p in chance.items() if len(s) == 3)
        sure = np.log([chance[0,], chance[0, 1], chance[1, 0], three, longer]) @ [1, 1, 1, 1, 3]
        return sure + np.log([chance[0, 1, 1], chance[1, 0, 1]])

    value, counts = jax.jit(evidence.expect)(rules, found)
    which = abs(likelihood(rules) - float(value)).argmin()
    assert value == pytest.approx(likelihood(rules)[which], abs=1e-3)
    for rule in (0, 0, 1), (1, 2, 0), (1, 3, 4), (2, 1, 4), (0, 2, 3):
        nudged = rules.copy()
        nudged[rule] *= 1 + 1e-6
        slope = (likelihood(nudged) - likelihood(rules))[which] / 1e-6
        assert counts[rule] == pytest.approx(slope, rel=2e-3, abs=1e-4)


def test_long_strings_do_not_underflow():
    rules = np.zeros((3, 4, 5), np.float32)
    rules[2, 0, 4], rules[0, 2, 0], rules[0, 3, 0], rules[0, 2, 4] = 1, 0.01, 0.89, 0.1
    strings = chart.make_chart(ne.read_strings(["a" * 60, "ba", "ab"]).rows, 2)
    found = jax.jit(lambda: chart.log_probabilities(rules, strings, chart.inside(rules, strings)))()
    np.testing.assert_allclose(
        found, [59 * np.log(0.01) + np.log(0.1), np.log(0.089), -np.inf], 1e-5
    )


def test_it_finds_the_grammar_of_anbn():
    learned = ne.learn(ANBN, QUICK)
    (line,) = learned.tables()["grammar"].rules
    stop = 100 / (ANBN.counts @ ANBN.rows.sizes / 2)  # A geometric distribution's estimate.
    probes = ["ab", "a" * 20 + "b" * 20, "aab", "abab"]
    expected = [stop, stop * (1 - stop) ** 19, 0, 0]
    np.testing.assert_allclose(ne.read_grammar(line).probability(probes), expected, rtol=0.01)
    np.testing.assert_allclose(np.exp(learned.predict(probes)[0]), expected, rtol=0.01)
    scores = ne.evaluate(learned, None, ["top", "total"])
    assert scores.top_f == scores.total_precision == learned.results.share_generated == 1
    learner, state = learned[0]
    assert jax.jit(learner.predict)(state, learner.encode_query(ANBN, probes)[0]).shape == (4,)


def anbn_and(stray, label="yes"):
    rows = [(ANBN.spell(each), n, "yes") for each, n in zip(ANBN.tuples, ANBN.counts, strict=True)]
    table = pd.DataFrame([*rows, (stray, 1, label)], columns=["string", "count", "label"])
    return ne.read_strings(table)


def test_a_string_that_the_search_never_read_is_generated_or_the_run_fails():
    stray = "a" * 10 + "b" * 11
    learned = ne.learn(anbn_and(stray), QUICK)
    assert learned.encoded.wide.is_length.sum() < len(stray)
    assert np.isfinite(learned.predict(learned.data)).all()
    assert np.isneginf(ne.learn(anbn_and(stray, "no"), QUICK).predict([stray])).all()
    with pytest.raises(ne.LearningError, match="cannot generate 1 of the training strings"):
        ne.learn(anbn_and("ba" * 65), QUICK)  # Too long to be read at any stage.


def test_too_many_symbols_are_refused():
    with pytest.raises(ne.InputError, match="65 symbols, over the limit"):
        ne.learn(ne.read_strings([" ".join(map(str, range(65)))]), ne.GrammarInduction())
    with pytest.raises(ne.InputError, match="strings of 2 to 40,000 symbols"):
        ne.learn(ne.read_strings(["ab", "ab" * 20_000]), ne.GrammarInduction())
