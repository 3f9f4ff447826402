"""An evaluation that an inadequate model can pass, and some that it cannot.

After Kodner, Caplan & Yang's reply to Yang & Piantadosi (2022).
"""

import itertools
import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd

import nevidence as ne

LANGUAGES = ["Saffran", "Reber", "BerwickPilato", "AnBn", "Dyck", "AnBnCn"]
LEARNERS = {  # And how many seeds each gets.
    "memoriser": (ne.Memoriser(), 1),
    "trigram": (ne.Ngram(3, smoothing="none"), 1),
    "delta": (ne.DeltaPredictor(), 3),
    "elman": (ne.SequencePredictor(ne.Elman()), 3),
    "lstm": (ne.SequencePredictor(ne.LSTM()), 3),
    "pcfg": (ne.GrammarInduction(), 1),
}
PANELS = {
    "top_f": "Top-25 F",
    "overlap_f": "Top 25 against top 25",
    "total_precision": "Total precision",
    "longer_recall": "Longer strings accepted",
    "rejection": "Near misses rejected",
}
QUANTITIES = {
    "trigram_saffran_total_precision": ("trigram", "Saffran", 1000, "total_precision"),
    "trigram_berwick_pilato_f": ("trigram", "BerwickPilato", 1000, "top_f"),
    "trigram_reber_f": ("trigram", "Reber", 1000, "top_f"),
    "trigram_dyck_f": ("trigram", "Dyck", 1000, "top_f"),
    "trigram_dyck_total_precision": ("trigram", "Dyck", 1000, "total_precision"),
    "pcfg_anbn_f": ("pcfg", "AnBn", 100, "top_f"),
    "pcfg_berwick_pilato_f": ("pcfg", "BerwickPilato", 1000, "top_f"),
}


def run(
    data_dir: str | None = None, seed: int = 0, sizes: Sequence[int] = (10, 100, 1000)
) -> ne.Report:
    known = ne.language_names(data_dir)
    languages = {name: ne.formal_language(name, data_dir) for name in LANGUAGES if name in known}

    def score(case: tuple[str, str, int]) -> pd.DataFrame:
        (learner, seeds), sample = LEARNERS[case[0]], languages[case[1]].sample(case[2], seed)
        found = ne.evaluate(ne.learn(sample, learner, seeds=seeds, seed=seed, points=1), seed=seed)
        return found.to_dataframe()

    cases = list(itertools.product(LEARNERS, languages, sizes))
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        found = ne.progress(pool.map(score, cases), len(cases), "Learners")
        scores = pd.concat(list(found), keys=cases, names=["learner", "language", "size"])
    means = scores.groupby(["learner", "language", "size"], sort=False).mean().sort_index()
    theirs = published(data_dir, [*languages], sizes)
    rows = [
        (name, means.loc[key[:3], key[3]], theirs.get(key[1:3]) if key[0] == "pcfg" else None)
        for name, key in QUANTITIES.items()
        if key[:3] in means.index
    ]
    last = means.xs(max(sizes), level="size").reset_index().sort_values("language", kind="stable")
    first = "Learners of simulated strings."
    first += "" if data_dir else " Give data_dir for BerwickPilato and the published scores."
    columns = ["language", "learner", *PANELS, "unseen_recall", "agreement"]
    shown = [first, f"\nFrom {max(sizes):,} strings:", last[columns], "", ne.quantities(rows)]
    tables = {"results": ne.quantities(rows), "scores": scores.reset_index()}
    return ne.Report(shown, tables, figures={"formal_languages": draw(means, theirs, [*languages])})


def published(data_dir: str | None, names: list[str], sizes: Sequence[int]) -> dict[Any, float]:
    """Yang & Piantadosi's F, for the number of factors with the highest posterior."""
    if not (path := ne.find_data(data_dir, "formal_languages/yang_piantadosi_results.csv")):
        return {}
    table = pd.read_csv(path).sort_values("log_posterior").groupby(["language", "tokens"]).last()
    f = (2 * table.precision * table.recall / (table.precision + table.recall)).fillna(0)
    pairs = itertools.product(names, sizes)
    return {
        (name, size): f[name.lower(), size] for name, size in pairs if (name.lower(), size) in f
    }


def draw(means: pd.DataFrame, theirs: dict[Any, float], languages: list[str]) -> Any:
    size = 1.6 * len(languages), 1.55 * len(PANELS) + 0.7
    with ne.figure(len(PANELS), len(languages), size, sharex=True, sharey=True) as (fig, panels):
        for (measure, label), row in zip(PANELS.items(), panels, strict=True):
            row[0].set(ylabel=label, ylim=(-0.05, 1.05), xscale="log")
            for language, axes in zip(languages, row, strict=True):
                for place, (learner, marker) in enumerate(zip(LEARNERS, "xo^vsD", strict=True)):
                    line = means.loc[learner, language][measure]
                    nudged = line.index * 1.09 ** (place - 2.5)  # So that equal scores all show.
                    axes.plot(nudged, line, marker=marker, ms=3.5, lw=1, label=learner)
                if means.xs(language, level="language")[measure].isna().all():
                    axes.text(0.5, 0.5, "none to test", ha="center", transform=axes.transAxes)
                axes.set_xticks(line.index, map(str, line.index))
                axes.minorticks_off()
        for language, axes in zip(languages, panels[0], strict=True):
            points = {size: f for (name, size), f in theirs.items() if name == language}
            label = "Yang & Piantadosi" if theirs else None
            axes.plot([*points], [*points.values()], "k*--", lw=1, label=label)
            axes.set_title(language)
        fig.supxlabel("Training strings (simulated)")
        fig.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=7)
    return fig
