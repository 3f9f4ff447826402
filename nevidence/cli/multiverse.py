"""The job that runs a multiverse from a YAML file, on top of the command's own config."""

from pathlib import Path
from typing import Any

import yaml
from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from nevidence.analysis.choices import PARTS, parse_key
from nevidence.analysis.specifications import multiverse
from nevidence.cli.config import CONFIG_FOLDERS, Config, Job, recipe
from nevidence.errors import InputError, listing
from nevidence.report.files import Report
from nevidence.report.multiverse import multiverse_report
from nevidence.tasks.tables import open_text

SECTIONS = ("conditions", "choices", "claim", "kinds")


def read_description(path: str) -> dict[str, Any]:
    try:
        with open_text(str(path)) as file:
            description = OmegaConf.to_container(OmegaConf.create(file.read()), resolve=True)
    except (yaml.YAMLError, OmegaConfBaseException, AssertionError) as error:
        raise InputError(f"{path}: {' '.join(str(error).split())}") from None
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
        """A whole part, given as the name of a config or with a _target_, becomes a recipe."""
        parsed = parse_key(key, names)
        if not parsed or parsed.field or parsed.part not in PARTS:
            return value
        node = _load(parsed.part, value) if isinstance(value, str) else value
        return recipe(key, node)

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
            label: convert(name, each) if is_key and not _is_settings(each) else settings(each)
            for label, each in given.items()
        }

    base = settings({key: config[key] for key in (*PARTS, "order", "epochs")})
    try:
        conditions = {name: settings(each) for name, each in description["conditions"].items()}
        found = multiverse(
            base["task"],
            {
                name: base | each if isinstance(each, dict) else each
                for name, each in conditions.items()
            },
            {name: options(name, each) for name, each in description["choices"].items()},
            description.get("claim"),
            kinds=description.get("kinds"),
            seeds=config["seeds"],
            seed=config["seed"],
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return multiverse_report(found)


def _is_settings(value: Any) -> bool:
    return isinstance(value, dict) and "_target_" not in value


def _load(group: str, name: str) -> Any:
    known = {p.stem: p for folder in CONFIG_FOLDERS for p in Path(folder, group).glob("*.yaml")}
    if name not in known:
        raise InputError(f"no {group} {name!r}. There are {listing(sorted(known), 99)}.")
    return OmegaConf.to_container(OmegaConf.load(known[name]))
