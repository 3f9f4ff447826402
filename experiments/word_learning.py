"""The suspicious coincidence: three Dalmatians suggest a narrower word than one does.

Fits Lewis & Frank's (2018) two direct replications of Xu & Tenenbaum (2007). The pictures have no
similarity ratings, so the heights of the basic and superordinate levels are fitted, with two rates
of error. The size of the effect is therefore fitted; its absence under weak sampling is not. The
references are people's proportions.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

TREE = pd.DataFrame(
    [
        ("things", "", 1.0, ""),
        ("animals", "things", 0.7, "superordinate"),
        ("dogs", "animals", 0.3, "basic"),
        ("dalmatian", "dogs", 0.0, "subordinate"),
        ("terrier", "dogs", 0.0, "subordinate"),
        ("cat", "animals", 0.0, "subordinate"),
    ],
    columns=["node", "parent", "height", "level"],
)
EXAMPLES = {
    "one": "dalmatian",
    "three_subordinate": "dalmatian dalmatian dalmatian",
    "three_basic": "dalmatian terrier terrier",
    "three_superordinate": "dalmatian cat cat",
}
SPELLINGS = {"3sub": "three_subordinate", "3bas": "three_basic", "3sup": "three_superordinate"}
MATCHES = {  # The column of proportions, the object that stands for them, and how many there are.
    "subordinate": ("prop_sub", "dalmatian", 2),
    "basic": ("prop_bas", "terrier", 2),
    "superordinate": ("prop_sup", "cat", 4),
}
REPLICATIONS = [1, 5]
THREE_FIRST = [3, 4, 6, 8, 9, 11]
STRENGTHS = {"strong": 1.0, "weak": 0.0}
COLOURS = {"strong": "#0072B2", "weak": "#E69F00"}


def run(data_dir: str | None = None, seed: int = 0, starts: int = 16) -> ne.Report:
    if path := ne.find_data(data_dir, "word_learning/trials.csv"):
        trials, source = read(path), "Data: Lewis & Frank (2018)."
    else:
        trials = simulated(np.random.default_rng(seed))
        source = "Simulated data, from strong sampling. Give data_dir to fit people's."
    cells, free = counted(trials[trials["exp"].isin(REPLICATIONS)]), ["miss", "false_alarm"]
    models = {k: ne.Generalisation(ne.SizePrinciple(v), TREE) for k, v in STRENGTHS.items()}
    fits = {
        name: ne.fit(model, cells, ["spacing", *free], starts=starts, seed=seed)
        for name, model in models.items()
    }
    cells["people"] = cells["yes"] / cells["trials"]
    cells = cells.assign(**{name: fit.predictions["predicted"] for name, fit in fits.items()})
    basic = cells[cells["match"] == "basic"].set_index("condition")[["people", *fits]]
    one, three = basic.loc["one"], basic.loc["three_subordinate"]
    summary = pd.concat({k: fit.summary for k, fit in fits.items()}, names=["sampling"])
    summary, effect = summary.droplevel(1).drop(columns="participant"), one - three
    heights = fits["strong"].model().heights()
    people = basic["people"] if path else basic["people"] * np.nan
    results = ne.quantities(
        [
            (
                "suspicious_coincidence",
                effect["strong"],
                people["one"] - people["three_subordinate"],
            ),
            ("suspicious_coincidence_weak", effect["weak"], None),
            ("basic_after_one", one["strong"], people["one"]),
            ("basic_after_three_subordinate", three["strong"], people["three_subordinate"]),
            ("basic_height", heights["dogs"], None),
            ("superordinate_height", heights["animals"], None),
            *((f"{name}_rmsd", summary["rmsd"][name], None) for name in fits),
            ("bic_weak_minus_strong", summary["bic"]["weak"] - summary["bic"]["strong"], None),
        ],
        source="people: Lewis & Frank (2018), the proportions that are fitted",
    )
    parameters = pd.concat({k: fit.parameters for k, fit in fits.items()}, names=["sampling"])
    parameters = parameters.reset_index("sampling").drop(columns="participant")
    notes = [
        f"{row.sampling.title()} sampling: {row.parameter} is {row.flag}."
        for row in parameters[parameters["flag"] != ""].itertuples()
    ]
    labels = {
        name: f"{name.title()} sampling" + ", not converged" * (not summary["converged"][name])
        for name in fits
    }
    effects, curves = by_experiment(trials), narrowing(fits)
    return ne.Report(
        shown=[source, "", cells[["condition", "match", "people", *fits]], "", results, *notes],
        tables={
            "results": results,
            "predictions": cells,
            "parameters": parameters,
            "summary": summary.reset_index(),
            "experiments": effects,
        },
        figures={"word_learning": draw(cells, curves, effects, labels, source)},
    )


def read(path: Path) -> pd.DataFrame:
    shares = [column for column, _, _ in MATCHES.values()]
    trials = ne.read_columns(path, ["exp", "subids", "condition", *shares])
    trials["condition"] = trials["condition"].replace(SPELLINGS)
    if trials.isna().any(axis=None) or set(trials["condition"]) != set(EXAMPLES):
        raise ne.InputError(f"{path}: it must have no gaps, and the conditions {[*EXAMPLES]}.")
    return trials


def simulated(random: np.random.Generator) -> pd.DataFrame:
    design = [range(1, 13), range(50), range(3), EXAMPLES]
    trials = pd.MultiIndex.from_product(design, names=["exp", "subids", "category", "condition"])
    trials = trials.to_frame(index=False)
    tree = ne.read_taxonomy(TREE, {name: shown.split() for name, shown in EXAMPLES.items()})
    applies = ne.learn(tree, ne.SizePrinciple()).predict(tree.objects).isel(seed=0).to_pandas()
    for column, match, number in MATCHES.values():
        chances = 0.02 + 0.93 * applies[match][trials["condition"]].to_numpy()
        trials[column] = random.binomial(number, chances) / number
    return trials


def counted(trials: pd.DataFrame) -> pd.DataFrame:
    """How many of the matches at each level were chosen in each condition."""
    rows = []
    for condition, examples in EXAMPLES.items():
        own = trials[trials["condition"] == condition]
        for level, (column, match, number) in MATCHES.items():
            yes = round(number * own[column].sum())
            rows.append((condition, level, examples, match, yes, number * len(own)))
    return pd.DataFrame(rows, columns=["condition", "match", "examples", "object", "yes", "trials"])


def by_experiment(trials: pd.DataFrame) -> pd.DataFrame:
    """People's effect, and its standard error over participants."""
    each = trials.pivot_table("prop_bas", ["exp", "subids"], "condition")
    effects = (each["one"] - each["three_subordinate"]).groupby("exp").agg(effect="mean", se="sem")
    return effects.assign(three_first=effects.index.isin(THREE_FIRST)).reset_index()


