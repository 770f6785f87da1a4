"""A figure for a paper: the images, the graph over the closest, its formula and a side view."""

import os

from matplotlib.figure import Figure
from PIL import Image

from afmgraph.graph import MoleculeGraph
from afmgraph.report import images, layout
from afmgraph.report.marks import BACKDROP, graph_drawing, keys
from afmgraph.report.panels import LEGEND_ROW, draw_formulas, draw_legend, draw_side_view, write
from afmgraph.report.plot import Panel
from afmgraph.report.sections import verdict
from afmgraph.report.style import DPI, house_style, save
from afmgraph.scan import Scan

_IMAGES = 4


def save_figure(path: str | os.PathLike[str], graph: MoleculeGraph, scan: Scan | None) -> None:
    """Write .png, .svg or .pdf, by the suffix, straight to `path`."""
    save(draw_figure(graph, scan), path)


def draw_figure(graph: MoleculeGraph, scan: Scan | None = None) -> Figure:
    """The figure, 180 mm wide. Without a scan it has no images."""
    graph, scan = images.to_scale(graph, scan)
    frame = images.frame(graph, scan)
    tiles, closest = _tiles(graph, scan) if scan is not None else ([], None)
    plan = layout.arrange(frame, len(tiles))
    gaps = images.have_gaps(picture for _, picture in tiles)
    legend = [row for row in keys(graph, gaps) if row]
    molecules = graph.molecules
    has_scale = scan is None or not scan.size_assumed
    bottom = (plan.side if molecules else plan.graph).bottom
    with house_style():
        height = 2 * layout.GAP + LEGEND_ROW * len(legend) - bottom
        figure = Figure(figsize=(layout.WIDTH, height), dpi=DPI)
        titles = []
        for index, (room, (title, picture)) in enumerate(zip(plan.images, tiles, strict=True)):
            panel = Panel(figure, room, frame, f"image-{index}")
            panel.show(picture)
            if index == 0 and has_scale:
                panel.add_scale_bar(on_picture=True)
            titles.append((room, title))

        panel = Panel(figure, plan.graph, frame, "graph")
        if closest is None:
            panel.fill(BACKDROP)
        else:
            panel.show(closest)
        panel.draw(graph_drawing(graph, graph.positions[:, :2], frame.width))
        if has_scale:
            panel.add_scale_bar(on_picture=closest is not None)
        titles.append((plan.graph, verdict(graph) or "Prediction"))
        if molecules:
            titles.append((plan.formula, draw_formulas(figure, plan.formula, graph, molecules)))
            side = draw_side_view(figure, plan.side, graph, molecules, has_scale)
            titles.append((plan.side, side))

        for letter, (room, title) in zip("abcdefg", titles, strict=False):
            write(figure, room.left, room.top + 0.05, letter, weight="bold", size=9)
            write(figure, room.left + 0.15, room.top + 0.05, title)
        draw_legend(figure, bottom - layout.GAP, legend)
    return figure


def _tiles(graph: MoleculeGraph, scan: Scan) -> tuple[list[tuple[str, Image.Image]], Image.Image]:
    """The titled pictures, and the closest. That comes last, so its simulation is beside it."""
    series = images.height_series(scan, _IMAGES - (graph.match is not None))
    tiles = [(images.image_label(scan, height), series[height]) for height in reversed(series)]
    if graph.match is not None:
        tiles.append(("Simulated", images.simulation(graph, scan)))
    return tiles, series[0]
