"""Nicenboim & Vasishth (2017): is retrieval in sentence comprehension a race, or direct access?

Readers who answer a comprehension question wrongly had read the verb faster. In a race an error
wins when the right option is slow, so errors are not faster. Direct access has fast errors,
because some correct answers come from a repair that takes time.

The reference values are those of the authors' StanCon notebook.
"""

from typing import Any

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

MODELS = {"race": ne.Race(), "direct_access": ne.DirectAccess()}
NOTEBOOK = "publication: Nicenboim & Vasishth (2017), StanCon"
PUBLISHED = {
    "elpd_difference": 113.0,
    "elpd_difference_se": 27.6,
    "race_elpd": -26820.2,
    "direct_access_elpd": -26707.2,
}
PUBLISHED_MEANS = {
    "race": {
        "activation": [4.42, 2.33, 1.72, 2.31],
        "sigma": [1.16],
        "log_shift": [5.61],
        "log_shift_sd": [0.23],
        "participant_sd": [0.64, 1.05, 1.15, 1.05],
        "item_sd": [0.14, 0.40, 0.37, 0.23],
    },
    "direct_access": {
        "retrieval": [0.68, 0.13, 0.06, 0.14],
        "backtracking": [0.46],
        "log_access": [5.37],
        "log_repair": [0.43],
        "sigma": [0.78],
        "log_shift": [5.54],
        "log_shift_sd": [0.23],
        "participant_sd": [0.66, 0.97, 1.11, 1.03, 0.92],
        "item_sd": [0.10, 0.08, 0.48, 0.57, 0.38],
    },
}
QUANTILES = np.array([0.1, 0.3, 0.5, 0.7, 0.9])
SIMULATED = "Data simulated from direct access, not people's: no data_dir was given."


def run(
    data_dir: str | None = None,
    seed: int = 0,
    chains: int = 4,
    warmup: int = 500,
    draws: int = 2000,
    thin: int | None = None,
) -> ne.Report:
    path = ne.find_data(data_dir, "nicenboim_vasishth_retrieval/trials.csv")
    table = path or simulated(seed)
    options: dict[str, Any] = {"seed": seed, "chains": chains, "warmup": warmup, "draws": draws}
    options |= {} if thin is None else {"thin": thin}
    fits = {name: model.sample_hierarchy(table, **options) for name, model in MODELS.items()}

    comparison = ne.compare(fits)
    elpd = comparison.set_index("model")["elpd"]
    gap, se = elpd["direct_access"] - elpd["race"], comparison["difference_se"].max()
    values = {"elpd_difference": gap, "elpd_difference_se": se}
    values |= {f"{name}_elpd": elpd[name] for name in fits}
    values["error_advantage_ms"] = advantage(fits["race"].observed)
    for name, fit in fits.items():
        values[f"{name}_error_advantage_ms"] = advantage(fit.replicates).mean()
    results = ne.quantities(values, PUBLISHED if path else None, NOTEBOOK)

    parts = [
        fit.parameters[fit.parameters["parameter"].str.split("[").str[0] == site].assign(
            model=name, reference=means if path else np.nan
        )
        for name, fit in fits.items()
        for site, means in PUBLISHED_MEANS[name].items()
    ]
    means = pd.concat(parts)[["model", "parameter", "mean", "sd", "reference"]]
    checks = pd.DataFrame({"model": name, **fit.statistics} for name, fit in fits.items())
    every = pd.concat({name: fit.parameters for name, fit in fits.items()}, names=["model"])
    source = "Data: Nicenboim, Engelmann, Suckow & Vasishth." if path else SIMULATED
    return ne.Report(
        shown=[
            source,
            "\nPosterior means:",
            means,
            "\nSampling, at its worst over all parameters:",
            checks,
            "\nPSIS-LOO; `unreliable` counts the trials with a Pareto k above 0.7:",
            comparison,
            f"\nDirect access leads the race by {gap:.1f} in elpd (standard error {se:.1f}).",
            "An error advantage is the mean time before correct answers less that before errors.\n",
            results,
            *(note for fit in fits.values() for note in fit.notes),
        ],
        tables={
            "results": results,
            "comparison": comparison,
            "sampling": checks,
            "parameters": every.reset_index("model"),
        },
        figures={"retrieval": draw(fits, source)},
    )


def simulated(seed: int, participants: int = 80, items: int = 20) -> pd.DataFrame:
    """Direct access with independent effects. Each participant reads each item."""
    random = np.random.default_rng(seed)
    participant, item = np.divmod(np.arange(participants * items), items)

    def varied(mean: float, by_participant: float, by_item: float) -> Any:
        own = random.normal(mean, by_participant, participants)[participant]
        return own + random.normal(0, by_item, items)[item]

    odds = np.exp([*(varied(mean, 0.7, 0.4) for mean in (1.5, 0, -0.5)), np.zeros(len(item))])
    model = ne.DirectAccess(
        retrieval=odds / odds.sum(0),
        backtracking=0.5,
        log_access=varied(5.4, 0.5, 0.1),
        log_repair=varied(1.5, 0.3, 0.1),
        sigma=0.6,
        shift=np.exp(varied(5.5, 0.2, 0)),
    )
    trials = model.simulate({"rt_ms": np.zeros(len(item))}, jax.random.key(seed))
    return pd.DataFrame({"participant": participant, "item": item, **jax.device_get(trials)})


def advantage(signed: np.ndarray) -> Any:
    """How much faster errors are on average. Their times are negative."""
    return signed.mean(-1, float, where=signed > 0) + signed.mean(-1, float, where=signed < 0)


def quantile_gaps(signed: np.ndarray) -> np.ndarray:
    return np.quantile(signed[signed > 0], QUANTILES) - np.quantile(-signed[signed < 0], QUANTILES)


def draw(fits: dict[str, Any], source: str) -> Figure:
    observed = fits["race"].observed
    with ne.figure(1, 3, size=(9, 3.3)) as (fig, (errors, means, spread)):
        for name, fit in fits.items():
            style = {"bins": 16, "alpha": 0.7, "label": name.replace("_", " ").capitalize()}
            errors.hist(100 * (fit.replicates < 0).mean(1), **style)
            means.hist(advantage(fit.replicates), **style)
            gaps = [quantile_gaps(each) for each in fit.replicates]
            low, middle, high = np.quantile(gaps, [0.025, 0.5, 0.975], 0)
            spread.fill_between(QUANTILES, low, high, alpha=0.3, linewidth=0)
            spread.plot(QUANTILES, middle)
        errors.axvline(100 * (observed < 0).mean(), color="black", label="Observed")
        means.axvline(advantage(observed), color="black")
        spread.plot(QUANTILES, quantile_gaps(observed), "o", color="black", markersize=4)
        errors.set(title="a  Errors", xlabel="Share of trials (%)", ylabel="Replicates")
        means.set(title="b  Mean reading time", xlabel="Correct − error (ms)", ylabel="Replicates")
        spread.set(title="c  Quantiles of reading time", xlabel="Quantile", xticks=QUANTILES)
        spread.set_ylabel("Correct − error (ms)")
        fig.legend(*errors.get_legend_handles_labels(), loc="outside upper right", ncols=3)
        fig.supxlabel(
            f"{len(fits['race'].replicates)} data sets simulated from each posterior; "
            f"bands hold 95% of them. {source}"
        )
    return fig
