"""How often the 95% intervals of `fit` hold the values that simulated the data."""

from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import nevidence as ne
from benchmarks.measure import Row
from nevidence.analysis.fitting.intervals import estimate, parameter_table
from nevidence.analysis.fitting.optimiser import Optimiser
from nevidence.analysis.fitting.study import Study

DATASETS, LOW, HIGH = 2000, 0.93, 0.97


def cases() -> Iterator[tuple[str, Any, pd.DataFrame, list[str]]]:
    """A model at its true values, the table of one data set, and the parameters to fit."""
    random, design = np.random.default_rng(0), ne.hsu_griffiths(1)
    first, last = ne.GrammaticalityFirst(), ne.SentenceFirst()
    for reads, rate, trials in (
        (first, 0.05, 100),
        (first, 0.05, 20),
        (first, 0.02, 100),
        (last, 0.05, 100),
    ):
        model: Any = ne.Judgements(design, reads, ne.DeltaRule(rate), lapse=0.2, seeds=200)
        table = pd.DataFrame({"item": [each.name for each in design.items], "trials": trials})
        name = f"Judgements, {type(reads).__name__}, rate {rate}, {trials} trials an item"
        yield name, model, table.assign(yes=1), ["rate", "lapse"]
    cues = random.integers(4, size=200)
    outcomes = np.where((cues < 2) ^ (random.random(200) < 0.2), *"xy")
    table = pd.DataFrame({"cues": cues, "outcomes": outcomes, "choice": "x"})
    yield "Choices, 200 trials", ne.Choices(ne.DeltaRule(0.1)), table, ["rate", "sensitivity"]
    stimuli = pd.DataFrame(random.normal(size=(24, 3)), columns=[*"xyz"])
    stimuli = stimuli.assign(stimulus=range(24), category=[*"AB"] * 5 + [""] * 14)
    model = ne.Categorisation(ne.ContextModel(1.5, jnp.array([0.5, 0.3, 0.2])), stimuli, noise=0.2)
    table = pd.DataFrame({"stimulus": range(24), "yes": 1, "trials": 60})
    yield (
        "Categorisation, 24 × 60 trials",
        model,
        table,
        ["sensitivity", "attention", "noise", "bias"],
    )
    table, free = pd.DataFrame({"x": range(1, 31), "y": 1}), ["asymptote", "scale", "sd"]
    yield (
        "Exponential curve, 30 points",
        ne.ExponentialCurve(asymptote=1, scale=2, rate=0.15, sd=0.15),
        table,
        [*free, "rate"],
    )
    yield (
        "Power curve, 30 points",
        ne.PowerCurve(asymptote=1, scale=2, exponent=0.7, sd=0.05),
        table,
        [*free, "exponent"],
    )
    table = pd.DataFrame({"observed": random.integers(6, size=40), "produced": 1})
    yield "Frequencies, 40 items", ne.Frequencies(ne.BetaBinomial(1.0)), table, ["alpha"]
    blocks = [
        pd.DataFrame({"block": block, "stimulus": random.permutation([*range(size)] * 12)})
        for block, size in enumerate([2, 3, 4, 5, 6] * 3)
    ]
    table = pd.concat(blocks).assign(correct_action=lambda x: x["stimulus"] % 3, choice=0)
    model = ne.FeedbackLearning(rate=0.03, reliance=0.8, lapse=0.05)
    yield "Feedback learning, 720 trials", model, table, ["rate", "reliance", "decay", "lapse"]
    table = pd.DataFrame({"response": 1, "rt_ms": [1000] * 300})
    yield (
        "Race, 300 trials",
        ne.Race(activation=jnp.array([4.0, 3.0])),
        table,
        ["activation", "sigma"],
    )
    model = ne.DirectAccess(retrieval=jnp.array([0.6, 0.4]), log_repair=1.5, sigma=0.5)
    yield (
        "Direct access, 300 trials",
        model,
        table,
        ["retrieval", "backtracking", "log_access", "log_repair", "sigma"],
    )


def run() -> Iterator[Row]:
    for name, model, design, free in cases():
        with jax.enable_x64(True):
            table = refitted(Study(model, design, free))
        plain = table[table["flag"] == ""]
        covered = table["true"].between(table["low"], table["high"])
        shares = covered.groupby(table["parameter"], sort=False).mean()
        by_se = (abs(plain["estimate"] - plain["true"]) < 1.96 * plain["se"]).mean()
        found = ", ".join(f"{parameter} {share:.1%}" for parameter, share in shares.items())
        others = f"{1 - len(plain) / len(table):.0%} flagged; ± 1.96 se of the rest: {by_se:.1%}"
        goal, met = f"{LOW:.0%} to {HIGH:.0%}", bool(shares.between(LOW, HIGH).all())
        yield Row(f"Coverage: {name}", found, others, target=goal, met=met)


def refitted(study: Study) -> pd.DataFrame:
    """What `fit` does, for each of many simulated data sets."""
    truth = np.concatenate([each.start.ravel() for each in study.space.free])
    sets, optimiser = np.zeros(DATASETS, int), Optimiser(study, "likelihood")
    data = study.simulate(np.tile(truth, (DATASETS, 1)), sets, np.random.default_rng(1))
    data["_weights"] = study.weights[sets]
    return parameter_table(optimiser, data, *estimate(optimiser, data, 16, 0)).assign(
        true=np.tile(truth, DATASETS)
    )
