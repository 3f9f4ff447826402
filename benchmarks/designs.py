"""Many seeds of a design: `simulate` as a whole, from the design to the labelled result."""

import importlib.util
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import nevidence as ne
from benchmarks import design_peers as peers
from benchmarks.measure import Row, cold_and_warm, python, race, seconds, warm
from nevidence.engine.devices import cores, on_cpu
from nevidence.representations.encoding import encode

SEEDS = 1000
RATES = np.geomspace(0.003, 0.3, 64)
CONDITIONS = {
    "sentence first": (ne.SentenceFirst(), 0.2),
    "grammaticality first": (ne.GrammaticalityFirst(), 0.03),
}


def larger_design(verbs: int = 20) -> ne.Design:
    """A random language with four positions. With 20 verbs it has ten times Table 1's events."""
    random, rows = np.random.default_rng(0), []
    for verb, place in itertools.product(range(verbs), range(4)):
        words = ["N1", "N2", "N3"]
        words.insert(place, f"V{verb}")
        label = "grammatical" if random.random() < 0.6 else "ungrammatical"
        rows.append((f"V{verb}-{place}", " ".join(words), label, random.integers(31), verb, place))
    columns = ["item", "sentence", "label", "count", "verb", "position"]
    return ne.read_design(pd.DataFrame(rows, columns=columns))


def run() -> Iterator[Row]:
    tasks = {
        "Table 1": [ne.hsu_griffiths(i) for i in (1, 2, 3)],
        "Larger design": [larger_design()],
    }
    for (title, designs), (name, condition) in itertools.product(tasks.items(), CONDITIONS.items()):
        cases = [_time_case(design, *condition) for design in designs]
        total = {key: sum(case[key] for case in cases) for key in cases[0]}
        job = f"{title}, {name}"
        if "pyndl" in total:
            yield race(job, total["one"], "pyndl", total["pyndl"], 100)
            yield Row("The same calls with one seed", seconds(total["fixed"]))
        yield race(job, total["one"], "dense JAX", total["dense"], 4)
        yield race(f"{job}, 64 rates", total["many"], "Numba", total["numba"], 1.5)

    code = "import nevidence as n; n.simulate(n.hsu_griffiths(2), n.GrammaticalityFirst(), n.DeltaRule(), seeds={})"  # noqa: E501
    few, many = (python("-c", code.format(seeds)) for seeds in (1000, 1_000_000))
    found = f"{many.seconds:.1f} s, {many.gigabytes:.2f} GB (1,000 seeds: {few.gigabytes:.2f} GB)"
    limit = 1 + (0 if on_cpu() else few.gigabytes)  # CUDA's libraries alone take gigabytes.
    yield Row(
        "A million seeds, whole process", found, "", "", f"{limit:.2g} GB", many.gigabytes < limit
    )
    yield cold_and_warm("`nevidence task=hsu_griffiths_2`", "task=hsu_griffiths_2")
    yield cold_and_warm("`nevidence experiment=broeker_ramscar`", "experiment=broeker_ramscar")


def _time_case(
    design: ne.Design, representation: ne.Representation, rate: float
) -> dict[str, float]:
    """Slow peers run fewer seeds and are scaled up. Their results must agree with ours."""
    encoding = encode(design, representation)
    small = encoding.num_events < 500 or not on_cpu()

    def ours(rates: Any, seeds: int = SEEDS) -> Any:
        return ne.simulate(design, representation, ne.DeltaRule(rates), seeds=seeds)

    def peer(make: Callable[..., Any], rates: Any, seeds: int) -> float:
        function, expected = make(encoding, rates, seeds), ours(rates)
        gap = abs(peers.scores(encoding, _weights(function(), encoding)) - expected.score.values)
        error = expected.score_se.values * np.sqrt(1 + SEEDS / seeds)
        if (gap > 8 * error + 1e-3).any():
            raise AssertionError(f"{make.__name__} disagrees on {design.name}")
        return warm(function) * SEEDS / seeds

    times = {"one": warm(lambda: ours(rate)), "many": warm(lambda: ours(RATES))}
    times["fixed"] = warm(lambda: ours(rate, 1), 0.2)
    times["dense"] = peer(peers.dense_scan, rate, SEEDS if small else 100)
    times["numba"] = peer(peers.numba_loop, RATES, SEEDS if small else 100)
    if importlib.util.find_spec("pyndl"):  # One process, credited with all cores.
        seeds = 50 if encoding.num_events < 500 else 2
        times["pyndl"] = peer(peers.pyndl_loop, rate, seeds) / cores()
    return times


def _weights(result: Any, encoding: Any) -> np.ndarray:
    if isinstance(result, np.ndarray):
        return result
    cues, outcomes = range(len(encoding.cues)), range(len(encoding.outcomes))
    return np.mean([[[run[o][c] for o in outcomes] for c in cues] for run in result], 0)
