"""Predictions from an afmgraph server, and at the instrument."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from afmgraph_client.async_client import AsyncClient
    from afmgraph_client.client import Client
    from afmgraph_client.request import Request

__all__ = ["AsyncClient", "Client", "Request"]

_MODULES = {"AsyncClient": "async_client", "Client": "client", "Request": "request"}


def __getattr__(name: str) -> Any:
    # With a local model, watching and acquiring need no gRPC.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)
