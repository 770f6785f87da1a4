"""Results as files, in the format of their suffix."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from afmgraph.atomic import atomic_path
from afmgraph.formats.files import PathLike, check_output, naming
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

_FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
RESULT_SUFFIXES = (".json", ".xyz", ".sdf", ".smi", *_FIGURE_SUFFIXES, ".html")
RELAXED = ".relaxed.xyz"


def write_results(
    paths: Iterable[PathLike], graph: MoleculeGraph, scan: Scan | None, source: str = ""
) -> None:
    """Write a graph in the format of each path's suffix. None appears until all are complete.

    `source` names the scan's files, for a report.
    """
    with ExitStack() as pending:
        for path in map(Path, paths):
            check_output(path, RESULT_SUFFIXES)
            temporary = pending.enter_context(atomic_path(path))
            if path.suffix.lower() in _FIGURE_SUFFIXES:
                from afmgraph.report.figure import save_figure

                save_figure(temporary, graph, scan)
            else:
                temporary.write_text(_text(path, graph, scan, source), encoding="utf-8")


def json_text(graph: MoleculeGraph) -> str:
    """The result as JSON."""
    result = graph.to_dict()
    evidence = result.pop("evidence", None)
    text = json.dumps(result, indent=2, allow_nan=False)
    if evidence:  # on one line, since only programs read it
        text = f'{text[:-2]},\n  "evidence": {json.dumps(evidence, separators=(",", ":"))}\n}}'
    return text + "\n"


def _text(path: Path, graph: MoleculeGraph, scan: Scan | None, source: str) -> str:
    suffix = path.suffix.lower()
    if suffix == ".json":
        return json_text(graph)
    if suffix == ".html":
        from afmgraph.report.viewer import html_page

        return html_page(graph, scan, source)
    # ppafm knows a structure only by the suffix .xyz, so the name has to tell the two apart.
    if f".{path.name.lower()}".endswith(RELAXED):
        from afmgraph.formats.relaxed import relaxed_xyz_text

        with naming(path):
            return relaxed_xyz_text(graph)
    from afmgraph.formats.chemical_files import sdf_text, smiles_text, xyz_text

    return {".xyz": xyz_text, ".sdf": sdf_text, ".smi": smiles_text}[suffix](graph)
