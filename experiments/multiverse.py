"""How much of Bröker & Ramscar's prediction is due to the representation, and how much to the rest?

The claim is that sentence first is above grammaticality first on the critical item. The reference
values are from the same separate calculation as those of broeker_ramscar.py.
"""

import contextlib
import functools
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

TASK = functools.partial(ne.hsu_griffiths, experiment=1)
CONDITIONS: dict[str, Any] = {
    "sentence_first": {"representation": ne.SentenceFirst()},
    "grammaticality_first": {"representation": ne.GrammaticalityFirst()},
}
CHOICES: dict[str, Any] = {
    "experiment": {str(number): {"task.experiment": number} for number in (1, 2, 3)},
    "learner": {
        "delta rule": ne.DeltaRule(),
        "logistic regression": ne.LogisticRegression(),
        "naive Bayes": ne.GenerativeFeatures(),
    },
    "start event": {"no": {}, "yes": {"representation.start_event": True}},
    "nouns": {
        "two roles": {},
        "one token": {"representation.merge": ["N1", "N2"]},
        "three words": {"task.nouns": ["lion", "pig", "cow"]},
    },
    "positions": {"as in Table 1": {}, "mirrored": {"task.mirrored": True}},
    "interaction cue": {"yes": {}, "no": {"representation.interaction": False}},
    "order": ["shuffle_events", "shuffle_items"],
    "readout": {"min-max": ne.MinMax(), "Luce choice": ne.LuceChoice()},
    "sentence_first.learner.rate": [0.2, 0.02, 0.05, 0.1, 0.3],
    "grammaticality_first.learner.rate": [0.03, 0.003, 0.01, 0.1, 0.3],
}
# A change, and the critical item under grammaticality first in experiments 1 and 2.
SENSITIVITIES: dict[str, tuple[dict[str, Any], tuple[float | None, ...]]] = {
    "reference": ({}, (0.514, 0.656)),
    "whole_sentences": ({"order": "shuffle_items"}, (None, None)),
    "start_event": ({"start event": "yes"}, (0.754, 0.835)),
    "one_noun_token": ({"nouns": "one token"}, (0.709, 0.969)),
    "three_nouns": ({"nouns": "three words"}, (0.279, 0.377)),
    "mirrored": ({"positions": "mirrored"}, (0.724, 0.783)),
    "ndl_rates": (
        {"sentence_first.learner.rate": 0.02, "grammaticality_first.learner.rate": 0.003},
        (0.132, 0.158),
    ),
}
LEARNERS = {
    "Dirichlet-multinomial": ne.DirichletMultinomial(),
    "generative, flat": ne.GenerativeFlat(),
    "generative, hierarchical": ne.GenerativeHierarchical(),
    "generative, naive Bayes": ne.GenerativeFeatures(),
    "logistic regression": ne.LogisticRegression(),
}
REPRESENTATIONS = {
    "grammatical counts": ne.GrammaticalCounts(),
    "counts of both labels": ne.LabelledCounts(),
    "features": ne.SentenceFirst(constants=0),
}
# The paper's two arguments: from Hsu & Griffiths' generative model toward their regression.
STEPS = {
    "original": ("Dirichlet-multinomial", "grammatical counts"),
    "both_labels": ("generative, hierarchical", "counts of both labels"),
    "same_features": ("generative, naive Bayes", "features"),
}


def run(seeds: int = 1000, seed: int = 0) -> ne.Report:
    kinds = dict.fromkeys(["positions", "nouns"], "representation")
    found = ne.multiverse(TASK, CONDITIONS, CHOICES, kinds=kinds, seeds=seeds, seed=seed)
    table, grid = sensitivities(found), learners_by_representations(seed)
    cells = grid.set_index(["learner", "representation", "experiment"])["prediction"].sort_index()
    regression = cells["logistic regression", "features"]
    gaps = pd.DataFrame({step: regression - cells[cell] for step, cell in STEPS.items()})
    picture = draw_grid(grid)
    about_gaps = "The regression minus the generative model, on the critical item:"
    report = ne.multiverse_report(
        found,
        more={
            "One change at a time": [table],
            "Learners by representations": [picture, about_gaps, gaps.reset_index()],
        },
    )
    rows = [
        (f"{row.change}_{row.experiment}", row.grammaticality_first, row.reference)
        for row in table.itertuples()
    ]
    rows += [(f"gap_{step}", values.mean(), None) for step, values in gaps.items()]
    results = [*report.tables["results"].itertuples(index=False), *rows]
    report.tables["results"] = ne.quantities(results, source="our second calculation")
    report.tables |= {"sensitivities": table, "learners_by_representations": grid}
    report.figures["learners_by_representations"] = picture
    report.shown = [
        *report.shown,
        "\nOne change at a time:",
        table,
        f"\n{about_gaps}",
        gaps.reset_index(),
    ]
    return report


def sensitivities(found: ne.Multiverse) -> pd.DataFrame:
    reference, rows = {choice.name: choice.labels[0] for choice in found.choices}, []
    for name, (change, expected) in SENSITIVITIES.items():
        for experiment, value in enumerate(expected, 1):
            one = found.dataset.sel(reference | change | {"experiment": str(experiment)})
            rows.append(
                (name, experiment, one.higher.item(), one.lower.item(), value, one.verdict.item())
            )
    return pd.DataFrame(rows, columns=["change", "experiment", *CONDITIONS, "reference", "verdict"])


def learners_by_representations(seed: int) -> pd.DataFrame:
    rows = []
    for name, learner in ne.progress(LEARNERS.items(), len(LEARNERS), "Learners"):
        for input_name, representation in REPRESENTATIONS.items():
            for number in 1, 2, 3:
                design = ne.hsu_griffiths(number)
                with contextlib.suppress(ne.InputError):  # This pair cannot work.
                    result = ne.simulate(design, representation, learner, seed=seed)
                    rows.append(
                        (
                            name,
                            input_name,
                            number,
                            result.prediction.sel(item=design.critical[0]).item(),
                        )
                    )
    return pd.DataFrame(rows, columns=["learner", "representation", "experiment", "prediction"])


def draw_grid(grid: pd.DataFrame) -> Figure:
    with ne.figure(1, 3, (8.6, 3.3), sharey=True) as (fig, panels):
        for axes, (number, part) in zip(panels, grid.groupby("experiment"), strict=True):
            table = part.pivot(index="learner", columns="representation", values="prediction")
            values = table.reindex(index=[*LEARNERS], columns=[*REPRESENTATIONS]).to_numpy()
            image = axes.imshow(values, "Blues", vmin=0, vmax=1, aspect="auto")
            for (row, column), value in np.ndenumerate(values):
                text, colour = "–" if np.isnan(value) else f"{value:.2f}", "wk"[not value > 0.6]
                axes.text(column, row, text, ha="center", va="center", color=colour)
            path = [([*REPRESENTATIONS].index(r), [*LEARNERS].index(m)) for m, r in STEPS.values()]
            axes.plot(*np.transpose(path), "s", markersize=26, mfc="none", mec="#D55E00", mew=1.5)
            axes.set_xticks(range(3), ["grammatical\ncounts", "both\nlabels", "features"])
            axes.set_yticks(range(len(LEARNERS)), [*LEARNERS])
            axes.set_title(f"Experiment {number}")
        fig.colorbar(image, label="P(grammatical), critical item")
        fig.supxlabel(
            "Squares: the generative model given both labels, then features. –: cannot read it."
        )
    return fig
