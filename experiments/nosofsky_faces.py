"""Do people compare a stimulus with every example that they were taught, or with an average?

Three tests of the context model against the prototype model. Nosofsky (1991): one memory explains
both the classification and the recognition of 34 faces. Medin & Schaffer (1978): in the 5-4
structure A2 is easier than A1, though further from the prototype. Nosofsky (1988): showing one
colour more often helps it and its neighbour, which both models predict.

The references of the faces' four R² are a separate calculation in SciPy, which rounds to the
published 96, 92, 92 and 87% (Farrell & Lewandowsky 2018). Those of the 5-4 structure's are SciPy's
too. The references of the contrasts are what people did.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

LEARNERS = {"exemplar": ne.ContextModel, "prototype": ne.PrototypeModel}
COLOURS = {"observed": "#555555", "exemplar": "#0072B2", "prototype": "#E69F00"}
TASKS = {"classification": "p_cat1", "recognition": "p_old"}
FREE = ["sensitivity", "learner.attention", "recogniser.attention", "noise", "bias", "criterion"]
REFERENCE = {
    "exemplar_classification_r2": 0.959,
    "exemplar_recognition_r2": 0.918,
    "prototype_classification_r2": 0.923,
    "prototype_recognition_r2": 0.872,
    "exemplar_five_four_r2": 0.962,
    "prototype_five_four_r2": 0.868,
}
FIVE_FOUR = {
    "A": "1110 1010 1011 1101 0111",
    "B": "1100 0110 0001 0000",
    "T": "1001 1000 1111 0010 0101 0011 0100",
}
FREQUENT = {"2": "2", "3": "7"}  # In each condition, the colour that is shown five times as often.
NEIGHBOUR = {"2": "4", "3": "9"}
# The two older studies give only proportions, to three digits. Least squares ignores this number.
NOMINAL_TRIALS = 1000

Tables = tuple[pd.DataFrame, pd.DataFrame]


def run(data_dir: str | None = None, seed: int = 0, starts: int = 16) -> ne.Report:
    random, fits = np.random.default_rng(seed), {}
    stimuli, responses = faces(data_dir, random)
    for name, kind in LEARNERS.items():
        model = ne.Categorisation(kind(), stimuli, categories=["1", "2"])
        fits["faces", name] = ne.fit(model, responses, FREE, starts=starts, seed=seed)
    studies = {
        "five_four": (five_four(data_dir, random), 1, ["A", "B"]),
        "frequency": (frequency(data_dir, random), 2, ["2", "1"]),
    }
    for study, ((stimuli, responses), metric, order) in studies.items():
        for name, kind in LEARNERS.items():
            learner = kind(metric=metric)
            model = ne.Categorisation(learner, stimuli, ne.LuceChoice(), categories=order)
            free = ["sensitivity", "attention"]
            fits[study, name] = ne.fit(
                model, responses, free, method="least_squares", starts=starts, seed=seed
            )

    predictions, parameters, summary = (
        pd.concat({key: getattr(fit, part) for key, fit in fits.items()}, names=["study", "model"])
        .reset_index(["study", "model"])
        .drop(columns="participant", errors="ignore")
        for part in ("predictions", "parameters", "summary")
    )
    values = {
        f"{name}_{task}_r2": r2(rows)
        for name in LEARNERS
        for task, rows in fits["faces", name].predictions.groupby("task")
    }
    for study in studies:
        values |= {f"{name}_{study}_r2": r2(fits[study, name].predictions) for name in LEARNERS}
    effects = contrasts(fits)
    reference = {**REFERENCE}
    for name in LEARNERS:
        values |= effects[name].add_prefix(f"{name}_").to_dict()
        reference |= effects["observed"].add_prefix(f"{name}_").to_dict()
    sources = dict.fromkeys(reference, "people: Nosofsky (1988)")
    sources |= {f"{name}_a2_minus_a1": "people: Medin & Schaffer (1978)" for name in LEARNERS}
    sources |= dict.fromkeys(REFERENCE, "our second calculation, in SciPy")
    results = ne.quantities(values, reference if data_dir else None, sources)

    source = (
        "Data: Nosofsky (1991), Medin & Schaffer (1978) and Nosofsky (1988)."
        if data_dir
        else "Simulated data, from the context model. Give data_dir to fit people's."
    )
    notes = [f"{study}, {name}: {n}" for (study, name), fit in fits.items() for n in fit.notes]
    notes += [
        f"{row.study}, {row.model}: {row.parameter} is {row.flag}."
        for row in parameters[parameters["flag"] != ""].itertuples()
    ]
    faces_table = ne.compare({name: fits["faces", name] for name in LEARNERS})
    kept = ["study", "model", "task", "condition", "stimulus", "observed", "predicted"]
    return ne.Report(
        shown=[source, "", results, "\nThe faces, both tasks together:", faces_table, *notes],
        tables={
            "results": results,
            "parameters": parameters,
            "summary": summary,
            "predictions": predictions[kept],
        },
        figures={
            "nosofsky_faces": draw_faces(fits, "Data: Nosofsky (1991)." if data_dir else source),
            "category_structures": draw_structures(fits, effects, source),
        },
    )


def faces(data_dir: str | None, random: np.random.Generator) -> Tables:
    if not (folder := ne.find_data(data_dir, "nosofsky1991_faces")):
        stimuli = scattered(random, ["1"] * 5 + ["2"] * 5 + [""] * 24, 4)
        model = ne.Categorisation(ne.ContextModel(1.2), stimuli, criterion=3.0)
        return stimuli, simulated(model, random, 160)
    stimuli = read(folder, "stimuli.csv", "category", "x1", "x2", "x3", "x4", face="stimulus")
    observed = read(folder, "responses.csv", "group", *TASKS.values(), face="stimulus")
    observed = observed.query("group == 'exp1a_all'")
    responses = pd.concat(
        observed[["stimulus"]].assign(task=task, proportion=observed[column], trials=160)
        for task, column in TASKS.items()
    )
    return stimuli.replace({"category": {"0": ""}}), responses


def five_four(data_dir: str | None, random: np.random.Generator) -> Tables:
    rows = [
        (f"{kind}{number}", kind.strip("T"), *features)
        for kind, items in FIVE_FOUR.items()
        for number, features in enumerate(items.split(), 1)
    ]
    stimuli = pd.DataFrame(rows, columns=["stimulus", "category", "d1", "d2", "d3", "d4"])
    if not (folder := ne.find_data(data_dir, "medin_schaffer1978")):
        model = ne.Categorisation(ne.ContextModel(7.0, metric=1), stimuli, ne.LuceChoice())
        return stimuli, simulated(model, random, 200).query("task == 'classification'")
    observed = read(folder, "exp2.csv", item="stimulus", p_a="proportion")
    return stimuli, observed.assign(trials=NOMINAL_TRIALS)


def frequency(data_dir: str | None, random: np.random.Generator) -> Tables:
    if folder := ne.find_data(data_dir, "catlearn"):
        colours = read(folder, "nosof88_stimuli.csv", "x1", "x2", "category", stim="stimulus")
    else:
        colours = scattered(random, [*"122212212111"], 2)
    stimuli = pd.concat(
        colours.assign(condition=each, count=1 + 4 * (colours["stimulus"] == FREQUENT.get(each)))
        for each in "123"
    )
    if not folder:
        model = ne.Categorisation(
            ne.ContextModel(2.0), stimuli, ne.LuceChoice(), categories=["2", "1"]
        )
        return stimuli, simulated(model, random, 1000).query("task == 'classification'")
    observed = read(folder, "nosof88.csv", cond="condition", stim="stimulus", c2acc="proportion")
    return stimuli, observed.assign(trials=NOMINAL_TRIALS)


def read(folder: Path, name: str, *columns: str, **renamed: str) -> pd.DataFrame:
    path = ne.find_data(folder.parent, f"{folder.name}/{name}")
    return ne.read_columns(path, [*renamed, *columns]).astype(str).rename(columns=renamed)


def scattered(random: np.random.Generator, categories: list[str], dimensions: int) -> pd.DataFrame:
    """Random points, with the first category's shifted one way and the second's the other."""
    shift = np.array([{"1": 0.4, "2": -0.4, "": 0.0}[each] for each in categories])
    points = random.normal(shift[:, None], 0.8, (len(categories), dimensions))
    names = [str(number + 1) for number in range(len(categories))]
    return pd.DataFrame(points).add_prefix("x").assign(stimulus=names, category=categories)


def simulated(model: ne.Categorisation, random: np.random.Generator, trials: int) -> pd.DataFrame:
    table = model.probabilities()
    return table.assign(yes=random.binomial(trials, table.pop("probability")), trials=trials)


def r2(rows: pd.DataFrame) -> float:
    """Of the proportions as published, before they are rounded to whole counts."""
    observed = rows.get("proportion", rows["observed"]).astype(float)
    return 1 - np.mean((observed - rows["predicted"]) ** 2) / np.var(observed)


def contrasts(fits: dict[tuple[str, str], Any]) -> pd.DataFrame:
    """A2's advantage over A1, and what a colour gains when it or its neighbour is frequent."""
    columns = {}
    for name in COLOURS:
        model, column = ("exemplar", name) if name == "observed" else (name, "predicted")
        items = fits["five_four", model].predictions.set_index("stimulus")[column]
        colours = fits["frequency", model].predictions.set_index(["condition", "stimulus"])[column]
        columns[name] = {"a2_minus_a1": items["A2"] - items["A1"]} | {
            f"gain_colour_{each}": colours[condition, each] - colours["1", each]
            for condition in FREQUENT
            for each in (FREQUENT[condition], NEIGHBOUR[condition])
        }
    return pd.DataFrame(columns)


