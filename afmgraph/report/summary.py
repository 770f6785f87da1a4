"""A few lines of text about a prediction."""

from collections import Counter

from afmgraph.calibration import Calibration
from afmgraph.graph import Match, Molecule, MoleculeGraph
from afmgraph.scan import Scan

_MOLECULES_LISTED, _CANDIDATES_LISTED = 10, 5


def summarise(graph: MoleculeGraph, scan: Scan) -> str:
    """The frame, the size of the graph, and its largest molecules."""
    heights, rows, columns = scan.df.shape
    size = scan.pixel_size
    if is_found := bool(scan.size_assumed and graph.calibration and graph.molecules):
        size *= graph.calibration.scale  # type: ignore[union-attr]
    frame = f"{'about ' * is_found}{columns * size:.1f} × {rows * size:.1f} Å"
    if scan.size_assumed and not is_found:
        frame = "unknown size"
    seen = graph.seen()
    found = f"{_count(len(seen.elements), 'atom')} and {_count(len(seen.bonds), 'bond')}"
    model = f"model {graph.model}{', fast' * graph.fast}"
    lines = [f"{found} from {_count(heights, 'height')} of {frame} ({model})"]
    molecules = graph.molecules
    for molecule in molecules[:_MOLECULES_LISTED]:
        lines.append(_line(molecule, graph))
        lines += _rivals(molecule)
    if len(molecules) > _MOLECULES_LISTED:
        lines.append(f"  and {len(molecules) - _MOLECULES_LISTED} more")
    if graph.calibration and (changes := distortions(graph.calibration)):
        lines.append(f"Calibration: {', '.join(changes)}")
    if graph.match:
        lines.append(fitted_tip(graph.match))
    return "\n".join(lines)


def fitted_tip(match: Match) -> str:
    return f"Fitted tip: height {match.height:.2f} Å, stiffness {match.stiffness:.2f} N/m"


def _rivals(molecule: Molecule) -> list[str]:
    if not molecule.candidates:
        return [f"    or {each.smiles}  (odds {each.odds:.2f})" for each in molecule.alternatives]
    rows = [(each.probability, each.smiles) for each in molecule.candidates[:_CANDIDATES_LISTED]]
    rows.append(
        (
            max(1 - sum(each.probability for each in molecule.candidates), 0),
            "none of the candidates",
        )
    )
    return [f"    {probability:.2f}  {name}" for probability, name in rows]


def distortions(calibration: Calibration) -> list[str]:
    """Those that were found and corrected."""
    changes = {
        "scale": 0 if calibration.size_assumed else calibration.scale - 1,
        "x against y": calibration.stretch**2 - 1,
        "shear": calibration.shear,
    }
    return [f"{name} {change:+.0%}" for name, change in changes.items() if abs(change) >= 0.01]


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
