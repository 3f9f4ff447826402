"""The shape bias as an overhypothesis: Kemp, Perfors & Tenenbaum (2007), on Smith et al. (2002).

Four categories of two objects share their shape, and differ in texture, colour and size. The
learner then picks another member of a trained category, or of a new one that it has seen once,
from three objects that each match the exemplar in one feature.

The references are read by eye from the authors' figure of their model, as Goodman, Tenenbaum et al.
reprint it. Its rule for choosing is not given there, so only their order is to be reproduced.
"""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

VALUES = {"shape": 10, "texture": 10, "colour": 10, "size": 2}
MATCHED = ["shape", "texture", "colour"]
REFERENCE = {"trained": [0.725, 0.138, 0.138], "new": [0.68, 0.16, 0.16]}
TITLES = {
    "trained": "Trained\ncategory",
    "new": "New\ncategory",
    "untrained": "New, with\nno training",
}


def run(
    data_dir: str | None = None,
    seed: int = 0,
    chains: int = 4,
    warmup: int = 500,
    draws: int = 1000,
) -> ne.Report:
    if path := ne.find_data(data_dir, "shape_bias/design.csv"):
        design = ne.read_columns(path, ["set", "category", *VALUES]).astype(str)
        source = "Design: Kemp, Perfors & Tenenbaum (2007), after Smith et al. (2002)."
    else:
        design = simulated(np.random.default_rng(seed))
        source = "Simulated data, in categories of one shape. Give data_dir for the study's."
    training, exemplar = design[design["set"] == "train"], design[design["set"] != "train"]
    tests = {
        "trained": (training, training.iloc[0]),
        "new": (design, exemplar.iloc[0]),
        "untrained": (exemplar, exemplar.iloc[0]),
    }
    learner = ne.Overhypotheses(chains=chains, warmup=warmup, draws=draws)
    runs = {name: ne.learn(task(*each), learner, seed=seed) for name, each in tests.items()}
    choices = pd.DataFrame(
        {
            name: runs[name].predict(MATCHED).sel(seed=0, category=shown["category"]).to_pandas()
            for name, (_, shown) in tests.items()
        }
    )
    summary = runs["trained"].tables()["overhypotheses"]
    known = REFERENCE if path else {}
    rows: list[tuple[str, Any, Any]] = [
        (f"{match}_choice_{name}", choices[name][match], reference)
        for name in tests
        for match, reference in zip(MATCHED, known.get(name, [None] * 3), strict=True)
    ]
    rows += [(f"{r.feature}_concentration", r.concentration, None) for r in summary.itertuples()]
    results = ne.quantities(
        rows, source="publication: Kemp et al. (2007), read by eye from a reprint"
    )
    notes = ["Only the order of the references is to be reproduced."] * bool(path)
    concentration = runs["trained"][0].state.concentration
    return ne.Report(
        shown=[source, "", results, *notes],
        tables={"results": results, "overhypotheses": summary},
        figures={"shape_bias": draw(choices, concentration, source, data_dir is not None)},
    )


def simulated(random: np.random.Generator) -> pd.DataFrame:
    """The model's two extremes: a shape for each category, and other features drawn freely."""
    category = np.arange(9) // 2
    free = {name: random.integers(min(VALUES[name], 9), size=9) for name in [*VALUES][1:]}
    sets = np.where(category < 4, "train", "novel_exemplar")
    return pd.DataFrame({"set": sets, "category": category, "shape": category, **free}).astype(str)


def task(taught: pd.DataFrame, exemplar: pd.Series) -> Any:
    """Each choice matches the exemplar in one feature and in size, and is otherwise new."""
    new = dict.fromkeys(MATCHED, "unseen") | {"size": exemplar["size"]}
    choices = pd.DataFrame([new | {"object": match, match: exemplar[match]} for match in MATCHED])
    return ne.read_objects(pd.concat([taught, choices]), [*VALUES], VALUES)


def draw(choices: pd.DataFrame, draws: np.ndarray, source: str, has_reference: bool) -> Figure:
    with ne.figure(1, 2, (8, 3.4)) as (fig, (bars, density)):
        x = np.arange(len(TITLES))
        for place, match in enumerate(MATCHED):
            at = x + 0.27 * (place - 1)
            bars.bar(at, choices.loc[match], 0.25, label=f"{match.title()} match")
            if has_reference:
                marks = [each[place] for each in REFERENCE.values()]
                label = "Kemp et al.'s figure" if match == MATCHED[-1] else None
                bars.plot(at[:2], marks, "k_", ms=11, label=label)
        bars.axhline(1 / 3, color="0.6", lw=0.8, ls=":", zorder=0)
        bars.set_xticks(x, TITLES.values())
        bars.set(title="a  Which object has the same name?", ylabel="Probability of choice")
        bars.set_ylim(0, 1)
        bars.legend(loc="upper right")
        edges = np.geomspace(0.003, 15, 36)
        density.stairs(-np.diff(np.exp(-edges)), edges, fill=True, color="0.88", label="Prior")
        for feature, own in zip(VALUES, draws, strict=True):
            shares = np.histogram(own, edges)[0] / own.size
            density.stairs(shares, edges, lw=1.3, label=feature.title())
        density.set(title="b  What training teaches", xscale="log", ylabel="Posterior probability")
        density.set_xlabel("Concentration α (low: each category is uniform)")
        density.set_xticks([0.01, 0.1, 1, 10], ["0.01", "0.1", "1", "10"])
        density.minorticks_off()
        density.legend(loc="upper left")
        fig.supxlabel(source)
    return fig
