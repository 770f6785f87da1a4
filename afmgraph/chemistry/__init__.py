"""The decoder: from evidence and knowledge to molecules with bond orders, hydrogens and SMILES."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from afmgraph.chemistry.foreign import interpret

__all__ = ["interpret"]


def __getattr__(name: str) -> Any:
    """Reading a result needs this package's `molecules`, but not its solver."""
    if name != "interpret":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from afmgraph.chemistry.foreign import interpret

    return interpret
