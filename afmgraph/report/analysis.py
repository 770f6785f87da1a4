"""What `shape` and `compare` share: their input, and results that save as JSON or as a picture."""

import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from afmgraph.atomic import atomic_path
from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, check_output, naming
from afmgraph.formats.molecules import Source, read_molecule
from afmgraph.formats.structure_files import check_finite
from afmgraph.graph import MoleculeGraph

if TYPE_CHECKING:
    from matplotlib.figure import Figure

SUFFIXES = (".json", ".png", ".svg", ".pdf")


class Analysis(ABC):
    """A result about molecules. `str` gives its summary."""

    warnings: tuple[str, ...]

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def figure(self) -> "Figure": ...

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def save(self, path: PathLike) -> None:
        """Write .json, or the picture as .png, .svg or .pdf."""
        check_output(Path(path), SUFFIXES)
        with atomic_path(path) as temporary:
            if temporary.suffix.lower() == ".json":
                temporary.write_text(self.to_json() + "\n", encoding="utf-8")
            else:
                from afmgraph.report.plot import save

                save(self.figure(), temporary)


def read_for_analysis(source: Source, max_atoms: int) -> MoleculeGraph:
    """`read_molecule` in true Å, with the checks that a graph made in Python has not had."""
    graph = read_molecule(source)
    with naming("The graph" if isinstance(source, MoleculeGraph) else source):
        if len(graph.elements) > max_atoms:
            raise InputError(
                f"It has {len(graph.elements):,} atoms, and the limit is {max_atoms:,}. "
                "Cut out the part that matters."
            )
        check_finite(graph.positions)
    return graph.calibrated()


def rounded(values: np.ndarray | float | None, decimals: int = 4) -> Any:
    """The values rounded for JSON, without negative zeros."""
    return None if values is None else (np.round(values, decimals) + 0.0).tolist()
