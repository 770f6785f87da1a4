"""A bundle's networks as TensorRT engines. This needs no PyTorch."""

from typing import TYPE_CHECKING

from afmgraph.errors import ExportError

if TYPE_CHECKING:
    from afmgraph_export.engines.export import Toolkit


def open_tensorrt() -> "Toolkit":
    """TensorRT on the first GPU, with the plugin loaded, or an error that says what is missing."""
    try:
        from afmgraph_export.engines.runtime import TensorRT
    except ImportError as error:
        raise ExportError(
            f"Engines need the 'tensorrt' extra ({error}). "
            'In afmgraph\'s checkout, run: pip install ".[tensorrt]"'
        ) from error
    return TensorRT()
