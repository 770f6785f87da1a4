"""The result of a comparison, as text and as JSON."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from afmgraph.compare.changes import Change
from afmgraph.compare.layers import Slicing
from afmgraph.compare.overlay import Overlay
from afmgraph.graph import MoleculeGraph
from afmgraph.knowledge import hill_formula
from afmgraph.report.analysis import Analysis, rounded

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_LISTED = 40


@dataclass(frozen=True, eq=False)
class Comparison(Analysis):
    """What changed between two structures."""

    changes: tuple[Change, ...]  # those that were measured
    doubtful: tuple[Change, ...]  # those that rest on an inference, a guess or an unsure call
    mirror_image: bool  # the structures differ, but one matches the other's reflection
    tolerance: float  # Å that the threshold of five pixels stands for
    rmsd: float | None  # Å, of the atoms that stayed in place
    warnings: tuple[str, ...]
    pairs: np.ndarray = field(repr=False)  # (k, 2): the index of an atom before, and after
    before: MoleculeGraph = field(repr=False)  # as it was read
    after: MoleculeGraph = field(repr=False)
    view: Overlay = field(repr=False)  # both, aligned
    slicing: Slicing = field(repr=False)

    @property
    def changed(self) -> bool:
        """Whether any change was measured."""
        return bool(self.changes)

    def to_dict(self) -> dict[str, Any]:
        """The form that docs/results.md describes."""
        return {
            "format_version": FORMAT_VERSION,
            "formulas": [hill_formula(graph.elements) for graph in (self.before, self.after)],
            "changed": self.changed,
            "changes": list(map(self._entry, self.changes)),
            "doubtful": list(map(self._entry, self.doubtful)),
            "mirror_image": self.mirror_image,
            "tolerance": self.tolerance,
            "rmsd": rounded(self.rmsd),
            "alignment": {
                "matrix": rounded(self.view.motion.linear, 6),
                "shift": rounded(self.view.motion.shift),
            },
            "pairs": self.pairs.tolist(),
            "warnings": list(self.warnings),
        }

    def __str__(self) -> str:
        return _describe(self)

    def figure(self) -> "Figure":
        """The layers before and after, with the changes marked."""
        from afmgraph.compare.picture import draw_layers

        return draw_layers(_headline(self), self.view, self.slicing, self.doubtful + self.changes)

    def _entry(self, change: Change) -> dict[str, Any]:
        return {
            "kind": change.kind,
            "before": _atoms(self.before, change.before),
            "after": _atoms(self.after, change.after),
            "distance": rounded(change.distance),
            "doubt": change.doubt,
        }


def _atoms(graph: MoleculeGraph, atoms: tuple[int, ...]) -> list[dict[str, Any]]:
    return [
        {"index": atom, "element": graph.elements[atom], "position": rounded(graph.positions[atom])}
        for atom in atoms
    ]


def _describe(comparison: Comparison) -> str:
    """The verdict, then a line for each change. Atoms are counted from 1."""
    lines = [_headline(comparison), *_lines(comparison, comparison.changes)]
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


def _headline(comparison: Comparison) -> str:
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
