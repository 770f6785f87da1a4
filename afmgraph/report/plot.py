"""Drawings on a Matplotlib figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import PathPatch
from matplotlib.path import Path
from PIL import Image

from afmgraph.report.shapes import DASHES, INK, Box, Drawing, Label, Lines, Marks, bar_length

TEXT_SIZE = 7.5  # points
_MARKERS = {"circle": "o", "square": "s", "triangle": "^"}
_ILLEGIBLE_BELOW = 1.0  # points; Matplotlib would enlarge such text


class Panel:
    """The rectangle `room` of a figure, in inches, showing at least `view` to scale."""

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
        """Cover the view. Vector files then hold the picture's own pixels."""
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
