"""The multiverse: test one claim under every combination of the defensible choices."""

import contextlib
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from nevidence.analysis.choices import Builder, Choice, Options, Settings, keys_of, parse_choice
from nevidence.analysis.findings import RESERVED, Multiverse
from nevidence.engine.cases import Answer, Case, groups, run_group
from nevidence.engine.devices import in_parallel
from nevidence.engine.estimate import GROUPS, MAX_SEEDS, jackknife
from nevidence.engine.simulate import choose_readout
from nevidence.errors import InputError, NevidenceError, listing, whole_number
from nevidence.progress_bar import progress
from nevidence.readouts import Threshold
from nevidence.representations.encoding import encode

MAX_SPECIFICATIONS = 1_000_000


class Side(NamedTuple):
    """One side of a claim, with its model for each combination of the choices that touch it."""

    item: str | None
    shape: tuple[int, ...]
    cases: list[Case | NevidenceError]


def multiverse(
    task: Any,
    conditions: Mapping[str, Settings],
    choices: Mapping[str, Options],
    claim: Sequence[str] | None = None,
    *,
    kinds: Mapping[str, str] | None = None,
    seeds: int = 1000,
    seed: int = 0,
) -> Multiverse:
    """Compute a claim's effect under every combination of the choices.

    Settings have the keys `[condition.]part[.field]`, such as `learner.rate`, where the part is
    `task`, `representation`, `learner`, `readout`, `order` or `epochs`. A part may be a
    `functools.partial`, whose arguments are then its fields.

    Args:
        task: The design.
        conditions: The settings of each condition. The default is the delta rule, sentence first.
        choices: For each key, its values: a list, or a mapping from labels. Or, under any name, a
            mapping from labels to settings. The first options make the reference specification.
        claim: What should be higher, and what lower, each as `condition` (its withheld items) or
            `condition:item`. By default, the first two conditions.
        kinds: The kind that a choice counts under in the split of the variance, where that is not
            the kind of its key.
        seeds: As in `simulate`.
        seed: As in `simulate`.
    """
    claim, kinds = [*conditions][:2] if claim is None else claim, kinds or {}
    if isinstance(claim, str) or len(claim) != 2 or claim[0] == claim[1]:
        raise InputError(f"claim must be a pair, the higher and the lower, not {claim!r}.")
    if not choices or (wrong := set(kinds) - set(choices) | set(choices) & RESERVED):
        raise InputError(
            f"Not the name of a choice: {listing(wrong)}." if choices else "No choices."
        )
    parsed = [parse_choice(n, each, conditions, kinds.get(n)) for n, each in choices.items()]
    shape = tuple(len(choice.labels) for choice in parsed)
    if math.prod(shape) > MAX_SPECIFICATIONS:
        raise InputError(
            f"{math.prod(shape):,} specifications are over the limit of {MAX_SPECIFICATIONS:,}."
        )
    builder = Builder(conditions, whole_number("seeds", seeds, GROUPS, MAX_SEEDS), seed)
    sides = [_side(str(name), task, conditions, parsed, builder) for name in claim]
    builder.check_all_applied()
    sides = [*map(_with_one_readout, sides)]
    answers = _answers([case for side in sides for case in side.cases if isinstance(case, Case)])
    (higher, why), (lower, why_not) = (_values(side, answers) for side in sides)
    difference, (models, names) = higher - lower, zip(*map(_models, sides), strict=True)
    return Multiverse(
        claim=(str(claim[0]), str(claim[1])),
        choices=parsed,
        higher=np.broadcast_to(higher[0], shape),
        lower=np.broadcast_to(lower[0], shape),
        se=np.broadcast_to(jackknife(difference[1:]), shape),
        errors=np.broadcast_to(np.where(why != "", why, why_not), shape),
        seeds=seeds,
        models=np.broadcast_to(models[0] * (1 + models[1].max()) + models[1], shape),
        learners=np.broadcast_to(
            np.where(names[0] == names[1], names[0], names[0] + " / " + names[1]), shape
        ),
    )


