"""A report as one HTML file that needs no network."""

import json
from importlib import resources
from string import Template

import numpy as np
from PIL import Image

from afmgraph.graph import Match, Molecule, MoleculeGraph
from afmgraph.report import images, sections
from afmgraph.report.formula import subscripted
from afmgraph.report.marks import BACKDROP, DOUBTFUL_BELOW, graph_drawing, lettered
from afmgraph.report.shapes import Box, bar_length
from afmgraph.report.summary import fitted_tip
from afmgraph.report.svg import svg_drawing, svg_element, svg_picture
from afmgraph.scan import Scan

_MOLECULES_LISTED = 100


def html_page(graph: MoleculeGraph, scan: Scan | None) -> str:
    """The images under a height slider, the graph over them, and the molecules."""
    headline = sections.headline(graph)
    graph, scan = images.to_scale(graph, scan)
    frame, molecules = images.frame(graph, scan), graph.molecules
    series = images.height_series(scan, images.MAX_HEIGHTS) if scan is not None else {}
    pictures = "".join(svg_picture(picture, frame) for picture in series.values())
    drawing = svg_drawing(graph_drawing(graph, graph.positions[:, :2], frame.width))
    layers = f'{pictures}<g id="graph">{drawing}</g><circle id="cursor" r="0"/>'
    comparison = ""
    if scan is not None and graph.match is not None:
        comparison = _comparison(graph.match, series[0], images.simulation(graph, scan), frame)
    recorded = len(np.unique(scan.heights)) if scan is not None else 0
    bar = bar_length(frame.width)
    data = {
        "heights": [images.image_label(scan, height) for height in series] if scan else [],
        "bar": None if scan and scan.size_assumed else bar,
        "doubtfulBelow": DOUBTFUL_BELOW,
        **_atoms_and_bonds(graph, molecules),
    }
    return Template(_asset("page.html")).substitute(
        title=sections.verdict(graph) or _title(molecules),
        headline=headline,
        warnings=sections.warning_list(graph),
        view=svg_element(layers, frame, "The graph over the scan", 'id="view"'),
        aspect=f"{frame.width / frame.height:.4f}",
        backdrop=BACKDROP,
        bar=f"{100 * bar / frame.width:.2f}",
        omitted=f"{len(series)} of {recorded} heights" if len(series) < recorded else "",
        legend=sections.legend(graph, images.have_gaps(series.values())),
        comparison=comparison,
        molecules=sections.molecule_table(graph, molecules, _MOLECULES_LISTED),
        data=json.dumps(data, separators=(",", ":")),  # holds none of the user's text
        style=_asset("page.css"),
        script=_asset("page.js"),
    )


def _asset(name: str) -> str:
    return resources.files("afmgraph.report").joinpath(name).read_text(encoding="utf-8")


def _title(molecules: list[Molecule]) -> str:
    if len(molecules) > 3:
        return f"{len(molecules)} molecules and fragments"
    return " + ".join(subscripted(molecule.formula) for molecule in molecules)


def _comparison(match: Match, measured: Image.Image, simulated: Image.Image, frame: Box) -> str:
    figures = "".join(
        f"<figure>{svg_element(svg_picture(picture, frame), frame, name, '')}"
        f"<figcaption>{name}</figcaption></figure>"
        for name, picture in (("Measured, closest", measured), ("Simulated", simulated))
    )
    return f'<h2>Simulation</h2><p>{fitted_tip(match)}</p><div id="match">{figures}</div>'


def _atoms_and_bonds(graph: MoleculeGraph, molecules: list[Molecule]) -> dict[str, object]:
    """In columns, which keep a sheet's page small."""
    owners = np.zeros(len(graph.elements), int)
    for number, molecule in enumerate(molecules, 1):
        owners[list(molecule.atoms)] = number
    placed = graph.placement.to_instrument(graph.positions) if graph.placement else None
    return {
        "elements": list(map(lettered, graph.elements)),
        "groups": graph.groups,
        "positions": graph.positions.round(2).tolist(),
        "instrument": None if placed is None else placed.round(2).tolist(),
        "confidences": graph.confidences.round(4).tolist(),
        "inferred": graph.inferred.astype(int).tolist(),
        "guessed": graph.guessed.astype(int).tolist(),
        "charges": graph.charges.tolist(),
        "molecules": owners.tolist(),
        "bonds": graph.bonds.tolist(),
        "orders": graph.bond_orders.tolist(),
        "bondConfidences": graph.bond_confidences.round(4).tolist(),
    }
