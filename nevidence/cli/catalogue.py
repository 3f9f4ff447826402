"""Every config that a command can choose, each with the comment at its top."""

from collections.abc import Iterable
from pathlib import Path

GROUPS = ("task", "representation", "learner", "readout", "model", "experiment")


def catalogue(folders: Iterable[Path]) -> str:
    """A line for each option of each group, in all the config folders."""
    folders, lines = list(folders), []
    for group in GROUPS:
        found = {path.stem: path for folder in folders for path in folder.glob(f"{group}/*.yaml")}
        width = max(map(len, found), default=0)
        lines += ["", f"{group}="]
        lines += [f"  {name:{width}}  {summary(found[name])}".rstrip() for name in sorted(found)]
    return "\n".join(lines) + "\n"


def summary(path: Path) -> str:
    lines = (line for line in path.read_text("utf-8").splitlines() if "@package" not in line)
    first = next(lines, "")
    return first.lstrip("# ") if first.startswith("#") else ""
