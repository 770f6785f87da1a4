"""The HTML that the web page and the notebook share. Styles are inline: notebooks drop others."""

from afmgraph.graph import Molecule, MoleculeGraph
from afmgraph.report.formula import formula_drawing, subscripted
from afmgraph.report.marks import keys
from afmgraph.report.shapes import Box
from afmgraph.report.svg import escape, svg_drawing, svg_element

_CELL = 'style="padding:.4em 1em .4em 0;text-align:left;vertical-align:middle;background:#fff"'
_KEY = 'width="24" height="24" style="vertical-align:middle;display:inline"'


def headline(graph: MoleculeGraph) -> str:
    """The size of the graph, its model and its match."""
    inferred = int(graph.inferred.sum())
    parts = [f"Atoms seen: {len(graph.elements) - inferred}"]
    parts += [f"hydrogens inferred: {inferred}"] if inferred else []
    parts += [f"model: {graph.model}"] if graph.model else []
    parts += [f"match: {graph.match.score:.2f}"] if graph.match else []
    return escape(" · ".join(parts))


def warning_list(graph: MoleculeGraph) -> str:
    items = "".join(f"<li>{escape(warning)}</li>" for warning in graph.warnings)
    style = "padding:.6em 1em .6em 2em;background:#fff4d6;overflow-wrap:anywhere"
    return f'<ul aria-label="Warnings" style="{style}">{items}</ul>' if items else ""


def legend(graph: MoleculeGraph, gaps: bool = False) -> str:
    view = Box(-0.6, -0.6, 1.2, 1.2)
    entries = [
        '<span style="white-space:nowrap;margin-right:.6em">'
        f"{svg_element(svg_drawing(key), view, 'Key', _KEY)} {escape(text)}</span>"
        for row in keys(graph, gaps)
        for text, key in row.items()
    ]
    return f"<p>{' '.join(entries)}</p>"


def molecule_table(graph: MoleculeGraph, molecules: list[Molecule], limit: int) -> str:
    """A row for each of the `limit` largest molecules."""
    if not molecules:
        return "<p>No atoms were found.</p>"
    rows = [_row("th", ["#", "Structure", "Formula", "SMILES", "Confidence"])]
    rows += [
        _row("td", [str(number), *_cells(graph, molecule)])
        for number, molecule in enumerate(molecules[:limit], 1)
    ]
    rest = f"<p>… and {len(molecules) - limit} more.</p>" if len(molecules) > limit else ""
    return f'<table style="border-collapse:collapse;color:inherit">{"".join(rows)}</table>{rest}'


def _cells(graph: MoleculeGraph, molecule: Molecule) -> list[str]:
    drawing, bounds = formula_drawing(graph, molecule)
    scale = min(bounds.scale_to_fit(Box(0, 0, 260, 200)), 17)  # pixels
    size = f'width="{scale * bounds.width:.0f}" height="{scale * bounds.height:.0f}"'
    kind = "Structural formula" if molecule.smiles else "Skeleton"
    if molecule.smiles:
        smiles = _code(molecule.smiles)
    else:
        smiles = escape(f"None: {molecule.problem}" if molecule.problem else "None")
    for other in molecule.alternatives:
        smiles += f"<br>or {_code(other.smiles)} (odds {other.odds:.2f})"
    return [
        svg_element(svg_drawing(drawing), bounds, f"{kind} of {molecule.formula}", size),
        subscripted(molecule.formula),
        smiles,
        f"{molecule.confidence:.2f}",
    ]


def _code(smiles: str) -> str:
    return f'<code style="word-break:break-all">{escape(smiles)}</code>'


def _row(tag: str, cells: list[str]) -> str:
    content = "".join(f"<{tag} {_CELL}>{cell}</{tag}>" for cell in cells)
    return f'<tr style="border-bottom:1px solid #d5dae0">{content}</tr>'
