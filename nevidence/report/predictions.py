"""Figures of the predictions for a design's items."""

import functools
import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import xarray as xr
from jaxtyping import Float
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont
from matplotlib.transforms import Affine2D
from PIL import Image, ImageColor, ImageDraw, ImageFont

from nevidence.engine.estimate import Z_95
from nevidence.report.style import COLOURS, figure

MAX_LABELLED_ITEMS = 60
STUB = -0.012  # Bars start below the axis, so that a prediction of zero still shows its colour.
PerItem = Float[np.ndarray, " item"]


def plot_items(
    axes: Axes, results: Mapping[str, xr.Dataset], colours: Sequence[str] | None = None
) -> None:
    """Draw several results side by side, with 95% Monte Carlo intervals and withheld items shaded.

    Args:
        axes: Where to draw.
        results: Results of `simulate` on one design, without swept parameters, by legend label.
        colours: One for each result.
    """
    first = next(iter(results.values()))
    _item_axes(axes, first["item"].values, first["critical"].values, first.attrs["positive_label"])
    for index, (name, result) in enumerate(results.items()):
        colour = colours[index] if colours else f"C{index}"
        width, heights = 0.8 / len(results), result["prediction"].values
        x = np.arange(len(heights)) + width * (index + 0.5) - 0.4
        corners = [
            [
                (at - width / 2, STUB),
                (at - width / 2, y),
                (at + width / 2, y),
                (at + width / 2, STUB),
            ]
            for at, y in zip(x, heights, strict=True)
        ]
        axes.add_collection(PolyCollection(corners, facecolors=colour, linewidths=0, label=name))
        margins = Z_95 * np.nan_to_num(result["prediction_se"].values)
        axes.vlines(x, heights - margins, heights + margins, "black", linewidth=0.8)


def prediction_png(result: xr.Dataset) -> bytes:
    """One result's figure. Results for the same items share all of the drawing but the bars."""
    names, critical = (tuple(result.variables[name].values) for name in ("item", "critical"))
    about = result.attrs
    canvas = _canvas(
        names, critical, about["positive_label"], about["task"], about["representation"]
    )
    values = (result.variables[name].values for name in ("prediction", "prediction_se"))
    image = canvas.draw(f"{about['learner']}, {about['readout']}", *values)
    image.save(file := io.BytesIO(), "png", compress_level=1)
    return file.getvalue()


def curve_figure(result: xr.Dataset) -> Figure:
    """The score of each item over training, with the withheld items in colour."""
    critical = result["critical"].values
    marked = critical if critical.any() else ~critical
    with figure() as (fig, axes):
        events, curves = result["event"].values, result["curve"].values
        axes.plot(events, curves[:, :MAX_LABELLED_ITEMS], color="0.75", linewidth=0.8)
        for index in np.flatnonzero(marked)[: len(COLOURS)]:
            mean, margin = curves[:, index], Z_95 * result["curve_se"].values[:, index]
            axes.plot(events, mean, label=shorten(result["item"].values[index]))
            axes.fill_between(events, mean - margin, mean + margin, alpha=0.25, linewidth=0)
        axes.set(xlabel="Events seen", ylabel="Score", title=shorten(result.attrs["task"], 70))
        fig.legend(loc="outside right upper")
    return fig


def shorten(name: object, most: int = 24) -> str:
    text = str(name)
    return text if len(text) <= most else text[: most - 1] + "…"


def _item_axes(axes: Axes, names: Any, critical: Any, label: str) -> None:
    shown = range(0, len(names), -(-len(names) // MAX_LABELLED_ITEMS))
    labels = [shorten(names[i]) for i in shown]
    upright = sum(len(text) + 2 for text in labels) > 105
    axes.set_xticks(shown, labels, rotation=90 if upright else 0)
    for index, tick in zip(shown, axes.get_xticklabels(), strict=True):
        tick.set_fontweight("bold" if critical[index] else "normal")
    withheld = [(index - 0.5, 1) for index in np.flatnonzero(critical)]
    if withheld:
        axes.broken_barh(withheld, (-1, 3), color="0.9", linewidth=0, zorder=0, label="withheld")
    axes.set(xlim=(-0.6, len(names) - 0.4), ylim=(STUB, 1.03), ylabel=f"P({shorten(label)})")
    axes.tick_params("x", length=0)
    axes.spines["bottom"].set_visible(False)


class _Canvas:
    """Axes that Matplotlib draws once, in greys, and on which Pillow draws each result's bars.

    That is many times quicker than a figure, which counts in a sweep of thousands of jobs.
    """

    BAR = 1  # The one entry of the palette that is not a grey.

    def __init__(
        self, names: Any, critical: Any, label: str, task: str, representation: str
    ) -> None:
        with figure(size=(min(max(7.5, 0.16 * len(names)), 11), 3.6)) as (fig, axes):
            fig.set_dpi(110)
            _item_axes(axes, names, critical, label)
            axes.set_title(f"{shorten(task, 70)}\n\n")
            axes.set_xlabel(
                "Shaded: withheld in training. Lines: 95% Monte Carlo intervals.", size=8
            )
            axes.text(0, 1.1, shorten(representation, 105), size=8, transform=axes.transAxes)
            (canvas := FigureCanvasAgg(fig)).draw()
        self.background = Image.fromarray(np.asarray(canvas.buffer_rgba())[..., 0].clip(2))
        self.to_pixels = axes.transData + Affine2D().scale(1, -1).translate(
            0, self.background.height
        )
        self.font = ImageFont.truetype(
            findfont("DejaVu Sans"), 12, layout_engine=ImageFont.Layout.BASIC
        )
        self.caption_at = tuple(self.to_pixels.transform((axes.get_xlim()[0], 1.07)))
        self.palette = [grey for grey in range(256) for _ in "rgb"]
        self.palette[3 * self.BAR : 3 * self.BAR + 3] = ImageColor.getrgb(COLOURS[0])

    def draw(self, caption: str, heights: PerItem, errors: PerItem) -> Image.Image:
        image, x, margins = (
            self.background.copy(),
            np.arange(len(heights)),
            Z_95 * np.nan_to_num(errors),
        )
        pen = ImageDraw.Draw(image)

        def boxes(half_width: float, tops: Any, bottoms: Any) -> list[list[float]]:
            corners = np.column_stack([x - half_width, tops, x + half_width, bottoms])
            pixels = self.to_pixels.transform(
                np.clip(corners, [-1, STUB] * 2, [np.inf, 1.03] * 2).reshape(-1, 2)
            )
            return pixels.reshape(-1, 4).tolist()

        for box in boxes(0.4, heights, 0 * heights + STUB):
            pen.rectangle(box, self.BAR)
        for box in boxes(0, heights + margins, heights - margins):
            if box[3] - box[1] >= 1:
                pen.line(box, 0)
        pen.text(self.caption_at, shorten(caption, 105), 2, self.font, "ls")
        image.putpalette(self.palette)
        return image


_canvas = functools.lru_cache(8)(_Canvas)
