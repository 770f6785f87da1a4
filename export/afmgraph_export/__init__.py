"""Checkpoint → ONNX bundle, checked against PyTorch before anything is written."""

from afmgraph_export.bundle import export_bundle

__all__ = ["export_bundle"]
