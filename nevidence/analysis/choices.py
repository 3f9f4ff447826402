"""The choices of a multiverse, and the model that each combination of them specifies."""

import dataclasses
import functools
import inspect
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

from nevidence.engine.cases import Case
from nevidence.engine.estimate import Schedule
from nevidence.engine.sweep import grid
from nevidence.errors import InputError, listing
from nevidence.learners.base import BatchLearner, Learner
from nevidence.learners.error_driven.delta import DeltaRule
from nevidence.readouts import Readout
from nevidence.representations.sentence_first import SentenceFirst
from nevidence.tasks.design import Design

Settings: TypeAlias = Mapping[str, Any]
Options: TypeAlias = Sequence[Any] | Mapping[Any, Any]

PARTS = ("task", "representation", "learner", "readout")
KINDS = {
    "task": "task",
    "representation": "representation",
    "learner": "algorithm",
    "readout": "read-out",
    "order": "training",
    "epochs": "training",
}
DEFAULTS = {"representation": SentenceFirst, "learner": DeltaRule, "readout": None}


class Choice(NamedTuple):
    """A decision, its kind, and each option's label and settings. The first is the reference."""

    name: str
    kind: str
    labels: list[Any]
    settings: list[Settings]

    @property
    def is_numeric(self) -> bool:
        return all(isinstance(x, int | float) and not isinstance(x, bool) for x in self.labels)


class Key(NamedTuple):
    """`[condition.]part[.field]`."""

    condition: str | None
    part: str
    field: str | None


def parse_key(text: str, conditions: Iterable[str]) -> Key | None:
    words: list[Any] = str(text).split(".")
    condition = words.pop(0) if words[0] in conditions and len(words) > 1 else None
    if words[0] not in KINDS or len(words) > 1 + (words[0] in PARTS):
        return None
    return Key(condition, words[0], words[1] if words[1:] else None)


def keys_of(settings: Settings, conditions: Iterable[str]) -> list[Key]:
    if not isinstance(settings, Mapping):
        raise InputError(
            f"Settings are a mapping such as {{'learner.rate': 0.1}}, not {settings!r}."
        )
    keys = {text: parse_key(text, conditions) for text in settings}
    if unknown := [text for text, key in keys.items() if key is None]:
        raise InputError(
            f"Unknown key {listing(unknown)}. A key is [condition.]part[.field], where the "
            f"conditions are {listing(conditions)} and the parts {listing(KINDS)}."
        )
    return [key for key in keys.values() if key]


def parse_choice(
    name: str, options: Options, conditions: Iterable[str], kind: str | None
) -> Choice:
    """A key with its values, or any name with the settings of each option."""
    if isinstance(options, str) or not isinstance(options, Iterable):
        raise InputError(f"The choice {name!r} needs a list of options, not {options!r}.")
    if isinstance(options, Mapping):
        labels, values = [*options], [*options.values()]
        is_key = parse_key(name, conditions) is not None
        settings = [v if isinstance(v, Mapping) or not is_key else {name: v} for v in values]
    else:
        values = options.tolist() if hasattr(options, "tolist") else [*options]
        labels, settings = list(map(_label, values)), [{name: value} for value in values]
    if len(set(map(str, labels))) < max(2, len(labels)):
        raise InputError(f"The choice {name!r} needs two or more options, all different.")
    keys = [key for each in settings for key in keys_of(each, conditions)]
    if not keys:
        raise InputError(f"No option of the choice {name!r} sets anything.")
    kind = kind or " + ".join(sorted(_kinds(settings, conditions)))
    choice = Choice(name, kind, labels, settings)
    return choice if choice.is_numeric else choice._replace(labels=list(map(str, labels)))


