"""Bröker & Ramscar (2020): three experiments on implicit negative evidence, under eight models.

People who hear a sentence before its label accept a withheld sentence more often than people who
get the label first. Hsu & Griffiths explain this with two learners. The paper's claim is that one
learner, the delta rule, does so too once each condition has its own representation.

The reference values in broeker_ramscar.csv are not the authors', which are unavailable. They come
from a separate float64 calculation of the same models (20,000 shuffles, HMC and quadrature).
"""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

import nevidence as ne

FEATURES = ne.SentenceFirst(constants=0)
MODELS = {
    "delta_sentence_first": (ne.SentenceFirst(), ne.DeltaRule(0.2), ne.MinMax()),
    "delta_grammaticality_first": (ne.GrammaticalityFirst(), ne.DeltaRule(0.03), ne.MinMax()),
    "logistic_map": (FEATURES, ne.LogisticRegression(), ne.LuceChoice()),
    "logistic_bayes": (FEATURES, ne.BayesianLogisticRegression(), ne.LuceChoice()),
    "dirichlet_multinomial": (ne.GrammaticalCounts(), ne.DirichletMultinomial(), ne.Threshold()),
    "generative_flat": (ne.LabelledCounts(), ne.GenerativeFlat(), ne.LuceChoice()),
    "generative_hierarchical": (ne.LabelledCounts(), ne.GenerativeHierarchical(), ne.LuceChoice()),
    "generative_features": (FEATURES, ne.GenerativeFeatures(), ne.LuceChoice()),
}
# Each panel has the model of sentence first, and then those of grammaticality first.
PANELS = {
    "a  One mechanism: the delta rule on two representations": {
        "delta_sentence_first": "features → label",
        "delta_grammaticality_first": "label + bigram → next bigram",
    },
    "b  Two mechanisms (Hsu & Griffiths 2009)": {
        "logistic_map": "logistic regression",
        "dirichlet_multinomial": "Dirichlet-multinomial",
    },
    "c  Two mechanisms (Hsu & Griffiths 2016)": {
        "logistic_bayes": "Bayesian regression",
        "dirichlet_multinomial": "Dirichlet-multinomial",
    },
    "d  Generative models that see both labels": {
        "logistic_bayes": "Bayesian regression",
        "generative_flat": "flat",
        "generative_hierarchical": "hierarchical",
        "generative_features": "on features",
    },
}
COLOURS = ["#0072B2", "#E69F00", "#D55E00", "#7A3B00"]


def run(seeds: int = 1000, seed: int = 0) -> ne.Report:
    designs = [ne.hsu_griffiths(number) for number in (1, 2, 3)]
    with ThreadPoolExecutor(3) as pool:  # One model samples while the next compiles.
        jobs = {
            (design.name, model): pool.submit(ne.simulate, design, *parts, seeds=seeds, seed=seed)
            for design in designs
            for model, parts in MODELS.items()
        }
        flat = {key: job.result() for key, job in ne.progress(jobs.items(), len(jobs), "Models")}
    results = {d.name: {model: flat[d.name, model] for model in MODELS} for d in designs}

    columns = ["prediction", "prediction_se"]
    frames = {key: result[columns].to_dataframe() for key, result in flat.items()}
    table = pd.concat(frames, names=["task", "model"]).reset_index()
    known = ["task", "model", "item", "prediction", "tolerance"]
    reference = ne.read_columns(Path(__file__).with_suffix(".csv"), known)
    table = table.merge(reference.rename(columns={"prediction": "reference"}))
    matching = int(((table.prediction - table.reference).abs() <= table.tolerance).sum())
    critical = table[table.critical]
    names = critical.task + "_" + critical.model
    rows = zip(names, critical.prediction, critical.reference, strict=True)
    checks = pd.DataFrame(
        {"task": task, "model": model, **{k: r[k].item() for k in ("r_hat", "ess", "divergences")}}
        for (task, model), r in flat.items()
        if "r_hat" in r
    )
    shown = critical.assign(column=critical.task + " " + critical["item"])
    return ne.Report(
        shown=[
            "Probability that the withheld item is judged grammatical:\n",
            shown.pivot_table("prediction", "model", "column", sort=False)
            .rename_axis(columns=None)
            .reset_index(),
            "\nThe claim: under the delta rule, sentence first is above grammaticality first.",
            *(verdict(design, results[design.name]) for design in designs),
            f"\nSampling: R-hat at most {checks.r_hat.max():.3f}, effective sample size at least "
            f"{checks.ess.min():.0f}, {checks.divergences.sum()} divergences.",
            f"{matching} of {len(table)} predictions are within the reference's tolerance.",
        ],
        tables={
            "predictions": table[["task", "model", "item", "prediction"]],
            "results": ne.quantities(rows, source="our second calculation, in float64"),
            "sampling": checks,
        },
        figures={task: draw(task, each, seeds) for task, each in results.items()},
    )


def verdict(design: ne.Design, results: dict[str, xr.Dataset]) -> str:
    """The sum of the two standard errors bounds that of their difference."""
    first, second = (results[model].sel(item=design.critical[0]) for model in [*MODELS][:2])
    gap = float(first.prediction - second.prediction)
    margin = 1.96 * float(first.prediction_se + second.prediction_se)
    word = "holds" if gap > margin else "fails" if gap < -margin else "is undecided"
    interval = f" ± {margin:.3f}" if np.isfinite(margin) else ""
    return f"  {design.name}: the claim {word}, with a difference of {gap:.3f}{interval}."


def draw(task: str, results: dict[str, xr.Dataset], seeds: int) -> Figure:
    with ne.figure(len(PANELS), size=(7.5, 8.2)) as (fig, panels):
        for axes, (title, models) in zip(panels, PANELS.items(), strict=True):
            conditions = ["Sentence first: ", "Grammaticality first: ", "", ""]
            named = zip(conditions, models.items(), strict=False)
            ne.plot_items(axes, {c + text: results[m] for c, (m, text) in named}, COLOURS)
            handles = axes.get_legend_handles_labels()[0][1:]
            axes.legend(handles=handles, ncols=4, loc=(0, 1), borderpad=0.2, handlelength=1)
            axes.set_title(title, pad=17)
        fig.suptitle(f"Experiment {task[-1]}: simulated judgements of grammaticality")
        fig.supxlabel(
            "Shaded: the critical item, withheld in training. "
            f"Error bars: 95% Monte Carlo intervals ({seeds:,} seeds for the delta rule)."
        )
    return fig
