"""The job that runs a multiverse from a YAML file, on top of the command's own config."""

import re
from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nevidence.analysis.choices import PARTS, keys_of, parse_choice, parse_key
from nevidence.analysis.specifications import multiverse
from nevidence.cli.config import CONFIG_FOLDERS, Config, Job, recipe
from nevidence.cli.settings import given_keys
from nevidence.errors import InputError, listing
from nevidence.report.files import Report
from nevidence.report.multiverse import multiverse_report
from nevidence.tasks.tables import open_text

SECTIONS = ("conditions", "choices", "claim", "kinds")


def read_description(path: str) -> dict[str, Any]:
    try:
        with open_text(str(path)) as file:
            description = OmegaConf.to_container(OmegaConf.create(file.read()))
    except (yaml.YAMLError, OmegaConfBaseException, AssertionError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
    if found := re.search(r"'_target_'|\$\{", repr(description)):
        raise InputError(
            f"{path} is data, so it cannot have {found[0]}. Name a part by its config, as in "
            "`learner: delta`, and set its fields beside it, as in `learner.rate: 0.1`."
        )
    required = SECTIONS[:2]
    if not isinstance(description, dict) or not all(
        isinstance(description.get(k), dict) for k in required
    ):
        raise InputError(f"{path} needs the sections {listing(required)}.")
    if unknown := set(description) - set(SECTIONS):
        raise InputError(
            f"{path}: unknown section {listing(unknown)}. There are {listing(SECTIONS)}."
        )
    return description  # type: ignore[return-value]


def run(config: Config, job: Job) -> Report:
    path = config["multiverse"]
    description = read_description(path)
    names = [*description["conditions"]]

    def convert(key: str, value: Any) -> Any:
        """A whole part, which is the name of a config, becomes a recipe."""
        parsed = parse_key(key, names)
        if not parsed or parsed.field or parsed.part not in PARTS:
            return value
        return recipe(key, value and _load(parsed.part, str(value)))

    def settings(given: Any) -> Any:
        given = given or {}
        return {k: convert(k, v) for k, v in given.items()} if isinstance(given, dict) else given

    def options(name: str, given: Any) -> Any:
        if isinstance(given, list) and name.split(".")[-1] in PARTS:
            given = {str(each): each for each in given}
        if not isinstance(given, dict):
            return given
        is_key = parse_key(name, names) is not None
        return {
            label: convert(name, each) if is_key and not isinstance(each, dict) else settings(each)
            for label, each in given.items()
        }

    base = _command_settings(config, given := given_keys(job.overrides))
    try:
        conditions = {name: settings(each) for name, each in description["conditions"].items()}
        choices = {name: options(name, each) for name, each in description["choices"].items()}
        for each in conditions.values():
            keys_of(each, conditions)
        for key in (".".join(each.split(".")[:2]) for each in given):
            if key in base and _is_overruled(key, conditions, choices):
                raise InputError(f"it sets {key} throughout, so the command's would be ignored.")
        found = multiverse(
            base["task"],
            {name: base | each for name, each in conditions.items()},
            choices,
            description.get("claim"),
            kinds=description.get("kinds"),
            seeds=config["seeds"],
            seed=config["seed"],
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return multiverse_report(found)


def _command_settings(config: Config, given: list[str]) -> dict[str, Any]:
    """The command's parts, and the fields that it sets, which hold for whichever part is chosen."""
    base: dict[str, Any] = {key: recipe(key, config[key]) for key in PARTS}
    for part, field, *_ in (key.split(".") for key in given if "." in key):
        if base.get(part) and field in base[part].keywords:
            base[f"{part}.{field}"] = base[part].keywords[field]
    return base | {key: config[key] for key in ("order", "epochs")}


def _is_overruled(key: str, conditions: dict[str, Any], choices: dict[str, Any]) -> bool:
    """Whether every specification sets this key itself, in every condition."""
    parsed = [parse_choice(name, each, conditions, None).settings for name, each in choices.items()]
    return all(
        any(
            all({key, f"{name}.{key}"} & {*each} for each in options)
            for options in [[own], *parsed]
        )
        for name, own in conditions.items()
    )


def _load(group: str, name: str) -> Any:
    known = {p.stem: p for folder in CONFIG_FOLDERS for p in Path(folder, group).glob("*.yaml")}
    if name not in known:
        raise InputError(f"no {group} {name!r}. There are {listing(sorted(known), 99)}.")
    return OmegaConf.to_container(OmegaConf.load(known[name]))
