"""Hulls around their atoms, from three sides and beside their numbers."""

import textwrap

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from scipy.spatial.transform import Rotation

from afmgraph.graph import MoleculeGraph
from afmgraph.report.drawing import Box, graph_drawing, keys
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
from afmgraph.shape.hull import Descriptors, principal_axes, table

_SHOWN = 4
_SIDE = 1.75  # inches, of a view
_LINE = 0.14  # inches, of text
_VIEWS = {"Flattest side": 0, "Tilted by 55°": -55, "Edge on": -90}  # degrees about the long axis
_BLUE = np.array([0.42, 0.66, 0.92])
_LIGHT = np.array([-0.4, 0.5, 0.77])  # its direction


def draw_hulls(graph: MoleculeGraph, hulls: list[tuple[str, Descriptors]]) -> Figure:
    """The figure, 180 mm wide, with a row for each of the first titled hulls."""
    rows = [
        (title, hull, textwrap.wrap(" ".join(hull.notes), 125)) for title, hull in hulls[:_SHOWN]
    ]
    heights = [TITLE + _LINE + _SIDE + _LINE * len(notes) + GAP for _, _, notes in rows]
    legend = [row for row in keys(graph, gaps=False) if row]
    with figure_style():
        height = max(sum(heights), TITLE) + LEGEND_ROW * len(legend) + 2 * GAP
        figure, top = Figure(figsize=(WIDTH, height), dpi=DPI), -GAP
        for (title, hull, notes), step in zip(rows, heights, strict=True):
            add_text(figure, GAP, top - _LINE, title, weight="bold", size=9)
            bottom = top - TITLE - _LINE - _SIDE
            _draw_row(figure, bottom, graph, hull)
            for index, note in enumerate(notes, 1):
                add_text(figure, GAP, bottom - _LINE * index, note)
            top -= step
        if not 0 < len(hulls) <= _SHOWN:
            remark = f"The first {_SHOWN} of {len(hulls)}" if hulls else "No molecule"
            add_text(figure, WIDTH - GAP, -GAP - _LINE, remark, ha="right")
        draw_legend(figure, top, legend)
    return figure


def _draw_row(figure: Figure, bottom: float, graph: MoleculeGraph, hull: Descriptors) -> None:
    molecule = graph.subgraph(np.isin(np.arange(len(graph.elements)), hull.atoms))
    centred = molecule.positions - molecule.positions.mean(axis=0)
    local = centred @ principal_axes(centred).T
    width = max(np.ptp(local, axis=0).max() * 1.05 + 2, 5)
    for index, (name, degrees) in enumerate(_VIEWS.items()):
        points = Rotation.from_euler("x", degrees, degrees=True).apply(local)
        room = Box(GAP + index * _SIDE, bottom, _SIDE, _SIDE)
        view = Box.around(points[:, :2], 0).resized(width, width)
        panel = Panel(figure, room, view, f"hull-{hull.atoms[0]}-{len(hull.atoms)}-{index}")
        _draw_view(panel, molecule, points, hull.faces)
        add_text(figure, room.left + _SIDE / 2, room.top + 0.03, name, ha="center")
        if index == 0:
            panel.add_scale_bar(on_picture=False)
    for index, (name, value) in enumerate(table(hull)):
        level = bottom + _SIDE - 0.5 - 1.3 * _LINE * index
        add_text(figure, 2 * GAP + 3 * _SIDE, level, name)
        add_text(figure, WIDTH - GAP, level, value, ha="right")


def _draw_view(
    panel: Panel, molecule: MoleculeGraph, points: np.ndarray, faces: np.ndarray
) -> None:
    """The atoms behind the hull's translucent near faces, and those on these faces in front."""
    drawing = graph_drawing(molecule, points[:, :2], panel.view.width)
    if len(faces) <= 1:
        outline = PolyCollection(list(points[faces][..., :2]), color=(*_BLUE, 0.5), zorder=1)
        panel.axes.add_collection(outline)
        panel.draw(drawing)
        return
    corners = points[faces]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    normals *= np.sign((normals * corners[:, 0]).sum(axis=1))[:, None]  # away from the centre
    near = normals[:, 2] > 1e-9
    lit = (normals[near] @ _LIGHT / np.linalg.norm(normals[near], axis=1)).clip(min=0)
    colours = _BLUE * (0.55 + 0.5 * lit[:, None])
    panel.draw(drawing)
    veil = PolyCollection(list(corners[near, :, :2]), facecolors=colours, alpha=0.55, zorder=2)
    panel.axes.add_collection(veil)
    in_front = np.isin(np.arange(len(points)), faces[near])[:, None]
    panel.draw(graph_drawing(molecule, np.where(in_front, points[:, :2], np.nan), panel.view.width))