def caveat(fit: Any) -> str:
    return "" if fit.summary["converged"].all() else " (not converged)"


def draw_faces(fits: dict[tuple[str, str], Any], source: str) -> Figure:
    with ne.figure(2, 2, (6.6, 6.9), sharex=True, sharey=True) as (fig, panels):
        letters = iter("abcd")
        for row, name in zip(panels, LEARNERS, strict=True):
            fit = fits["faces", name]
            for axes, (task, rows) in zip(row, fit.predictions.groupby("task"), strict=True):
                axes.plot([0, 1], [0, 1], color="0.75", linewidth=0.8, zorder=0)
                trained = rows["stimulus"].astype(int) <= 10
                for label, own, face in ("Trained", trained, None), ("New", ~trained, "none"):
                    points = rows["predicted"][own], rows["observed"][own]
                    axes.plot(*points, "o", ms=5, color=COLOURS[name], mfc=face, label=label)
                axes.text(0.04, 0.94, f"R² = {r2(rows):.3f}{caveat(fit)}")
                axes.set(title=f"{next(letters)}  {name.title()} model: {task}", aspect=1)
                event = "category 1" if task == "classification" else "old"
                axes.set(xlabel=f"Predicted P({event})", ylabel=f"Observed P({event})")
            row[0].legend(loc="lower right", title="Faces")
        fig.supxlabel(source)
    return fig


