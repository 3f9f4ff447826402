"""Iterated learning shows a learner's bias: the prior of a Bayesian, or what a representation adds.

After Griffiths (2009, section 4). The languages, designs and priors are our own examples. No model
is fitted to the human chains of Cornish, Smith & Kirby (2013), which are shown for comparison.
"""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

import nevidence as ne

WORDS = ["00", "01", "10", "11"]
COMPOSITIONAL = ["00 01 10 11", "01 00 11 10", "10 11 00 01", "11 10 01 00"]
PRIOR = 0.5  # Of those four languages together, among the 24 that have no homonyms.
REPRESENTATIONS = {
    "features": ne.SentenceFirst(features=True, interaction=False, constants=0),
    "items": ne.SentenceFirst(features=False, interaction=True, constants=0),
}
X = np.linspace(0, 1, 11)
SIMULATED = "Simulated data only. Give data_dir to show people's chains in panel f."


def run(data_dir: str | None = None, seed: int = 0, chains: int = 100_000) -> ne.Report:
    path = ne.find_data(data_dir, "iterated_sequences/simon_game_data.csv")
    shared: dict[str, Any] = {"chains": chains, "seed": seed}
    task, bayesian = languages(), ne.FiniteHypotheses(noise=0.2)
    bayes, exact = {}, {}
    for name, maximise in ("Samplers", False), ("Maximisers", True):
        options: dict[str, Any] = {"bottleneck": 2, "generations": 40, "maximise": maximise}
        bayes[name] = ne.iterate(task, bayesian, **options, **shared)
        exact[name] = ne.transmission(task, bayesian, **options)
    delta = {
        name: ne.iterate(
            checkerboard(),
            ne.DeltaRule(0.25),
            representation,
            chains=min(chains, 2000),
            keep=2000,
            generations=10,
            bottleneck=64,
            maximise=True,
            seed=seed,
        )["history"]
        for name, representation in REPRESENTATIONS.items()
    }
    function = ne.read_function(pd.DataFrame({"x": X, "y": 1 - X}))
    learner = ne.BayesianLinearRegression({"x": 1.0, "intercept": 0.0}, 0.2, 0.01)
    lines = ne.iterate(function, learner, generations=40, bottleneck=5, **shared)
    errors = people(path) if path else abs(delta["features"].diff("generation")).mean("item")[:6]
    slope, intercept = np.polyfit(X, lines["mean"][-1], 1)
    rows: list[Any] = [
        ("distance_to_prior", float(bayes["Samplers"]["distance_to_prior"][-1]), None),
        ("convergence_rate", float(exact["Samplers"]["rate"]), None),
        ("compositional_prior", PRIOR, None),
        *(
            (f"compositional_{k.lower()}", *(float(favoured(v[k])[-1]) for v in (bayes, exact)))
            for k in bayes
        ),
        *((f"agreement_{k}", float(agreement(v)[-1]), None) for k, v in delta.items()),
        ("function_slope", slope, None),
        ("function_intercept", intercept, None),
    ]
    if path:
        rows += [("human_error_first", float(errors[:, 0].mean()), None)]
        rows += [("human_error_last", float(errors[:, -1].mean()), None)]
    results = ne.quantities(rows, source="our second calculation: the exact chain, not simulated")
    source = "Panel f: data of Cornish, Smith & Kirby (2013). The rest is simulated."
    source = source if path else SIMULATED
    figure = draw(bayes, exact, delta, lines, errors, source)
    return ne.Report([source, "", results], {"results": results}, {}, {"iterated_learning": figure})


def languages() -> ne.Hypotheses:
    """Every way to name four meanings by four words. Chains start from a holistic one."""
    rows = []
    for words in itertools.permutations(WORDS):
        prior = PRIOR / 4 if (name := " ".join(words)) in COMPOSITIONAL else (1 - PRIOR) / 20
        rows += [(name, meaning, word, prior) for meaning, word in zip(WORDS, words, strict=True)]
    table = pd.DataFrame(rows, columns=["hypothesis", "meaning", "signal", "prior"])
    return ne.read_hypotheses(table, start="11 00 01 10")


