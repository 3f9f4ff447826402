"""Does practice follow a power law, or does averaging only make it seem to?

Power and exponential curves are fitted to one person's times to count the dots in each of 30
patterns (Palmeri 1997), following Heathcote, Brown & Mewhort (2000). The references are a separate
calculation in SciPy. Then exact exponentials with different rates are averaged, and the average is
fitted: the more the rates differ, the better the power curve does, though no curve is one.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

COLUMNS: dict[str, Any] = {"x": "repetition", "y": "rt_ms"}
BOUNDS = {"asymptote": (0, np.inf), "scale": (0, np.inf)}
MODELS = {
    "power": (ne.PowerCurve(500.0, 2000.0, **COLUMNS), BOUNDS | {"exponent": None}),
    "exponential": (ne.ExponentialCurve(500.0, 2000.0, 0.02, **COLUMNS), BOUNDS | {"rate": None}),
}
COLOURS = {"power": "#E69F00", "exponential": "#0072B2"}
REFERENCE = {"exponential_wins": 25, "power_mean_rmsd": 348.7, "exponential_mean_rmsd": 293.9}
REPETITIONS = np.arange(1, 201)
RATIOS = [2, 3, 5, 10, 20, 30, 50, 100, 200, 300, 500, 1000]  # Of the fastest rate to the slowest.
SHOWN_RATIO = 300


def run(data_dir: str | None = None, seed: int = 0, starts: int = 16) -> ne.Report:
    path = ne.find_data(data_dir, "palmeri1997_practice/trials.csv")
    trials = path or simulated(np.random.default_rng(seed))
    averages = pd.concat(
        pd.DataFrame({"ratio": ratio, "repetition": REPETITIONS, "rt_ms": learners(ratio).mean(0)})
        for ratio in RATIOS
    )
    fits, averaged = (
        {
            name: ne.fit(
                model, table, free, method="least_squares", by=by, starts=starts, seed=seed
            )
            for name, (model, free) in MODELS.items()
        }
        for table, by in ((trials, "pattern"), (averages, "ratio"))
    )
    rmsd, of_averages = errors(fits), errors(averaged)
    values = {
        "exponential_wins": (rmsd["exponential"] < rmsd["power"]).sum(),
        "patterns_compared": len(rmsd),
        **{f"{name}_mean_rmsd": rmsd[name].mean() for name in MODELS},
    }
    misled = of_averages.index[of_averages["power"] < of_averages["exponential"]].astype(int)
    values["least_ratio_at_which_power_wins_average"] = misled.min()
    results = ne.quantities(values, REFERENCE if path else None, "our second calculation, in SciPy")
    source = (
        "Data: one participant of Palmeri (1997). The averages are of simulated curves."
        if path
        else "Simulated data, from exponential curves. Give data_dir to fit Palmeri's."
    )
    notes = []
    for kind, group in ("patterns", fits), ("averages", averaged):
        for name, fit in group.items():
            flags = fit.parameters.query("flag != ''").value_counts(["parameter", "flag"])
            notes += [f"{name}: {p} is {flag} for {n} {kind}." for (p, flag), n in flags.items()]
            notes += [f"{name}, {kind}: {note}" for note in fit.notes]
    parameters = pd.concat({name: fit.parameters for name, fit in fits.items()}, names=["model"])
    return ne.Report(
        shown=[
            source,
            "",
            results,
            "\nRMSD (ms) from the average of exact exponentials, by the ratio of their rates:",
            of_averages.reset_index(),
            "",
            *notes,
        ],
        tables={
            "results": results,
            "rmsd": rmsd.reset_index(),
            "averages": of_averages.reset_index(),
            "parameters": parameters.reset_index("model"),
        },
        figures={"law_of_practice": draw(fits, averaged, source)},
    )


def simulated(random: np.random.Generator) -> pd.DataFrame:
    parts = []
    for pattern in range(30):
        curve = ne.ExponentialCurve(*random.uniform([500, 1000, 0.01], [900, 3000, 0.05]))
        times = np.asarray(curve(REPETITIONS)) * random.lognormal(0, 0.15, len(REPETITIONS))
        parts.append(pd.DataFrame({"pattern": pattern, "repetition": REPETITIONS, "rt_ms": times}))
    return pd.concat(parts, ignore_index=True)


def learners(ratio: float) -> np.ndarray:
    """Fifteen exact exponentials, whose rates are evenly spaced in logarithm around 0.05."""
    rates = 0.05 * float(ratio) ** np.linspace(-0.5, 0.5, 15)
    return 600 + 2000 * np.exp(-np.outer(rates, REPETITIONS))


def errors(fits: dict[str, Any]) -> pd.DataFrame:
    """Each curve's RMSD, where both fits converged."""
    tables = {name: fit.summary.set_index(fit.summary.columns[0]) for name, fit in fits.items()}
    return pd.DataFrame({n: t["rmsd"].where(t["converged"]) for n, t in tables.items()}).dropna()


def draw(fits: dict[str, Any], averaged: dict[str, Any], source: str) -> Figure:
    rmsd, of_averages = errors(fits), errors(averaged)
    typical = (rmsd["power"] / rmsd["exponential"]).sort_values().index[len(rmsd) // 2]
    with ne.figure(2, 2, (7.6, 6.4)) as (fig, ((one, each), (mean, spread))):
        rows = curves(one, fits, "pattern", typical)
        one.plot(rows["repetition"].astype(float), rows["observed"], ".", ms=3, c="0.6", zorder=0)
        one.set_title(f"a  The median pattern, number {typical}")

        limits = 0, 1.05 * rmsd.max(axis=None)
        each.plot(limits, limits, color="0.75", linewidth=0.8)
        wins = rmsd["exponential"] < rmsd["power"]
        for name, own in ("power", rmsd[~wins]), ("exponential", rmsd[wins]):
            label = f"{name.title()} is closer: {len(own)}"
            each.plot(own["power"], own["exponential"], "o", ms=4, c=COLOURS[name], label=label)
        each.set(title="b  Every pattern", xlim=limits, ylim=limits)
        each.set(xlabel="RMSD of the power curve (ms)", ylabel="RMSD of the exponential (ms)")

        mean.plot(REPETITIONS, learners(SHOWN_RATIO).T, color="0.88", linewidth=0.7)
        mean.plot(REPETITIONS, learners(SHOWN_RATIO).mean(0), "k", linewidth=2.5, label="Average")
        curves(mean, averaged, "ratio", str(SHOWN_RATIO))
        mean.set_title(f"c  Exponentials with rates {SHOWN_RATIO}-fold apart")

        for name, colour in COLOURS.items():
            ratios = of_averages.index.astype(int)
            spread.semilogx(ratios, of_averages[name], "o-", ms=3, c=colour, label=name.title())
        spread.xaxis.set_major_formatter("{x:g}")
        spread.set(title="d  Fits to averages of exponentials", ylabel="RMSD (ms)")
        spread.set_xlabel("Fastest rate ÷ slowest rate")
        for axes in fig.axes:
            axes.legend()
        fig.supxlabel(source)
    return fig


def curves(axes: Any, fits: dict[str, Any], by: str, which: str) -> pd.DataFrame:
    for name, fit in fits.items():
        rows = fit.predictions[fit.predictions[by] == which]
        label = name.title() + ("" if which in errors({name: fit}).index else " (not converged)")
        axes.plot(rows["repetition"].astype(float), rows["predicted"], c=COLOURS[name], label=label)
    axes.set(xlabel="Repetition", ylabel="Response time (ms)")
    return rows
