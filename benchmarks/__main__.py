"""Run the suites named on the command line, or all, and print one Markdown table."""

import importlib
import sys

import jax

from nevidence.engine.devices import cores

SUITES = ["designs", "sweeps", "corpora", "bootstrap", "participants", "retrieval"]
SUITES += ["iterated", "segmentation", "topics", "sounds", "networks", "sequences", "ngrams"]


def main() -> None:
    names = sys.argv[1:] or SUITES
    if unknown := set(names) - set(SUITES):
        sys.exit(f"No suite {', '.join(unknown)}. The suites are {', '.join(SUITES)}.")
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, with {cores()} cores\n")
    print("| Job | nevidence | Peer | Ratio | Target |\n|---|---|---|---|---|")
    missed = 0
    for name in names:
        for row in importlib.import_module(f"benchmarks.{name}").run():
            print(row, flush=True)
            missed += not row.met
    sys.exit(f"\n{missed} targets missed." if missed else 0)


if __name__ == "__main__":
    main()
