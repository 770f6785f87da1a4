"""Reading scans and structures, and writing results. One module for each type of file."""

from pathlib import Path

from afmgraph.formats.files import PathLike
from afmgraph.formats.npz import read_npz, write_scan
from afmgraph.scan import Scan

__all__ = ["read_scan", "write_scan"]


def read_scan(paths: PathLike) -> Scan:
    """Read a scan file."""
    return read_npz(Path(paths))
