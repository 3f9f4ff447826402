"""The measures of `evaluate`, for the runs of one setting."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence

from nevidence.analysis.examination import Examination, Examinee
from nevidence.tasks.string_sets import TIE, Symbols, ranked

TOP = ("top_precision", "top_recall", "top_f", "overlap_precision", "overlap_recall", "overlap_f")
PATIENCE = 4  # A model's draw may run to so many times `longest` before it counts as endless.


def examine_seeds(
    models: Sequence[Examinee], exam: Examination, names: Sequence[str]
) -> Iterator[dict[str, float]]:
    """Each seed's scores, which include those named, and with total precision `endless`."""

    def draw(run: int) -> list[Symbols]:
        seed = exam.random(f"run {run}").getrandbits(31)
        return models[run].draw(exam.draws, seed, PATIENCE * exam.longest)

    drawn: dict[int, list[Symbols]] = {}
    novel: list[tuple[int, Symbols, float]] = []
    for run, model in enumerate(models if "agreement" in names else ()):
        drawn[run] = draw(run)
        own = [s for s in drawn[run] if 0 < len(s) <= exam.longest and s not in exam.seen]
        own = own[: math.ceil(exam.tests / len(models))]
        found = model.log_chances(own)
        novel += [(run, string, found[string]) for string in own]
    for run, model in enumerate(models):
        others = [(string, bar) for owner, string, bar in novel if owner != run]
        scores = _scores(model, exam, names, others)
        if "total_precision" in names:
            own = drawn.pop(run) if run in drawn else draw(run)
            members = sum(chance > 0 for chance in exam.language.chances(own))
            scores["total_precision"] = members / exam.draws
            scores["endless"] = 1 - len(own) / exam.draws
        yield scores


def _scores(
    model: Examinee, exam: Examination, names: Sequence[str], novel: list[tuple[Symbols, float]]
) -> dict[str, float]:
    has_top = any(name in TOP for name in names)
    likely = model.likely(exam.count, exam.longest) if has_top else []
    pairs = exam.near_misses if "rejection" in names else []
    to_accept = {"agreement": novel}
    if "unseen_recall" in names:
        to_accept["unseen_recall"] = [(string, exam.bars[string]) for string in exam.unseen]
    if "longer_recall" in names:
        to_accept["longer_recall"] = [(string, exam.bars[string]) for string in exam.longer]
    asked = [*likely, *(exam.top if has_top else ()), *(each for pair in pairs for each in pair)]
    found = model.log_chances(asked + [s for tests in to_accept.values() for s, _ in tests])
    scores = {
        name: _share(found[string] > bar - exam.margin for string, bar in tests)
        for name, tests in to_accept.items()
    }
    scores["rejection"] = _share(found[miss] <= found[good] - exam.margin for good, miss in pairs)
    return scores | (_top_scores(likely, found, exam) if has_top else {})


def _top_scores(
    likely: list[Symbols], found: Mapping[Symbols, float], exam: Examination
) -> dict[str, float]:
    order = ranked({string: found[string] for string in likely if found[string] >= exam.floor})
    if not (best := order[: exam.count]):
        return dict.fromkeys(TOP, 0.0)
    tied = [string for string in order if found[string] >= found[best[-1]] - TIE]
    precision = _share(chance > 0 for chance in exam.language.chances(tied))
    recall = _share(found[string] >= exam.floor for string in exam.top)
    both = len(exam.top.keys() & best)
    values = *_with_f(precision, recall), *_with_f(both / len(best), both / len(exam.top))
    return dict(zip(TOP, values, strict=True))


def _with_f(precision: float, recall: float) -> tuple[float, float, float]:
    return precision, recall, 2 * precision * recall / (precision + recall or 1)


def _share(outcomes: Iterable[bool]) -> float:
    listed = [*outcomes]
    return sum(listed) / len(listed) if listed else math.nan