def _kinds(options: list[Settings], conditions: Iterable[str]) -> set[str]:
    """What differs between a choice's options. A learner's numbers and sizes are parameters."""
    values: dict[Key, list[Any]] = {}
    for settings in options:
        for key, value in zip(keys_of(settings, conditions), settings.values(), strict=True):
            values.setdefault(key, []).append(value)
    kinds, changed = {}, set()
    for key, own in sorted(values.items(), key=lambda item: item[0].field is not None):
        is_model, is_everywhere = key.part in ("learner", "readout"), len(own) == len(options)
        if is_everywhere and len({(repr(each), str(_label(each))) for each in own}) == 1:
            continue
        if is_model and key.field and key.part in changed:  # It comes with another part.
            continue
        if is_model and (key.field or (is_everywhere and len({*map(_maker, own)}) == 1)):
            kinds[key] = "parameters"
        else:
            kinds[key] = KINDS[key.part]
            changed.add(key.part)
    return {*kinds.values()} or {KINDS[next(iter(values)).part]}


def _maker(part: Any) -> Any:
    if isinstance(part, functools.partial):
        return part.func
    return part if isinstance(part, type) else type(part)


def _label(value: Any) -> Any:
    if isinstance(value, functools.partial):
        return value.func.__name__
    if isinstance(value, type):
        return value.__name__
    if isinstance(value, list | tuple):
        return " ".join(map(str, value)) or "none"
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Learner | Readout):
        return grid(value)[0].describe(0)
    return value.name if isinstance(value, Design) else repr(value)


class Builder:
    """Makes each distinct part once, so that the engine sees what specifications share."""

    def __init__(self, conditions: Iterable[str], seeds: int, seed: int) -> None:
        self.conditions, self.seeds, self.seed = [*conditions], seeds, seed
        self.parts: dict[Hashable, Any] = {}
        self.applied: set[tuple[str, str]] = set()
        self.unapplied: dict[tuple[str, str], str] = {}

    def case(self, condition: str, layers: Iterable[Settings]) -> Case:
        """Later settings win, and fields apply to whichever part is chosen last."""
        wholes: dict[str, Any] = dict(DEFAULTS)
        fields: dict[str, dict[str, Any]] = {part: {} for part in PARTS}
        for settings in layers:
            for key, value in zip(
                keys_of(settings, self.conditions), settings.values(), strict=True
            ):
                if key.condition not in (None, condition):
                    continue
                if key.field:
                    fields[key.part][key.field] = value
                else:
                    wholes[key.part] = value
        design, representation, learner, readout = (
            self._part(part, wholes[part], fields[part]) for part in PARTS
        )
        matters = ("epochs",) if isinstance(learner, BatchLearner) else ("order", "epochs")
        training = {key: wholes[key] for key in matters if key in wholes}
        return Case(
            design, representation, learner, readout, Schedule(self.seeds, self.seed, **training)
        )

    def check_all_applied(self) -> None:
        """A field may miss some options, as a rate misses a regression, but not all of them."""
        for (part, field), owner in self.unapplied.items():
            if (part, field) not in self.applied:
                raise InputError(f"{part}.{field}: {owner} has no setting {field!r}.")

    def _part(self, part: str, whole: Any, fields: dict[str, Any]) -> Any:
        is_recipe = isinstance(whole, functools.partial | type)
        if fields:
            known = (
                _fields(whole if is_recipe else type(whole)) if part != "task" or is_recipe else ()
            )
            owner = _label(functools.partial(whole) if is_recipe else whole)
            self.unapplied |= {(part, name): owner for name in fields if name not in known}
            fields = {name: value for name, value in fields.items() if name in known}
            self.applied |= {(part, name) for name in fields}
        key = id(whole), repr(sorted(fields.items()))
        if key not in self.parts:
            if is_recipe:
                try:
                    self.parts[key] = whole(**fields)
                except TypeError as error:  # An argument is missing.
                    raise InputError(f"{part}: {error}") from error
            else:
                self.parts[key] = dataclasses.replace(whole, **fields) if fields else whole
        return self.parts[key]


def _fields(maker: Any) -> set[str]:
    if dataclasses.is_dataclass(maker):
        return {field.name for field in dataclasses.fields(maker)}
    return _arguments(maker.func) if isinstance(maker, functools.partial) else set()


@functools.cache
def _arguments(function: Any) -> set[str]:
    return {*inspect.signature(function).parameters}
