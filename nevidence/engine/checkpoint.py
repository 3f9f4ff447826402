"""Saved arrays that let a long run go on after it is killed."""

import contextlib
import contextvars
import hashlib
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import jax
import numpy as np

from nevidence.errors import InputError
from nevidence.tasks.tables import PathLike

_KEPT: contextvars.ContextVar[list["Checkpoint"] | None] = contextvars.ContextVar(
    "kept", default=None
)


@contextlib.contextmanager
def kept_checkpoints() -> Iterator[Callable[[], object]]:
    """Keep finished runs' checkpoints until their results are safe. Yields what removes them."""
    kept: list[Checkpoint] = []
    token = _KEPT.set(kept)

    def remove() -> None:
        for each in kept:
            each.remove()

    try:
        yield remove
    finally:
        _KEPT.reset(token)


def digest(about: object, arrays: Any) -> str:
    """A fingerprint of some settings, and of a pytree's leaves."""
    found = hashlib.sha256(repr(about).encode())
    for leaf in jax.tree.leaves(arrays):
        is_array = hasattr(leaf, "dtype")
        found.update(np.ascontiguousarray(leaf).data if is_array else repr(leaf).encode())
    return found.hexdigest()


class Checkpoint:
    """Files in a folder named by a fingerprint, so that no other run can pick them up."""

    def __init__(self, folder: PathLike | None, fingerprint: str, seconds: float) -> None:
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds >= 0:
            raise InputError(f"checkpoint_seconds must be a number of seconds, not {seconds!r}.")
        self.folder = None if folder is None else Path(folder, fingerprint[:32])
        self.seconds, self.last = seconds, time.monotonic()

    def is_due(self) -> bool:
        return self.folder is not None and time.monotonic() - self.last >= self.seconds

    def save(self, name: str, **arrays: Any) -> None:
        assert self.folder is not None
        partial = self.folder / f"{name}.{os.getpid()}.partial.npz"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            np.savez(partial, allow_pickle=False, **arrays)
            partial.replace(self.folder / f"{name}.npz")
        except OSError as error:
            partial.unlink(missing_ok=True)
            raise InputError(
                f"Cannot write a checkpoint to {self.folder}: {error.strerror}."
            ) from None
        self.last = time.monotonic()

    def load(self, name: str) -> dict[str, np.ndarray] | None:
        """None if it is absent or damaged, as the work can be done again."""
        if self.folder is None:
            return None
        try:
            with open(self.folder / f"{name}.npz", "rb") as file:
                return dict(np.load(file, allow_pickle=False))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def discard(self, pattern: str, but: str) -> None:
        assert self.folder is not None
        for path in self.folder.glob(pattern):
            if path.stem != but:
                path.unlink(missing_ok=True)

    def remove(self) -> None:
        if (kept := _KEPT.get()) is not None:
            kept.append(self)
        elif self.folder is not None:
            shutil.rmtree(self.folder, ignore_errors=True)
            with contextlib.suppress(OSError):  # Another run's checkpoints are there.
                self.folder.parent.rmdir()
