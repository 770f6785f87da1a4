"""The parts of a figure that show no image: formulas, the side view and the legend."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from afmgraph.graph import Molecule, MoleculeGraph
from afmgraph.report import layout
from afmgraph.report.formula import formula_drawing, subscripted
from afmgraph.report.marks import BACKDROP, graph_drawing
from afmgraph.report.plot import Panel
from afmgraph.report.shapes import INK, Box, Drawing, Label, Lines, Marks

LEGEND_ROW = 0.2  # inches
_KINDS = 6
_CAPTION = 0.16  # inches
_LARGEST_FORMULA = 0.17  # inches for one unit, so that a small molecule is not blown up
_ALL_FROM_THE_SIDE_WITHIN = 25.0  # Å


def write(figure: Figure, x: float, y: float, text: str, **style: Any) -> None:
    """Text at a place in the layout, in inches."""
    width, height = figure.get_size_inches()
    figure.text(x / width, 1 + y / height, text, **style)


def draw_formulas(
    figure: Figure, room: Box, graph: MoleculeGraph, molecules: list[Molecule]
) -> str:
    """One formula for each of the largest kinds of molecule. Returns the panel's title."""
    counts = Counter(_kind(molecule) for molecule in molecules)
    first_of_kind = {_kind(molecule): molecule for molecule in reversed(molecules)}
    shown = [first_of_kind[kind] for kind in list(counts)[:_KINDS]]
    formulas = [formula_drawing(graph, molecule) for molecule in shown]
    cells = max(
        (_grid(room, len(shown), columns) for columns in range(1, min(len(shown), 3) + 1)),
        key=lambda cells: formulas[0][1].scale_to_fit(cells[0]),
    )
    for index, (molecule, cell) in enumerate(zip(shown, cells, strict=True)):
        drawing, bounds = formulas[index]
        scale = min(bounds.scale_to_fit(cell), _LARGEST_FORMULA)
        cell = cell.resized(cell.width, scale * bounds.height)
        Panel(figure, cell, bounds, f"formula-{index}").draw(drawing)
        count = counts[_kind(molecule)]
        caption = f"{count} × " * (count > 1) + subscripted(molecule.formula)
        caption += "" if molecule.smiles else ", no SMILES"
        write(figure, cell.left + cell.width / 2, cell.bottom - 0.11, caption, ha="center", size=7)
    title = "Structural formula" if any(molecule.smiles for molecule in shown) else "Skeleton"
    return title if len(counts) <= _KINDS else f"{title}: the largest {_KINDS} of {len(counts)}"


def draw_side_view(
    figure: Figure, room: Box, graph: MoleculeGraph, molecules: list[Molecule], has_scale: bool
) -> str:
    """The atoms along their longer axis, to scale, with the tip above. Returns the title."""
    atoms, subject = np.arange(len(graph.elements)), "Side view"
    # Molecules far apart would hide each other, and each has its own z = 0.
    if len(molecules) > 1 and np.ptp(graph.positions, axis=0).max() > _ALL_FROM_THE_SIDE_WITHIN:
        atoms, subject = np.array(molecules[0].atoms), "Side view of the largest"
    width, depth = np.ptp(graph.positions[atoms, :2], axis=0)
    axis = int(depth > 1.2 * width)
    points = np.full((len(graph.elements), 2), np.nan)
    points[atoms] = graph.positions[atoms][:, [axis, 2]]
    bounds = Box.around(points[atoms], 0.8)
    panel = Panel(figure, room, bounds.resized(max(bounds.width, 14), bounds.height), "side")
    panel.fill(BACKDROP)
    # Atoms hide one another here, so letters would land on the wrong ones.
    panel.draw(graph_drawing(graph, points, math.inf))
    if has_scale:
        panel.add_scale_bar(on_picture=False)
    return f"{subject}: {'xy'[axis]} across, z up"


def draw_legend(figure: Figure, top: float, rows: list[dict[str, Drawing]]) -> None:
    """Centred rows of keys, downwards from `top`."""
    for index, row in enumerate(rows):
        drawing: Drawing = []
        x = 0.0
        for text, key in row.items():
            drawing += [_moved(shape, np.array([x, 0])) for shape in key]
            drawing.append(Label(np.array([x + 0.8, 0]), text, INK, 0.66, "left"))
            x += 2.3 + 0.35 * len(text)
        room = Box(0, top - (index + 1) * LEGEND_ROW, layout.WIDTH, LEGEND_ROW)
        Panel(figure, room, Box(-0.6, -0.68, x - 0.9, 1.36), f"legend-{index}").draw(drawing)


def _kind(molecule: Molecule) -> str | tuple[int, ...]:
    """Fragments with one formula may still differ, so none count as alike."""
    return molecule.smiles or molecule.atoms


def _grid(room: Box, count: int, columns: int) -> list[Box]:
    """Cells in reading order, each above its caption."""
    width, height = room.width / columns, room.height / math.ceil(count / columns)
    cells = (divmod(index, columns) for index in range(count))
    return [
        Box(room.left + j * width, room.top - (i + 1) * height + _CAPTION, width, height - _CAPTION)
        for i, j in cells
    ]


def _moved(shape: Lines | Marks | Label, shift: np.ndarray) -> Lines | Marks | Label:
    match shape:
        case Lines():
            return replace(shape, segments=shape.segments + shift)
        case Marks():
            return replace(shape, centres=shape.centres + shift)
        case Label():
            return replace(shape, position=shape.position + shift)
