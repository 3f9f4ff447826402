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
ARTIFICIAL = ["Saffran", "Elman", "Reber", "Gomez12", "NewportAslin", "MorganNewport", "Braine66"]
ARTIFICIAL += ["HudsonKamNewport60", "ReederNewportAslin", "BerwickPilato", "English"]
STRICTER = ("top_f", "total_precision", "rejection")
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
    trigram = trigram_scores(data_dir, max(sizes), seed)
    rows += [(f"trigram_elman_{key}", trigram.loc["Elman", key], None) for key in STRICTER]
    last = means.xs(max(sizes), level="size").reset_index().sort_values("language", kind="stable")
    first = "Learners of simulated strings."
    first += "" if data_dir else " Give data_dir for BerwickPilato and the published scores."
    columns = ["language", "learner", *PANELS, "unseen_recall", "agreement"]
    source = "publication: Yang & Piantadosi (2022), as McCoy & Griffiths collected their scores"
    results = ne.quantities(rows, source=source)
    shown = [first, f"\nFrom {max(sizes):,} strings:", last[columns], "", results]
    tables = {"results": results, "scores": scores.reset_index()}
    figures = {"formal_languages": draw(means, theirs, [*languages])}
    figures["trigram"] = draw_trigram(trigram, max(sizes))
    return ne.Report(shown, tables | {"trigram": trigram.reset_index()}, figures=figures)


def trigram_scores(data_dir: str | None, size: int, seed: int) -> pd.DataFrame:
    """The trigram on every language of the published experiments that is at hand."""
    rows = {}
    for name in [each for each in ARTIFICIAL if each in ne.language_names(data_dir)]:
        learned = ne.learn(
            ne.formal_language(name, data_dir).sample(size, seed), LEARNERS["trigram"][0]
        )
        rows[name] = {key: each.item() for key, each in ne.evaluate(learned, seed=seed).items()}
    return pd.DataFrame(rows).T[[*STRICTER]].rename_axis("language")


def draw_trigram(scores: pd.DataFrame, size: int) -> Any:
    with ne.figure(size=(8, 3.6)) as (fig, axes):
        scores.rename(columns=PANELS).plot.bar(ax=axes, width=0.8)
        axes.set_xticklabels(scores.index, rotation=30, ha="right")
        axes.set(xlabel="", ylabel="Score", ylim=(0, 1.15))
        axes.set_title(f"A trigram, from {size:,} simulated strings")
        axes.legend(ncols=len(STRICTER), loc="upper left")
    return fig


def published(data_dir: str | None, names: list[str], sizes: Sequence[int]) -> dict[Any, float]:
    """Yang & Piantadosi's F, for the number of factors with the highest posterior."""
    if not (path := ne.find_data(data_dir, "formal_languages/yang_piantadosi_results.csv")):
        return {}
    columns = ["language", "tokens", "precision", "recall", "log_posterior"]
    table = (
        ne.read_columns(path, columns)
        .sort_values("log_posterior")
        .groupby(["language", "tokens"])
        .last()
    )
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
            label = "Yang & Piantadosi" if theirs else "_none"
            axes.plot([*points], [*points.values()], "k*--", lw=1, label=label)
            axes.set_title(language)
        fig.supxlabel("Training strings (simulated)")
        fig.legend(*panels[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=7)
    return fig
