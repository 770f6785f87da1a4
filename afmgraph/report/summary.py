"""A few lines of text about a prediction."""

from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

_MOLECULES_LISTED = 10


def summarise(graph: MoleculeGraph, scan: Scan) -> str:
    """The frame, the size of the graph, and its largest molecules."""
    heights, rows, columns = scan.df.shape
    frame = f"{columns * scan.pixel_size:.1f} × {rows * scan.pixel_size:.1f} Å"
    found = f"{_count(len(graph.elements), 'atom')} and {_count(len(graph.bonds), 'bond')}"
    lines = [f"{found} from {_count(heights, 'height')} of {frame} (model {graph.model})"]
    molecules = graph.molecules
    lines += [
        f"  {molecule.formula:<16} confidence {molecule.confidence:.2f}"
        for molecule in molecules[:_MOLECULES_LISTED]
    ]
    if len(molecules) > _MOLECULES_LISTED:
        lines.append(f"  and {len(molecules) - _MOLECULES_LISTED} more")
    return "\n".join(lines)


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
