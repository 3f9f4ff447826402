"""The process that a job runs in: its compilation cache, and its record."""

import contextlib
import functools
import glob
import hashlib
import importlib.util
import json
import os
import platform
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import platformdirs

from nevidence.cli.config import CONFIG_FOLDERS, Config
from nevidence.cli.main import bundled
from nevidence.engine import code
from nevidence.engine.devices import devices
from nevidence.errors import InputError, listing
from nevidence.report.files import FORMAT_VERSION, Report
from nevidence.report.folder import RECORD

CACHE_BYTES = 1 << 30
DATA_ENDINGS = (".csv", ".tsv", ".txt", ".gz", ".ldac", ".tokens")
PACKAGES = ("nevidence", "jax", "jaxlib", "equinox", "numpyro", "optax", "numpy", "hydra-core")


@functools.cache
def keep_compilations() -> None:
    """Cache compiled code between runs, in a folder that only this user can write to."""
    if not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        folder = platformdirs.user_cache_path("nevidence") / "jax"
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
        except OSError:
            return
        status = folder.stat()
        if os.name == "posix" and (status.st_uid != os.getuid() or status.st_mode & 0o022):
            return  # Whoever can write there could run code as this user.
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", CACHE_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)


@functools.cache
def environment() -> dict[str, Any]:
    return {
        "versions": {
            "python": platform.python_version(),
            **{name: _version(name) for name in PACKAGES},
        },
        "device": {
            "platform": devices()[0].platform,
            "kind": devices()[0].device_kind,
            "count": len(devices()),
            "float64": jax.config.jax_enable_x64,  # type: ignore[attr-defined]
        },
    }


def record(files: list[str], **about: Any) -> str:
    """The text of run.json."""
    content = {"format_version": FORMAT_VERSION, **about, **environment(), "files": files}
    return json.dumps(content, indent=1, ensure_ascii=False) + "\n"


def add_record(report: Report, config: Config, **more: Any) -> float | None:
    """Give a job's report its run.json. Returns its objective."""
    objective = _objective(report, config["objective"])
    about = {"seed": config["seed"], "config": config, "inputs": inputs(config)}
    about["modules"], report.inputs = code.user_modules(), paths(about["inputs"])
    report.files[RECORD] = record(report.names(), **about, objective=objective, **more)
    return objective


def fingerprint(config: Config) -> str:
    """Changes with anything that could change a job's results, short of the hardware."""
    ours = code.own_code(), code.own_code(bundled("experiments"))
    about = config, inputs(config), ours, environment()["device"]["float64"]
    return hashlib.sha256(json.dumps(about).encode()).hexdigest()


def paths(names: Iterable[str]) -> frozenset[Path]:
    return frozenset(Path(name).resolve() for name in names)


def _objective(report: Report, name: object) -> float | None:
    """VARIABLE:ITEM of results.nc, or a quantity of results.csv."""
    if name is None:
        return None
    if "results" in report.tables:
        table = report.tables["results"]
        values = dict(zip(table["quantity"], table["value"], strict=True))
        if name not in values:
            raise InputError(f"objective must be one of {listing(values)}, not {name!r}.")
        return float(values[name])
    variable, _, item = str(name).partition(":")
    try:
        return float(report.datasets["results"][variable].sel(item=item).item())
    except (KeyError, ValueError):
        raise InputError(
            f"objective: the results have no single value {name!r}. "
            "Name a variable and an item, as in objective=prediction:V4-C2."
        ) from None


def inputs(node: Any, key: str = "") -> dict[str, str]:
    """The SHA-256 of each file, and each module of the user's, that a config names."""
    if isinstance(node, dict | list):
        children = node.items() if isinstance(node, dict) else ((key, each) for each in node)
        return {k: v for name, child in children for k, v in inputs(child, str(name)).items()}
    return _digests(node, key) if isinstance(node, str) and node else {}


@functools.cache
def _digests(text: str, key: str) -> dict[str, str]:
    names = [os.path.expanduser(text)]
    if key == "_target_":
        stem = text.partition(".")[0]
        spec = None if stem in ("nevidence", "") else importlib.util.find_spec(stem)
        names = [*(spec.submodule_search_locations or [spec.origin or ""])] if spec else []
        names = [str(p) for name in names for p in [Path(name), *sorted(Path(name).rglob("*.py"))]]
    elif key == "path":  # A text may be a pattern or a folder.
        names += sorted(
            glob.glob(names[0])
            + glob.glob(f"{glob.escape(names[0])}/**/*.[tT][xX][tT]*", recursive=True)
        )
    elif key == "data_dir":
        found = (path for depth in ("*/*", "*/*/*") for path in Path(names[0]).glob(depth))
        names += sorted(str(path) for path in found if path.suffix in DATA_ENDINGS)
    digests = {
        name: code.file_digest(name) for name in dict.fromkeys(names) if os.path.isfile(name)
    }
    if key == "_target_" and digests:  # The user's code may import any installed package.
        digests["installed packages"] = code.installed()
    if key == "multiverse" and digests:  # That file names further inputs, and the user's configs.
        own = (path for folder in CONFIG_FOLDERS[:-1] for path in sorted(folder.glob("*/*.yaml")))
        digests |= {str(path): code.file_digest(path) for path in own}
        from nevidence.cli.multiverse import read_description

        with contextlib.suppress(InputError):
            digests |= inputs(read_description(text))
    return digests


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:  # Run from a folder that was never installed.
        return None
