"""How well a model of strings has learned a language: by its top strings, and more strictly."""

import itertools
import math
import numbers
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr

from nevidence.analysis.examination import Examination, Examinee
from nevidence.analysis.measures import PATIENCE, TOP, examine_seeds
from nevidence.engine.learning import Learned
from nevidence.engine.runs import device_for
from nevidence.errors import InputError, listing, whole_number
from nevidence.learners.strings.base import StringModel
from nevidence.progress_bar import progress
from nevidence.tasks.string_sets import MAX_LENGTH, MAX_SAMPLE, MAX_TOP, Attested, Language
from nevidence.tasks.strings import Strings, read_strings

UNDEFINED = {
    "unseen_recall": "the language showed no string that training lacks",
    "longer_recall": "the language has no string longer than training's and within `longest`",
    "rejection": "no edit of a string left the language",
    "agreement": "no other seed produced a string that training lacks",
}
MEASURES = (*TOP, "total_precision", *UNDEFINED)
MAX_TESTS = 20_000


def evaluate(
    learned: Learned,
    language: Any = None,
    measures: str | Sequence[str] | None = None,
    *,
    top: int = 25,
    draws: int = 2000,
    tests: int = 200,
    tolerance: float = 100.0,
    longest: int = 128,
    seed: int = 0,
) -> xr.Dataset:
    """Score every setting and seed of a `StringModel` against a language.

    - `top_precision`, `top_recall`, `top_f`: Yang & Piantadosi's (2022). The share of the model's
      top strings and their ties that are in the language, and of the language's that it produces.
    - `overlap_precision`, `overlap_recall`, `overlap_f`: the two lists of top strings compared.
    - `total_precision`: the model's probability mass on the language. It is our reading of Kodner,
      Caplan & Yang's Total P.
    - `unseen_recall`, `longer_recall`: how often a string that training lacks, or one longer than
      any there, gets at least its true probability / `tolerance`. Reference strings tell nothing
      of the probability of one that they have only once, so for that anything above 0 will do.
    - `rejection`: how often an ungrammatical string gets at most the probability / `tolerance` of
      the member that is one edit from it. An impossible string always counts as rejected.
    - `agreement`: how often a novel string from another seed gets at least that seed's
      probability / `tolerance`. It needs several seeds.

    Args:
        language: A language, or reference strings as `read_strings` takes them. By default, the
            one that the data were sampled from.
        measures: Some of the names above, or their first words, such as "top". By default, all.
        top: How many strings are top strings.
        draws: Strings drawn from each run, for `total_precision` and `agreement`.
        tests: Test strings for each of the last four measures.
        longest: No longer string is a test or a top string. For `total_precision`, a draw may be
            four times as long.
        seed: Of the test strings and the draws.

    Returns:
        Each measure over the swept parameters and `seed`. One that has no string to be measured on
        is NaN, and the attribute `notes` says why.
    """
    if not (isinstance(learned, Learned) and isinstance(learned[0].learner, StringModel)):
        raise InputError(
            "evaluate takes what learn returns for a learner of strings' probabilities."
        )
    seeds = len(learned.axes["seed"])
    settings = top, draws, tests, tolerance, longest, seed
    names, exam = prepare(learned.data, seeds, language, measures, *settings)
    runs = (Examinee(*run, learned.data) for run in learned)
    groups = ([*itertools.islice(runs, seeds)] for _ in range(learned.learners.size))
    with device_for(learned.learners.layout.kind):
        each = (examine_seeds(models, exam, names) for models in groups)
        rows = [*progress(itertools.chain.from_iterable(each), len(learned), "Evaluating")]
    shape = [*map(len, learned.axes.values())]
    values = {name: np.reshape([row[name] for row in rows], shape) for name in names}
    notes = _notes(exam, values, max(row.get("endless", 0) for row in rows))
    about = {"language": exam.language.name, "notes": "\n".join(notes)}
    return xr.Dataset({k: ([*learned.axes], v) for k, v in values.items()}, learned.axes, about)


def prepare(
    data: Strings,
    seeds: int,
    language: Any,
    measures: str | Sequence[str] | None,
    top: int,
    draws: int,
    tests: int,
    tolerance: float,
    longest: int,
    seed: int,
) -> tuple[list[str], Examination]:
    """Check the arguments of `evaluate`, which can be done before anything is learned."""
    if (language := data.language if language is None else language) is None:
        raise InputError(f"{data.name}: give a language or reference strings to evaluate against.")
    if not isinstance(language, Language | Strings):
        language = read_strings(language, data.separator)
    if isinstance(language, Strings):
        language = Attested(language)
    if not {*language.alphabet} & {*data.alphabet}:
        raise InputError(
            f"{data.name} has the symbols {listing(data.alphabet, 5)}, and {language.name} has "
            f"none of them, but {listing(language.alphabet, 5)}."
        )
    if not (isinstance(tolerance, numbers.Real) and 1 < float(tolerance) < math.inf):
        raise InputError(f"tolerance must be a number above 1, not {tolerance!r}.")
    exam = Examination(
        language,
        data.members,
        whole_number("top", top, 1, MAX_TOP),
        whole_number("draws", draws, 1, MAX_SAMPLE),
        whole_number("tests", tests, 1, MAX_TESTS),
        math.log(tolerance),
        whole_number("longest", longest, 1, MAX_LENGTH),
        whole_number("seed", seed, 0, 2**32 - 1),
    )
    if not exam.draw(1, "any"):
        raise InputError(f"{language.name} has no string within longest={longest} symbols.")
    return _chosen(measures, seeds), exam


def _chosen(measures: Any, seeds: int) -> list[str]:
    if measures is None:
        return [name for name in MEASURES if name != "agreement" or seeds > 1]
    is_list = isinstance(measures, Iterable) and not isinstance(measures, str)
    asked = [*map(str, measures)] if is_list else [str(measures)]
    known = {*MEASURES, *(name.split("_")[0] for name in MEASURES)}
    if not asked or not known.issuperset(asked):
        raise InputError(f"measures must be some of {listing(MEASURES)}, not {measures!r}.")
    if "agreement" in asked and seeds == 1:
        raise InputError("agreement is between seeds: learn with seeds=2 or more.")
    return [name for name in MEASURES if name in asked or name.split("_")[0] in asked]


def _notes(exam: Examination, values: Mapping[str, np.ndarray], endless: float) -> Iterator[str]:
    if endless:
        yield (
            f"Up to {endless:.2g} of a run's draws had not ended after {PATIENCE * exam.longest:,} "
            "symbols. They count as ungrammatical, so total_precision is a lower bound."
        )
    if isinstance(exam.language, Attested):
        yield (
            f"{exam.language.name} is known only by a sample, which misses about "
            f"{exam.language.missing:.2g} of its probability. A string that the sample lacks "
            "counts as ungrammatical, so precision is a lower bound."
        )
    for name, why in UNDEFINED.items():
        if name in values and np.isnan(values[name]).any():
            yield f"{name} is undefined where {why}."
