"""From constant-height AFM images to the molecule's graph.

scan = afmgraph.read_scan("scan.npz")
graph = afmgraph.load_model().predict(scan)
graph.save("molecule.xyz")
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from afmgraph.errors import AfmgraphError, InputError
from afmgraph.formats import read_scan, write_scan
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan

if TYPE_CHECKING:
    from afmgraph.compare import compare_molecules
    from afmgraph.properties.predict import predict_properties
    from afmgraph.reconstruct.model import Model, load_model
    from afmgraph.shape import measure_shape

__all__ = [
    "AfmgraphError",
    "InputError",
    "Model",
    "MoleculeGraph",
    "Scan",
    "compare_molecules",
    "load_model",
    "measure_shape",
    "predict_properties",
    "read_scan",
    "write_scan",
]


class _Lazy:
    """Names by their modules, each imported when it is first used.

    Clients and training machines import this package but never need ONNX Runtime or RDKit.
    """

    def __init__(self, names: dict[str, str]) -> None:
        self._modules = {name: module for module, own in names.items() for name in own.split()}

    def __getattr__(self, name: str) -> Any:
        if name in self._modules:
            return getattr(import_module(f"afmgraph.{self._modules[name]}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__getattr__ = _Lazy(
    {
        "compare": "compare_molecules",
        "properties.predict": "predict_properties",
        "reconstruct.model": "Model load_model",
        "shape": "measure_shape",
    }
).__getattr__

MoleculeGraph.conveniences = Scan.conveniences = _Lazy(
    {
        "chemistry.edits": "with_alternative with_atom with_bond with_element with_knowledge "
        "without_atom",
        "chemistry.molecules": "find_molecules to_rdkit",
        "formats.result_json": "from_dict read_result to_dict",
        "report.results": "write_results",
        "report.notebook": "notebook_html",
    }
)
