"""Results as files, in the format of their suffix."""

import json
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path

from afmgraph.atomic import atomic_path
from afmgraph.formats.files import PathLike, check_output
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

_FIGURE_SUFFIXES = (".png", ".svg", ".pdf")
RESULT_SUFFIXES = (".json", ".xyz", ".sdf", ".smi", *_FIGURE_SUFFIXES, ".html")


def write_results(paths: Iterable[PathLike], graph: MoleculeGraph, scan: Scan | None) -> None:
    """Write a graph in the format of each path's suffix. None appears until all are complete."""
    with ExitStack() as pending:
        for path in map(Path, paths):
            check_output(path, RESULT_SUFFIXES)
            temporary, suffix = pending.enter_context(atomic_path(path)), path.suffix.lower()
            if suffix in _FIGURE_SUFFIXES:
                from afmgraph.report.figure import save_figure

                save_figure(temporary, graph, scan)
            else:
                temporary.write_text(_text(suffix, graph, scan), encoding="utf-8")


def json_text(graph: MoleculeGraph) -> str:
    """The result as JSON."""
    result = graph.to_dict()
    evidence = result.pop("evidence", None)
    text = json.dumps(result, indent=2, allow_nan=False)
    if evidence:  # on one line, since only programs read it
        text = f'{text[:-2]},\n  "evidence": {json.dumps(evidence, separators=(",", ":"))}\n}}'
    return text + "\n"


def _text(suffix: str, graph: MoleculeGraph, scan: Scan | None) -> str:
    if suffix == ".json":
        return json_text(graph)
    if suffix == ".html":
        from afmgraph.report.page import html_page

        return html_page(graph, scan)
    from afmgraph.formats.chemical_files import sdf_text, smiles_text, xyz_text

    return {".xyz": xyz_text, ".sdf": sdf_text, ".smi": smiles_text}[suffix](graph)
