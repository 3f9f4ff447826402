import itertools
import math
import runpy
from collections import Counter
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nevidence as ne
from nevidence.learners.segmentation.substrings import UNIQUE, index_substrings

LINES = ["abab", "aab", "ba", "c"]


def segmentations():
    def cuts(line):
        for marks in itertools.product(["", " "], repeat=len(line) - 1):
            yield "".join(a + b for a, b in zip(line, [*marks, ""], strict=True)).split()

    return itertools.product(*map(cuts, LINES))


def spelling(word, stop):
    return stop * (1 - stop) ** (len(word) - 1) / 3 ** len(word)


def unigram_probability(utterances, a=2.0, stop=0.4, rho=3.0):
    """Tell the generative story, a word at a time."""
    seen, ends, p = Counter(), Counter(), 1.0
    for words in utterances:
        for place, word in enumerate(words, 1):
            is_last, n = place == len(words), seen.total()
            p *= (seen[word] + a * spelling(word, stop)) / (n + a)
            p *= (ends[is_last] + rho / 2) / (n + rho)
            seen[word] += 1
            ends[is_last] += 1
    return p


def bigram_probabilities(utterances, a=3.0, b=1.5, stop=0.4, edge=0.3):
    """Follow every way of seating the pairs. Returns the probability of each count of tables."""
    words = ["$", *(word for each in utterances for word in [*each, "$"])]
    ways, pairs, contexts = {(): 1.0}, Counter(), Counter()
    for v, w in itertools.pairwise(words):
        base, more = edge if w == "$" else (1 - edge) * spelling(w, stop), Counter()
        for tables, p in ways.items():
            drawn = (sum(each[1] == w for each in tables) + a * base) / (len(tables) + a)
            more[tuple(sorted([*tables, (v, w)]))] += p * b * drawn / (contexts[v] + b)
            if pairs[v, w]:
                more[tables] += p * pairs[v, w] / (contexts[v] + b)
        ways = more
        pairs[v, w] += 1
        contexts[v] += 1
    return ways


