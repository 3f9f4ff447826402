"""Feature-label order (Ramscar et al. 2010): cues compete only where there are several.

A picture has a salient body, which two labels share, and a subtle feature, which is its subtype's
own. If the picture comes first (FL), the two compete to predict the label, and the subtle feature
wins. If the label comes first (LF), it is the only cue, and its weights track frequencies. So the
delta rule predicts that rare subtypes are learned better under FL.

The human data are Eva Viviani and Elizabeth Wonnacott's replication. They agree only in part.
"""

import itertools
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

SUBTYPES = pd.DataFrame(
    [
        ("tob", "red", "frequent", 30),
        ("wug", "purple", "frequent", 30),
        ("dep", "blue", "frequent", 30),
        ("tob", "purple", "rare", 10),
        ("wug", "blue", "rare", 10),
        ("dep", "red", "rare", 10),
        ("bim", "lightblue", "control", 40),
    ],
    columns=["label", "body", "frequency", "trials"],
)
ORDERS, FREQUENCIES, TASKS = ("FL", "LF"), ("frequent", "rare"), ("choose_label", "choose_picture")
CELL = ["source", "task", "frequency", "order"]
PASS_MARK = 0.8  # On control trials, as the authors set it.
KEPT_BY_AUTHORS = {("tubingen", "FL"): 44, ("tubingen", "LF"): 34}
CHOICES = ["participant", "site", "order", "task", "control", "frequency", "correct"]
SIMULATED = "No human data (set data_dir): the model alone, on a simulated training order."


def run(data_dir: str | Path | None = None, rate: float = 0.1, seed: int = 0) -> ne.Report:
    if np.ndim(rate):
        raise ne.InputError(f"rate must be one number, not {rate!r}.")
    if data_dir is None:
        items = SUBTYPES.loc[SUBTYPES.index.repeat(SUBTYPES.trials)]
        items = items.sample(frac=1, random_state=seed)
    else:
        items = read(data_dir, "training_items.csv", ["slide", "label", "body"])
        items = items.sort_values("slide")
        if len(items.merge(SUBTYPES).drop_duplicates(["label", "body"])) < len(SUBTYPES):
            raise ne.InputError(f"data_dir: training_items.csv in {data_dir} lacks some subtypes.")
    weights, unopposed = (train(items, kind(rate)) for kind in (ne.DeltaRule, ne.BushMosteller))
    competition = {o: float((weights[o] - unopposed[o]).abs().max(axis=None)) for o in ORDERS}
    accuracy = model_accuracy(weights)
    quantities: list[Any] = [
        ("cue_competition_FL", competition["FL"], None),
        (
            "cue_competition_LF",
            competition["LF"],
            0.0,
            "our second calculation: a lone cue has no rival",
        ),
    ]
    heading, verdict = SIMULATED, []
    if data_dir is not None:
        people = participants(read(data_dir, "choices.csv", CHOICES))
        scores = people.groupby(CELL).correct.agg(accuracy="mean", se="sem").reset_index()
        accuracy = pd.concat([accuracy, scores], ignore_index=True)
        kept = people.groupby(["source", "order"]).participant.nunique()
        quantities += [
            (f"participants_{'_'.join(k)}", n, KEPT_BY_AUTHORS.get(k)) for k, n in kept.items()
        ]
        heading = "The delta rule on the training order of Viviani and Wonnacott's participants."
        verdict = [compare(scores)]
    quantities += [("_".join(row[:4]), row.accuracy, None) for row in accuracy.itertuples(False)]
    wide = accuracy.pivot_table("accuracy", CELL[:3], "order", sort=False)
    return ne.Report(
        shown=[
            heading,
            "\nCue competition, the most that a weight differs from one learned without it: "
            f"{competition['FL']:.3f} with features first (FL), "
            f"{competition['LF']:.3f} with the label first (LF).\n\nAccuracy among four choices:\n",
            wide.assign(advantage=wide.FL - wide.LF).rename_axis(columns=None).reset_index(),
            *verdict,
        ],
        tables={
            "results": ne.quantities(
                quantities, source="publication: the authors' released analysis"
            ),
            "accuracy": accuracy,
        },
        figures={"feature_label_order": draw(accuracy, heading)},
    )


def read(data_dir: str | Path, name: str, columns: list[str]) -> pd.DataFrame:
    return ne.read_columns(ne.find_data(data_dir, f"feature_label_order/{name}"), columns)


