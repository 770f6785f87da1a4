"""Results as one figure: the paper's figures 3 and 4, and the calibration of the confidences."""

from collections.abc import Sequence
from dataclasses import astuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.ticker import MaxNLocator

from afmgraph.elements import GROUPS
from afmgraph_training.evaluation.results import ALL, Result, side_by_side

_COLUMNS = 4
_PANEL = (3.8, 3.2)  # inches


def plot_results(results: Sequence[Result]) -> Figure:
    """A block for each data set: curves for all models, then each one's confusion matrices."""
    blocks = side_by_side(result for result in results if result.kind == ALL)
    rows = 1 + -(-2 * len(blocks[0]) // _COLUMNS)
    figure = Figure((_PANEL[0] * _COLUMNS, _PANEL[1] * rows * len(blocks)), layout="constrained")
    parts = figure.subfigures(len(blocks), squeeze=False)[:, 0]
    # A folder's name is text, even with dollar signs in it.
    with matplotlib.rc_context({"text.parse_math": False}):
        for part, block in zip(parts, blocks, strict=True):
            _draw_block(part, block, rows)
    return figure


def _draw_block(part: SubFigure, results: Sequence[Result], rows: int) -> None:
    part.suptitle(f"{results[0].data}: {results[0].scans:,} scans", fontweight="bold")
    panels = (part.add_subplot(rows, _COLUMNS, place + 1) for place in range(rows * _COLUMNS))
    _draw_by_size(first := next(panels), results, "missing")
    first.legend(first.lines, [result.model for result in results])
    _draw_by_size(next(panels), results, "extra")
    _draw_calibration(next(panels), results, "atom")
    _draw_calibration(next(panels), results, "bond")
    for result in results:
        _draw_confusion(next(panels), result.group_confusion, GROUPS, result.model)
        _draw_confusion(next(panels), result.bond_confusion, ("no bond", "bond"), result.model)


def _draw_by_size(axes: Axes, results: Sequence[Result], what: str) -> None:
    for result in results:
        sizes = [point.size for point in result.by_size]
        value, low, high = np.transpose([astuple(getattr(point, what)) for point in result.by_size])
        (line,) = axes.plot(sizes, value, marker=".")
        axes.fill_between(sizes, low, high, color=line.get_color(), alpha=0.15, linewidth=0)
    axes.set(xlabel="True atoms", ylabel=f"{what.capitalize()} atoms per graph", ylim=(0, None))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))


def _draw_calibration(axes: Axes, results: Sequence[Result], what: str) -> None:
    axes.axline((0, 0), (1, 1), color="0.8", linewidth=1, zorder=0)
    for result in results:
        bins = [astuple(filled) for filled in getattr(result, f"{what}_calibration")]
        count, confidence, right = np.reshape(bins, (-1, 3)).T
        (line,) = axes.plot(confidence, right, linewidth=1)
        area = 5 + 150 * count / max(count.sum(), 1)
        axes.scatter(confidence, right, area, color=line.get_color(), alpha=0.7, clip_on=False)
    axes.set(xlabel=f"Confidence of {what}s", ylabel="Share right", xlim=(0, 1), ylim=(0, 1))


def _draw_confusion(
    axes: Axes, confusion: list[list[int]], classes: Sequence[str], model: str
) -> None:
    counts = np.array(confusion)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1, aspect="auto")
    for (row, column), share in np.ndenumerate(shares):
        if counts[row].any():
            text = f"{share:.3f}\n({counts[row, column]:,})"
            colour = "white" if share > 0.6 else "black"
            axes.text(column, row, text, ha="center", va="center", color=colour, fontsize=7)
    axes.set_xticks(range(len(classes)), classes)
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="Predicted", ylabel="True")
    axes.set_title(model, fontsize="medium")
