"""Saved arrays that let a long run go on after it is killed."""

import contextlib
import contextvars
import functools
import hashlib
import os
import shutil
import time
import zipfile
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

import jax
import numpy as np

from nevidence.engine.code import own_code
from nevidence.errors import InputError
from nevidence.tasks.tables import PathLike

T = TypeVar("T")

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


def restored(like: T, saved: Mapping[str, np.ndarray]) -> T:
    """The pytree that was saved with some arrays, given one of the same structure."""
    structure: Any = jax.tree.structure(like)
    return structure.unflatten(saved[f"leaf{i}"] for i in range(structure.num_leaves))


class Checkpoint:
    """Files in a folder named by a fingerprint, so that no other run can pick them up.

    A run that ends before any is due, and has none to resume from, never takes its fingerprint.
    `code` gives the text of a learner's traced program, which holds whatever its methods call or
    read, be that in a module, a script or a notebook.
    """

    def __init__(
        self, parent: PathLike | None, fingerprint: Callable[[], str], seconds: float
    ) -> None:
        if isinstance(seconds, bool) or not isinstance(seconds, int | float) or not seconds >= 0:
            raise InputError(f"checkpoint_seconds must be a number of seconds, not {seconds!r}.")
        self.parent, self.fingerprint = parent, fingerprint
        self.code: Callable[[], str] = str
        self.seconds, self.last = seconds, time.monotonic()

    @functools.cached_property
    def folder(self) -> Path:
        assert self.parent is not None
        return Path(self.parent, digest((self.fingerprint(), own_code(), self.code()), ())[:32])

    def is_due(self) -> bool:
        return self.parent is not None and time.monotonic() - self.last >= self.seconds

    def may_exist(self) -> bool:
        return self.parent is not None and os.path.isdir(self.parent)

    def save(self, name: str, tree: Any = None, **arrays: Any) -> None:
        arrays |= {f"leaf{i}": leaf for i, leaf in enumerate(jax.tree.leaves(tree))}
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
        if not self.may_exist():
            return None
        try:
            with open(self.folder / f"{name}.npz", "rb") as file:
                return dict(np.load(file, allow_pickle=False))
        except (OSError, ValueError, EOFError, zipfile.BadZipFile):
            return None

    def discard(self, pattern: str, but: str) -> None:
        for path in self.folder.glob(pattern):
            if path.stem != but:
                path.unlink(missing_ok=True)

    def remove(self) -> None:
        if (kept := _KEPT.get()) is not None:
            kept.append(self)
        elif self.may_exist():
            shutil.rmtree(self.folder, ignore_errors=True)
            with contextlib.suppress(OSError):  # Another run's checkpoints are there.
                self.folder.parent.rmdir()
