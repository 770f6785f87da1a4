"""A result as a file to download, its simulation, and its labelled scan."""

import re
import tempfile
import threading
from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.files import make_folder
from afmgraph.formats.ownership import check_replaceable
from afmgraph.graph import MoleculeGraph
from afmgraph.report import images
from afmgraph.report.images import png_bytes
from afmgraph.report.labelled import write_labelled
from afmgraph.report.results import RELAXED, write_results
from afmgraph.workbench.entry import Entry
from afmgraph.workbench.gallery import label
from afmgraph.workbench.workspace import StaleError, Workspace

FIGURES = {".pdf": "PDF", ".svg": "SVG", ".png": "PNG", ".html": "Web page"}
STRUCTURES = {".smi": "SMILES", ".sdf": "SDF", RELAXED: "Relaxed XYZ", ".json": "JSON"}

# Neither Matplotlib's settings nor Numba's default threading layer may be shared by threads.
_drawing = threading.Lock()


def exported(
    workspace: Workspace, entry: Entry, suffix: str, molecule: int | None
) -> tuple[str, bytes]:
    """A file's name and content, as `-o` writes it. `molecule` picks one, counted from 1."""
    from afmgraph.verify import verify

    graph, name, scan = _graph(entry), _stem(entry), None
    if molecule is not None:
        if not 0 < molecule <= len(graph.molecules):
            raise InputError(f"There is no molecule {molecule}.")
        atoms = graph.molecules[molecule - 1].atoms
        graph = graph.subgraph(np.isin(np.arange(len(graph.elements)), atoms))
        name += f"-{molecule}"
    with _drawing, tempfile.TemporaryDirectory() as folder:
        if suffix in FIGURES:
            scan = entry.scan(workspace.channel)
            graph = verify(graph, scan) if graph.molecules else graph
        path = Path(folder, name + suffix)
        try:
            write_results([path], graph, scan, label(workspace, entry.series))
        except InputError as error:
            raise InputError(str(error).removeprefix(f"{path}: ")) from error
        return path.name, path.read_bytes()


def simulation(workspace: Workspace, entry: Entry) -> bytes:
    """The simulated image as a PNG. A request that a newer correction has overtaken is dropped."""
    with _drawing:
        if workspace.loaded(entry.series) is not entry:
            raise StaleError("The result has changed.")
        return png_bytes(images.simulation(_graph(entry), entry.scan(workspace.channel)))


def save_labelled(workspace: Workspace, entry: Entry) -> Path:
    """Save the scan with its result as labels, over any earlier such file, and return the path."""
    path = workspace.out_dir / "labelled" / f"{_stem(entry)}-{entry.series.id[:6]}.npz"
    make_folder(path.parent)
    check_replaceable(path)
    write_labelled(path, _graph(entry), entry.scan(workspace.channel))
    return path


def _graph(entry: Entry) -> MoleculeGraph:
    if entry.graph is None:
        raise InputError("This scan has no result yet.")
    return entry.graph


def _stem(entry: Entry) -> str:
    return re.sub(r"[^\w.+-]", "_", entry.series.files[0].path.stem[:100])
