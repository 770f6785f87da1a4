"""Predictions from an afmgraph server."""

from afmgraph_client.async_client import AsyncClient
from afmgraph_client.client import Client
from afmgraph_client.request import Request

__all__ = ["AsyncClient", "Client", "Request"]
