"""A molecule's convex hull: its area and volume, the specific area and the density."""

from afmgraph.chemistry.molecules import split
from afmgraph.formats.molecules import Source
from afmgraph.formats.structure_files import MAX_ATOMS
from afmgraph.report.analysis import read_for_analysis
from afmgraph.shape.descriptors import Descriptors, describe_hull
from afmgraph.shape.result import Shape

__all__ = ["Descriptors", "Shape", "measure_shape"]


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
