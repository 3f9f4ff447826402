import contextlib
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nevidence as ne

FILES = Path(__file__).parent / "data"
CLEAN = (FILES / "hsu_griffiths_1.csv").read_text()


def read(tmp_path, text, **options):
    path = tmp_path / "design.csv"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return ne.read_design(path, **options)


@pytest.mark.parametrize("number", [1, 2, 3])
def test_built_in_designs_are_table_1(number):
    path, design = FILES / f"hsu_griffiths_{number}.csv", ne.hsu_griffiths(number)
    assert design.items == ne.read_design(path).items == ne.read_design(pd.read_csv(path)).items
    assert ne.read_design(design.to_frame().set_index("item")).items == design.items


SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "title": "My design, with each item counted\n\n" + CLEAN,
    "empty rows": CLEAN.replace("\n", "\n,,,,,\n\n"),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "capitals": CLEAN.replace("item,", "Item,").replace("verb", "VERB").replace(",gr", ",Gr", 2),
    "spaces": CLEAN.replace(",", " , "),
    "decimals": CLEAN.replace(",18,", ",18.0,").replace(",9,", ",9e0,"),
    "no count when withheld": CLEAN.replace(",0,", ",,"),
    "write.csv": pd.read_csv(FILES / "hsu_griffiths_1.csv").to_csv(na_rep="NA", quoting=2),
    "write.table": pd.read_csv(FILES / "hsu_griffiths_1.csv").to_csv(
        sep=" ", na_rep="NA", index_label=False
    ),
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_files_as_people_save_them(tmp_path, form):
    assert read(tmp_path, SAVED_AS[form]).items == ne.hsu_griffiths(1).items


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("count", "n", "line 1: missing column 'count'"),
        ("position", "verb", "'verb' appears twice"),
        ("V1-C2", "V1-C1", "line 3: duplicate item 'V1-C1'"),
        (",9,", ",-9,", "line 2: the count -9 is negative"),
        (",9,", ",2.5,", "line 2: the count 2.5 is fractional"),
        (",9,", ",1.000,", "line 2: .* thousands separator"),
        (",9,", ",many,", "line 2: the count 'many' is not a number"),
        (",9,", ",,", "line 2: the count '' is not a number"),
        (",grammatical,", ",gramatical,", "line 2: unknown label 'gramatical'"),
        (",,0,", ",,4,", "line 12: .* must be 0"),
        ("N1 N2 V1", "", "line 2: the sentence is empty"),
        ("N1 N2 V1", "N1, N2 V1", "line 2: .* the header does not name"),
        ("N1 N2 V1", '"N1 N2 V1', "line 2: a quotation mark is not closed"),
    ],
)
def test_errors_name_the_line(tmp_path, old, new, message):
    with pytest.raises(ne.InputError, match=f"design.csv.*{message}"):
        read(tmp_path, CLEAN.replace(old, new, 1))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "header is missing"),
        (CLEAN.splitlines()[0], "nothing to train on"),
        ("item,sentence,label,count\na,b,,0", "nothing to train on"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("x" * 2_000_000, "over the limit"),
    ],
    ids=range(5),
)
def test_unusable_files(tmp_path, content, message):
    with pytest.raises(ne.InputError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize(
    ("first", "second", "positive"),
    [
        ("illegal", "legal", "legal"),
        ("No", "Yes", "Yes"),
        ("0", "1", "1"),
        ("F", "T", "T"),
        ("reject", "accept", "accept"),
        ("nein", "ja", "ja"),
        ("U", "G", "G"),
    ],
)
def test_any_pair_of_labels(tmp_path, first, second, positive):
    text = f"item,sentence,label,count\n1,a b,{first},1\n2,b a,{second},1"
    assert read(tmp_path, text).labels[0] == positive
    header, *rows = text.split("\n")
    assert read(tmp_path, "\n".join([header, *rows[::-1]])).labels[0] == positive
    assert read(tmp_path, text, labels=[second, first]).labels == (second, first)


@given(st.integers(0, len(CLEAN)), st.integers(0, 20), st.text('",;\t\n\r\0 -.09aé', max_size=6))
def test_damaged_files_are_read_or_refused(tmp_path_factory, start, length, noise):
    damaged = CLEAN[:start] + noise + CLEAN[start + length :]
    with contextlib.suppress(ne.InputError):
        design = read(tmp_path_factory.mktemp("fuzz"), damaged)
        assert all(item.sentence and item.count >= 0 for item in design.items)
        assert ne.read_design(design.to_frame(), design.labels).items == design.items


@pytest.mark.parametrize("pair", [("A", "B"), ("noun", "verb"), ("good", "yes"), ("n", "v")])
def test_labels_without_a_sign_must_be_named(tmp_path, pair):
    for first, second in pair, pair[::-1]:
        with pytest.raises(ne.InputError, match="Name both, that one first, in the setting"):
            read(tmp_path, f"item,sentence,label,count\n1,a b,{first},1\n2,b a,{second},1")
