"""The result of a comparison."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from afmgraph.compare.changes import Change
from afmgraph.compare.layers import Slicing
from afmgraph.compare.overlay import Overlay
from afmgraph.formats.analysis import Analysis, rounded
from afmgraph.graph import MoleculeGraph, hill_formula

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1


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
        """The form that docs/compare.md describes."""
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
        from afmgraph.compare.text import describe

        return describe(self)

    def figure(self) -> "Figure":
        """The layers before and after, with the changes marked."""
        from afmgraph.compare.picture import draw_layers

        return draw_layers(self)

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
