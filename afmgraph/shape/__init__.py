"""A molecule's convex hull: its area and volume, the specific area and the density."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from afmgraph.chemistry.molecules import split
from afmgraph.formats.molecules import Source
from afmgraph.formats.structure_files import MAX_ATOMS
from afmgraph.graph import MoleculeGraph
from afmgraph.report.analysis import Analysis, read_for_analysis, rounded
from afmgraph.shape.hull import UNITS, Descriptors, describe_hull, table

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FORMAT_VERSION = 1
_LISTED = 10

__all__ = ["Descriptors", "Shape", "measure_shape"]


@dataclass(frozen=True, eq=False)
class Shape(Analysis):
    """The hulls of a structure."""

    molecules: tuple[Descriptors, ...]  # of each connected part, largest first
    # Of all atoms together. None for a scan of several parts, whose heights share no origin.
    whole: Descriptors | None
    warnings: tuple[str, ...]
    graph: MoleculeGraph = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The form that docs/shape.md describes."""
        return {
            "format_version": FORMAT_VERSION,
            "units": dict(UNITS),
            "whole": self.whole and _entry(self.whole),
            "molecules": list(map(_entry, self.molecules)),
            "warnings": list(self.warnings),
        }

    def titled(self) -> list[tuple[str, Descriptors]]:
        """Each hull once, under a heading."""
        hulls = [(f"{each.formula}, {each.form}", each) for each in self.molecules]
        if self.whole is None or len(hulls) == 1:
            return hulls
        title = f"{self.whole.formula}, {self.whole.form}: all {len(hulls)} parts together"
        return [(title, self.whole), *(hull for hull in hulls if len(hull[1].atoms) > 1)]

    def __str__(self) -> str:
        hulls, lines = self.titled(), []
        for title, hull in hulls[:_LISTED]:
            lines += [title, *(f"  {name:<15}{value}" for name, value in table(hull))]
            lines += [f"  {note}" for note in hull.notes]
        if len(hulls) > _LISTED:
            lines.append(f"and {len(hulls) - _LISTED} more, which --json lists")
        return (
            "\n".join(lines) or f"No {'molecule' if self.graph.elements else 'atoms'}, so no shape."
        )

    def figure(self) -> "Figure":
        """The largest hulls around their atoms, each from three sides."""
        from afmgraph.shape.picture import draw_hulls

        return draw_hulls(self.graph, self.titled())


def _entry(hull: Descriptors) -> dict[str, Any]:
    values = {name: rounded(getattr(hull, name)) for name in UNITS}
    labels = {"formula": hull.formula, "form": hull.form}
    return labels | values | {"notes": list(hull.notes), "atoms": list(hull.atoms)}


def measure_shape(source: Source) -> Shape:
    """The hull of each molecule in a result, an XYZ file or an SDF file, and of all together."""
    graph = read_for_analysis(source, MAX_ATOMS)
    parts = [(each.atoms, each.problem) for each in graph.molecules]
    if not graph.model:  # a scan's stray atoms are debris, but a file means all of its own
        parts += [
            (tuple(atoms), graph.problems[atoms[0]]) for atoms, _ in split(graph)[len(parts) :]
        ]
    molecules = tuple(describe_hull(graph, *part) for part in parts)
    whole = molecules[0] if len(molecules) == 1 else None
    if len(molecules) > 1 and not graph.model:
        problem = next(filter(None, graph.problems), None)
        whole = describe_hull(graph, tuple(range(len(graph.elements))), problem)
    return Shape(molecules, whole, graph.warnings, graph)
