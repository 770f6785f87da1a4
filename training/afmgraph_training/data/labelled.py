"""A scan together with the truth about it."""

from dataclasses import dataclass

import numpy as np

from afmgraph.scan import Scan


@dataclass(frozen=True, eq=False)
class LabelledScan:
    """The atoms include deep ones, and those outside the frame."""

    name: str
    kind: str  # a kind of the library, "mixed" or "empty"
    scan: Scan
    positions: np.ndarray  # (n, 3) Å; z = 0 is the highest atom of each molecule
    numbers: np.ndarray  # (n,) atomic numbers
    bonds: np.ndarray  # (m, 2) atom indices
