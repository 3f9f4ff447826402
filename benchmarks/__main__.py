"""Run the suites named on the command line, or all, and print one table, the worst gap first."""

import importlib
import math
import sys

import jax

from benchmarks.measure import Row
from nevidence.engine.devices import cores

SUITES = ["designs", "sweeps", "corpora", "bootstrap", "participants", "retrieval", "iterated"]
SUITES += ["segmentation", "topics", "sounds", "networks", "sequences", "ngrams", "commands"]
SUITES += ["coverage", "gpu"]


def main() -> None:
    names = sys.argv[1:] or SUITES
    if unknown := set(names) - set(SUITES):
        sys.exit(f"No suite {', '.join(unknown)}. The suites are {', '.join(SUITES)}.")
    groups: list[list[Row]] = []  # A race with a target, and the rows that follow it in its suite.
    for name in names:
        for place, row in enumerate(importlib.import_module(f"benchmarks.{name}").run()):
            print(row, file=sys.stderr, flush=True)
            if place == 0 or row.margin < math.inf:
                groups.append([])
            groups[-1].append(row)
    rows = [row for group in sorted(groups, key=lambda group: group[0].margin) for row in group]
    print(f"JAX {jax.__version__} on {jax.devices()[0].device_kind}, with {cores()} cores\n")
    print("| Job | nevidence | Peer | Ratio | Target |\n|---|---|---|---|---|", *rows, sep="\n")
    missed = sum(not row.met for row in rows)
    sys.exit(f"\n{missed} targets missed." if missed else 0)


if __name__ == "__main__":
    main()
