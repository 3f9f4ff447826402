"""Horning's learner with one setting and no hints, on Yang & Piantadosi's formal languages.

It runs on those that are regular or context-free, and names the others. A run that fails counts as
a language not learned.
"""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

import nevidence as ne

MEASURES = {
    "top_f": "Top-25 F",
    "total_precision": "Total precision",
    "longer_recall": "Longer strings",
}
LEARNED = 0.95  # On each of those measures that is defined.
SAMPLED = {"total_precision": 2000, "longer_recall": 200}  # The strings behind each share.


def run(
    data_dir: str | None = None, seed: int = 0, size: int = 1000, languages: list[str] | None = None
) -> ne.Report:
    at_hand = ne.language_names(data_dir)
    reasons = {
        name: "not context-free" if kind == "beyond" else "no sample in data_dir"
        for name, kind in ne.language_names(data_dir, every=True).items()
        if (kind == "beyond" or name not in at_hand) and not languages
    }
    names = languages or [name for name in at_hand if name not in reasons]
    counts: dict[str, Any] = dict(zip(["draws", "tests"], SAMPLED.values(), strict=True))

    def induce(name: str) -> dict[str, Any]:
        language, start = ne.formal_language(name, data_dir), time.perf_counter()
        row: dict[Any, Any] = {"language": language.name, "class": language.kind}
        row |= {"exact": language.exact, "error": "", "grammar": ""}
        try:
            learned = ne.learn(language.sample(size, seed), ne.GrammarInduction(), seed=seed)
        except ne.LearningError as error:
            return row | dict.fromkeys(MEASURES, np.nan) | {"error": str(error)}
        row |= {"seconds": time.perf_counter() - start, "rules": learned.results.rules.item()}
        scores = ne.evaluate(learned, None, [*MEASURES], **counts)
        row |= {key: each.item() for key, each in scores.items()}
        return row | {"grammar": "; ".join(learned.tables()["grammar"].rules)}

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        table = pd.DataFrame(ne.progress(pool.map(induce, names), len(names), "Languages"))
    table = table.join(verdicts(table))
    left_out = pd.DataFrame(reasons.items(), columns=["language", "reason"])
    groups = {
        "learned": table.learned,
        "failed": ~table.learned,
        "learned_near_bar": table.learned & table.near_bar,
        "failed_near_bar": ~table.learned & table.near_bar,
    }
    values = {"languages": len(table), "languages_not_run": len(left_out)}
    values |= {f"languages_{name}": chosen.sum() for name, chosen in groups.items()}
    values |= {f"mean_{k}": table[k].where(table.error == "", 0).mean() for k in MEASURES}
    named = {name: ", ".join(table.language[chosen]) or "none" for name, chosen in groups.items()}
    shown = [
        f"Grammars induced from {size:,} simulated strings of each language.",
        table.drop(columns=["grammar", "error"]),
        f"\nOf {len(table)} languages, {table.learned.sum()} reach {LEARNED} on every measure. "
        f"Those that do not: {named['failed']}.",
        f"Within sampling error of that bar, below it: {named['failed_near_bar']}; "
        f"above it: {named['learned_near_bar']}.",
        *(f"{row.language}: {row.error}" for row in table.itertuples() if row.error),
        "Where a language is not exact, it is known by a sample, and precision is a lower bound.",
        *(f"Not run, {why}: {', '.join(own.language)}." for why, own in left_out.groupby("reason")),
    ]
    tables = {"results": ne.quantities(values), "languages": table, "not_run": left_out}
    return ne.Report(shown, tables, figures={"grammar_induction": draw(table, size)})


def verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Whether each is learned, and whether 1.96 standard errors of its shares can change that."""
    errors = np.sqrt(LEARNED * (1 - LEARNED) / pd.Series(SAMPLED)).reindex([*MEASURES]).fillna(0)
    low, learned, high = (
        ~(table[[*MEASURES]] + shift * errors < LEARNED).any(axis=1) & (table.error == "")
        for shift in (-1.96, 0, 1.96)
    )
    return pd.DataFrame({"learned": learned, "near_bar": low != high})


def draw(table: pd.DataFrame, size: int) -> Any:
    table = table.sort_values(["class", "language"], ascending=[False, True])
    with ne.figure(size=(max(5, 0.2 * len(table)), 4)) as (fig, axes):
        for (name, label), marker in zip(MEASURES.items(), "os^", strict=True):
            axes.plot(table.language, table[name], marker, mfc="none", label=label)
        axes.axvline((table["class"] == "regular").sum() - 0.5, c="0.7", lw=0.8)
        axes.axhline(LEARNED, c="0.7", lw=0.8, ls=":")
        if len(failed := table.language[table.error != ""]):
            axes.plot(failed, [0] * len(failed), "kx", label="The run failed")
        axes.tick_params("x", rotation=90)
        axes.set(ylim=(-0.03, 1.05), xmargin=0.01, ylabel="Score")
        axes.set_title(f"Regular | context-free languages, from {size:,} simulated strings")
        axes.legend(loc="lower left")
    return fig
