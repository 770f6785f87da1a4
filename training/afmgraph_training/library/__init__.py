"""The molecules that training and test scans are simulated from.

Reading a library needs NumPy alone; building one (`build`) needs RDKit and the `library` extra.
"""

from afmgraph_training.library.store import KINDS, SHIPPED_LIBRARY, SPLITS, Library, Molecule

__all__ = ["KINDS", "SHIPPED_LIBRARY", "SPLITS", "Library", "Molecule"]
