import gzip
import itertools
import unicodedata

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nevidence as ne
from nevidence.errors import InputError, LearningError
from nevidence.learners.strings import generation, grams, ngram, predictor
from nevidence.learners.strings.base import padded
from nevidence.tasks import string_files
from nevidence.tasks.events import Ragged
from nevidence.tasks.lines import symbols_of

COUNTS = {"ab": 4, "aabb": 2, "abc": 2, "cab": 1, "ba": 1, "aaabbbcc": 1}
DATA = ne.read_strings(pd.DataFrame({"string": [*COUNTS], "count": [*COUNTS.values()]}))
SHORT = [each for size in range(6) for each in itertools.product(range(3), repeat=size)]
QUERY = [DATA.spell(each) for each in SHORT[1:]]


def spelled(strings):
    return [[strings.alphabet[symbol] for symbol in each] for each in strings.tuples]


def log_probabilities(learner, state, strings):
    query = learner.encode_strings(DATA, Ragged.from_lists(strings))
    return np.asarray(jax.jit(type(learner).predict)(learner, state, query))


@pytest.fixture(scope="module")
def runs():
    learners = {"ngram": ne.Ngram(), "memoriser": ne.Memoriser()}
    learners["delta"] = ne.DeltaPredictor(ne.DeltaRule(0.1), sweeps=2, shuffle=False)
    return {name: ne.learn(DATA, learner) for name, learner in learners.items()}


@given(st.lists(st.text("ab é\u0301\u00a0𝒳,\"'\ud800", max_size=6)), st.sampled_from(["", " "]))
def test_strings_split_together_as_they_would_alone(lines, separator):
    clean = [unicodedata.normalize("NFC", line) for line in lines if line.strip()]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(string_files, "CHUNK_CHARACTERS", 8)
        strings = ne.read_strings([*lines, "a"], separator)
    assert spelled(strings) == [symbols_of(line, separator) for line in [*clean, "a"]]
    assert strings.alphabet == sorted(strings.alphabet)


@given(st.text('ab1 ,;\t"\r\n\0.-', max_size=30), st.sampled_from(["f.txt", "f.csv"]))
def test_any_file_is_read_or_refused(tmp_path_factory, text, name):
    path = tmp_path_factory.getbasetemp() / name
    path.write_text("string,count\n" + text)
    try:
        strings = ne.read_strings(path)
    except InputError as error:
        assert name in str(error)
    else:
        assert strings.rows.sizes.min() > 0 and strings.counts.min() > 0


def test_every_form_gives_the_same_strings(tmp_path):
    words = [["the", "dog"], ["a", "dog", "barks"]]
    (tmp_path / "a.csv").write_text("Pets\n\nLabel;String\r\nx;the dog\r\n;\r\ny;a  dog barks\r\n")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(b"x\tthe dog\n\ny\ta dog barks"))
    table = ne.read_strings(tmp_path / "a.csv")
    lines = ne.read_strings(tmp_path / "b.txt.gz", columns=["label", "string"])
    assert spelled(table) == spelled(lines) == spelled(ne.read_strings(words)) == words
    assert [*table.labels] == [*lines.labels] == [0, 1]
    assert spelled(ne.read_strings([["dog"], ["cat"]])) == [["dog"], ["cat"]]


def test_rare_and_unknown_symbols_are_pooled():
    strings = ne.read_strings(["a b", "a c"], min_count=2, test=["z a"])
    assert spelled(strings) == [["a", "<rare>"]] * 2
    assert spelled(strings.test) == [["<rare>", "a"]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ne.read_strings([]), "no strings"),
        (lambda: ne.read_strings(["a", None]), "Item 2: None"),
        (lambda: ne.read_strings([["New York", "is"]]), "has a space"),
        (lambda: ne.read_strings({"ab": 2}), "as a list"),
        (lambda: ne.read_strings(["a\tb"]), "Item 1: tabs"),
        (lambda: ne.read_strings(["a\t1.000"], columns=["string", "count"]), "thousands"),
        (lambda: ne.read_strings(["a\t1", "b\t2"], columns=["string", "sample_size"]), "one of"),
        (lambda: ne.read_strings(["a\tyes", "b\tYes"], columns=["string", "label"]), "nearly"),
        (lambda: ne.read_strings(["string,count", "ab,2"]), "Item 1: this looks like a header"),
        (lambda: ne.read_strings(pd.DataFrame({"string": ["a"], "Freq": 2})), "Call it 'count'"),
        (lambda: ne.read_strings(["ab"] * 9 + ["a b"]), "Item 10: .* Set separator"),
        (lambda: ne.read_strings(["a b"], min_count=2, test=ne.read_strings(["dog"])), "separator"),
        (lambda: DATA.number(["ab", "az"]), "Item 2: the symbol 'z'"),
        (lambda: ne.Ngram(order=0), "order must"),
        (lambda: ne.Ngram(smoothing="katz"), "smoothing must"),
        (lambda: ne.Ngram(pseudocount=0.5), "is for the smoothing 'lidstone'"),
        (lambda: ne.learn(DATA, ne.Ngram(discount=1.5)), "at most 1"),
        (lambda: ne.DeltaPredictor(ne.Ngram()), "online learner"),
    ],
)
def test_refusals_name_the_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()


