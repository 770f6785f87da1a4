"""From constant-height AFM images to the molecule's graph.

scan = afmgraph.read_scan("scan.npz")
graph = afmgraph.load_model().predict(scan)
graph.save("molecule.xyz")
"""

from typing import TYPE_CHECKING, Any

from afmgraph.errors import AfmgraphError, InputError
from afmgraph.formats import read_scan, write_scan
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

if TYPE_CHECKING:
    from afmgraph.reconstruct.model import Model, load_model

__all__ = [
    "AfmgraphError",
    "InputError",
    "Model",
    "MoleculeGraph",
    "Scan",
    "load_model",
    "read_scan",
    "write_scan",
]


def __getattr__(name: str) -> Any:
    # Clients and training machines import this package but never need ONNX Runtime.
    if name in ("Model", "load_model"):
        from afmgraph.reconstruct import model

        return getattr(model, name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
