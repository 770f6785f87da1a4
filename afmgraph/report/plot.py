"""Drawings on a Matplotlib figure: panels to scale, legends, and the style of every figure."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import PurePath
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from PIL import Image

from afmgraph.report.drawing import DASHES, INK, Box, Drawing, Label, Lines, Marks, bar_length

WIDTH = 7.08  # inches, like all lengths on a page: 180 mm, or two columns of a journal
GAP = 0.08
TITLE = 0.24  # above each panel
LEGEND_ROW = 0.2
TEXT_SIZE = 7.5  # points
_MARKERS = {"circle": "o", "square": "s", "triangle": "^"}
_ILLEGIBLE_BELOW = 1.0  # points; Matplotlib would enlarge such text

DPI = 300
_STYLE: dict[Any, Any] = {
    "font.size": TEXT_SIZE,
    "text.parse_math": False,
    # Text stays text, which a journal's artwork check asks for and a drawing program can edit.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "afmgraph",
}
# Without dates, the same result gives the same file.
_SAVING: dict[str, dict[str, Any]] = {
    ".png": {"pil_kwargs": {"compress_level": 3}},
    ".svg": {"metadata": {"Date": None}},
    ".pdf": {"metadata": {"CreationDate": None}},
}


class Panel:
    """Axes in the rectangle `room` of a figure, in inches, that show at least `view` to scale."""

    def __init__(self, figure: Figure, room: Box, view: Box, name: str) -> None:
        self.scale = view.scale_to_fit(room)  # inches for one unit of the view
        self.view = view.resized(room.width / self.scale, room.height / self.scale)
        width, height = figure.get_size_inches()
        bounds = room.left / width, 1 + room.bottom / height
        self.axes: Axes = figure.add_axes(
            (*bounds, room.width / width, room.height / height), label=name, gid=name
        )
        self.axes.set_axis_off()
        self.axes.set_xlim(self.view.left, self.view.right)
        self.axes.set_ylim(self.view.bottom, self.view.top)

    def fill(self, colour: str) -> None:
        self.axes.axhspan(self.view.bottom, self.view.top, color=colour, linewidth=0, zorder=0)

    def show(self, picture: Image.Image) -> None:
        """Fill the view with a picture. It is not resampled, so vector files keep its pixels."""
        view = self.view
        self.axes.imshow(
            np.asarray(picture.convert("RGBA")),  # Matplotlib draws RGB more slowly
            extent=(view.left, view.right, view.bottom, view.top),
            aspect="auto",
            interpolation="none",
        )

    def draw(self, drawing: Drawing) -> None:
        points = 72 * self.scale
        for shape in drawing:
            match shape:
                case Lines():
                    self.axes.add_artist(_lines(shape, points))
                case Marks():
                    self.axes.add_artist(_marks(shape, points))
                case Label() if shape.size * points >= _ILLEGIBLE_BELOW:
                    self.axes.text(
                        *shape.baseline,
                        shape.text,
                        color=shape.colour,
                        size=shape.size * points,
                        ha=shape.align,
                        clip_on=True,
                    )

    def add_scale_bar(self, on_picture: bool) -> None:
        """In the lower left corner. On a picture it is white in a dark box, to show on any grey."""
        length, inch = bar_length(self.view.width), 1 / self.scale
        left, level = self.view.left + 0.08 * inch, self.view.bottom + 0.08 * inch
        if self.view.height < 0.5 * inch:  # it would hide so thin a strip, so it goes above
            left, level = self.view.right - length, self.view.top + 0.05 * inch
            on_picture = False
        colour = "white" if on_picture else INK
        if on_picture:
            right = left + max(length, 0.28 * inch) + 0.04 * inch
            xs = [left - 0.04 * inch, right, right, left - 0.04 * inch]
            ys = level + np.repeat([-0.04, 0.15], 2) * inch
            self.axes.fill(xs, ys, color="black", alpha=0.55, linewidth=0, zorder=4, clip_on=False)
        style = {"color": colour, "zorder": 5, "clip_on": False}
        bar = Line2D([left, left + length], [level] * 2, linewidth=2, solid_capstyle="butt")
        bar.update(style | {"gid": f"{self.axes.get_label()}-bar"})
        self.axes.add_artist(bar)
        middle = left + max(length, 0.28 * inch * on_picture) / 2
        self.axes.text(middle, level + 0.04 * inch, f"{length:g} Å", ha="center").update(style)


def _lines(lines: Lines, points: float) -> PathPatch:
    # One path for all: a collection would write an element for each segment.
    codes = np.tile([Path.MOVETO, Path.LINETO], len(lines.segments))
    return PathPatch(
        Path(lines.segments.reshape(-1, 2), codes),
        fill=False,
        edgecolor=lines.colour,
        linewidth=lines.width * points,
        linestyle=(0, [length / lines.width for length in DASHES]) if lines.dashed else "solid",
        capstyle="butt" if lines.dashed else "round",
        snap=False,
        zorder=2,
    )


def _marks(marks: Marks, points: float) -> Line2D:
    return Line2D(
        marks.centres[:, 0],
        marks.centres[:, 1],
        linestyle="none",
        marker=_MARKERS[marks.form],
        markersize=2 * marks.radius * points,
        markerfacecolor=marks.fill,
        markeredgecolor=marks.edge,
        markeredgewidth=marks.width * points,
        snap=False,
    )


def add_text(figure: Figure, x: float, y: float, text: str, **style: Any) -> None:
    """Text at a place in the layout, in inches."""
    width, height = figure.get_size_inches()
    figure.text(x / width, 1 + y / height, text, **style)


def draw_legend(figure: Figure, top: float, rows: list[dict[str, Drawing]]) -> None:
    """Centred rows of keys, downwards from `top`."""
    for index, row in enumerate(rows):
        drawing: Drawing = []
        x = 0.0
        for text, key in row.items():
            drawing += [_moved(shape, np.array([x, 0])) for shape in key]
            drawing.append(Label(np.array([x + 0.8, 0]), text, INK, 0.66, "left"))
            x += 2.3 + 0.35 * len(text)
        room = Box(0, top - (index + 1) * LEGEND_ROW, WIDTH, LEGEND_ROW)
        Panel(figure, room, Box(-0.6, -0.68, x - 0.9, 1.36), f"legend-{index}").draw(drawing)


def _moved(shape: Lines | Marks | Label, shift: np.ndarray) -> Lines | Marks | Label:
    match shape:
        case Lines():
            return replace(shape, segments=shape.segments + shift)
        case Marks():
            return replace(shape, centres=shape.centres + shift)
        case Label():
            return replace(shape, position=shape.position + shift)


@contextmanager
def figure_style() -> Iterator[None]:
    """afmgraph's rcParams, in place of the user's, which may ask for LaTeX or a dark theme."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write .png, .svg or .pdf, by the suffix, straight to `path`."""
    with figure_style():
        figure.savefig(path, **_SAVING[PurePath(path).suffix.lower()])