@pytest.mark.parametrize(
    ("smoothing", "order", "peer", "settings"),
    [
        ("none", 2, "MLE", {}),
        ("lidstone", 3, "Lidstone", {"pseudocount": [0.3]}),
        ("witten_bell", 3, "WittenBellInterpolated", {}),
        ("absolute_discounting", 3, "AbsoluteDiscountingInterpolated", {"discount": [0.4]}),
        ("kneser_ney", 4, "KneserNeyInterpolated", {"discount": [0.1, 1.0]}),
    ],
)
def test_ngrams_equal_nltk(monkeypatch, smoothing, order, peer, settings):
    lm = pytest.importorskip("nltk.lm")
    monkeypatch.setattr(grams, "CHUNK", 8)

    def windows(text):
        marked = ("#",) * (order - 1) + (*text, "#")  # NLTK counts its <UNK> as this mark.
        return [marked[first : first + order] for first in range(len(text) + 1)]

    ours = ne.learn(DATA, ne.Ngram(order, smoothing, **settings)).predict(QUERY)
    values = next(iter(settings.values()), [None])
    for value, got in zip(values, ours.to_numpy().reshape(len(values), -1), strict=True):
        given = {"gamma" if peer == "Lidstone" else "discount": value} if settings else {}
        model = getattr(lm, peer)(order=order, **given)
        seen = [each for text, count in COUNTS.items() for each in windows(text) * count]
        model.fit([[each[cut:] for each in seen for cut in range(order)]], "abc")
        expected = [np.prod([model.score(w[-1], w[:-1]) for w in windows(q)]) for q in QUERY]
        np.testing.assert_allclose(np.exp(got), expected, rtol=1e-5)


def test_ngrams_are_normalised_and_agree_symbol_by_symbol(runs):
    learner, state = runs["ngram"][0]
    stepwise = jax.jit(ne.Ngram.predict)(learner, state, padded(Ragged.from_lists(SHORT), 3))
    np.testing.assert_allclose(stepwise, log_probabilities(learner, state, SHORT), rtol=1e-5)
    grower = generation.Grower(learner, state)
    contexts, rows = grower.context, np.zeros(3, int)
    for _ in range(3):
        contexts, expected = grower.grow(contexts, rows, np.arange(len(rows)) % 3)
        np.testing.assert_allclose(np.exp(expected).sum(1), 1, rtol=1e-6)
        rows = np.repeat(np.arange(len(rows)), 3)


def test_the_discount_has_a_gradient():
    encoded = ne.Ngram(2).encode(DATA)
    query = ne.Ngram(2).encode_query(DATA, ["ac", "ab"])[0]

    def fit(discount):
        learner = ne.Ngram(2, discount=discount)
        return learner.predict(learner.learn(encoded, jax.random.key(0)), query).sum()

    values, slopes = jax.jit(jax.vmap(jax.value_and_grad(fit)))(jnp.array([0.49, 0.5, 0.51]))
    assert float(slopes[1]) == pytest.approx(float(values[2] - values[0]) / 0.02, rel=0.01)


def test_a_vocabulary_of_100_000_words():
    words = ne.read_strings([f"w{i} w{i + 1} w{i + 2} w{i + 3}" for i in range(0, 100_000, 4)])
    learned = ne.learn(words, ne.Ngram(smoothing="none"))
    got = learned.predict(["w99996 w99997 w99998 w99999", "w0 w1 w2 w7"])[0]
    np.testing.assert_allclose(got, [-np.log(25_000), -np.inf], rtol=1e-6)