def _side(
    name: str,
    task: Any,
    conditions: Mapping[str, Settings],
    choices: list[Choice],
    builder: Builder,
) -> Side:
    condition, _, item = name.partition(":")
    if condition not in conditions:
        raise InputError(f"claim: no condition {condition!r}. There are {listing(conditions)}.")

    def touches(choice: Choice) -> bool:
        keys = (key for settings in choice.settings for key in keys_of(settings, conditions))
        return any(key.condition in (None, condition) for key in keys)

    options: list[list[Settings]] = [
        choice.settings if touches(choice) else [{}] for choice in choices
    ]
    cases: list[Case | NevidenceError] = []
    for layers in itertools.product(*options):
        try:
            cases.append(builder.case(condition, [{"task": task}, conditions[condition], *layers]))
        except NevidenceError as error:
            cases.append(error)
    return Side(item or None, tuple(map(len, options)), cases)


def _with_one_readout(side: Side) -> Side:
    """Give the first default read-out to all: one that changed would be booked to its learner."""
    defaults = []
    unset = (case for case in side.cases if isinstance(case, Case) and case.readout is None)
    for case in {_identity(case)[:3]: case for case in unset}.values():
        with contextlib.suppress(NevidenceError):  # It fails again, by name.
            encoding = encode(case.design, case.representation)
            defaults.append(choose_readout(encoding, case.learner, None))
    if len({*map(type, defaults)}) < 2:
        return side
    if any(isinstance(each, Threshold) for each in defaults):  # No other suits its scores.
        raise InputError(
            "These specifications have different default read-outs, which would count as another "
            "choice's effect. Give the conditions a `readout`, or make that a choice."
        )

    def fill(case: Any) -> Any:
        is_unset = isinstance(case, Case) and case.readout is None
        return case._replace(readout=defaults[0]) if is_unset else case

    return side._replace(cases=[*map(fill, side.cases)])


def _models(side: Side) -> tuple[Int[np.ndarray, "*option"], np.ndarray]:
    """A number for each distinct model, and the name of its learner."""
    numbers: dict[Any, int] = {}
    keys = (_identity(case) if isinstance(case, Case) else id(case) for case in side.cases)
    names = [type(case.learner).__name__ if isinstance(case, Case) else "" for case in side.cases]
    found = [numbers.setdefault(key, len(numbers)) for key in keys]
    return np.reshape(found, side.shape), np.array(names, object).reshape(side.shape)


def _identity(case: Case) -> tuple[Any, ...]:
    return *map(id, case[:4]), case.schedule


def _answers(cases: list[Case]) -> dict[tuple[Any, ...], Answer | NevidenceError]:
    distinct = [*{_identity(case): case for case in cases}.values()]
    if any(case.is_grid() for case in {_identity(case)[2:4]: case for case in distinct}.values()):
        raise InputError("In a multiverse, give a parameter's values as a choice, not as an array.")
    alike = [[distinct[index] for index in group] for group in groups(map(Case.group, distinct))]
    results = progress(in_parallel(run_group, alike), len(alike), "Multiverse")
    return {
        _identity(case): answer
        for answers, group in zip(results, alike, strict=True)
        for case, answer in zip(group, answers, strict=True)
    }


def _values(
    side: Side, answers: Mapping[tuple[Any, ...], Answer | NevidenceError]
) -> tuple[Float[np.ndarray, "1+group *option"], np.ndarray]:
    """The prediction, and then that without each group of seeds; and why any is missing."""
    values, errors = (
        np.full((1 + GROUPS, len(side.cases)), np.nan),
        np.full(len(side.cases), "", object),
    )
    for index, case in enumerate(side.cases):
        answer = answers[_identity(case)] if isinstance(case, Case) else case
        if not isinstance(answer, Answer):
            if index == 0:
                raise type(answer)(f"The reference specification fails: {answer}")
            errors[index] = str(answer)
            continue
        design, outcome = answer.encoding.design, answer.outcome
        wanted = {side.item} if side.item else set(design.critical)
        if not (items := [i for i, item in enumerate(design.items) if item.name in wanted]):
            missing = f"item {side.item!r}" if side.item else "withheld item; name condition:item"
            raise InputError(f"claim: {design.name} has no {missing}.")
        values[:, index] = outcome.prediction[answer.case, items].mean()
        if len(outcome.leave_out):
            values[1:, index] = outcome.leave_out[:, answer.case, items].mean(1)
    return values.reshape(-1, *side.shape), errors.reshape(side.shape)
