"""How far back a learner can look: accuracy against the length of a dependency.

A string opens with a or b, goes on with random fillers, and closes with A or B to match. Every
learner predicts each next symbol, and none is told which symbols matter. It is right if it gives a
string more probability than the same string with the other ending. A tie counts as half.

Nothing here is a published value. The one reference, .5 for the bigram across any filler, follows
from the test, which has each run of fillers after both openings.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import nevidence as ne

FILLERS = [*"wxyz"]
STRINGS, TEST_PAIRS, SHORT = 256, 32, 8
SYMMETRY = "our second calculation: chance, by the symmetry of the test"
NAMES = {
    "bigram": "Bigram",
    "window": "Window of 3 symbols",
    "elman": "Simple recurrent network",
    "lstm": "LSTM",
}


def run(
    data_dir: str | None = None,
    seed: int = 0,
    networks: int = 4,
    sweeps: int = 100,
    gaps: Sequence[int] = (0, 1, 2, 4, 8, 16, 32),
    models: Sequence[str] = tuple(NAMES),
) -> ne.Report:
    cells = {"window": ne.Window(width=3), "elman": ne.Elman(), "lstm": ne.LSTM()}
    learners: dict[str, Any] = {"bigram": ne.Ngram(order=2)}
    learners |= {name: ne.SequencePredictor(cell, sweeps=sweeps) for name, cell in cells.items()}
    if not models or set(models) - set(NAMES):
        raise ne.InputError(f"models must be some of {[*NAMES]}, not {models!r}.")
    if not gaps or not all(isinstance(gap, int) and 0 <= gap <= 1000 for gap in gaps):
        raise ne.InputError(f"gaps must be whole numbers from 0 to 1,000, not {gaps!r}.")
    random, gaps = np.random.default_rng(seed), sorted(set(gaps))
    tests = {gap: minimal_pairs(gap, random) for gap in gaps}
    studies = [("same", sample([gap] * STRINGS, random), [gap]) for gap in gaps]
    studies.append(("short", sample(random.integers(0, SHORT + 1, STRINGS), random), gaps))
    rows = []
    for name in models:
        for training, strings, tested in studies:
            runs = 1 if name == "bigram" else networks
            learned = ne.learn(strings, learners[name], seeds=runs, seed=seed, points=1)
            for gap in tested:
                rows += [
                    (training, name, gap, *each)
                    for each in enumerate(accuracy(learned, tests[gap]))
                ]
    table = pd.DataFrame(rows, columns=["training", "model", "gap", "seed", "accuracy"])
    means = table.groupby(["training", "model", "gap"], sort=False)["accuracy"].mean()
    results = ne.quantities(
        (f"{name}_{training}_{gap}", value, 0.5 if name == "bigram" and gap else None, SYMMETRY)
        for (training, name, gap), value in means.items()
    )
    source = f"Simulated data: {STRINGS} strings of an artificial language for each training set."
    summary = means.unstack("gap").loc[[*dict.fromkeys(means.index.droplevel("gap"))]]
    legend = f"Mean accuracy by fillers. Training has the same number, or is short: 0 to {SHORT}."
    return ne.Report(
        shown=[source, "", legend, summary.rename_axis(columns=None).reset_index()],
        tables={"results": results, "accuracy": table},
        figures={"long_range": draw(table, f"{source} Bands: the range of {networks} seeds.")},
    )


def fillers(gap: int, random: np.random.Generator) -> str:
    return "".join(random.choice(FILLERS, gap))


def sample(gaps: Any, random: np.random.Generator) -> ne.Strings:
    """Half of them open with a. Every sample has the whole alphabet, even one with no filler."""
    texts = [f"{'ab'[i % 2]}{fillers(gap, random)}{'AB'[i % 2]}" for i, gap in enumerate(gaps)]
    return ne.read_strings([*texts, "".join(FILLERS)]).select(np.arange(len(texts)))


def minimal_pairs(gap: int, random: np.random.Generator) -> list[str]:
    """Each grammatical string, and then its twin with the wrong ending."""
    middles = [fillers(gap, random) for _ in range(TEST_PAIRS)]
    return [a + middle + b for middle in middles for a, b in ("aA", "aB", "bB", "bA")]


def accuracy(learned: ne.Learned, pairs: list[str]) -> np.ndarray:
    scores = learned.predict(pairs).to_numpy()
    right, wrong = scores[:, ::2], scores[:, 1::2]
    is_tied = np.isclose(right, wrong, rtol=1e-6, atol=0)
    return np.where(is_tied, 0.5, right > wrong).mean(1)


def draw(table: pd.DataFrame, source: str) -> Figure:
    gaps = sorted(set(table["gap"]))
    titles = {"same": "a  Trained at each length", "short": f"b  Trained on 0 to {SHORT} fillers"}
    with ne.figure(1, 2, (8, 3.4), sharey=True) as (fig, panels):
        for axes, (training, title) in zip(panels, titles.items(), strict=True):
            for name, own in table[table["training"] == training].groupby("model", sort=False):
                values, number = own.groupby("gap")["accuracy"], [*NAMES].index(name)
                colour, places = ["C6", "C2", "C1", "C0"][number], np.arange(len(gaps))
                low, high = values.min(), values.max()
                axes.fill_between(places, low, high, color=colour, alpha=0.18, lw=0)
                style = {"marker": "s^Do"[number], "ms": 8 - 1.4 * number, "color": colour}
                axes.plot(places, values.mean(), label=NAMES[name], **style)
            axes.set(title=title, xlabel="Fillers between the dependent symbols", ylim=(0.4, 1.03))
            axes.set_xticks(range(len(gaps)), gaps)
        panels[0].set_ylabel("Accuracy (chance is 0.5)")
        fig.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
        fig.supxlabel(source)
    return fig
