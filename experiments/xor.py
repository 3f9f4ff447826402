"""Exclusive or: wired by hand, beyond a perceptron, and within reach in two other ways.

No line separates its cases (Minsky & Papert, 1969). A hidden layer learns a representation in which
one does, and a configural cue supplies one. A run has solved it if it gets all four cases right.
"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.figure import Figure

import nevidence as ne

CASES = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])
COMPOUNDS = [(), ("B",), ("A",), ("A", "B")]
LOGIC: dict[str, Any] = {
    "and": lambda a, b: a and b,
    "or": lambda a, b: a or b,
    "nand": lambda a, b: not (a and b),
    "nor": lambda a, b: not (a or b),
    "xor": lambda a, b: a != b,
}
HIDDEN, RATE, EPOCHS = 8, 0.1, 500
SIZES, RATES = (2, 4, 8), (0.003, 0.01, 0.03, 0.1, 0.3, 1.0)
TITLES = {
    "perceptron": "Perceptron",
    "network": f"Network, {HIDDEN} hidden units",
    "configural_perceptron": "Perceptron, cue A+B",
}


def run(seeds: int = 1000, seed: int = 0, sizes: tuple[int, ...] = SIZES) -> ne.Report:
    gates = pd.DataFrame(CASES, columns=["A", "B"])
    for name in LOGIC:
        gates[name] = np.asarray(ne.ThresholdUnits.gate(name)(CASES)[:, 0], int)
    right = [
        gates[name].tolist() == [rule(*case) for case in CASES] for name, rule in LOGIC.items()
    ]

    def train(representation: Any, learner: ne.OnlineLearner) -> ne.Learned:
        model = ne.Supervised(learner, sweeps=EPOCHS)
        return ne.learn(examples(representation), model, seeds=seeds, seed=seed, points=1)

    runs = {
        "perceptron": train(ne.Elemental(), ne.Perceptron()),
        "network": train(ne.Elemental(), network(HIDDEN, RATE)),
        "configural_perceptron": train(ne.Configural(), ne.Perceptron()),
    }
    shares = {f"{name}_solved": solved(learned).item() for name, learned in runs.items()}
    grid = pd.DataFrame(
        {size: solved(train(ne.Elemental(), network(size, RATES))).to_numpy() for size in sizes},
        pd.Index(RATES, name="rate"),
    )
    table = grid.rename(columns="hidden_{}".format).reset_index()
    results = ne.quantities(
        {"gates_correct": np.mean(right), **shares},
        {"perceptron_solved": 0},
        "our second calculation: no line separates the cases",
    )
    shown: list[Any] = [
        "Logic gates from threshold units:",
        gates,
        f"\nThe share of {seeds:,} simulated learners that solve XOR in {EPOCHS} epochs:",
        results[1:],
        "\nThe same share for networks, by Adam's rate and the number of hidden units:",
        table,
    ]
    tables = {"results": results, "gates": gates, "solved": table}
    return ne.Report(shown, tables, figures={"xor": draw(runs, shares, grid, seeds)})


def examples(representation: ne.StimulusRepresentation) -> Any:
    units, activity = representation.patterns(["A", "B"], COMPOUNDS)
    table = pd.DataFrame(activity, columns=[*units]).assign(xor=CASES[:, 0] ^ CASES[:, 1])
    return ne.read_examples(table, label="xor", held_out=0)


def network(hidden: int, rate: Any) -> ne.Network:
    return ne.Network(hidden=(hidden,), rate=rate, optimiser="adam", output="softmax", batch_size=4)


def solved(learned: ne.Learned) -> xr.DataArray:
    return (learned.results["training_accuracy"] == 1).mean("seed")


def draw(
    runs: dict[str, ne.Learned], shares: dict[str, float], grid: pd.DataFrame, seeds: int
) -> Figure:
    side = np.linspace(-0.25, 1.25, 61)
    a, b = (each.ravel() for each in np.meshgrid(side, side))
    with ne.figure(1, 4, (10.4, 3)) as (fig, panels):
        for axes, (name, learned) in zip(panels, runs.items(), strict=False):
            points = np.stack([a, b, a * b], 1)[:, : len(learned.data.cues)]
            mean = learned.predict(points).sel(outcome="1").mean("seed").to_numpy()
            image = axes.pcolormesh(
                side,
                side,
                mean.reshape(len(side), -1),
                cmap="Blues",
                vmin=0,
                vmax=1,
                rasterized=True,
            )
            faces = np.where(CASES[:, 0] ^ CASES[:, 1], "k", "w")
            axes.scatter(*CASES.T, s=60, c=faces, edgecolors=np.where(faces == "k", "w", "k"))
            axes.set(xlabel="A", ylabel="B", xticks=[0, 1], yticks=[0, 1])
            axes.set_title(f"{TITLES[name]}\n{shares[f'{name}_solved']:.1%} solve it")
        fig.colorbar(image, ax=panels[2], label="Mean response of the unit for true")
        for size, share in grid.items():
            panels[3].plot(np.log10(grid.index), share, "o-", ms=4, label=str(size))
        panels[3].set_xticks(np.log10(grid.index), [f"{rate:g}" for rate in grid.index])
        panels[3].set(xlabel="Adam's rate", ylabel="Share that solve it", ylim=(-0.03, 1.03))
        panels[3].set_title("Networks by\nrate and size")
        if len(grid.columns):
            panels[3].legend(title="Hidden units", loc="lower center", ncols=3, columnspacing=0.8)
        fig.supxlabel(
            f"{seeds:,} simulated learners, {EPOCHS} epochs. Black cases are true. "
            "Between the cases, the cue A+B is the product of A and B."
        )
    return fig
