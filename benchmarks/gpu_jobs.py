"""Every verb at a usual size and at a large one, on simulated input. Each job returns numbers.

`python -m benchmarks.gpu_jobs [WORD ...]` times those whose names have one of the words, on JAX's
default device, and prints a line of JSON for each.
"""

import functools
import io
import json
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import nevidence as ne
from benchmarks import commands
from benchmarks.designs import larger_design
from benchmarks.measure import once

ROUNDING = 2e-3
RATES: Any = np.geomspace(0.003, 0.3, 64)
LABEL_FIRST = ne.GrammaticalityFirst()


class Job(NamedTuple):
    """`tolerance` is the gap allowed between devices, as a share of the largest value."""

    name: str
    call: Callable[[], Any]
    is_large: bool = False
    tolerance: float = ROUNDING


def table(text: str) -> pd.DataFrame:
    return pd.read_csv(io.StringIO(text))


def designs() -> Iterator[Job]:
    small, large = ne.hsu_griffiths(2), larger_design()

    def scores(design: Any, learner: Any, seeds: int = 1000, reads: Any = LABEL_FIRST) -> Any:
        return lambda: ne.simulate(design, reads, learner, seeds=seeds)["score"]

    yield Job("simulate: delta rule, 1,000 seeds", scores(small, ne.DeltaRule()))
    many = scores(large, ne.DeltaRule(RATES / 2), 10_000)
    yield Job("simulate: delta rule, 80 items, 64 rates × 10,000 seeds", many, True)
    yield Job("simulate: Kalman filter, 1,000 seeds", scores(small, ne.KalmanFilter()))
    many = scores(small, ne.KalmanFilter(drift_variance=RATES), 5000)
    yield Job("simulate: Kalman filter, 64 settings × 5,000 seeds", many, True)
    yield Job("simulate: network, 10,000 seeds", scores(small, ne.Network(), 10_000), True)
    yield Job("simulate: logistic regression", scores(small, ne.LogisticRegression()))
    sampled = scores(small, ne.BayesianLogisticRegression(), reads=ne.SentenceFirst())
    yield Job("simulate: regression by NUTS", sampled, tolerance=0.05)

    both: Any = {"a": {"representation": ne.SentenceFirst()}, "b": {"representation": LABEL_FIRST}}
    choices: Any = {"learner": [ne.DeltaRule(), ne.LogisticRegression()], "epochs": [1, 2]}
    choices |= {"readout": [ne.MinMax(), ne.LuceChoice()], "b.learner.rate": RATES[:32]}
    yield Job("multiverse: 256 specifications", lambda: ne.multiverse(small, both, choices).effect)

    phases = ne.read_phases(table(commands.phases(100)))

    def final(learner: Any, seeds: int) -> Any:
        return lambda: ne.condition(phases, ne.Elemental(), learner, seeds=seeds)["final"]

    yield Job("condition: 1,000 seeds", final(ne.DeltaRule(), 1000))
    yield Job("condition: 64 rates × 5,000 seeds", final(ne.DeltaRule(RATES), 5000), True)

    def chains(count: int, *parts: Any) -> Any:
        found = ne.iterate(*parts, chains=count)
        return found["share" if "share" in found else "mean"]

    tallies: Any = ne.read_tallies(5), ne.BetaBinomial(0.5)
    yield Job("iterate: 1,000 chains of tallies", functools.partial(chains, 1000, *tallies))
    for count in 1000, 1_000_000:
        job = functools.partial(chains, count, small, ne.DeltaRule(0.1), ne.SentenceFirst())
        yield Job(f"iterate: {count:,} chains of the delta rule", job, count > 1000, 0.01)
    yield Job("transmission", lambda: ne.transmission(*tallies)["share"])


def corpora() -> Iterator[Job]:
    @functools.cache
    def events(words: int) -> Any:
        drawn = np.random.default_rng(0).choice(commands.WORDS, words, p=commands.ZIPF)
        trigrams = {w: [f"#{w}#"[i : i + 3] for i in range(len(w))] for w in commands.WORDS}
        return ne.read_events((trigrams[word], [word]) for word in drawn)

    def weights(words: int, learner: Any) -> Any:
        return lambda: ne.train(events(words), learner)

    yield Job("train: delta rule, 20,000 words", weights(20_000, ne.DeltaRule()))
    yield Job("train: delta rule, 1,000,000 words", weights(1_000_000, ne.DeltaRule()), True)
    unequal = ne.RescorlaWagner(alpha=0.1, beta_present=0.1, beta_absent=0.05)
    yield Job("train: unequal betas, 100,000 words", weights(100_000, unequal))
    yield Job("train: Pearce-Hall, 1,000 words", weights(1000, ne.PearceHall(0.01, 0.01)))
    few = ne.read_events([("a_b", "x"), ("a", "y"), ("b_c", "x")] * 30_000)
    yield Job("train: Kalman filter, 3 cues", lambda: ne.train(few, ne.KalmanFilter()))
    yield Job("trace: 20,000 words", lambda: ne.trace(events(20_000), ne.DeltaRule()).squared_error)
    yield Job("equilibrium: 20,000 words", lambda: ne.equilibrium(events(20_000)))
    curve = functools.partial(ne.expected_curve, few, ne.DeltaRule(), [10, 100], [("a", "x")])
    yield Job("expected_curve", curve)
    trained = functools.cache(weights(20_000, ne.DeltaRule()))
    yield Job("activations: 1,000 words", lambda: ne.activations(trained(), events(1000)))


