"""The HTML that the web page and the notebook share. Styles are inline: notebooks drop others."""

from afmgraph.chemistry.decode import NO_BONDS
from afmgraph.graph import Molecule, MoleculeGraph
from afmgraph.knowledge import Knowledge
from afmgraph.report.formula import formula_drawing, subscripted
from afmgraph.report.marks import keys
from afmgraph.report.shapes import Box
from afmgraph.report.summary import distortions
from afmgraph.report.svg import escape, svg_drawing, svg_element

_CELL = 'style="padding:.4em 1em .4em 0;text-align:left;vertical-align:middle;background:#fff"'
_CANDIDATES_LISTED = 10
_KEY = 'width="24" height="24" style="vertical-align:middle;display:inline"'


def verdict(graph: MoleculeGraph) -> str | None:
    """A title for a frame that shows no molecule."""
    if not graph.elements:
        return "No atoms found"
    if NO_BONDS in graph.warnings:
        return "No bonds resolved"
    return None if graph.molecules else "No molecule found"


def headline(graph: MoleculeGraph) -> str:
    """Paragraphs: the size of the graph and its model, what it was told, and its calibration."""
    inferred = int(graph.inferred.sum())
    strays = len(graph.elements) - sum(len(molecule.atoms) for molecule in graph.molecules)
    parts = [f"Atoms seen: {len(graph.elements) - inferred}"]
    parts += [f"stray atoms: {strays}"] if strays else []
    parts += [f"hydrogens inferred: {inferred}"] if inferred else []
    parts += [f"model: {graph.model}{', fast' * graph.fast}"] if graph.model else []
    lines = [" · ".join(parts)]
    if graph.knowledge:
        lines.append(f"Given: {' · '.join(_given(graph.knowledge))}")
    if graph.calibration and graph.molecules:
        found = ["size found from the image"] * graph.calibration.size_assumed
        found += distortions(graph.calibration)
        lines.append(f"Calibration: {', '.join(found) or 'within 1% of the stated size'}")
    return "".join(f"<p>{escape(line)}</p>" for line in lines)


def _given(knowledge: Knowledge) -> list[str]:
    facts = {
        "elements": ", ".join(knowledge.elements),
        "formula": subscripted(knowledge.formula),
        "candidates": len(knowledge.candidates),
        "pinned atoms": len(knowledge.atoms),
        "pinned bonds": len(knowledge.bonds),
    }
    return [f"{name} {value}" for name, value in facts.items() if value]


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
        return f"<p>No {'molecules' if graph.elements else 'atoms'} were found.</p>"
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
    smiles = "<br>".join([smiles, *_rivals(molecule)])
    return [
        svg_element(svg_drawing(drawing), bounds, f"{kind} of {molecule.formula}", size),
        subscripted(molecule.formula),
        smiles,
        f"{molecule.confidence:.2f}",
    ]


def _rivals(molecule: Molecule) -> list[str]:
    if not (candidates := molecule.candidates):
        return [f"or {_code(each.smiles)} (odds {each.odds:.2f})" for each in molecule.alternatives]
    listed, others = candidates[:_CANDIDATES_LISTED], candidates[_CANDIDATES_LISTED:]
    rows = [(each.probability, _code(each.smiles)) for each in listed]
    if others:
        rows.append((sum(each.probability for each in others), f"{len(others)} other candidates"))
    rows.append((max(1 - sum(each.probability for each in candidates), 0), "none of these"))
    return [f"{probability:.2f} {name}" for probability, name in rows]


def _code(smiles: str) -> str:
    return f'<code style="word-break:break-all">{escape(smiles)}</code>'


def _row(tag: str, cells: list[str]) -> str:
    content = "".join(f"<{tag} {_CELL}>{cell}</{tag}>" for cell in cells)
    return f'<tr style="border-bottom:1px solid #d5dae0">{content}</tr>'