CASES = {
    "unigram": (
        ne.UnigramSegmenter(2, 0.4, 3, stages=1),
        lambda each: [unigram_probability(each)],
    ),
    "bigram": (
        ne.BigramSegmenter(3, 1.5, 0.4, 0.3, stages=1),
        lambda each: [*bigram_probabilities(each).values()],
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_sampler_visits_segmentations_as_often_as_enumeration_says(name):
    (learner, probabilities), data = CASES[name], ne.read_utterances(LINES)
    encoded, free = learner.encode(data), np.flatnonzero(~data.is_fixed)

    @jax.jit
    def chain(key):
        def sweep(state, time):
            state = learner.advance(state, encoded, key, time * 50, time * 50 + 2)
            return state, state.boundaries[free]

        def block(state, times):
            state, visited = jax.lax.scan(sweep, state, times)
            return state, (visited, learner.objective(state, encoded))

        return jax.lax.scan(block, learner.start(encoded, key), np.arange(8000).reshape(40, -1))[1]

    visited, objectives = chain(jax.random.key(0))
    codes = np.asarray(visited) @ 2 ** np.arange(len(free))[::-1]
    ways = [probabilities(each) for each in segmentations()]
    exact = np.array([sum(each) for each in ways])
    found = np.bincount(codes.ravel(), minlength=len(exact)) / codes.size
    # 8,000 independent draws of these 64 states are about 0.03 off in total variation.
    assert abs(found - exact / exact.sum()).sum() / 2 < 0.045
    for code, value in zip(codes[:, -1], objectives, strict=True):
        assert abs(np.log(ways[code]) - float(value)).min() < 1e-3


@given(st.lists(st.text("ab", min_size=1, max_size=7), min_size=1, max_size=4))
def test_substrings_share_a_number_just_if_they_are_equal(lines):
    data = ne.read_utterances(lines)
    index, numbers = index_substrings(data, False), {}
    for start, stop in itertools.combinations(range(len(data.stream)), 2):
        if "\0" not in (piece := data.text[start:stop]):
            entry = index.offsets[start] + stop - start - 1
            number = index.numbers[entry] if entry < index.offsets[start + 1] else UNIQUE
            numbers.setdefault(piece, []).append(number)
    repeated = [set(each) for each in numbers.values() if len(each) > 1]
    assert all(each == [UNIQUE] for each in numbers.values() if len(each) == 1)
    assert all(len(each) == 1 for each in repeated)
    assert len(set().union(*repeated) - {UNIQUE}) == len(repeated)


def test_transitions_and_scores_by_hand():
    data = ne.read_utterances(["ab cd", "ab ef", "cd ab", "cd ef", "abef"])
    learned = ne.learn(data, ne.TransitionSegmenter())
    assert [*learned.tables()["segmentation"].utterance] == [
        "ab cd",
        "ab ef",
        "cd ab",
        "cd ef",
        "ab ef",
    ]
    scores = learned.results.squeeze()
    assert (scores.token_precision, scores.token_recall) == (8 / 10, 8 / 9)
    assert (scores.boundary_precision, scores.boundary_recall) == (4 / 5, 1)
    assert scores.lexicon_f == pytest.approx(6 / 7)
    chances = np.exp(learned.predict(["ab", "bef", "ba", "a"]).squeeze())
    np.testing.assert_allclose(chances, [1, 2 / 3, 0, 1], rtol=1e-6)
    swept = ne.learn(data, ne.TransitionSegmenter(threshold=[0.4, 0.9])).results
    assert swept.boundary_recall.squeeze().values.tolist() == [1 / 4, 1]


def test_runs_depend_only_on_their_seed_and_setting():
    data = ne.read_utterances([*LINES, "abcabcaab" * 30 + "d"])
    learner = ne.UnigramSegmenter(jnp.array([1.0, 50.0]), sweeps=30)
    learned = ne.learn(data, learner, seeds=3, points=7)
    assert learned.results.log_joint.dims == ("concentration", "seed", "sweep")
    keys = jax.vmap(jax.random.fold_in, (None, 0))(jax.random.key(0), jnp.arange(3))
    alone = jax.vmap(lambda key: learned[3].learner.learn(learned.encoded, key))(keys)
    np.testing.assert_array_equal(alone.boundaries, learned.states.boundaries[3:])
    lexicon = learned.tables()["lexicon"].query("concentration == 50 and seed == 2")
    words = dict(zip(lexicon.word, lexicon["count"], strict=True)) | {"ccc": 0}
    expected = [(n + 50 * 0.125 ** len(w)) / (sum(words.values()) + 50) for w, n in words.items()]
    found = learned.predict(words).sel(concentration=50, seed=2)
    np.testing.assert_allclose(found, np.log(expected), rtol=1e-5)
    with pytest.raises(ne.InputError, match="Item 2: the symbol 'x' is not in"):
        learned.predict(["a", "ax"])


def test_room_for_tables_grows():
    learned = ne.learn(ne.read_utterances(["a"] * 9), ne.BigramSegmenter(max_tables=4, sweeps=2))
    assert learned[0].learner.max_tables > learned.states.seating.most_tables[0] >= 4


def test_formats_agree(tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeffa\u0303b  c\r\n\r\n c\ta\u0303 \r\n".encode())
    plain = ne.read_utterances(tmp_path / "a.txt")
    marked = ne.read_utterances(["ã b ;eword c ;eword", "c ;eword ã ;eword"], ";eword", " ")
    assert plain.alphabet == marked.alphabet == ["ã", "b", "c"]
    np.testing.assert_array_equal([plain.stream, plain.truth], [marked.stream, marked.truth])
    assert ne.read_utterances(["abc"]).truth is None
    with pytest.raises(ne.InputError, match="is empty"):
        ne.read_utterances([" ", ""])


@given(st.lists(st.text(max_size=12), max_size=4), st.sampled_from(["", ".", " "]))
def test_any_lines_are_read_or_refused(lines, separator):
    try:
        data = ne.read_utterances(lines, "|", separator)
    except ne.InputError:
        return
    assert data.stream[0] == data.stream[-1] == 0
    assert "\0\0" not in data.text
    assert data.stream.max() == len(data.alphabet)


def test_long_sentences_hinder_a_noisy_learner():
    run = runpy.run_path(str(Path(__file__).parent.parent / "experiments/word_segmentation.py"))
    lengths = run["sentence_lengths"](np.random.default_rng(0), 1, 100).squeeze()
    assert lengths.choice.sel(temperature=1).min() > 0.99
    assert lengths.choice.sel(temperature=8, length=24) < lengths.choice.sel(
        temperature=8, length=2
    )


def test_unigram_model_undersegments_the_brent_corpus(data):
    corpus = ne.read_utterances(data / "brent_corpus/br-phono.txt")
    scores = ne.learn(corpus, ne.UnigramSegmenter(sweeps=100), points=1).results.squeeze()
    # Goldwater's program, at 100 sweeps: .558, and boundary precision .83 and recall .69.
    assert math.isclose(scores.token_f, 0.558, abs_tol=0.025)
    assert scores.boundary_precision > scores.boundary_recall + 0.1