def structures() -> Iterator[Job]:
    def objective(data: Any, learner: Any, seeds: int = 1) -> Any:
        def call() -> Any:
            return next(iter(ne.learn(data, learner, seeds=seeds).trace.values())).mean("seed")

        return call

    examples = ne.read_examples(table(commands.examples(1000)))
    yield Job("learn: a network", objective(examples, ne.Supervised()), tolerance=0.02)
    many = objective(examples, ne.Supervised(sweeps=50), 4096)
    yield Job("learn: 4,096 networks", many, True, 0.02)
    strings = ne.read_strings(commands.reber(300).split("\n"))
    lstm = ne.SequencePredictor(sweeps=20)
    yield Job("learn: an LSTM", objective(strings, lstm), tolerance=0.02)
    yield Job("learn: 512 LSTMs", objective(strings, lstm, 512), True, 0.02)
    sentences = ne.read_strings(commands.prose(10_000, 10).split("\n"))
    query = [" ".join(commands.WORDS[i : i + 3]) for i in range(20)]
    yield Job("learn: trigrams", lambda: ne.learn(sentences, ne.Ngram()).predict(query))
    reber = ne.formal_language("Reber")
    yield Job("evaluate", lambda: ne.evaluate(ne.learn(strings, ne.Ngram()), reber).to_dataarray())
    speech = ne.read_utterances(commands.prose(2000, 4).split("\n"))
    yield Job("learn: segmentation", objective(speech, ne.UnigramSegmenter(sweeps=200)))


def fits() -> Iterator[Job]:
    random, design = np.random.default_rng(0), ne.hsu_griffiths(1)
    tallies = table(commands.tallies(50))

    def fitted(*arguments: Any, **options: Any) -> Any:
        return lambda: ne.fit(*arguments, **options).summary["log_likelihood"]

    yield Job("fit: 50 participants", fitted(ne.Frequencies(), tallies, ["alpha"]))

    def choices(people: int) -> pd.DataFrame:
        cues = random.choice([*"abcd"], (people, 200))
        right = np.where((cues < "c") ^ (random.random(cues.shape) < 0.2), "x", "y")
        knows = random.random(cues.shape) < np.linspace(0.5, 0.9, 200)
        columns: dict[str, Any] = {
            "cues": cues,
            "outcomes": right,
            "choice": np.where((cues < "c") == knows, *"xy"),
        }
        columns["participant"] = np.repeat(np.arange(people), 200)
        return pd.DataFrame({name: each.ravel() for name, each in columns.items()})

    for people in 20, 2000:
        job = fitted(ne.Choices(ne.DeltaRule(0.1)), choices(people), ["rate", "sensitivity"])
        yield Job(f"fit: {people:,} participants' choices", job, people > 20)
    yes = [71, 63, 10, 33, 77, 17, 90, 29, 17, 90, 46, 10]
    judged = pd.DataFrame({"item": [each.name for each in design.items], "yes": yes, "trials": 100})
    model, free = ne.Judgements(design, LABEL_FIRST, ne.DeltaRule()), ["rate", "lapse"]
    yield Job("fit: 1,000 bootstrap fits", fitted(model, judged, free, bootstrap=1000))
    pooled: Any = ne.Frequencies(), tallies, ["alpha"]
    yield Job("sample", lambda: ne.sample(*pooled).parameters["mean"], tolerance=0.05)
    evidence = functools.partial(ne.marginal_likelihood, model, judged, free)
    yield Job("marginal_likelihood", lambda: evidence().log_evidence, tolerance=0.01)
    recovery = functools.partial(ne.recover, {"delta": (model, free)}, judged)
    yield Job("recover: 1,000 data sets", lambda: recovery().summary["correlation"], tolerance=0.05)


def main(words: list[str]) -> None:
    for job in (job for group in (designs, corpora, structures, fits) for job in group()):
        if words and not any(word in job.name for word in words):
            continue
        start = time.perf_counter()
        values = np.asarray(job.call(), float).ravel()
        cold, times = time.perf_counter() - start, [once(job.call)]
        while sum(times) < 0.5:
            times.append(once(job.call))
        some = values[np.linspace(0, len(values) - 1, min(len(values), 2000)).astype(int)]
        found = {"cold": cold, "warm": np.median(times), "values": some.tolist()}
        print(json.dumps(job._replace(call=None)._asdict() | found), flush=True)  # type: ignore[arg-type]


if __name__ == "__main__":
    main(sys.argv[1:])