def test_the_memoriser_gives_relative_frequencies(runs):
    query = [*QUERY, "aaabbbcc", "aaabbbc", "aaabbbcc" * 2]
    expected = [COUNTS.get(each, 0) / 11 for each in query]
    np.testing.assert_allclose(np.exp(runs["memoriser"].predict(query)[0]), expected, rtol=1e-6)


def test_the_delta_predictor_equals_a_loop(runs):
    def events(text):
        symbols = [3, 3, *map("abc".index, text), 3]
        for far, near, symbol in zip(symbols, symbols[1:], symbols[2:], strict=False):
            yield [near, 4 + far, 8], symbol

    weights = np.zeros((9, 4))
    for text in [text for text, count in COUNTS.items() for _ in range(count)] * 2:
        for cues, symbol in events(text):
            weights[cues] += 0.1 * (np.eye(4)[symbol] - weights[cues].sum(0))

    def probability(cues, symbol):
        strengths = weights[cues].sum(0).clip(0) + 0.001 / 4
        return strengths[symbol] / strengths.sum()

    expected = [sum(np.log(probability(*each)) for each in events(text)) for text in QUERY]
    np.testing.assert_allclose(runs["delta"].predict(QUERY)[0], expected, rtol=1e-4)
    with pytest.raises(LearningError, match="diverges"):
        ne.learn(DATA, ne.DeltaPredictor(ne.DeltaRule(0.9), sweeps=2, shuffle=False))


class Tally(ne.DeltaRule):
    def step(self, state, cues, outcomes):
        return state + jnp.outer(cues, outcomes), None


def test_shuffling_keeps_each_string_whole():
    learner = ne.DeltaPredictor(Tally(), window=1, sweeps=1)
    expected = np.zeros((4, 4))
    for string, count in zip(DATA.tuples, DATA.counts, strict=True):
        np.add.at(expected, ([3, *string], [*string, 3]), count)
    np.testing.assert_array_equal(ne.learn(DATA, learner)[0].state.learned[:4], expected)


@pytest.mark.parametrize("name", ["ngram", "delta", "memoriser"])
def test_likely_and_draw_agree_with_enumeration(runs, name):
    learner, state = runs[name][0]
    exact = dict(zip(SHORT, log_probabilities(learner, state, SHORT), strict=True))
    for count in 1, 2, 25, 1000:
        least = sorted(exact.values(), reverse=True)[:count][-1]
        found = learner.likely(state, DATA, count, 5)
        assert len(set(found)) == len(found)
        assert {s for s in SHORT if exact[s] >= least and exact[s] > -np.inf} <= set(found)
        assert all(exact[s] > least - 0.01 for s in found)
    drawn = learner.draw(state, DATA, 20_000, 1, 5)
    counts = pd.Series(map(SHORT.index, drawn)).value_counts().reindex(range(len(SHORT))).fillna(0)
    expected = 20_000 * np.exp([*exact.values()])
    assert (abs(counts - expected) <= 5 * np.sqrt(expected) + 2 * (expected > 0)).all()
    assert (
        drawn == learner.draw(state, DATA, 20_000, 1, 5) != learner.draw(state, DATA, 20_000, 2, 5)
    )


class Coin(ne.SymbolPredictor):
    """Twelve tosses, then the end."""

    encode = learn = None

    def first_context(self, state):
        return {"tosses": jnp.int32(0)}

    def next_context(self, state, context, symbol):
        return {"tosses": context["tosses"] + 1}

    def expect(self, state, context):
        return jnp.log(jnp.where(context["tosses"] < 12, state, jnp.array([0, 0, 1])))


def test_search_keeps_all_ties_or_fails(monkeypatch):
    fair = np.float32([0.5, 0.5, 0])
    assert sorted(Coin().likely(fair, None, 25, 50)) == [*itertools.product((0, 1), repeat=12)]
    compiled = generation._grow._cache_size()
    assert Coin().likely(np.float32([0.1, 0.9, 0]), None, 1, 12) == [(1,) * 12]
    assert Coin().likely(fair, None, 25, 11) == Coin().draw(fair, None, 9, 0, 11) == []
    assert generation._grow._cache_size() == compiled
    with pytest.raises(LearningError, match="no defined probabilities"):
        Coin().draw(fair * np.nan, None, 1, 0, 20)
    monkeypatch.setattr(generation, "MAX_PREFIXES", 1000)
    with pytest.raises(LearningError, match="not settled"):
        Coin().likely(fair, None, 25, 50)


