"""Clocks, memory gauges and table rows."""

import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

DATA = Path(os.environ.get("NEVIDENCE_DATA", "../shared/data"))


class Row(NamedTuple):
    job: str
    ours: str
    peer: str = ""
    ratio: str = ""
    target: str = ""
    met: bool = True
    margin: float = math.inf  # The ratio over its target.

    def __str__(self) -> str:
        target = self.target + ("" if self.met else " **missed**")
        return f"| {self.job} | {self.ours} | {self.peer} | {self.ratio} | {target} |"


def race(job: str, ours: float, name: str, theirs: float, target: float | None = None) -> Row:
    ratio = theirs / ours
    shown = f"{ratio:,.0f}×" if ratio >= 10 else f"{ratio:.1f}×"
    goal = f"{target:g}×" if target else ""
    margin = ratio / target if target else math.inf
    return Row(job, seconds(ours), f"{name}: {seconds(theirs)}", shown, goal, margin >= 1, margin)


def seconds(value: float) -> str:
    return (
        f"{value * 1000:.3g} ms"
        if value < 1
        else f"{value:.3g} s"
        if value < 1000
        else f"{value:,.0f} s"
    )


def warm(function: Callable[[], object], budget: float = 1.0) -> float:
    """The median time of the calls after the first: at least three, and more within the budget."""
    function()
    times: list[float] = []
    while len(times) < 3 or (sum(times) < budget and len(times) < 100):
        times.append(once(function))
    return sorted(times)[len(times) // 2]


def once(function: Callable[[], object]) -> float:
    start = time.perf_counter()
    function()
    return time.perf_counter() - start


class Process(NamedTuple):
    seconds: float
    gigabytes: float


def python(*arguments: object, **environment: object) -> Process:
    """The wall time and peak memory of a new Python process."""
    # A child's peak starts at its parent's size, so a small go-between starts it.
    go_between = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", go_between, sys.executable, *map(str, arguments)]
    variables = os.environ | {name: str(value) for name, value in environment.items()}
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    if done.returncode:
        raise RuntimeError(done.stderr)
    unit = 1 if sys.platform == "darwin" else 1024
    return Process(time.perf_counter() - start, int(done.stdout) * unit / 1e9)


def cold_and_warm(job: str, *arguments: object) -> Row:
    """A command with an empty compilation cache, and then again."""
    with tempfile.TemporaryDirectory() as folder:
        command = "-m", "nevidence", *arguments, f"hydra.run.dir={folder}/out"
        cold, again = (python(*command, JAX_COMPILATION_CACHE_DIR=f"{folder}/jax") for _ in "12")
    return Row(job, f"{seconds(cold.seconds)} cold, {seconds(again.seconds)} warm")
