"""Regularisation: the beta-binomial learner on people's marbles, and its bias over generations.

The model is Reali & Griffiths' (2009). The references are a separate maximum-likelihood
calculation on Ferdinand's data; they are not published values.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.special import entr

import nevidence as ne

DRAWS, GENERATIONS = 10, 30
COUNTS = np.arange(DRAWS + 1)
BITS = (entr(COUNTS / DRAWS) + entr(1 - COUNTS / DRAWS)) / np.log(2)
CONDITIONS = {"marbles1": "One bag", "marbles6": "Six bags"}
KINDS = {"": False, "_maximiser": True}
REFERENCE = {
    "marbles1_alpha": 1.5533,
    "marbles1_log_likelihood": -313.428,
    "marbles1_maximiser_alpha": 1.449,
    "marbles1_maximiser_log_likelihood": -299.886,
    "marbles6_alpha": 1.2083,
    "marbles6_log_likelihood": -923.381,
    "marbles6_maximiser_alpha": 3.0628,
    "marbles6_maximiser_log_likelihood": -1170.331,
}


def run(data_dir: str | None = None, seed: int = 0, chains: int = 100_000) -> ne.Report:
    path = ne.find_data(data_dir, "regularisation_marbles/marbles.csv")
    source = "Data: Vanessa Ferdinand's marbles."
    if path is None:
        source = "Simulated data, from beta-binomial samplers. Give data_dir to fit people's."
    table = (
        simulated(np.random.default_rng(seed))
        if path is None
        else ne.read_columns(path, ["condition", "participant", "bag", "observed", "produced"])
    )
    fits = {
        kind: ne.fit(ne.Frequencies(maximise=maximise), table, ["alpha"], by="condition", seed=seed)
        for kind, maximise in KINDS.items()
    }
    values: dict[str, float] = {}
    notes, shares, exact = [], {}, {}
    for name in CONDITIONS:
        for kind, fit in fits.items():
            summary = fit.summary.set_index(fit.summary.columns[0]).loc[name]
            values[f"{name}{kind}_alpha"] = fit.estimates.loc[name].iloc[0]
            values[f"{name}{kind}_log_likelihood"] = summary["log_likelihood"]
            notes += [f"The fit of {name}{kind} did not converge."] * (not summary["converged"])
        seen, produced = counts(table, name)
        values[f"{name}_entropy_change"] = np.mean(BITS[produced] - BITS[seen])
        parts = ne.read_tallies(DRAWS // 2), fits[""].model(name).learner
        options: dict[str, Any] = {"bottleneck": DRAWS, "generations": GENERATIONS}
        shares[name] = ne.iterate(*parts, chains=chains, seed=seed, **options)["share"].to_numpy()
        exact[name] = ne.transmission(*parts, **options)
        for label, generation in ("first", 1), ("last", GENERATIONS):
            values[f"{name}_regular_{label}"] = shares[name][generation, [0, DRAWS]].sum()
    results = ne.quantities(values, REFERENCE if path else None, "our second calculation")
    meaning = "regular_first, regular_last: the share of chains from 5:5 that have one colour."
    return ne.Report(
        shown=[source, "", results, "", meaning, *notes],
        tables={"results": results},
        figures={"regularisation": draw(table, shares, exact, values, " ".join([source, *notes]))},
    )


def counts(rows: pd.DataFrame, name: str) -> tuple[np.ndarray, np.ndarray]:
    own = rows[rows["condition"] == name]
    seen, produced = own[["observed", "produced"]].to_numpy(int).T
    return seen, produced


def simulated(random: np.random.Generator) -> pd.DataFrame:
    alpha, seen = np.repeat([2.0, 0.8], 300), random.integers(5, DRAWS + 1, 600)
    produced = random.binomial(DRAWS, random.beta(seen + alpha / 2, DRAWS - seen + alpha / 2))
    condition = np.repeat([*CONDITIONS], 300)
    return pd.DataFrame({"condition": condition, "observed": seen, "produced": produced})


def draw(rows: pd.DataFrame, shares: Any, exact: Any, values: Any, source: str) -> Figure:
    with ne.figure(2, 2, size=(7.6, 5.6)) as (fig, (top, (course, end))):
        for index, (name, title) in enumerate(CONDITIONS.items()):
            axes, colour, (seen, produced) = top[index], f"C{index}", counts(rows, name)
            found = np.bincount(np.where(seen < 5, DRAWS - produced, produced), minlength=DRAWS + 1)
            model = exact[name]["transition"].to_numpy()[np.maximum(seen, DRAWS - seen)].mean(0)
            axes.bar(COUNTS, found / len(seen), color="0.8", label="Produced")
            label = f"Sampler, α = {values[f'{name}_alpha']:.2f}"
            axes.plot(COUNTS, model, "o-", color=colour, ms=4, label=label)
            axes.set(title=f"{'ab'[index]}  {title}", ylabel="Share of responses", xticks=COUNTS)
            axes.set_xlabel("Marbles of the majority colour, out of 10")
            axes.legend(loc="upper left")
            prior = exact[name]["prior"].to_numpy()
            course.plot(shares[name][:, [0, DRAWS]].sum(1), color=colour, label=title)
            course.axhline(prior[[0, DRAWS]].sum(), color=colour, ls=":", lw=1)
            places = COUNTS + 0.4 * index - 0.2
            end.bar(places, shares[name][-1], 0.38, color=colour, label=title)
            end.plot(places, prior, "k_", ms=7, label="Prior" if index else None)
        course.set(title="c  Chains from 5:5 (dotted: prior)", xlabel="Generation")
        course.set_ylabel("Share with one colour")
        end.set(title=f"d  Generation {GENERATIONS}", xlabel="Marbles of one colour", xticks=COUNTS)
        end.set_ylabel("Share of chains")
        course.legend(loc="lower right")
        end.legend(loc="upper center")
        fig.supxlabel(source)
    return fig
