"""A folder of results: which of its files are a run's, and how new ones take their place."""

import contextlib
import datetime
import hashlib
import json
import os
import tempfile
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from nevidence.errors import InputError, listing

RECORD = "run.json"
MANIFEST = ".written.json"
SUPERSEDED = "superseded"
BYTES_CHECKED = 16 << 20

Writer = Callable[[Path], object]
Files = Mapping[str, str | bytes | Writer]


def write_file(path: Path, content: Writer) -> None:
    """The whole of a file that the user has named, or none of it."""
    with _staged(path.parent, {path.name: content}) as hidden:
        os.replace(hidden / path.name, path)


def write_results(folder: Path, files: Files, inputs: Collection[Path] = ()) -> None:
    """Put a run's files in the place of the last run's, one process at a time.

    What is left of that run moves to `superseded/`, and so does an input that would be replaced.
    The record goes first and comes back last, so it never describes other results.
    """
    with _staged(folder, files) as hidden, FileLock(folder / ".lock"):
        old = written(folder)
        if foreign := [
            name for name in files if name not in old and os.path.lexists(folder / name)
        ]:
            _replace(hidden, spare := folder / f"run-{now()}", files, {})
            raise InputError(
                f"{folder} has {listing(foreign)}, which no run wrote as it stands, and which must "
                f"not be replaced. The results are in {spare}. Choose another folder next time."
            )
        needed = _among(folder, old, inputs)
        aside = (old.keys() - files.keys() - needed) | (needed & files.keys())
        _move(folder, aside, folder / SUPERSEDED / now())
        _replace(hidden, folder, files, old)


def supersede(folder: Path, aside: Path, inputs: Collection[Path] = ()) -> None:
    """Move a run's results aside, but for those that are now inputs. Nothing else is touched."""
    old = written(folder)
    _move(folder, old.keys() - _among(folder, old, inputs), aside)


def written(folder: Path) -> dict[str, str]:
    """The checksums of the files that are still as a run wrote them."""
    manifest, record = read_json(folder / MANIFEST), {}
    if not manifest and "format_version" in (found := read_json(folder / RECORD)):
        record = dict.fromkeys([RECORD, *found.get("files", ())])  # All that version 0.1 kept.
    names = (name for name in manifest or record if name == Path(name).name)
    checksums = {name: _checksum(folder / name) for name in names if (folder / name).is_file()}
    return {name: each for name, each in checksums.items() if record or each in manifest[name]}


def read_json(path: Path) -> dict[str, Any]:
    try:
        found = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def now() -> str:
    return datetime.datetime.now().strftime("%Y-%m-%d_%H-%M-%S-%f")


@contextlib.contextmanager
def _staged(folder: Path, files: Files) -> Iterator[Path]:
    """A hidden folder with the files in it."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as hidden:
            for name, content in files.items():
                path = Path(hidden, name)
                if callable(content):
                    content(path)
                else:
                    path.write_bytes(content.encode() if isinstance(content, str) else content)
            yield Path(hidden)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror or error}.") from None


def _replace(hidden: Path, folder: Path, names: Collection[str], old: Mapping[str, str]) -> None:
    """The manifest knows the old files and the new, so a kill leaves none that looks foreign."""
    manifest = {name: [each] for name, each in old.items()}
    for name in names:
        manifest.setdefault(name, []).append(_checksum(hidden / name))
    (hidden / MANIFEST).write_text(json.dumps(manifest))
    folder.mkdir(exist_ok=True)
    if RECORD in names:
        (folder / RECORD).unlink(missing_ok=True)
    for name in MANIFEST, *sorted(names, key=lambda name: name == RECORD):
        os.replace(hidden / name, folder / name)


def _move(folder: Path, names: Iterable[str], aside: Path) -> None:
    for name in sorted(names, key=lambda name: name != RECORD):
        aside.mkdir(parents=True, exist_ok=True)
        with contextlib.suppress(FileNotFoundError):  # Another job's process came first.
            (folder / name).replace(aside / name)


def _among(folder: Path, names: Iterable[str], inputs: Collection[Path]) -> set[str]:
    return {name for name in names if (folder / name).resolve() in inputs}


def _checksum(path: Path) -> str:
    with open(path, "rb") as file:
        return f"{path.stat().st_size}:{hashlib.sha256(file.read(BYTES_CHECKED)).hexdigest()[:32]}"
