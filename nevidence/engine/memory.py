"""Refuse a matrix that cannot fit, before any of it is allocated."""

import bisect
import contextlib
import os
from collections.abc import Callable
from pathlib import Path

import psutil

from nevidence.errors import InputError
from nevidence.tasks.events import Events

HEADROOM_BYTES = 400 << 20


def available_bytes() -> int:
    """What is free on the machine, under this process's container and its own limit."""
    process = psutil.Process()
    limits = [psutil.virtual_memory().available]
    with contextlib.suppress(OSError, ValueError):  # No cgroup, or one without a limit.
        group = Path("/proc/self/cgroup").read_text().strip().rpartition(":/")[2]
        limit = int(Path("/sys/fs/cgroup", group, "memory.max").read_text())
        limits.append(limit - process.memory_info().rss)
    if os.name == "posix":
        import resource

        if (limit := resource.getrlimit(resource.RLIMIT_AS)[0]) != resource.RLIM_INFINITY:
            limits.append(limit - process.memory_info().vms)
    return min(limits) - HEADROOM_BYTES


def check_fits(events: Events, needs: Callable[[int, int], float]) -> None:
    """`needs` gives the bytes for a number of cues and of outcomes."""
    sizes, free = (len(events.cues), len(events.outcomes)), max(0, available_bytes())
    if needs(*sizes) <= free:
        return

    def left(cut: int) -> tuple[int, int]:
        return int((events.cue_counts >= cut).sum()), int((events.outcome_counts >= cut).sum())

    cut = bisect.bisect_left(range(len(events) + 1), True, key=lambda n: needs(*left(n)) <= free)
    advice = f"With min_count={cut} it would fit." if all(left(cut)) else "No cut-off would help."
    raise InputError(
        f"{sizes[0]:,} cues by {sizes[1]:,} outcomes need {needs(*sizes) / 1e9:,.1f} GB of memory, "
        f"but {free / 1e9:,.1f} GB is free. {advice}"
    )