def checkerboard() -> ne.Design:
    """Four verbs in four positions, where neither the verb nor the position predicts the label."""
    rows = [
        (f"V{v}-C{c}", f"V{v} C{c}", "no" if (v + c) % 2 else "yes", 1, f"V{v}", f"C{c}")
        for v, c in itertools.product(range(1, 5), repeat=2)
    ]
    columns = ["item", "sentence", "label", "count", "verb", "position"]
    return ne.read_design(pd.DataFrame(rows, columns=columns))


def favoured(result: xr.Dataset) -> xr.DataArray:
    return result["share"].sel(hypothesis=COMPOSITIONAL).sum("hypothesis")


def agreement(history: xr.DataArray) -> np.ndarray:
    """How often two items with a verb or a position in common get the same label."""
    verb, position = np.divmod(np.arange(16), 4)
    first, second = np.nonzero((verb[:, None] == verb) != (position[:, None] == position))
    a, b = history.to_numpy()[..., first], history.to_numpy()[..., second]
    return (a * b + (1 - a) * (1 - b)).mean((0, 2))


def people(path: Path) -> xr.DataArray:
    """Each chain's mean error, under the generation that made the copy."""
    table = (
        ne.read_columns(path, ["chain", "generation", "error"])
        .dropna(subset="error")
        .eval("generation = generation + 1")
    )
    return table.groupby(["chain", "generation"])["error"].mean().to_xarray()


def draw(bayes: Any, exact: Any, delta: Any, lines: Any, errors: Any, source: str) -> Figure:
    with ne.figure(2, 3, size=(10, 5.8)) as (fig, ((a, b, c), (d, e, f))):
        for index, (name, result) in enumerate(bayes.items()):
            style = {"color": f"C{index}", "label": name}
            a.plot(favoured(exact[name]), **style)
            a.plot(result["generation"][::2], favoured(result)[::2], f"C{index}o", ms=3)
            order = np.argsort(-result["prior"].to_numpy(), kind="stable")
            b.bar(np.arange(24) + 0.8 + 0.4 * index, result["share"][-1, order], 0.4, **style)
        a.axhline(PRIOR, color="k", ls=":", lw=1, label="Prior")
        a.set(title="a  Bayesians (lines: exact)", xlabel="Generation")
        a.set(ylabel="Share of compositional languages", ylim=(0, 1))
        b.stairs(result["prior"][order], np.arange(25) + 0.5, color="k", ls=":", label="Prior")
        b.set(title="b  Generation 40", xlabel="Language, compositional first")
        b.set(ylabel="Share of chains", xticks=[1, 4, 12, 24])
        for index, (name, history) in enumerate(delta.items(), 2):
            c.plot(agreement(history), f"C{index}.-", label=f"Cues are {name}")
        c.axhline(0.5, color="k", ls=":", lw=1, label="Random labels")
        c.set(title="c  The delta rule", xlabel="Generation")
        c.set_ylabel("Agreement of similar items")
        d.plot(X, lines["history"][:, -1].T, color="0.8", lw=0.7)
        for generation, colour in zip([0, 2, 8, 40], ["k", "C5", "C0", "C4"], strict=True):
            d.plot(X, lines["mean"][generation], color=colour, label=f"Generation {generation}")
        d.set(title="d  A function (grey: ten last lines)", xlabel="x", ylabel="y")
        d.legend(loc="upper center", ncols=2, columnspacing=1)
        d.set_ylim(top=2.4)
        slopes = lines["history"][..., -1] - lines["history"][..., 0]
        e.plot(slopes.T, color="0.8", lw=0.7)
        e.plot(lines["mean"][:, -1] - lines["mean"][:, 0], label="Mean of all chains")
        e.axhline(1, color="k", ls=":", lw=1, label="Prior mean")
        e.set(title="e  Its slope", xlabel="Generation", ylabel="Slope")
        f.plot(errors["generation"], errors.T, color="0.8", lw=0.7)
        f.plot(errors["generation"], errors.mean("chain"), "C0.-", label="Mean of six chains")
        who = "Simulated delta rules" if source == SIMULATED else "People copy sequences"
        f.set(title=f"f  {who}", xlabel="Generation", ylabel="Copying error", ylim=(0, None))
        c.legend(loc="center right", bbox_to_anchor=(1, 0.65))
        for axes in a, b, e, f:
            axes.legend()
        fig.supxlabel(source)
    return fig
