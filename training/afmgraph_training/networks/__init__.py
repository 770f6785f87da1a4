"""The architectures. Each is a detector (the CNN) and a step network for each order."""

from collections.abc import Sequence

from afmgraph_training.networks.base import Networks

__all__ = ["Networks", "create_networks"]


def create_networks(architecture: str, orders: Sequence[str]) -> Networks:
    """Untrained networks of the `compact` or the `paper` architecture."""
    if architecture == "paper":
        from afmgraph_training.networks.paper import PaperNetworks

        return PaperNetworks(orders)
    from afmgraph_training.networks.compact import CompactNetworks

    return CompactNetworks(orders)