def train(items: pd.DataFrame, learner: ne.OnlineLearner) -> dict[str, pd.DataFrame]:
    """The weight between each feature (row) and label (column), in the direction of each order."""
    pictures = "(" + items.body + ")(" + items.body + " " + items.label + ")"
    labels = "(" + items.label + ")"
    trials = {"FL": "1" + pictures + ">" + labels, "LF": "1" + labels + ">" + pictures}
    design = ne.read_phases({order: ["/".join(each)] for order, each in trials.items()})
    final = ne.condition(design, ne.Elemental(), learner)["final"]
    names = [*SUBTYPES.label.unique()]
    both = {"FL": final.sel(group="FL").to_pandas(), "LF": final.sel(group="LF").to_pandas().T}
    return {order: matrix.drop(index=names)[names] for order, matrix in both.items()}


def model_accuracy(weights: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Luce's choice among four labels, or four pictures, by their summed weights above zero."""
    rows = []
    for task, frequency, order in itertools.product(TASKS, FREQUENCIES, ORDERS):
        shown = SUBTYPES[SUBTYPES.frequency.isin([frequency, "control"])]
        parts = shown.body, shown.body + " " + shown.label
        support = sum(weights[order].loc[part, shown.label].to_numpy() for part in parts)
        support = np.maximum(support, 1e-12)  # With no support at all, the choice is a guess.
        correct = np.diag(support) / support.sum(1 if task == "choose_label" else 0)
        rows.append(("model", task, frequency, order, correct[shown.frequency != "control"].mean()))
    return pd.DataFrame(rows, columns=[*CELL, "accuracy"])


def participants(choices: pd.DataFrame) -> pd.DataFrame:
    """Each person's accuracy on the trials that they answered, if they passed the controls."""
    control = choices[choices.control == 1].groupby("participant").correct.mean()
    passed = choices.participant.isin(control.index[control >= PASS_MARK])
    kept = choices[passed & (choices.control == 0)].rename(columns={"site": "source"})
    kept = kept.assign(frequency=kept.frequency.map({"high": "frequent", "low": "rare"}))
    if kept.empty:
        raise ne.InputError("data_dir: nobody in choices.csv passes the control trials.")
    return kept.groupby([*CELL, "participant"]).correct.mean().reset_index()


def compare(scores: pd.DataFrame) -> str:
    rare = scores[scores.frequency == "rare"].pivot(index=CELL[:2], columns="order")
    gap, margin = rare.accuracy.FL - rare.accuracy.LF, 1.96 * np.hypot(rare.se.FL, rare.se.LF)
    return (
        f"\nPeople are better on rare subtypes under FL in {(gap > 0).sum()} of {len(gap)} "
        f"comparisons, and in {(gap > margin).sum()} by more than a 95% interval. "
        f"The data agree with the model {'in each' if (gap > margin).all() else 'only in part'}."
    )


def draw(accuracy: pd.DataFrame, heading: str) -> Figure:
    sources = [*accuracy.source.unique()]
    size = max(2.9 * len(sources), 6), 5
    with ne.figure(2, len(sources), size, sharey=True, squeeze=False) as (fig, panels):
        for axes, (task, source) in zip(
            panels.flat, itertools.product(TASKS, sources), strict=True
        ):
            own = accuracy[(accuracy.task == task) & (accuracy.source == source)]
            for order, shift, name in ("FL", -0.2, "Features first"), ("LF", 0.2, "Label first"):
                bars = own[own.order == order].set_index("frequency").reindex(FREQUENCIES)
                error = None if source == "model" else 1.96 * bars.se
                axes.bar(np.arange(2) + shift, bars.accuracy, 0.38, yerr=error, label=name)
            axes.axhline(0.25, color="0.3", lw=0.8, ls=":")
            who = "Model" if source == "model" else source.title().replace("Tub", "Tüb")
            axes.set(title=f"{who}: {task.replace('_', ' ')}", ylim=(0, 1.02))
            axes.set_xticks(range(2), FREQUENCIES)
        for axes in panels[:, 0]:
            axes.set_ylabel("Proportion correct")
        panels[0, -1].legend(loc="upper left", bbox_to_anchor=(1, 1))
        fig.suptitle(heading, fontsize=10)
        people = " Error bars: 95% intervals over participants." * (len(sources) > 1)
        fig.supxlabel(f"The model is simulated, and not fitted. Dotted: chance.{people}")
    return fig