@pytest.mark.parametrize("name", ["ngram", "delta"])
def test_surprisals_add_up_to_probabilities_and_perplexity(runs, monkeypatch, name):
    monkeypatch.setattr(predictor, "BATCH_SYMBOLS", 32)
    monkeypatch.setattr(ngram, "CHUNK", 16)
    learned, table = runs[name], runs[name].tables()["surprisals"]
    assert [*table["symbol"][:4]] == ["a", "b", "<end>", "a"]
    assert [*table["position"][:4]] == [1, 2, 3, 1]
    exact = learned.predict(DATA).to_numpy()[0]
    sums = table.groupby("string")["surprisal_bits"].sum()
    np.testing.assert_allclose(sums * np.log(2), -exact, rtol=1e-5)
    perplexity = np.exp(-exact @ DATA.counts / ((DATA.rows.sizes + 1) @ DATA.counts))
    assert learned.results["perplexity"].item() == pytest.approx(perplexity, rel=1e-5)


@pytest.mark.parametrize("name", ["ngram", "delta", "memoriser"])
def test_an_encoded_query_gets_one_value_for_each_string(runs, name):
    learner, state = runs[name][0]
    query = learner.encode_query(DATA, ["ab", "cab"])[0]
    assert jax.eval_shape(learner.predict, state, query).shape == (2,)


def labelled(labels, **options):
    table = pd.DataFrame({"string": ["ab", "ba", "ba"], "label": labels})
    return ne.read_strings(table, **options)


@pytest.mark.parametrize(
    ("good", "bad", "positive"),
    [
        ("grammatical", "ungrammatical", None),
        ("G", "U", None),
        (1, 0, None),
        (True, False, None),
        ("ja", "nein", None),
        ("y", "x", "y"),
        ("no", "yes", "no"),
        ("TRUE", "unsure", True),
    ],
)
@pytest.mark.parametrize("order", [1, -1])
def test_negative_rows_are_not_learned(good, bad, positive, order):
    table = pd.DataFrame({"string": ["ab", "ba", "ba"], "label": [good, bad, bad]})[::order]
    strings = ne.read_strings(table, positive=positive, test=table)
    learned = ne.learn(strings, ne.Ngram(smoothing="none"))
    assert np.exp(learned.predict(["ab", "ba"])[0]).to_numpy().tolist() == [1, 0]
    assert learned.results["perplexity"] == learned.results["test_perplexity"] == 1


class Own(ne.Memoriser):
    def encode(self, data):
        return data.counts


@pytest.mark.parametrize(
    "learner",
    [ne.Memoriser(), ne.DeltaPredictor(), ne.SequencePredictor(), ne.GrammarInduction(), Own()],
    ids=lambda learner: type(learner).__name__,
)
def test_every_model_of_a_language_reads_only_its_members(learner):
    ours, alone = map(learner.encode, [labelled(["yes", "no", "no"]), ne.read_strings(["ab"])])
    jax.tree.map(np.testing.assert_array_equal, ours, alone)
    for labels in "xyy", "xyz", ["no"] * 3:
        with pytest.raises(InputError, match="setting `positive`"):
            learner.encode(labelled([*labels]))


def test_labels_that_are_named_or_misplaced():
    assert len(labelled([*"xyz"], positive=["x", "z"]).members) == 2
    with pytest.raises(InputError, match="has no label 'w'"):
        labelled([*"xyz"], positive="w")
    with pytest.raises(InputError, match="'grammatical' would be ignored"):
        ne.read_strings(pd.DataFrame({"string": ["a", "b"], "Grammatical": [1, 0]}))


def test_held_out_perplexity():
    strings = ne.read_strings(["aab"], test=["b"])
    learned = ne.learn(strings, ne.Ngram(1, "none"))
    assert learned.results["test_perplexity"].item() == pytest.approx(4)
    remembered = ne.learn(ne.read_strings(["b", "a", "a", "a"], test=["b"]), ne.Memoriser())
    assert remembered.results["test_perplexity"].item() == pytest.approx(2)
    assert [*learned.tables()["test_surprisals"]["surprisal_bits"]] == pytest.approx([2, 2])
