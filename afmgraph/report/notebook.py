"""How scans and results show themselves in a notebook."""

from dataclasses import dataclass

from afmgraph.graph import MoleculeGraph
from afmgraph.report import images
from afmgraph.report.viewer import render, viewer_html
from afmgraph.scan import Scan

# A notebook keeps every output in its file.
_MOLECULES_LISTED, _HEIGHTS_SHOWN, _ATOMS_DRAWN = 10, 10, 3000


@dataclass(frozen=True)
class View:
    """As the last value of a cell, it shows the graph over its scan."""

    graph: MoleculeGraph
    scan: Scan

    def _repr_html_(self) -> str:
        return notebook_html(self.graph, self.scan)


def notebook_html(graph: MoleculeGraph | None, scan: Scan | None) -> str:
    """The viewer, with its script and styles, as an HTML fragment."""
    if graph is not None and len(graph.elements) > _ATOMS_DRAWN:
        return '<p>Too large to draw here. Use <code>save("report.html")</code>.</p>'
    series = images.height_series(scan, _HEIGHTS_SHOWN) if scan is not None else {}
    viewer = viewer_html(graph, scan, molecules=_MOLECULES_LISTED, series=series)
    return render("embedded.html", viewer=viewer)