def narrowing(fits: dict[str, Any]) -> pd.DataFrame:
    """The chance of choosing a basic-level match after each number of subordinate examples."""
    curves = {}
    for name, fit in fits.items():
        model = fit.model()
        tree = TREE.assign(height=model.heights()[TREE["node"]].to_numpy())
        words = ne.read_taxonomy(tree, {str(n): ["dalmatian"] * n for n in range(1, 7)})
        applies = ne.learn(words, model.learner).predict(["terrier"]).to_numpy().ravel()
        curves[name] = (1 - model.miss) * applies + model.false_alarm * (1 - applies)
    return pd.DataFrame(curves, range(1, 7))


def draw(
    cells: pd.DataFrame,
    curves: pd.DataFrame,
    effects: pd.DataFrame,
    labels: dict[str, str],
    source: str,
) -> Figure:
    observed = "People" if source.startswith("Data") else "Simulated"
    with ne.figure(size=(8, 5.4)) as (fig, unused):
        unused.remove()
        bars, curve, order = fig.subplot_mosaic("aa;bc").values()
        x = np.arange(len(cells)) + np.arange(len(cells)) // 3 * 0.7
        bars.bar(x, cells["people"], color="0.8", label=observed)
        for (name, colour), shift, marker in zip(COLOURS.items(), (-0.16, 0.16), "os", strict=True):
            bars.plot(x + shift, cells[name], marker, color=colour, ms=5, label=labels[name])
            curve.plot(curves[name], f"{marker}-", color=colour, ms=4)
        bars.set_xticks(x, ["sub.", "basic", "super."] * len(EXAMPLES))
        groups = bars.secondary_xaxis(-0.1)
        groups.set_xticks(x[1::3], [f"After {name.replace('_', ' ')}" for name in EXAMPLES])
        groups.spines[:].set_visible(False)
        groups.tick_params(length=0)
        bars.set(title="a  Matches chosen at each level", ylabel="Proportion", ylim=(0, 1))
        bars.legend(loc="lower right", bbox_to_anchor=(1, 0.98), ncols=3)
        basic = cells[cells["match"] == "basic"]["people"][:2]
        curve.bar([1, 3], basic, 0.5, color="0.8")
        curve.set(title="b  The word narrows", xlabel="Subordinate examples", ylim=(0, 0.7))
        curve.set_ylabel("Basic-level matches chosen")
        effects = effects.sort_values(["three_first", "exp"], ignore_index=True)
        for three_first, own in effects.groupby("three_first"):
            style: dict[str, Any] = {"mfc": "w" if three_first else "0.3", "color": "0.3", "ms": 4}
            label = "Three examples first" if three_first else "One example first"
            order.errorbar(
                own.index, own["effect"], 1.96 * own["se"], fmt="o", lw=1, label=label, **style
            )
        for name, colour in COLOURS.items():
            order.axhline(curves[name][1] - curves[name][3], color=colour, lw=1, zorder=0)
        order.set_xticks(effects.index, effects["exp"])
        order.set(title="c  The effect by order of trials", xlabel="Experiment", ylim=(-0.25, 0.8))
        order.set_ylabel("Effect, with 95% interval")
        order.legend(loc="upper right")
        fig.supxlabel(source)
    return fig
