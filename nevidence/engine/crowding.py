"""Keep compiled code from crashing a long process.

Each of XLA's CPU kernels takes a few memory mappings, JAX keeps them all, and Linux allows about
65,000. Some hundred models of different shapes use that up.
"""

import contextlib
import gc
import math
import time
from pathlib import Path

import jax

BETWEEN_JOBS, AT_MOST = 0.25, 0.75  # Shares of the limit.
SECONDS_BETWEEN_LOOKS = 1.0

_last_look = -math.inf


def make_room(share: float) -> None:
    """Drop all compiled code if over this share of the mappings is in use."""
    with contextlib.suppress(OSError):  # Not Linux.
        limit = int(Path("/proc/sys/vm/max_map_count").read_text())
        if Path("/proc/self/maps").read_bytes().count(b"\n") > share * limit:
            jax.clear_caches()
            gc.collect()


def keep_room() -> None:
    """The last resort, which is cheap enough to call before any work."""
    global _last_look
    if time.monotonic() - _last_look > SECONDS_BETWEEN_LOOKS:
        _last_look = time.monotonic()
        make_room(AT_MOST)
