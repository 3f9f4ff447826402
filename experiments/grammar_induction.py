"""Horning's learner on every regular and context-free language, with one setting and no hints."""

import os
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pandas as pd

import nevidence as ne

MEASURES = {
    "top_f": "Top-25 F",
    "total_precision": "Total precision",
    "longer_recall": "Longer strings",
}
LEARNED = 0.95  # On each of those measures that is defined.


def run(
    data_dir: str | None = None, seed: int = 0, size: int = 1000, languages: list[str] | None = None
) -> ne.Report:
    kinds = ne.language_names(data_dir)
    names = languages or [
        name for name, kind in kinds.items() if kind in ("regular", "context-free")
    ]

    def induce(name: str) -> dict[str, Any]:
        language, start = ne.formal_language(name, data_dir), time.perf_counter()
        learned = ne.learn(language.sample(size, seed), ne.GrammarInduction(), seed=seed)
        row: dict[Any, Any] = {
            "language": language.name,
            "class": language.kind,
            "exact": language.exact,
        }
        row |= {"seconds": time.perf_counter() - start, "rules": learned.results.rules.item()}
        row |= {key: each.item() for key, each in ne.evaluate(learned, None, [*MEASURES]).items()}
        return row | {"grammar": "; ".join(learned.tables()["grammar"].rules)}

    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:
        table = pd.DataFrame(ne.progress(pool.map(induce, names), len(names), "Languages"))
    failed = table[(table[[*MEASURES]] < LEARNED).any(axis=1)]
    values = {"languages": len(table), "languages_learned": len(table) - len(failed)}
    values |= {f"mean_{name}": table[name].mean() for name in MEASURES}
    shown = [
        f"Grammars induced from {size:,} simulated strings of each language."
        + ("" if data_dir else " Give data_dir for the languages that are not built in."),
        table.drop(columns="grammar"),
        f"\nUnder {LEARNED} on some measure: {', '.join(failed.language) or 'none'}.",
        "Where a language is not exact, it is known by a sample, and precision is a lower bound.",
    ]
    tables = {"results": ne.quantities(values), "languages": table}
    return ne.Report(shown, tables, figures={"grammar_induction": draw(table, size)})


def draw(table: pd.DataFrame, size: int) -> Any:
    table = table.sort_values(["class", "language"], ascending=[False, True])
    with ne.figure(size=(max(5, 0.2 * len(table)), 4)) as (fig, axes):
        for (name, label), marker in zip(MEASURES.items(), "os^", strict=True):
            axes.plot(table.language, table[name], marker, mfc="none", label=label)
        axes.axvline((table["class"] == "regular").sum() - 0.5, c="0.7", lw=0.8)
        axes.tick_params("x", rotation=90)
        axes.set(ylim=(-0.03, 1.05), xmargin=0.01, ylabel="Score")
        axes.set_title(f"Regular | context-free languages, from {size:,} simulated strings")
        axes.legend(loc="lower left")
    return fig
