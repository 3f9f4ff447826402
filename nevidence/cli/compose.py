"""Compose a sweep's configs once for each structure, and patch the numbers in."""

import copy
import functools
import json
import math
import os
import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from hydra.core.hydra_config import HydraConfig
from hydra.core.utils import JobReturn, JobStatus, run_job, setup_globals
from omegaconf import DictConfig, OmegaConf, open_dict, read_write

from nevidence.cli.config import Config, find_user_modules, resolve
from nevidence.errors import InputError, listing

MAX_JOBS = 200_000
NUMERIC = re.compile(
    r"\+{0,2}([\w.]+)=([+-]?(?:(?:0|[1-9]\d*)(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?)", re.ASCII
)
DUMPER: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


@dataclass
class Composed:
    """A job's config, and either Hydra's own object for it or the files that Hydra would write."""

    config: Config | InputError
    folder: Path
    whole: DictConfig | None = None
    hydra_files: Callable[[], dict[str, str]] | None = None


class Composer:
    """Hydra takes tens of milliseconds to compose a config, and as long again to start a job.

    Jobs take that road only where it shows: under callbacks, a custom folder or interpolation.
    """

    def __init__(self, context: Any, config: DictConfig) -> None:
        setup_globals()
        _set_environment(config)
        find_user_modules(config.hydra.runtime.config_sources)
        self.context, self.config, self.templates = context, config, {}  # type: ignore[var-annotated]
        self.folder = Path(config.hydra.sweep.dir).absolute()
        own: Any = OmegaConf.to_container(config.hydra)
        self.is_plain = (
            set(own["callbacks"]) <= {"nevidence"}
            and own["sweep"]["subdir"] == "${hydra.job.num}"
            and own["output_subdir"] == ".hydra"
            and not (own["job"]["chdir"] or own["job"]["env_set"])
        )
        self.is_group = functools.cache(
            lambda key: bool(context.config_loader.get_group_options(key))
        )

    def compose(self, overrides: Sequence[str], number: int) -> Composed:
        numbers, structure = {}, []
        for override in overrides:
            match = NUMERIC.fullmatch(override)
            if match and not match[1].startswith("hydra.") and not self.is_group(match[1]):
                numbers[match[1]] = (
                    int(match[2]) if match[2].lstrip("+-").isdigit() else float(match[2])
                )
                override = override.partition("=")[0]
            structure.append(override)
        if self.is_plain and tuple(structure) not in self.templates:
            self.templates[tuple(structure)] = _template(self._whole(overrides, number))
        if not (template := self.templates.get(tuple(structure))):
            whole = self._whole(overrides, number)
            HydraConfig.instance().set_config(whole)
            return Composed(_resolved(whole), self.folder / str(whole.hydra.sweep.subdir), whole)
        config, folder = copy.deepcopy(template[0]), self.folder / str(number)
        for key, value in numbers.items():
            *parents, last = key.split(".")
            node = functools.reduce(lambda node, part: node[_place(node, part)], parents, config)
            node[_place(node, last)] = value
        files = functools.partial(_hydra_files, template[1], config, overrides, number, folder)
        return Composed(config, folder, hydra_files=files)

    def run(self, job: Composed, overrides: Sequence[str], task: Callable[[], Any]) -> JobReturn:
        """Do a job's `task` as Hydra would."""
        if job.whole is None:
            return JobReturn(list(overrides), status=JobStatus.COMPLETED, _return_value=task())
        keys = "hydra.sweep.dir", "hydra.sweep.subdir"
        return run_job(lambda _: task(), job.whole, *keys, self.context)

    def _whole(self, overrides: Sequence[str], number: int) -> DictConfig:
        whole = self.context.config_loader.load_sweep_config(self.config, list(overrides))
        with open_dict(whole):
            whole.hydra.job.id = whole.hydra.job.num = number
        return whole


def check_sweep_size(overrides: Sequence[Any]) -> None:
    swept = [each for each in overrides if each.is_sweep_override() and each.is_discrete_sweep()]
    sizes = (sum(1 for _ in islice(each.sweep_iterator(), MAX_JOBS + 1)) for each in swept)
    if math.prod(sizes) > MAX_JOBS:
        sys.exit(f"Error: the sweep is over the limit of {MAX_JOBS:,} jobs.")


def _place(node: Any, part: str) -> int | str:
    """A part of a dotted key, as an index of a list or a key of a mapping."""
    return int(part) if part.isdigit() and (isinstance(node, list) or part not in node) else part


def _set_environment(config: DictConfig) -> None:
    """Fused jobs share one process, so `env_set` must apply before JAX is imported."""
    variables: Any = OmegaConf.to_container(config.hydra.job.env_set)
    if varying := [name for name, value in variables.items() if "${" in str(value)]:
        raise InputError(
            f"hydra.job.env_set: fused jobs share one environment, so {listing(varying)} must be "
            "plain text. Or use hydra/launcher=joblib."
        )
    os.environ.update({name: str(value) for name, value in variables.items()})


def _resolved(whole: DictConfig) -> Config | InputError:
    task = copy.deepcopy(whole)
    with read_write(task), open_dict(task):
        del task["hydra"]
    try:
        return resolve(task, whole.hydra.overrides.task)
    except InputError as error:
        return error


def _template(whole: DictConfig) -> tuple[Config, str] | None:
    """The task's config, and hydra.yaml with blanks. None if a value may depend on another."""
    raw: Any = OmegaConf.to_container(whole, enum_to_str=True)
    hydra = raw.pop("hydra")
    if "${" in repr(raw) or isinstance(config := _resolved(whole), InputError):
        return None
    hydra["overrides"]["task"], hydra["runtime"]["output_dir"] = "BLANK_TASK", "BLANK_FOLDER"
    hydra["job"] |= {"id": "BLANK_ID", "num": "BLANK_NUMBER", "override_dirname": "BLANK_NAME"}
    return config, _dump({"hydra": hydra})


def _hydra_files(
    template: str, config: Config, overrides: Sequence[str], number: int, folder: Path
) -> dict[str, str]:
    blanks = {"TASK": [*overrides], "FOLDER": str(folder), "ID": str(number), "NUMBER": number}
    blanks["NAME"] = ",".join(sorted(overrides))
    hydra = re.sub(
        r"BLANK_(TASK|FOLDER|ID|NUMBER|NAME)\b",
        lambda match: json.dumps(blanks[match[1]], ensure_ascii=False),
        template,
    )
    return {
        "config.yaml": _dump(config),
        "overrides.yaml": _dump([*overrides]),
        "hydra.yaml": hydra,
    }


def _dump(value: Any) -> str:
    return yaml.dump(value, Dumper=DUMPER, sort_keys=False, allow_unicode=True)
