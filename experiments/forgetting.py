"""The shape of forgetting: recall of facts over six weeks, and savings in relearning over a month.

The reference for Carpenter et al. (2008) is the fit of Farrell & Lewandowsky (2018), with its RMSD
to one more digit from SciPy. Those for the savings of Ebbinghaus and three replications (Murre &
Dros 2015) are a separate calculation in SciPy. A power curve beats an exponential with as many
parameters on the savings, but not on recall.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

RECALL: dict[str, Any] = {"x": "days", "y": "p_recall"}
SAVINGS: dict[str, Any] = {"x": "seconds", "y": "savings"}
MODELS = {
    ("recall", "power"): (ne.PowerCurve(**RECALL), ["scale", "rate", "exponent"]),
    ("recall", "exponential"): (ne.ExponentialCurve(**RECALL), ["asymptote", "scale", "rate"]),
    ("savings", "power"): (ne.PowerCurve(offset=0.0, **SAVINGS), ["scale", "exponent"]),
    ("savings", "exponential"): (ne.ExponentialCurve(rate=1e-6, **SAVINGS), ["scale", "rate"]),
}
COLOURS = {"power": "#E69F00", "exponential": "#0072B2"}
RECALL_REFERENCE = {"rmsd": 0.0262, "scale": 0.95, "rate": 0.13, "exponent": 0.58}
PUBLISHED = ["carpenter_scale", "carpenter_rate", "carpenter_exponent"]
SAVINGS_QUANTITIES = ["scale", "exponent", "power_ssd", "exponential_ssd"]
SAVINGS_REFERENCE = {
    "ebbinghaus": [1.394, 0.1302, 0.00244, 0.05801],
    "mack": [0.9651, 0.0926, 0.01290, 0.04326],
    "seitz": [0.8216, 0.0989, 0.00524, 0.02635],
    "dros": [1.558, 0.1670, 0.01629, 0.01923],
}
INTERVALS = {"1 h": 3600, "9 h": 32400, "2 d": 172_800, "31 d": 2_678_400}


def run(data_dir: str | None = None, seed: int = 0, starts: int = 16) -> ne.Report:
    tables: dict[str, Any] = {
        "recall": ne.find_data(data_dir, "forgetting/carpenter2008.csv"),
        "savings": ne.find_data(data_dir, "forgetting/savings.csv"),
    }
    if data_dir is None:
        tables = simulated(np.random.default_rng(seed))
    options: dict[str, Any] = {"method": "least_squares", "starts": starts, "seed": seed}
    by = {"recall": None, "savings": "subject"}
    fits = {
        (study, name): ne.fit(model, tables[study], free, by=by[study], **options)
        for (study, name), (model, free) in MODELS.items()
    }
    parameters, summary = (
        pd.concat(
            {
                k: getattr(f, part).rename(columns={"participant": "subject"})
                for k, f in fits.items()
            },
            names=["study", "model"],
        ).reset_index(["study", "model"])
        for part in ("parameters", "summary")
    )
    rmsd = summary.set_index(["study", "model", "subject"])["rmsd"]
    recall = {"rmsd": rmsd["recall", "power", "all"], **fits["recall", "power"].estimates.iloc[0]}
    rows = [(f"carpenter_{name}", value, RECALL_REFERENCE[name]) for name, value in recall.items()]
    rows.append(("carpenter_exponential_rmsd", rmsd["recall", "exponential", "all"], 0.01523))
    sizes = fits["savings", "power"].predictions["subject"].value_counts()
    for subject, estimates in fits["savings", "power"].estimates.iterrows():
        squares = [sizes[subject] * rmsd["savings", name, subject] ** 2 for name in COLOURS]
        names = [f"{subject}_{each}" for each in SAVINGS_QUANTITIES]
        reference = SAVINGS_REFERENCE.get(str(subject), [np.nan] * len(names))
        rows += zip(names, [*estimates, *squares], reference, strict=True)
    sources = {name: "our second calculation, in SciPy" for name, *_ in rows}
    sources |= dict.fromkeys(PUBLISHED, "publication: Farrell & Lewandowsky (2018), Figure 3.1")
    results = ne.quantities([row if data_dir else (*row[:2], None) for row in rows], source=sources)
    source = "Data: Carpenter et al. (2008); savings from Murre & Dros (2015)."
    if data_dir is None:
        source = "Simulated data, from power curves. Give data_dir to fit people's."
    notes = [f"{study}, {name}: {n}" for (study, name), fit in fits.items() for n in fit.notes]
    notes += [
        f"{row.study}, {row.model}, {row.subject}: {row.parameter} is {row.flag}."
        for row in parameters[parameters["flag"] != ""].itertuples()
    ]
    return ne.Report(
        shown=[source, "", results, *notes],
        tables={"results": results, "parameters": parameters, "summary": summary},
        figures={"forgetting": draw(fits, source)},
    )


def simulated(random: np.random.Generator) -> dict[str, pd.DataFrame]:
    days, seconds = np.array([0, 1, 2, 7, 14, 42.0]), np.geomspace(1200, 2_678_400, 7).round()
    recall = random.normal(ne.PowerCurve(scale=0.95, rate=0.15)(days), 0.02)
    savings = []
    for number, exponent in enumerate([0.09, 0.11, 0.13, 0.15], 1):
        curve = ne.PowerCurve(scale=1.0, exponent=exponent, offset=0.0)
        own = {"seconds": seconds, "savings": random.normal(curve(seconds), 0.03)}
        savings.append(pd.DataFrame({"subject": f"simulated_{number}", **own}))
    return {
        "recall": pd.DataFrame({"days": days, "p_recall": recall}),
        "savings": pd.concat(savings),
    }


def draw(fits: dict[tuple[str, str], Any], source: str) -> Figure:
    with ne.figure(size=(8.6, 4.6)) as (fig, unused):
        unused.remove()
        panels = fig.subplot_mosaic("abc;ade", width_ratios=[1.3, 1, 1])
        panel(panels["a"], fits, "recall", "all", np.linspace(0, 44, 200))
        panels["a"].set(title="a  Recall of facts", xlabel="Days", ylabel="Proportion recalled")
        panels["a"].set_ylim(0, 1)
        for letter, subject in zip("bcde", fits["savings", "power"].estimates.index, strict=False):
            axes = panels[letter]
            panel(axes, fits, "savings", subject, np.geomspace(900, 3.2e6, 200))
            axes.set(title=f"{letter}  {subject.replace('_', ' ').title()}", xscale="log")
            axes.set(ylim=(0, 0.8), ylabel="Savings" * (letter in "bd"))
            axes.set_xlabel("Time since learning" * (letter in "de"))
            axes.set_xticks([*INTERVALS.values()], [*INTERVALS])
            axes.minorticks_off()
        fig.supxlabel(source)
    return fig


def panel(axes: Any, fits: dict[tuple[str, str], Any], study: str, who: str, x: np.ndarray) -> None:
    for name, colour in COLOURS.items():
        fit = fits[study, name]
        own, curve = fit.summary.set_index(fit.summary.columns[0]).loc[who], fit.model(who)
        quality = f"RMSD {own['rmsd']:.3f}" if own["converged"] else "not converged"
        axes.plot(x, curve(x), color=colour, label=f"{name.title()}, {quality}")
    rows = fit.predictions if who == "all" else fit.predictions.query("subject == @who")
    axes.plot(rows[curve.x].astype(float), rows["observed"], "ko", ms=4)
    axes.legend(loc="upper right", handlelength=1.2)
