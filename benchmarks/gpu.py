"""Every verb on a GPU, beside the same machine's CPU cores. The results must agree."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

import numpy as np

from benchmarks.measure import Row, race, seconds
from nevidence.engine.devices import on_cpu

NEVER_SLOWER, LARGE = 0.9, 10  # Timings of the same work differ by a tenth.


def run() -> Iterator[Row]:
    if on_cpu():
        print("JAX finds no GPU here.", file=sys.stderr)
        return
    for gpu, cpu in zip(_timed(), _timed(JAX_PLATFORMS="cpu"), strict=True):
        ours, theirs = np.array(gpu["values"]), np.array(cpu["values"])
        scale = np.nanmax(abs(theirs))
        np.testing.assert_allclose(ours, theirs, 0, cpu["tolerance"] * scale, err_msg=cpu["name"])
        row = race(
            gpu["name"], gpu["warm"], "CPU", cpu["warm"], LARGE if gpu["is_large"] else NEVER_SLOWER
        )
        first, other = (f" ({seconds(side['cold'])} cold)" for side in (gpu, cpu))
        yield row._replace(ours=row.ours + first, peer=row.peer + other)


def _timed(**variables: str) -> list[dict[str, Any]]:
    environment = os.environ | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"} | variables
    command = [sys.executable, "-m", "benchmarks.gpu_jobs"]
    return [*map(json.loads, subprocess.check_output(command, env=environment).splitlines())]
