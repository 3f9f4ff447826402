"""A multiverse as text, tables, figures and a page for a co-author."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from nevidence.analysis.findings import Multiverse
from nevidence.errors import listing
from nevidence.report.files import Report, quantities
from nevidence.report.multiverse_figures import effect_map, specification_curve, variance_figure
from nevidence.report.page import Block, Download, Heading, page

MAX_REVERSALS_SHOWN = 12


def multiverse_report(found: Multiverse, more: Mapping[str, Sequence[Any]] | None = None) -> Report:
    """Everything about a multiverse. `report.save(folder)` writes it, report.html included.

    Args:
        found: The result of `multiverse`.
        more: Further sections for the page: by heading, its text, tables and figures.
    """
    table, kinds = found.specifications, found.variance_by_kind
    ran = table[table["verdict"] != "failed"]
    shares = ran["verdict"][ran["distinct"]].value_counts(normalize=True)
    claim = f"{found.claim[0]} is above {found.claim[1]}"
    summary = [
        f"{len(ran):,} specifications can run, and are {found.distinct.sum():,} distinct models. "
        f"Of those, {found.share_supporting:.1%} support the claim that "
        f"{claim}, {shares.get('reverses', 0):.1%} reverse it, and in "
        f"{shares.get('undecided', 0):.1%} the 95% Monte Carlo interval includes zero.",
        f"The effect is {ran['effect'][0]:.3f} (standard error {ran['effect_se'][0]:.2g}) in the "
        f"reference specification, and ranges from {ran['effect'].min():.3f} to "
        f"{ran['effect'].max():.3f}. All values are simulated, with {found.seeds:,} seeds.",
    ]
    if len(ran) < len(table):
        summary.append(
            f"Another {len(table) - len(ran):,} cannot run, most often because: "
            f"{table['error'][table['error'] != ''].mode()[0]} "
            f"The split of the variance therefore leaves out {listing(found.left_out)}."
        )
    reversals = found.reversals[:MAX_REVERSALS_SHOWN]
    smallest: list[Any] = [reversals] if len(reversals) else ["No specification reverses it."]
    figures = {
        "specification_curve": specification_curve(found),
        "variance": variance_figure(found),
    }
    if rates := effect_map(found):
        figures["effect_map"] = rates
    choices = pd.DataFrame(
        [(c.name, c.kind, c.labels[0], ", ".join(map(str, c.labels[1:]))) for c in found.choices],
        columns=["choice", "kind", "reference", "alternatives"],
        dtype=str,
    )
    sections: dict[str, Sequence[Block]] = {
        "By learner": [found.by_learner],
        "The choices": [
            choices,
            "Every option has equal weight, so all shares depend on this list.",
        ],
        "Every model": [
            figures["specification_curve"],
            Download("specifications.csv", table),
        ],
        "Where the variance comes from": [
            figures["variance"],
            kinds,
            "A kind's total includes its interactions with other kinds, so totals overlap. "
            f"Monte Carlo error makes up {found.noise_share:.2%} of the variance.",
        ],
        "The effect over two parameters": [rates] if rates else [],
        "The smallest changes that reverse the claim": smallest,
        **(more or {}),
    }
    blocks = [b for title, each in sections.items() if each for b in (Heading(title), *each)]
    values = {"num_specifications": len(ran), "share_supporting": found.share_supporting}
    values["num_distinct_models"] = int(found.distinct.sum())
    for row in found.by_learner.itertuples():
        values[f"share_supporting_{row.learner}"] = row.supports
        values[f"share_reversing_{row.learner}"] = row.reverses
    values |= {f"variance_{row.kind}": row.total for row in kinds.itertuples()}
    results = quantities(values)
    return Report(
        shown=[
            *summary,
            "\nBy learner:",
            found.by_learner,
            "\nShare of the variance:",
            kinds,
            "\nSmallest reversals:",
            *smallest,
        ],
        tables={
            "results": results,
            "specifications": table,
            "by_learner": found.by_learner,
            "variance": found.variance,
            "reversals": found.reversals,
        },
        datasets={"multiverse": found.dataset},
        figures=figures,
        files={"report.html": page(f"Multiverse: {claim}", [*summary, *blocks])},
    )
