"""Documents, as the number of times that each has each word."""

import collections
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from nevidence.errors import InputError, listing
from nevidence.tasks import word_counts
from nevidence.tasks.events import Ragged
from nevidence.tasks.lines import line_batches
from nevidence.tasks.tables import PathLike
from nevidence.tasks.text import CutOffs, Tokeniser, text_chunks, text_files
from nevidence.tasks.word_counts import Counted, check_size, tally, word_list


@dataclass(frozen=True, eq=False)
class Documents:
    """Bags of words. Make them with `read_documents`.

    Attributes:
        name: Where they come from.
        counts: A SciPy `csr_array` of documents by words.
        names: Each document's name: its file, its line, or its label in a table.
        words: The vocabulary.
        notes: What was left out, for the user to see.
    """

    name: str
    counts: Any = field(repr=False)
    names: list[str] = field(repr=False)
    words: list[str] = field(repr=False)
    notes: tuple[str, ...] = ()

    def __len__(self) -> int:
        return len(self.names)

    @property
    def num_tokens(self) -> int:
        return int(self.counts.sum())


def read_documents(
    path: Any,
    vocabulary: PathLike | Sequence[str] | None = None,
    per: str | None = None,
    stop_words: PathLike | Sequence[str] = (),
    min_count: int = 1,
    max_words: int | None = None,
    lowercase: bool = True,
    also: str = "",
) -> Documents:
    """Read documents from plain text or from counts.

    Args:
        path: Text, as for `read_text`; an LDA-C file; a .csv or .tsv file or DataFrame of counts; a
            matrix of documents by words; or a list of texts, or of lists of words.
        vocabulary: The words that an LDA-C file or a matrix numbers: a list, or a file of one to
            a line.
        per: Whether a document of text is a "line" or a "file". By default it is a line of a
            single file, and otherwise a file.
        stop_words: Words to leave out, in any letter case: a list, or a file of them.
        min_count: Leave out words that occur less often in all.
        max_words: Keep only this many of the most frequent words.
        lowercase: Put text in lower case.
        also: Further characters that belong to the words of a text, such as "'-".
    """
    cut_offs, tokeniser = CutOffs(min_count, max_words), Tokeniser(lowercase, also)
    if per not in (None, "line", "file"):
        raise InputError(f"per must be 'line' or 'file', not {per!r}.")
    entries = [entry.lower() for entry in word_list(stop_words, "stop_words", by_place=False)]
    stopped = {*entries, *(word for entry in entries for word in entry.replace(",", " ").split())}
    given = None if vocabulary is None else word_list(vocabulary, "vocabulary", by_place=True)
    name = str(path) if isinstance(path, str | os.PathLike) else "The corpus"
    counts, names, words = _counted(path, given, per, tokeniser)
    if repeated := [word for word, times in collections.Counter(words).items() if times > 1]:
        raise InputError(f"{name}: the vocabulary has {listing(repeated)} more than once.")

    frequency, notes = counts.sum(0), tokeniser.notes
    wanted = np.flatnonzero([word.lower() not in stopped for word in words])
    if not frequency[wanted].any():
        but = " but stop words" if frequency.any() else ""
        raise InputError(f"{name} has no words{but}, so there is nothing to learn from.")
    if lost := frequency.sum() - frequency[wanted].sum():
        notes.append(f"{lost:,} tokens were stop words.")
    kept, cut = cut_offs(frequency[wanted])
    counts = counts[:, wanted[kept]].astype(np.int32)
    counts.eliminate_zeros()
    counts.sort_indices()
    if empty := [names[row] for row in np.flatnonzero(np.diff(counts.indptr) == 0)]:
        cut.append(f"These documents have no words: {listing(empty)}.")
    return Documents(name, counts, names, [words[i] for i in wanted[kept]], (*notes, *cut))


def _counted(source: Any, words: list[str] | None, per: str | None, split: Tokeniser) -> Counted:
    is_path = isinstance(source, str | os.PathLike)
    ending = Path(str(source).lower().removesuffix(".gz")).suffix if is_path else ""
    if getattr(source, "ndim", 1) == 2 and not hasattr(source, "columns"):
        return word_counts.from_matrix(source, words)
    if is_path and words is not None and ending not in (".csv", ".tsv"):
        return word_counts.read_ldac(source, words)
    if words is not None:
        raise InputError("A vocabulary goes only with an LDA-C file or an array of counts.")
    if ending == ".ldac":
        raise InputError(f"{source}: an LDA-C file needs its `vocabulary`.")
    if ending in (".csv", ".tsv"):
        return word_counts.read_count_file(source)
    if hasattr(source, "columns"):
        return word_counts.from_frame(source)
    if not is_path and (not isinstance(source, Iterable) or isinstance(source, dict | bytes)):
        raise InputError(f"Documents cannot be read from {source!r:.60}.")
    sources = [source] if is_path else [*source]
    if is_path or (sources and all(map(_names_a_file, sources))):
        files = [file for each in sources for file in text_files(each)]
        single = files == [Path(sources[0]).expanduser()]
        if per == "line" or (single and per is None):
            return _gathered((part for f in files for part in _lines(f, split, single)), split)
        return _gathered((_whole(file, split) for file in files), split)
    return _gathered([([*map(str, range(len(sources)))], _listed(sources, split))], split)


def _listed(documents: list[Any], split: Tokeniser) -> Ragged:
    """The words of texts, or of lists of words."""
    as_text = not documents or isinstance(documents[0], str)
    for index, each in enumerate(documents):
        is_words = isinstance(each, list | tuple) and all(isinstance(word, str) for word in each)
        if not (isinstance(each, str) if as_text else is_words):
            raise InputError(
                f"Document {index} is {each!r:.60}. Give all as texts, all as lists of words, or "
                "counts as an array."
            )
    if as_text:
        return split(documents, "The corpus")
    known = split.known
    return Ragged.from_lists(
        [[known.setdefault(split.spelling(w), len(known)) for w in each] for each in documents]
    )


def _names_a_file(item: Any) -> bool:
    if isinstance(item, str):
        return item.lower().endswith((".txt", ".txt.gz")) or os.path.exists(item)
    return isinstance(item, os.PathLike)


def _lines(file: Path, split: Tokeniser, single: bool) -> Iterator[tuple[list[str], Ragged]]:
    for batch in line_batches(file):
        names = [str(number) if single else f"{file}:{number}" for number, _ in batch]
        yield names, split([line for _, line in batch], file)


def _whole(file: Path, split: Tokeniser) -> tuple[list[str], Ragged]:
    parts: list[np.ndarray] = []
    for text in text_chunks(file):
        parts.append(split([text], file).flat)
        check_size(file, sum(map(len, parts)))
    return [str(file)], Ragged.of(np.concatenate(parts), [sum(map(len, parts))])


def _gathered(batches: Iterable[tuple[list[str], Ragged]], split: Tokeniser) -> Counted:
    names: list[str] = []
    rows, columns, tokens = [np.zeros(0, np.int32)], [np.zeros(0, np.int32)], 0
    for some, found in batches:
        check_size("The corpus", tokens := tokens + len(found.flat))
        rows.append(found.owners + len(names))
        columns.append(found.flat)
        names += some
    cells, shape = (np.concatenate(rows), np.concatenate(columns)), (len(names), len(split.known))
    return Counted(tally(*cells, np.ones(tokens, np.int64), shape), names, [*split.known])
