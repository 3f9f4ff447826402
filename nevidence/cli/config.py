"""From a composed config to the parts that it names, with errors that name the key."""

import contextlib
import functools
import json
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from hydra.errors import InstantiationException
from hydra.utils import get_object, instantiate
from omegaconf import DictConfig, OmegaConf
from omegaconf.errors import MissingMandatoryValue, OmegaConfBaseException

from nevidence.cli.main import bundled
from nevidence.cli.settings import refuse_unread
from nevidence.errors import InputError, listing

Config: TypeAlias = dict[str, Any]

CONFIG_FOLDERS: list[Path] = []


class Job(NamedTuple):
    """What every kind of job is given beside its config. In a sweep it is `quiet`."""

    overrides: list[str]
    checkpoint: Path
    quiet: bool


def resolve(config: DictConfig, overrides: Iterable[str]) -> Config:
    """The config as plain values. A key that nothing reads is refused, even one added with +."""
    refuse_unread(OmegaConf.to_container(config), overrides)  # type: ignore[arg-type]
    try:
        return OmegaConf.to_container(config, resolve=True, throw_on_missing=True)  # type: ignore[return-value]
    except MissingMandatoryValue as error:
        raise InputError(f"{error.full_key} needs a value: add {error.full_key}=...") from None
    except OmegaConfBaseException as error:
        raise InputError(f"{error.full_key}: {str(error).splitlines()[0]}") from None


def checked_options(config: Config, key: str, known: Iterable[str]) -> dict[str, Any]:
    """The mapping under a key, all of whose names must be known."""
    if not isinstance(options := config[key] or {}, dict):
        raise InputError(f"{key} must map names to values, as in {{name:1}}, not {options!r}.")
    if unknown := sorted(set(options) - set(known := sorted(known))):
        raise InputError(f"{key} has no {listing(unknown)} here, but {listing(known)}.")
    return options


def build(config: Config, key: str) -> Any:
    """The object that a key describes. Jobs that describe it alike share one."""
    is_large = key == "task" and config.get("job") in ("corpus", "learn")
    return (_build_last if is_large else _build_once)(key, json.dumps(config.get(key)))


def _build(key: str, description: str) -> Any:
    node = json.loads(description)
    with _naming(key, node):
        return instantiate(node, _convert_="all") if node else None


_build_once, _build_last = functools.cache(_build), functools.lru_cache(1)(_build)


def recipe(key: str, node: Any) -> functools.partial[Any] | None:
    """What would build a node, with its arguments still open to change."""
    with _naming(key, node):
        if not node:
            return None
        given = {
            name: value for name, value in node.items() if name != "_target_" and value != "???"
        }
        return functools.partial(
            get_object(node["_target_"]), **instantiate(given, _convert_="all")
        )


@contextlib.contextmanager
def _naming(key: str, node: Any) -> Iterator[None]:
    if node and not (isinstance(node, dict) and "_target_" in node):
        raise InputError(f"{key} must name a config, or have a _target_; it is {node!r}.")
    try:
        yield
    except (InstantiationException, ImportError) as error:
        cause = error.__cause__ or error
        if isinstance(cause, MemoryError):
            raise cause from None
        raise InputError(f"{key}: {(str(cause) or repr(cause)).splitlines()[0]}") from None


def find_user_modules(sources: Iterable[Any]) -> None:
    """Let `_target_` name a module in the working folder, or in or beside a `--config-dir`."""
    own = [Path(source.path).absolute() for source in sources if source.provider == "command-line"]
    CONFIG_FOLDERS[:] = *own, bundled("conf")
    for folder in [Path.cwd(), *own, *(path.parent for path in own)]:
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
