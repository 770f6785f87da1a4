"""Both structures as they were aligned, and the images of their layers, with the changes marked."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from afmgraph.compare.changes import Change
from afmgraph.compare.layers import THICKNESS, Slicing, snapshots
from afmgraph.compare.overlay import Overlay
from afmgraph.graph import MoleculeGraph
from afmgraph.report.drawing import BACKDROP, Box, Drawing, Lines, Marks, graph_drawing, keys
from afmgraph.report.plot import (
    DPI,
    GAP,
    LEGEND_ROW,
    TITLE,
    WIDTH,
    Panel,
    add_text,
    draw_legend,
    figure_style,
)

_LAYERS_SHOWN = 12
_COLOURS = {
    "lost": "#f03838", "added": "#10b050", "substituted": "#ff9800", "moved": "#2890ff",
    "bond broken": "#f03838", "bond made": "#10b050",
}  # fmt: skip
_NOT_MEASURED = "may not be real"


def draw_layers(
    title: str, overlay: Overlay, slicing: Slicing, changes: Sequence[Change]
) -> Figure:
    """The figure, 180 mm wide. Of many layers, it shows those with changes and then the fullest."""
    graphs = overlay.before, overlay.after
    bounds = Box.around(np.concatenate([graph.positions[:, :2] for graph in graphs]), 1.6)
    view = bounds.resized(max(bounds.width, bounds.height), max(bounds.height, bounds.width / 2.5))
    layers, count = _chosen_layers(overlay, slicing, changes)
    columns = min(max(len(layers), 1), 2 if len(layers) <= 4 else 3)  # of pairs
    cell, half = (WIDTH - GAP) / columns, (WIDTH - 3 * GAP) / 2
    small, aspect = (cell - GAP) / 2 - 0.01, view.height / view.width
    first = GAP + 2 * TITLE + half * aspect
    end = first + math.ceil(len(layers) / columns) * (TITLE + small * aspect) + GAP
    legend = _legend(overlay, changes)
    with figure_style():
        figure = Figure(figsize=(WIDTH, end + LEGEND_ROW * len(legend) + GAP), dpi=DPI)
        add_text(figure, GAP, -GAP - 0.14, title, weight="bold", size=9)
        if count > len(layers):
            add_text(
                figure, WIDTH - GAP, -GAP - 0.14, f"{len(layers)} of {count} layers", ha="right"
            )
        for side, graph in enumerate(graphs):
            room = Box(GAP + side * (half + GAP), -first, half, half * aspect)
            add_text(figure, room.left, room.top + 0.05, ("A, before", "B, after, aligned")[side])
            panel = Panel(figure, room, view, f"structure-{side}")
            panel.fill(BACKDROP)
            panel.draw(graph_drawing(graph, graph.positions[:, :2], view.width))
            panel.draw(_marks(graph, slicing, changes, side, None))
            panel.add_scale_bar(on_picture=False)
            panels = {}
            for index, layer in enumerate(layers):
                row, column = divmod(index, columns)
                left = GAP + column * cell + side * (cell - GAP - small)
                room = Box(
                    left, -first - (row + 1) * (TITLE + small * aspect), small, small * aspect
                )
                height = (layer - layers[0]) * THICKNESS
                add_text(figure, left, room.top + 0.05, f"{'AB'[side]}, layer at {height:z.1f} Å")
                panels[layer] = Panel(figure, room, view, f"layer-{index}-{side}")
                panels[layer].fill("black")
                panels[layer].draw(_marks(graph, slicing, changes, side, layer))
            _show_images(panels, graph.seen(), slicing)
        draw_legend(figure, -end, legend)
    return figure


def _chosen_layers(
    overlay: Overlay, slicing: Slicing, changes: Sequence[Change]
) -> tuple[list[int], int]:
    """The layers to show, from the top down, and the number that hold a seen atom."""
    old, new = overlay.before, overlay.after
    seen = np.concatenate([old.seen().positions, new.seen().positions])
    layers, counts = np.unique(slicing.layers(seen), return_counts=True)
    for change in changes:
        if change.kind in _COLOURS and not change.doubt:
            places = [old.positions[list(change.before)], new.positions[list(change.after)]]
            counts[np.isin(layers, slicing.layers(np.concatenate(places)))] += len(seen)
    chosen = layers[np.argsort(-counts, kind="stable")[:_LAYERS_SHOWN]]
    return sorted(chosen.tolist(), reverse=True), len(layers)


def _show_images(panels: dict[int, Panel], graph: MoleculeGraph, slicing: Slicing) -> None:
    """Draw each clustered image in its layer's panel, with black as transparent."""
    for snapshot in snapshots(graph.positions, graph.elements, slicing):
        if snapshot.layer in panels:
            low = snapshot.pixels.min(axis=0).astype(int) - 7
            high = snapshot.pixels.max(axis=0).astype(int) + 8
            lit = snapshot.image[low[1] : high[1], low[0] : high[0]]
            edges = (np.array([low, high]) + snapshot.corner - 0.5) * slicing.pixel_size
            panels[snapshot.layer].axes.imshow(
                np.dstack([lit, np.uint8(255) * lit.any(axis=2)]),
                extent=tuple((edges + slicing.origin[:2]).T.ravel()),
                origin="lower",
                aspect="auto",
                zorder=1,
            )


def _marks(
    graph: MoleculeGraph, slicing: Slicing, changes: Sequence[Change], side: int, layer: int | None
) -> Drawing:
    """Rings around this side's changed atoms and, unless for one layer, bars across its bonds."""
    drawing: Drawing = []
    for change in changes:
        atoms = list((change.before, change.after)[side])
        if change.kind not in _COLOURS or not atoms:
            continue
        points = graph.positions[atoms]
        is_in_layer = slicing.layers(points)[0] == layer and not graph.inferred[atoms[0]]
        if layer is None or (is_in_layer and len(atoms) == 1):
            drawing.append(_mark(change, points[:, :2], 0.62))
    return drawing


def _mark(change: Change, points: np.ndarray, radius: float) -> Lines | Marks:
    colour, width = ("#8a929c", 0.06) if change.doubt else (_COLOURS[change.kind], 0.11)
    if len(points) == 1:
        return Marks(points, radius, "none", colour, width)
    x, y = points[1] - points[0]
    across = 0.4 * np.array([-y, x]) / max(math.hypot(x, y), 1e-9)
    return Lines(points.mean(axis=0) + np.array([[across, -across]]), colour, width)


def _legend(overlay: Overlay, changes: Sequence[Change]) -> list[dict[str, Drawing]]:
    old, new = (keys(graph, gaps=False) for graph in (overlay.before, overlay.after))
    marks: dict[str, Drawing] = {}
    for change in sorted(changes, key=lambda change: bool(change.doubt)):
        if change.kind in _COLOURS:
            is_bond = change.kind.startswith("bond") and not change.doubt
            points = np.array([[-1.0, 0], [1, 0]]) if is_bond else np.zeros((1, 2))
            marks[_NOT_MEASURED if change.doubt else change.kind] = [_mark(change, points, 0.45)]
    return [row for row in (old[0] | new[0], old[1] | new[1], marks) if row]
