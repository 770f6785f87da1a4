"""Small graphs whose scores can be worked out by hand."""

import numpy as np

from afmgraph.graph import MoleculeGraph


def graph(atoms, bonds=(), confidences=None, bond_confidences=None):
    """`atoms` is a list of (symbol, x, y, z)."""
    return MoleculeGraph(
        [atom[1:] for atom in atoms],
        [atom[0] for atom in atoms],
        np.ones(len(atoms)) if confidences is None else confidences,
        bonds,
        np.ones(len(bonds)) if bond_confidences is None else bond_confidences,
    )


def chain(symbols):
    """Atoms 1.4 Å apart along x, each bonded to the next."""
    atoms = [(symbol, 1 + 1.4 * place, 4, 0) for place, symbol in enumerate(symbols)]
    return graph(atoms, [(place, place + 1) for place in range(len(atoms) - 1)])
