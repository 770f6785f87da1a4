"""Predictions from an afmgraph server."""

from afmgraph_client.client import Client

__all__ = ["Client"]
