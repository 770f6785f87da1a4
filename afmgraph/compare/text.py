"""A comparison in a few lines."""

from afmgraph.compare.changes import Change
from afmgraph.compare.result import Comparison
from afmgraph.graph import MoleculeGraph, hill_formula

_LISTED = 40


def describe(comparison: Comparison) -> str:
    """The verdict, then a line for each change. Atoms are counted from 1."""
    lines = [headline(comparison), *_lines(comparison, comparison.changes)]
    if comparison.mirror_image:
        lines.append("The two are mirror images of each other.")
    if comparison.doubtful:
        lines += ["Differences that may not be real:", *_lines(comparison, comparison.doubtful)]
    if comparison.rmsd is not None:
        lines.append(
            f"Atoms within {comparison.tolerance:g} Å count as in place; "
            f"their RMSD is {comparison.rmsd:.2f} Å."
        )
    return "\n".join(lines)


def headline(comparison: Comparison) -> str:
    old, new = (
        hill_formula(graph.elements) or "no atoms"
        for graph in (comparison.before, comparison.after)
    )
    count = len(comparison.changes)
    nothing = "no measured change" if comparison.doubtful else "no change"
    return f"{old} to {new}: {f'{count} change' + 's' * (count > 1) if count else nothing}"


def _lines(comparison: Comparison, changes: tuple[Change, ...]) -> list[str]:
    lines = [
        f"  {change.kind:<15}{_subject(comparison, change)}"
        + (f"  ({change.doubt})" if change.doubt else "")
        for change in changes[:_LISTED]
    ]
    rest = len(changes) - _LISTED
    return [*lines, f"  and {rest} more, which --json lists"] if rest > 0 else lines


def _subject(comparison: Comparison, change: Change) -> str:
    before, after = comparison.before, comparison.after
    match change.kind:
        case "lost":
            return f"{_names(before, change.before)} {_place(before, change.before)} in A"
        case "added":
            return f"{_names(after, change.after)} {_place(after, change.after)} in B"
        case "bond broken":
            return f"{_names(before, change.before)} in A"
        case "bond made":
            return f"{_names(after, change.after)} in B"
        case "substituted":
            old = f"{_names(before, change.before)} {_place(before, change.before)} in A"
            return f"{old}, by {_names(after, change.after)} in B"
        case "moved":
            old = f"{_names(before, change.before)} {_place(before, change.before)} in A"
            return f"{old}, by {change.distance:.2f} Å"
    formula = hill_formula(before.elements[atom] for atom in change.before)
    how = "now lies on its other face" if change.distance is None else f"by {change.distance:.1f} Å"
    return f"{formula} {_place(before, change.before)} in A, {how}"


def _names(graph: MoleculeGraph, atoms: tuple[int, ...]) -> str:
    return "-".join(f"{graph.elements[atom]}{atom + 1}" for atom in atoms)


def _place(graph: MoleculeGraph, atoms: tuple[int, ...]) -> str:
    centre = graph.positions[list(atoms)].mean(axis=0)
    return f"at ({', '.join(f'{x:z.1f}' for x in centre)})"
