"""A microscope to rehearse on. It speaks Nanonis's protocol on loopback, and can crash its tip."""

from afmgraph_client.instruments.simulated.controller import Controller, Server
from afmgraph_client.instruments.simulated.microscope import Microscope, Specimen

__all__ = ["Controller", "Microscope", "Server", "Specimen"]
