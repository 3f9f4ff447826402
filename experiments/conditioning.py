"""Eight phenomena of conditioning, under five learners and three representations.

Backward blocking is often said to refute the delta rule. Ghirlanda (2005) showed that the same rule
produces it once stimuli are overlapping patterns, and the subject also learns that the context
alone brings nothing. So every trial here happens in a context X, and X alone follows it.

A cue's strength is what it adds to the response to the context. A model *shows* a phenomenon if the
effect is above 0.05, where the US is worth 1. No parameter is fitted: each learner's rate is such
that one trial gives a lone elemental cue a strength of 0.2.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure

import nevidence as ne

CRITERION = 0.05
EARLY = 3  # Latent inhibition is a delay, so it is tested after a few trials.
WIDTHS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.0)
LEARNERS = {
    "Rescorla-Wagner": ne.DeltaRule(0.2),
    "Bush-Mosteller": ne.BushMosteller(0.2),
    "Pearce-Hall": ne.PearceHall(rate=0.4, inhibitory_rate=0.4),
    "Mackintosh": ne.Mackintosh(rate=0.4),
    "Kalman": ne.KalmanFilter(prior_variance=0.24),
}
REPRESENTATIONS = {
    "elemental": ne.Elemental(),
    "configural": ne.Configural(),
    "distributed": ne.Distributed(context="X"),
}
BACKWARD = "backward blocking"


def groups(trials: int) -> dict[str, list[str]]:
    def phase(*types: str, count: int = trials) -> str:
        return "/".join(f"{count}X{each}/{count}X" for each in types)

    a, b, ab = "A>(US)", "B>(US)", "AB>(US)"
    training = {
        "single": [phase(a)],
        "compound": [phase(ab)],
        "extinction": [phase(a), phase("A")],
        "blocking": [phase(a), phase(ab)],
        "backward": [phase(ab), phase(a)],
        "inhibition": [phase(a, "AB")],
        "novel": [phase(a, count=EARLY)],
        "preexposed": [phase("A"), phase(a, count=EARLY)],
        "patterning": [phase(a, b, "AB")],
    }
    return {name: [*phases, "1#X/1#AX/1#BX/1#ABX"] for name, phases in training.items()}


def effects(result: xr.Dataset) -> dict[str, float]:
    """Each is positive in the direction in which the phenomenon is found."""
    table = result["response"].sel(outcome="US").to_dataframe().query("probe").reset_index()
    probes = table.pivot(index="group", columns="trial_type", values="response")
    a, b, ab = (probes[f"#{cue}X"] - probes["#X"] for cue in ("A", "B", "AB"))
    return {
        "acquisition": a.single,
        "extinction": a.single - a.extinction,
        "blocking": b.compound - b.blocking,
        "overshadowing": a.single - a.compound,
        "conditioned inhibition": -b.inhibition,
        "latent inhibition": a.novel - a.preexposed,
        "negative patterning": min(a.patterning, b.patterning) - ab.patterning,
        BACKWARD: b.compound - b.backward,
    }


def run(trials: int = 100) -> ne.Report:
    if type(trials) is not int or not 1 <= trials <= 10_000:
        raise ne.InputError(f"trials must be a whole number from 1 to 10,000, not {trials!r}.")
    design, delta = ne.read_phases(groups(trials)), LEARNERS["Rescorla-Wagner"]
    models = [*itertools.product(LEARNERS, REPRESENTATIONS)]
    with ThreadPoolExecutor(3) as pool:  # Nearly all the time goes on compiling.
        jobs = [
            pool.submit(ne.condition, design, REPRESENTATIONS[form], LEARNERS[learner])
            for learner, form in models
        ]
        results = [job.result() for job in ne.progress(jobs, len(jobs), "Models")]
    index = pd.MultiIndex.from_tuples(models, names=["learner", "representation"])
    table = pd.DataFrame(map(effects, results), index, dtype=float).round(6) + 0.0
    by_width = {
        width: effects(ne.condition(design, ne.Distributed(width=width, context="X"), delta))
        for width in WIDTHS
    }
    widths = pd.DataFrame({"width": WIDTHS, "effect": [e[BACKWARD] for e in by_width.values()]})
    own = table.loc["Rescorla-Wagner"]
    # The references are exact: two cues share the US equally in the limit, and an absent cue's
    # weight never moves. We have no published values for these designs.
    quantities = [
        ("blocking_effect", own.loc["elemental", "blocking"], 0.5),
        ("backward_blocking_elemental", own.loc["elemental", BACKWARD], 0.0),
        ("backward_blocking_distributed", own.loc["distributed", BACKWARD], None),
        ("backward_blocking_kalman", table.loc[("Kalman", "elemental"), BACKWARD], None),
    ]
    summary = ne.quantities(quantities, source="our second calculation: the limit, in closed form")
    long = table.reset_index().melt(index.names, var_name="phenomenon", value_name="effect")
    marked = table.map(lambda effect: number(effect) + ("*" if effect > CRITERION else " "))
    return ne.Report(
        shown=[
            f"Simulated effects. * marks those above the criterion of {CRITERION}.\n",
            marked.rename(columns=lambda name: name.replace("conditioned", "cond.")).reset_index(),
            "\nThe target cue's strength in the control group less that in the experimental one:\n",
            summary,
            "\nThe delta rule's backward blocking at other widths of the distributed patterns:\n",
            widths,
        ],
        tables={
            "results": summary,
            "phenomena": long.assign(shows=long.effect > CRITERION),
            "widths": widths,
        },
        figures={"phenomena": draw(table)},
    )


def number(effect: float) -> str:
    return f"{round(effect, 2) + 0.0:.2f}"


def draw(table: pd.DataFrame) -> Figure:
    with ne.figure(size=(8.2, 5.6)) as (fig, axes):
        shows = table.to_numpy() > CRITERION
        axes.pcolormesh(shows, cmap=ListedColormap(["#F0F0F0", "#0072B2"]), vmin=0, vmax=1, ec="w")
        for (row, column), effect in np.ndenumerate(table.to_numpy()):
            colour = "white" if shows[row, column] else "#555555"
            axes.text(column + 0.5, row + 0.5, number(effect), c=colour, ha="center", va="center")
        for row in range(0, len(table), len(REPRESENTATIONS)):
            axes.axhline(row, color="white", lw=5)
        names = [name.replace(" ", "\n") for name in table.columns]
        axes.set_xticks(np.arange(len(names)) + 0.5, names)
        axes.set_yticks(np.arange(len(table)) + 0.5, map(", ".join, table.index))
        axes.tick_params(length=0, labeltop=True, labelbottom=False)
        axes.spines[:].set_visible(False)
        axes.invert_yaxis()
        fig.suptitle("Which learner shows which phenomenon depends on its representation")
        fig.supxlabel(f"Simulated effects, where the US is worth 1. Blue: above {CRITERION}.")
    return fig