def draw_structures(fits: dict[tuple[str, str], Any], effects: pd.DataFrame, source: str) -> Figure:
    with ne.figure(1, 2, (8.4, 3.5), width_ratios=[3, 2]) as (fig, (left, right)):
        rows = fits["five_four", "exemplar"].predictions
        left.bar(rows["stimulus"], rows["observed"], color="0.85", label="Observed")
        for (name, marker), shift in zip(zip(LEARNERS, "os", strict=True), (-1, 1), strict=True):
            fit, places = fits["five_four", name], np.arange(len(rows)) + 0.14 * shift
            label = f"{name.title()}, R² = {r2(fit.predictions):.3f}{caveat(fit)}"
            predicted = fit.predictions["predicted"]
            left.plot(places, predicted, marker, ms=4.5, color=COLOURS[name], label=label)
        left.set(title="a  The 5-4 structure", ylabel="P(category A)", ylim=(0, 1.15))
        left.set(xlabel="Item (T: only tested)", yticks=np.linspace(0, 1, 6))
        left.legend(ncols=3, loc="upper center", columnspacing=1, handletextpad=0.3)
        gains = effects.filter(like="gain", axis=0)
        for place, name in enumerate(COLOURS):
            label = name.title() + (caveat(fits["frequency", name]) if name in LEARNERS else "")
            colour = COLOURS[name] if name in LEARNERS else "0.75"
            right.bar(np.arange(4) + 0.27 * (place - 1), gains[name], 0.26, fc=colour, label=label)
        roles = ["frequent", "neighbour"] * 2
        names = [f"{each[-1]}\n{role}" for each, role in zip(gains.index, roles, strict=True)]
        right.set_xticks(range(4), names)
        right.axhline(0, color="black", linewidth=0.8)
        right.set(title="b  Showing one colour more often", xlabel="Colour")
        right.set_ylabel("Gain in P(category 2)")
        right.margins(y=0.2)
        right.legend(ncols=3, loc="upper center", columnspacing=0.8, handlelength=1)
        fig.supxlabel(source)
    return fig
