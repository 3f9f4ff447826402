"""A sweep's folder: which jobs are done, and what happens to results that no longer belong.

A job is done when its run.json carries the fingerprint of its settings, input files and code,
and the user's modules that it imported are unchanged.
The journal lists the jobs of the current command, whichever launcher and process ran them.
"""

import functools
import json
import math
import traceback
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from nevidence.cli import runtime
from nevidence.cli.config import Config
from nevidence.cli.sweep_callback import JOURNAL
from nevidence.engine.code import as_imported
from nevidence.errors import InputError, NevidenceError
from nevidence.report import folder as results
from nevidence.report.files import Report
from nevidence.report.folder import RECORD, SUPERSEDED

ERROR = "error.txt"


@dataclass
class SweepJob:
    sweep: Path
    folder: Path
    number: int
    overrides: list[str]
    config: Config | InputError

    def __post_init__(self) -> None:
        self.fingerprint = runtime.fingerprint(self.config) if isinstance(self.config, dict) else ""

    @property
    def settings(self) -> Config:
        if isinstance(self.config, InputError):
            raise self.config
        return self.config

    def is_done(self) -> bool:
        record = read_record(self.folder)
        return self._matches(record) and all((self.folder / n).is_file() for n in record["files"])

    def _matches(self, record: dict[str, Any]) -> bool:
        modules = record.get("modules", {}).items()
        is_same = record.get("fingerprint") == self.fingerprint
        return is_same and all(as_imported(path) == digest for path, digest in modules)

    def error(self) -> str | None:
        path = self.folder / ERROR
        return path.read_text("utf-8").strip().splitlines()[-1] if path.exists() else None

    def clear(self) -> None:
        """Make way for new results."""
        if (record := read_record(self.folder)) and not self._matches(record):
            inputs = runtime.paths(runtime.inputs(self.config))
            supersede(self.sweep, self.folder, inputs)
            supersede(self.sweep, self.sweep, inputs)
        (self.folder / ERROR).unlink(missing_ok=True)

    def store(self, result: Report | Exception) -> None:
        self.clear()
        try:
            if isinstance(result, Exception):
                raise result
            place = str(self.folder.relative_to(self.sweep))
            runtime.add_record(
                result, self.settings, fingerprint=self.fingerprint, sweep_folder=place
            )
            result.save(self.folder)
        except Exception as error:
            text = f"{error}\n" if isinstance(error, NevidenceError) else traceback.format_exc()
            Report(files={ERROR: text}).save(self.folder)

    def store_hydra_files(self, files: Mapping[str, str]) -> None:
        (self.folder / ".hydra").mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.folder / ".hydra" / name).write_text(text, "utf-8")

    def conclude(self) -> float | None:
        """Enter the job in the journal, and return its objective: NaN if it failed."""
        error = self.error()
        entry = {"number": self.number, "folder": str(self.folder), "overrides": self.overrides}
        with _lock(self.sweep), open(self.sweep / JOURNAL, "a") as journal:
            print(json.dumps(entry | {"error": error}), file=journal)
        return math.nan if error else read_record(self.folder)["objective"]


def read_record(folder: Path) -> dict[str, Any]:
    return results.read_json(folder / RECORD)


def supersede(sweep: Path, folder: Path, inputs: Collection[Path] = ()) -> None:
    results.supersede(folder, sweep / SUPERSEDED / _now() / folder.relative_to(sweep), inputs)


def end_of_sweep(folder: Path, inputs: Collection[Path]) -> None:
    """After a single run into a sweep's folder, the sweep's jobs are no longer current."""
    if (folder / JOURNAL).exists():
        supersede_others(folder, {path.parent for path in inputs})


def supersede_others(sweep: Path, current: set[Path]) -> None:
    """Move aside the jobs of an earlier sweep into this folder."""
    for folder in {path.parent for path in sweep.rglob(RECORD)} - current:
        if read_record(folder).get("sweep_folder") == str(folder.relative_to(sweep)):
            supersede(sweep, folder)


@functools.cache
def _lock(sweep: Path) -> FileLock:
    return FileLock(sweep / f"{JOURNAL}.lock")


_now = functools.cache(results.now)
