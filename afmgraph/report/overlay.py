"""A picture of a graph over the scan that it came from."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine
from matplotlib.lines import Line2D

from afmgraph.elements import COVALENT_RADII, ELEMENTS
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

# After Jmol's colours, with a darker carbon that stands out from a bright molecule.
COLOURS = {
    "H": "#ffffff",
    "C": "#484c54",
    "Si": "#f0c8a0",
    "N": "#3060f8",
    "P": "#ff8000",
    "O": "#f02020",
    "S": "#f5dc28",
    "F": "#a0e8d0",
    "Cl": "#30c830",
    "Br": "#a6401e",
    "I": "#9420b4",
}
DOUBTFUL_BELOW = 0.7  # confidence
_OUTLINE, _DOUBTFUL, _BOND = "#15171a", "#ff3fd0", "#ffd98a"
_PANEL_INCHES = 4.6  # the longer side


def draw_graph(graph: MoleculeGraph, scan: Scan | None = None) -> Figure:
    """The closest image, alone and under the graph. Without a scan, only the graph."""
    low, high = _frame(graph, scan)
    width, height = high - low
    inches_per_angstrom = _PANEL_INCHES / max(width, height)
    panels = 1 if scan is None else 2
    rows, columns = (panels, 1) if width > 1.5 * height else (1, panels)
    size = (
        max(columns * width * inches_per_angstrom + 1.1, 5.5),
        rows * (height * inches_per_angstrom + 0.4) + 1.1,
    )
    figure = Figure(
        figsize=size, dpi=150, layout=ConstrainedLayoutEngine(w_pad=0.12, h_pad=0.06, compress=True)
    )
    all_axes = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes in all_axes:
        if scan is not None:
            _draw_image(axes, scan.closest_image, (low[0], high[0], low[1], high[1]))
        axes.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]), xlabel="x (Å)", ylabel="y (Å)")
        axes.set(aspect="equal", facecolor="#c8d2dc")
        axes.locator_params(nbins=8, steps=(1, 2, 5, 10))
        axes.label_outer()
    if scan is not None:
        all_axes[0].set_title("Closest image", fontsize="medium")
    all_axes[-1].set_title(_title(graph), fontsize="medium")
    _draw_bonds(all_axes[-1], graph, points_per_angstrom=72 * inches_per_angstrom)
    _draw_atoms(all_axes[-1], graph, points_per_angstrom=72 * inches_per_angstrom)
    if keys := _legend_keys(graph):
        figure.legend(
            handles=keys,
            loc="outside lower center",
            ncols=min(len(keys), 6),
            frameon=False,
            handletextpad=0.1,
            columnspacing=1.0,
        )
    return figure


def _frame(graph: MoleculeGraph, scan: Scan | None) -> tuple[np.ndarray, np.ndarray]:
    """The lower left and upper right corners, (x, y) in Å."""
    if scan is not None:
        low = np.full(2, -scan.pixel_size / 2)
        return low, low + scan.pixel_size * np.array(scan.df.shape[:0:-1])
    points = graph.positions[:, :2] if graph.elements else np.zeros((1, 2))
    return points.min(axis=0) - 2, points.max(axis=0) + 2


def _title(graph: MoleculeGraph) -> str:
    formulas = [molecule.formula for molecule in graph.molecules]
    if len(formulas) > 3:
        return f"{len(graph.elements)} atoms in {len(formulas)} parts"
    return " + ".join(formulas).translate(str.maketrans("0123456789", "₀₁₂₃₄₅₆₇₈₉")) or "No atoms"


def _draw_image(axes: Axes, image: np.ndarray, extent: tuple[float, float, float, float]) -> None:
    darkest, brightest = np.nanpercentile(image, (0.05, 99.95))  # spikes do not set the scale
    axes.imshow(
        image,
        cmap="gray",
        vmin=darkest,
        vmax=brightest,
        origin="lower",
        extent=extent,
        interpolation="bilinear",
        interpolation_stage="data",  # a quarter of the work of interpolating colours
    )


def _draw_bonds(axes: Axes, graph: MoleculeGraph, points_per_angstrom: float) -> None:
    segments = list(graph.positions[graph.bonds, :2])
    colours = np.where(graph.bond_confidences < DOUBTFUL_BELOW, _DOUBTFUL, _BOND).tolist()
    for colour, width in ((_OUTLINE, 0.2), (colours, 0.12)):  # Å
        lines = LineCollection(segments, colors=colour, linewidths=width * points_per_angstrom)
        axes.add_collection(lines, autolim=False)


def _draw_atoms(axes: Axes, graph: MoleculeGraph, points_per_angstrom: float) -> None:
    upwards = np.argsort(graph.positions[:, 2], kind="stable")
    symbols = [graph.elements[index] for index in upwards]
    diameters = 0.25 + 0.55 * COVALENT_RADII[[ELEMENTS.index(symbol) for symbol in symbols]]
    doubtful = graph.confidences[upwards] < DOUBTFUL_BELOW
    discs = EllipseCollection(
        diameters,
        diameters,
        0,
        units="xy",
        offsets=graph.positions[upwards, :2],
        offset_transform=axes.transData,
        facecolors=[COLOURS[symbol] for symbol in symbols],
        edgecolors=np.where(doubtful, _DOUBTFUL, _OUTLINE).tolist(),
        linewidths=np.where(doubtful, 0.09, 0.04) * points_per_angstrom,
        zorder=3,
    )
    axes.add_collection(discs, autolim=False)


def _legend_keys(graph: MoleculeGraph) -> list[Line2D]:
    def key(label: str, face: str, edge: str) -> Line2D:
        return Line2D([], [], ls="", marker="o", ms=10, mfc=face, mec=edge, label=label)

    keys = [key(name, COLOURS[name], _OUTLINE) for name in ELEMENTS if name in graph.elements]
    if (np.concatenate([graph.confidences, graph.bond_confidences]) < DOUBTFUL_BELOW).any():
        keys.append(key(f"confidence < {DOUBTFUL_BELOW}", "none", _DOUBTFUL))
    return keys
