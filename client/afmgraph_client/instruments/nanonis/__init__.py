"""A Nanonis controller, through its TCP programming interface."""

from afmgraph_client.instruments.nanonis.connection import Connection
from afmgraph_client.instruments.nanonis.driver import Nanonis

__all__ = ["Connection", "Nanonis"]
