"""Does a network use the absence of a sentence, and under which representation?

Each of Hsu & Griffiths' designs withholds one sentence of a word that is common in another. That
absence is evidence only because the word was heard so often. So each design is compared with a
control in which the word's grammatical sentence is heard once. A learner that uses the absence
rates the withheld sentence lower after many hearings than after one.
"""

import dataclasses
import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne


class Probability(ne.Readout):
    """The score as it is. With one label, that is the probability of the sentence's position."""

    def __call__(self, score: Any) -> Any:
        return score


TRAINING: dict[str, Any] = {"optimiser": "adam", "output": "softmax"}
NETWORK = ne.Network(**TRAINING)
ELMAN, LSTM = (ne.RecurrentNetwork(cell=cell, **TRAINING) for cell in (ne.Elman(), ne.LSTM()))
# For each model: what it predicts from what, its representation, its learner and its read-out.
MODELS: dict[str, tuple[str, Any, Any, Any]] = {
    "grammatical_counts": ("word → position", ne.GrammaticalCounts(), NETWORK, Probability()),
    "labelled_counts": ("word, label → position", ne.LabelledCounts(), NETWORK, None),
    "grammaticality_first": (
        "bigram, label → next bigram",
        ne.GrammaticalityFirst(),
        NETWORK,
        None,
    ),
    "sentence_first": ("features → label", ne.SentenceFirst(), NETWORK, None),
    "positions": ("tokens in positions → label", ne.Positions(), NETWORK, None),
    "elman": ("sequence → label, Elman", ne.Positions(), ELMAN, None),
    "lstm": ("sequence → label, LSTM", ne.Positions(), LSTM, None),
}
RATES = [0.01, 0.003, 0.03]


def design(experiment: int, once: bool = False) -> ne.Design:
    """A published design or, with `once`, its control."""
    whole = ne.hsu_griffiths(experiment)
    word = whole.critical[0].split("-")[0]
    items = [
        dataclasses.replace(item, count=1)
        if once and word in item.sentence and item.label == whole.labels[0]
        else item
        for item in whole.items
    ]
    return dataclasses.replace(whole, items=tuple(items))


def run(
    networks: int = 128,
    seed: int = 0,
    models: Sequence[str] = (*MODELS,),
    experiments: Sequence[int] = (1,),
) -> ne.Report:
    if not isinstance(models, list | tuple) or not all(name in [*MODELS] for name in models):
        raise ne.InputError(f"models must be a list of some of {', '.join(MODELS)}.")
    if not isinstance(experiments, list | tuple) or not experiments:
        raise ne.InputError("experiments must be a list of some of 1, 2 and 3.")
    parts = "representation", "learner", "readout"
    choices: dict[str, Any] = {
        "model": {name: dict(zip(parts, MODELS[name][1:], strict=True)) for name in models},
        "learner.rate": RATES,
    }
    if len(experiments) > 1:
        choices["experiment"] = {str(n): {"task.experiment": n} for n in experiments}
    task = functools.partial(design, experiment=experiments[0])
    conditions: dict[str, Any] = {"heard_once": {"task.once": True}, "heard_often": {}}
    found = ne.multiverse(
        task, conditions, choices, kinds={"model": "model"}, seeds=networks, seed=seed
    )
    table = found.specifications
    if "experiment" not in table:
        table = table.assign(experiment=str(experiments[0]))
    summary = pd.DataFrame(
        {
            "model": name,
            "heard_once": rows["higher"].mean(),
            "heard_often": rows["lower"].mean(),
            "effect": rows["effect"].mean(),
            "supporting": (rows["verdict"] == "supports").mean(),
            "reversing": (rows["verdict"] == "reverses").mean(),
        }
        for name, rows in table.groupby("model", sort=False)
    )
    picture = draw(table, networks)
    about = (
        "The withheld sentence's rating, as a mean over designs and rates, and the shares of those "
        "specifications in which it falls, and rises, when its word is heard often:"
    )
    report = ne.multiverse_report(found, more={"By model": [picture, about, summary]})
    own = [
        (f"{row['model']}_{name}", row[name], None)
        for _, row in summary.iterrows()
        for name in ("effect", "supporting")
    ]
    report.tables["results"] = ne.quantities([*report.tables["results"].to_numpy(), *own])
    report.tables["models"], report.figures["network_absence"] = summary, picture
    report.shown = [about, summary, "", *report.shown]
    return report


def draw(table: pd.DataFrame, seeds: int) -> Figure:
    names, designs = [*table["model"].unique()], table.groupby("experiment")
    size = max(7.5, 3 + 2.2 * len(designs)), 3.6
    with ne.figure(1, len(designs), size, sharex=True, sharey=True, squeeze=False) as made:
        fig, (panels,) = made
        for axes, (number, part) in zip(panels, designs, strict=True):
            axes.axvline(0, color="0.6", lw=0.8)
            for place, (rate, rows) in enumerate(part.groupby("learner.rate")):
                heights = np.array([*map(names.index, rows["model"])]) + 0.22 * (place - 1)
                margin = 1.96 * rows["effect_se"]
                axes.errorbar(
                    rows["effect"], heights, xerr=margin, fmt="o", ms=4, label=f"{rate:g}"
                )
            axes.set(title=f"Experiment {number}", xlabel="Heard once minus heard often")
        panels[0].set_yticks(range(len(names)), [MODELS[name][0] for name in names])
        panels[0].invert_yaxis()
        panels[-1].legend(title="Adam's rate", loc="upper left", bbox_to_anchor=(1, 1))
        fig.supxlabel(
            "The withheld sentence's rating. To the right of zero, its absence counts against it.\n"
            f"Simulated: means of {seeds:,} networks, with 95% intervals."
        )
    return fig
