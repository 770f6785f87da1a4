"""Checkpoint → ONNX bundle → TensorRT engines, each checked before anything is written."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from afmgraph_export.bundle import export_bundle

__all__ = ["export_bundle"]


def __getattr__(name: str) -> Any:
    # A server builds its engines from a bundle, and has no PyTorch.
    if name == "export_bundle":
        from afmgraph_export.bundle import export_bundle

        return export_bundle
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
