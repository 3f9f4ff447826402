"""Run Python in a new process that is forked from one with the libraries imported already."""

import multiprocessing
import os
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path

LIBRARIES = "equinox hydra jax matplotlib.figure numpyro optax pyarrow scipy.stats xarray"


def run(arguments, folder, environment):
    """`arguments` are `-m MODULE ...` or `-c CODE`."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(LIBRARIES.split())
    with tempfile.TemporaryDirectory() as scratch:
        outputs = [Path(scratch, name) for name in ("stdout", "stderr")]
        process = context.Process(target=_main, args=(arguments, folder, environment, outputs))
        process.start()
        process.join()
        return subprocess.CompletedProcess(
            arguments, process.exitcode, *(path.read_text("utf-8") for path in outputs)
        )


def _main(arguments, folder, environment, outputs):
    os.chdir(folder)
    os.environ.update(environment)
    for number, path in enumerate(outputs, 1):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT), number)
    sys.argv = arguments[1:]
    if arguments[0] == "-m":
        runpy.run_module(arguments[1], run_name="__main__", alter_sys=True)
    else:
        exec(arguments[1], {"__name__": "__main__"})
