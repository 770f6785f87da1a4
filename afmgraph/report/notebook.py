"""How a result shows itself in a notebook: without scripts, so it survives an untrusted one."""

from afmgraph.graph import MoleculeGraph
from afmgraph.report import sections
from afmgraph.report.marks import BACKDROP, graph_drawing, graph_view
from afmgraph.report.shapes import INK, Box
from afmgraph.report.svg import svg_drawing, svg_element

_MOLECULES_LISTED = 10
_ATOMS_DRAWN = 3000  # a notebook keeps every output in its file


def graph_html(graph: MoleculeGraph) -> str:
    """The graph from above, its molecules and its warnings, as an HTML fragment."""
    parts = [sections.headline(graph), sections.warning_list(graph)]
    graph = graph.to_scale()
    if len(graph.elements) > _ATOMS_DRAWN:
        parts.append('<p>Too large to draw here. Use <code>save("report.html")</code>.</p>')
    else:
        if graph.elements:
            parts += [_from_above(graph), sections.legend(graph)]
        parts.append(sections.molecule_table(graph, graph.molecules, _MOLECULES_LISTED))
    # Its own colours keep the drawings readable in a dark theme.
    style = f"background:#fff;color:{INK};font-family:sans-serif;padding:.2em 1em 1em"
    return f'<div style="{style}">{"".join(parts)}</div>'


def _from_above(graph: MoleculeGraph) -> str:
    view = graph_view(graph)
    drawing = svg_drawing(graph_drawing(graph, graph.positions[:, :2], view.width))
    width = view.width * min(view.scale_to_fit(Box(0, 0, 640, 480)), 28)  # pixels
    style = f'style="width:{width:.0f}px;max-width:100%;background:{BACKDROP}"'
    return svg_element(drawing, view, "The graph from above", style)
