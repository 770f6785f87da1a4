"""A few lines of text about a prediction."""

from collections import Counter

from afmgraph.graph import Molecule, MoleculeGraph
from afmgraph.scan import Scan

_MOLECULES_LISTED = 10


def summarise(graph: MoleculeGraph, scan: Scan) -> str:
    """The frame, the size of the graph, and its largest molecules."""
    heights, rows, columns = scan.df.shape
    frame = f"{columns * scan.pixel_size:.1f} × {rows * scan.pixel_size:.1f} Å"
    seen = graph.seen()
    found = f"{_count(len(seen.elements), 'atom')} and {_count(len(seen.bonds), 'bond')}"
    lines = [f"{found} from {_count(heights, 'height')} of {frame} (model {graph.model})"]
    molecules = graph.molecules
    for molecule in molecules[:_MOLECULES_LISTED]:
        lines.append(_line(molecule, graph))
        lines += [f"    or {each.smiles}  (odds {each.odds:.2f})" for each in molecule.alternatives]
    if len(molecules) > _MOLECULES_LISTED:
        lines.append(f"  and {len(molecules) - _MOLECULES_LISTED} more")
    if graph.match:
        lines.append(f"Match with a simulation: {graph.match.score:.2f}")
    return "\n".join(lines)


def _line(molecule: Molecule, graph: MoleculeGraph) -> str:
    name = molecule.smiles or ": ".join(filter(None, ["no SMILES", molecule.problem]))
    guesses = Counter(graph.elements[atom] for atom in molecule.atoms if graph.guessed[atom])
    notes = []
    if guesses:
        listed = ", ".join(f"{count} {symbol}" for symbol, count in sorted(guesses.items()))
        notes.append(f"{listed} guessed")
    if inferred := graph.inferred[list(molecule.atoms)].sum():
        notes.append(f"{inferred} H inferred")
    line = f"  {molecule.formula:<16} confidence {molecule.confidence:.2f}  {name}"
    return f"{line}  ({'; '.join(notes)})" if notes else line


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
