"""The figures of a multiverse."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from nevidence.analysis.findings import Multiverse
from nevidence.report.predictions import Z_95, shorten
from nevidence.report.style import COLOURS, figure

VERDICT_COLOURS = {"reverses": COLOURS[4], "undecided": "0.6", "supports": COLOURS[0]}
BINS = 150
MAX_OPTION_ROWS = 8


def specification_curve(found: Multiverse) -> Figure:
    """The distinct models' effects in order, above how often each option occurs at each place."""
    ran = np.flatnonzero(found.distinct)
    order = ran[np.argsort(found.effect.ravel()[ran], kind="stable")]
    effect, se, verdict = (x.ravel()[order] for x in (found.effect, found.se, found.verdicts))
    rows = sum(min(len(choice.labels), MAX_OPTION_ROWS) + 1.4 for choice in found.choices)
    heights = [2.4, 0.135 * rows]
    with figure(2, 1, (7.5, sum(heights) + 0.9), height_ratios=heights, sharex=True) as (fig, axes):
        places = np.arange(len(order)) + 1
        for name, colour in VERDICT_COLOURS.items():
            x, y, margin = (each[verdict == name] for each in (places, effect, Z_95 * se))
            size = 1.5 if len(order) > 300 else 6
            axes[0].vlines(
                x, y - margin, y + margin, colour, alpha=0.3, linewidth=0.8, rasterized=True
            )
            axes[0].plot(x, y, ".", color=colour, markersize=size, rasterized=True)
        reference = places[order == 0], effect[order == 0]
        (marker,) = axes[0].plot(*reference, "o", mfc="none", mec="black", label="reference")
        handles = [
            Patch(color=colour, label=f"{name} ({np.mean(verdict == name):.0%})")
            for name, colour in reversed(VERDICT_COLOURS.items())
        ]
        axes[0].legend(handles=[*handles, marker], loc="upper left")
        axes[0].axhline(0, color="black", linewidth=0.6)
        axes[0].set(ylabel="Effect", title=shorten(f"Claim: {' > '.join(found.claim)}", 70))
        _options(axes[1], found, np.unravel_index(order, found.effect.shape))
    return fig


def _options(axes: Axes, found: Multiverse, chosen: tuple[np.ndarray, ...]) -> None:
    size = len(chosen[0])
    bins = np.arange(size) * min(BINS, size) // size
    ticks: list[float] = []
    labels, titles, top = [], [], 0.0
    for choice, options in zip(found.choices, chosen, strict=True):
        shown = np.argsort(choice.labels) if choice.is_numeric else np.arange(len(choice.labels))
        parts = np.array_split(shown, min(len(shown), MAX_OPTION_ROWS))
        shares = [np.bincount(bins, np.isin(options, part)) / np.bincount(bins) for part in parts]
        extent = 0.5, size + 0.5, top + 1 + len(parts), top + 1
        axes.imshow(
            shares, "Greys", vmin=0, vmax=1, extent=extent, aspect="auto", interpolation="none"
        )
        titles.append(len(ticks))
        ticks += [top + 0.5, *(top + 1.5 + np.arange(len(parts)))]
        ends = [dict.fromkeys(shorten(choice.labels[i]) for i in part[[0, -1]]) for part in parts]
        labels += [shorten(choice.name, 36), *map(" … ".join, ends)]
        top += len(parts) + 1.4
    axes.set_yticks(ticks, labels, size=7)
    for index in titles:
        axes.get_yticklabels()[index].set_fontweight("bold")
    axes.set(ylim=(top, 0), xlim=(0.5, size + 0.5))
    axes.set_xlabel("Specifications, by effect (darker: more of them have the option)")
    axes.tick_params("y", length=0)
    axes.spines["left"].set_visible(False)


def effect_map(found: Multiverse) -> Figure | None:
    """The effect over the first two numeric parameters: at the reference, and on average."""
    pair = [i for i, c in enumerate(found.choices) if c.is_numeric and c.kind == "parameters"][:2]
    if len(pair) < 2:
        return None
    y, x = (found.choices[axis] for axis in pair)
    orders = np.argsort(y.labels), np.argsort(x.labels)
    grid = np.moveaxis(found.effect, pair, (0, 1)).reshape(len(y.labels), len(x.labels), -1)
    grid = np.ma.masked_invalid(grid[np.ix_(*orders)])
    panels = {"Other choices as in the reference": grid[..., 0]}
    if grid.shape[-1] > 1:
        panels["Mean over the other choices"] = grid.mean(-1)
    limit = max(float(abs(values).max()) for values in panels.values()) or 1
    with figure(1, len(panels), (3.9 * len(panels) + 0.8, 3.5), squeeze=False) as (fig, axes):
        for panel, (title, values) in zip(axes[0], panels.items(), strict=True):
            image = panel.imshow(
                values, "RdBu", vmin=-limit, vmax=limit, origin="lower", aspect="auto"
            )
            for axis, choice, order in zip((panel.yaxis, panel.xaxis), (y, x), orders, strict=True):
                ticks = range(0, len(order), -(-len(order) // 8))
                axis.set_ticks(ticks, [f"{choice.labels[order[i]]:.3g}" for i in ticks])
                axis.set_label_text(shorten(choice.name, 40))
            for (row, column), value in np.ma.ndenumerate(values) if values.size <= 80 else ():
                colour = "white" if abs(value) > 0.6 * limit else "black"
                panel.text(column, row, f"{value:.2f}", ha="center", va="center", c=colour, size=7)
            panel.plot(orders[1].argmin(), orders[0].argmin(), "s", ms=22, mfc="none", mec="black")
            panel.set_title(title)
        fig.colorbar(image, label="Effect (square: the reference)")
    return fig


def variance_figure(found: Multiverse) -> Figure:
    kinds, sources = found.variance_by_kind[::-1], found.variance[:10][::-1]
    with figure(1, 2, (8.6, 3.2), width_ratios=[1, 1.1]) as (fig, (left, right)):
        left.barh(kinds["kind"], kinds["total"], color=COLOURS[5], label="with other kinds")
        left.barh(kinds["kind"], kinds["alone"], color=COLOURS[0], label="alone")
        left.legend(loc="lower right", reverse=True)
        labels = [shorten(source, 48) for source in sources["source"]]
        right.barh(range(len(labels)), sources["share"], color=COLOURS[0], tick_label=labels)
        for axes, title in (left, "By kind of choice"), (right, "Largest sources"):
            axes.set(title=title, xlabel="Share of the effect's variance")
            axes.locator_params("x", steps=[1, 2, 5, 10])
            axes.xaxis.set_major_formatter("{x:.0%}")
    return fig
