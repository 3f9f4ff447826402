"""Which code a result came from, so that resumed work is never mixed with changed code."""

import functools
import hashlib
import os
import site
import sys
import sysconfig
from pathlib import Path

import jax
import psutil

PACKAGE = Path(__file__).resolve().parent.parent


def file_digest(path: str | Path) -> str:
    try:
        with open(path, "rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return "unreadable"  # The job that needs it will say so.


@functools.cache
def own_code(folder: Path = PACKAGE) -> str:
    """A digest of JAX's version, and of the package or another folder of ours."""
    digests = "".join(map(file_digest, sorted(folder.rglob("*.py"))))
    return hashlib.sha256((digests + jax.__version__).encode()).hexdigest()


@functools.cache
def installed() -> str:
    """A digest of the names and versions of all installed packages."""
    names = sorted(path.name for each in _libraries() for path in Path(each).glob("*.dist-info"))
    return hashlib.sha256(" ".join(names).encode()).hexdigest()


def user_modules() -> dict[str, str]:
    """The digest of each imported file that is neither ours nor of an installed package."""
    return _user_modules(len(sys.modules))


@functools.cache
def as_imported(path: str) -> str:
    """The digest of a module's file. One that was edited while this process ran has none."""
    try:
        is_edited = os.path.getmtime(path) > psutil.Process().create_time() + 1
    except OSError:
        return "missing"
    return f"edited during process {os.getpid()}" if is_edited else file_digest(path)


@functools.lru_cache(1)
def _user_modules(count: int) -> dict[str, str]:
    python = map(sysconfig.get_path, ("stdlib", "platstdlib", "scripts"))
    folders = str(PACKAGE), str(PACKAGE.with_name("hydra_plugins")), *_libraries(), *python
    others = tuple(os.path.join(each, "") for each in folders)
    modules = [each for name, each in sys.modules.copy().items() if not name.startswith("__m")]
    paths = {getattr(each, "__dict__", {}).get("__file__") for each in modules}
    own = (path for path in paths if isinstance(path, str) and not path.startswith(others))
    return {path: as_imported(path) for path in sorted(map(os.path.abspath, own))}


def _libraries() -> list[str]:
    return [*site.getsitepackages(), site.getusersitepackages()]
