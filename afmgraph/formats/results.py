"""Results as files: JSON, XYZ and a picture."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from afmgraph.atomic import atomic_path
from afmgraph.formats.files import PathLike, check_output
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

RESULT_SUFFIXES = (".json", ".xyz", ".png")


def write_results(paths: Iterable[PathLike], graph: MoleculeGraph, scan: Scan | None) -> None:
    """Write a graph in the format of each path's suffix. None appears until all are complete."""
    with ExitStack() as pending:
        for path in map(Path, paths):
            check_output(path, RESULT_SUFFIXES)
            temporary = pending.enter_context(atomic_path(path))
            match path.suffix.lower():
                case ".json":
                    temporary.write_text(json_text(graph), encoding="utf-8")
                case ".xyz":
                    temporary.write_text(_xyz_text(graph), encoding="utf-8")
                case ".png":
                    from afmgraph.report.overlay import draw_graph

                    draw_graph(graph, scan).savefig(temporary, format="png")


def json_text(graph: MoleculeGraph) -> str:
    """The result as JSON."""
    return json.dumps(graph.to_dict(), indent=2, allow_nan=False) + "\n"


def _xyz_text(graph: MoleculeGraph) -> str:
    # Four plain columns: ppafm would take a fifth for charges.
    atoms = [
        f"{symbol:<2} {x:10.4f} {y:10.4f} {z:10.4f}\n"
        for symbol, (x, y, z) in zip(graph.elements, graph.positions, strict=True)
    ]
    return f"{len(atoms)}\nafmgraph\n{''.join(atoms)}"
