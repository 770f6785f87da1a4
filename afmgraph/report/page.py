"""A report as one HTML file that needs no network."""

import re

from afmgraph.graph import MoleculeGraph
from afmgraph.report.viewer import render, viewer_html
from afmgraph.scan import Scan


def html_page(graph: MoleculeGraph, scan: Scan | None, source: str = "") -> str:
    """The viewer, with its script and styles. `source` names the scan's files."""
    return render("report.html", graph=graph, viewer=viewer_html(graph, scan, source))


def viewer_in(page: str) -> str | None:
    """The viewer of a report, to show in another page."""
    found = re.search(r"(?s)\n<afm-viewer .*</afm-viewer>", page)
    return found[0] if found else None
