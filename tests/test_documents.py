"""Every form of a corpus gives the same counts, or a message that says what is wrong."""

import contextlib
import gzip

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix

import nevidence as ne
from nevidence.tasks import lines

WORDS, COUNTS = ["belt", "café", "word"], np.array([[2, 1, 0], [0, 1, 3]])
TEXTS = ["Belt, café; belt!", "word CAFÉ word word"]
FILES = {
    "lines.txt": "\ufeff" + "\r\n\r\n".join(TEXTS),
    "counts.ldac": "2 0:2 1:1\n\n3 2:1 1:1 2:2\n",
    "long.csv": "Counts\nDocument;Word;Count\nx;belt;2\nx;café;1\n;;\ny;café;1\ny;word;3.0\n",
    "wide.tsv": "document\tbelt\tcafé\tword\nx\t2\t1\t\ny\t0\t1\t3\n",
}


def read(folder, name, content, **options):
    (folder / name).write_text(content, "utf-8", newline="")
    return ne.read_documents(folder / name, WORDS if "ldac" in name else None, **options)


def check(documents):
    assert documents.words == WORDS
    np.testing.assert_array_equal(documents.counts.toarray(), COUNTS)


@pytest.mark.parametrize("name", FILES)
def test_files(tmp_path, monkeypatch, name):
    monkeypatch.setattr(lines, "CHARACTERS_AT_ONCE", 5)
    check(read(tmp_path, name, FILES[name]))


def test_a_document_to_a_file(tmp_path):
    (tmp_path / "a.txt").write_text(TEXTS[0].replace(" ", "\n"), "utf-8")
    (tmp_path / "b.txt.gz").write_bytes(gzip.compress(TEXTS[1].encode()))
    check(ne.read_documents(tmp_path))
    check(ne.read_documents([str(tmp_path / "a.txt"), tmp_path / "b.txt.gz"]))
    assert len(ne.read_documents(tmp_path, per="line")) == 4
    assert len(ne.read_documents(tmp_path / "a.txt", per="file")) == 1


def test_python_objects():
    wide = pd.DataFrame(COUNTS, pd.Index(["x", "y"], name="document"), WORDS)
    long = wide.rename_axis(columns="word").stack().rename("count").reset_index()
    lists = [["belt", "Belt", "café"], ["café", *["word"] * 3]]
    for source in TEXTS, pd.Series(TEXTS), lists, wide, wide.reset_index(), long:
        check(ne.read_documents(source))
    for matrix in COUNTS, csr_matrix(COUNTS):
        check(ne.read_documents(matrix, WORDS))


def test_what_is_left_out_is_noted():
    found = ne.read_documents(["the cat cat 7", "The dog", "cat"], stop_words=["THE"], min_count=2)
    assert found.words == ["cat"]
    assert found.counts.toarray().tolist() == [[2], [0], [1]]
    for part in "1 numerals", "2 tokens were stop", "left out 1 words", "no words: '1'":
        assert part in " ".join(found.notes)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "\n 12 \n", "has no words"),
        ("a.ldac", "", "has no words"),
        ("a.ldac", "1 0:1\n2 0:1\n", "line 2: it announces 2 words"),
        ("a.ldac", "1 3:1\n", "line 1: word 3 is not among"),
        ("a.ldac", "1 0:1.5\n", "line 1.*LDA-C form"),
        ("a.ldac", "1 0:999999999\n", "over the limit"),
        ("a.csv", "document,word,n\nx,a,1\n", "missing column 'count'"),
        ("a.csv", "document,count\nx,1\n", "missing column 'word'"),
        ("a.csv", "document,word,count\nx,a,-1\n", "line 2.*negative"),
        ("a.csv", "document,word,count\nx,,1\n", "line 2: the word is missing"),
        ("a.csv", "document,a\nx,1\nTotal,1\n", "line 3.*totals"),
    ],
)
def test_unusable_files(tmp_path, name, content, message):
    with pytest.raises(ne.InputError, match=message):
        read(tmp_path, name, content)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([],), "has no words"),
        ((["a", None],), "Document 1 is None"),
        ((np.array([[1, np.nan]]),), "not a whole number"),
        ((COUNTS, ["a"]), "3 columns"),
        ((COUNTS, [*"aab"]), "'a' more than once"),
        ((pd.DataFrame({"text": TEXTS}),), "pass it alone"),
        (("a.ldac",), "needs its `vocabulary`"),
    ],
)
def test_unusable_objects(arguments, message):
    with pytest.raises(ne.InputError, match=message):
        ne.read_documents(*arguments)


@given(
    st.sampled_from([*FILES]), st.integers(0, 70), st.integers(0, 9), st.text('09:,;\t\n"-e.é \0')
)
def test_damaged_files_are_read_or_refused(tmp_path_factory, name, start, length, noise):
    content = FILES[name][:start] + noise + FILES[name][start + length :]
    with contextlib.suppress(ne.InputError):
        found = read(tmp_path_factory.getbasetemp(), name, content)
        assert found.counts.shape == (len(found), len(found.words))
        assert found.counts.data.min() > 0
