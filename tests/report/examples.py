"""Graphs and scans whose right picture is known."""

from dataclasses import replace

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from afmgraph import MoleculeGraph, Scan

EMPTY = MoleculeGraph(np.zeros((0, 3)), (), [], [], [])


def flat(smiles, centre=(8, 8), angle=0.0, mirrored=False):
    """A certain, flat molecule. Its heavy atoms come first, in the order of `smiles`."""
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    Chem.Kekulize(molecule, clearAromaticFlags=True)
    rdDepictor.Compute2DCoords(molecule)
    x, y, z = 0.93 * molecule.GetConformer().GetPositions().T
    places = (x + (-1j if mirrored else 1j) * y) * np.exp(1j * angle)
    places += complex(*centre) - places.mean()
    atoms, bonds = list(molecule.GetAtoms()), list(molecule.GetBonds())
    return MoleculeGraph(
        np.column_stack([places.real, places.imag, z]),
        [atom.GetSymbol() for atom in atoms],
        np.full(len(atoms), 0.95),
        [(bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()) for bond in bonds],
        np.full(len(bonds), 0.9),
        bond_orders=[int(bond.GetBondTypeAsDouble()) for bond in bonds],
        charges=[atom.GetFormalCharge() for atom in atoms],
    )


def marked():
    """Bromophenol with a guessed Br (0), a doubtful O (5) and C-O bond, and an inferred H on O."""
    graph = flat("Brc1ccc(O)cc1", centre=(9, 6), angle=0.5)
    atoms = np.arange(len(graph.elements))
    [hydroxyl] = graph.bonds[(graph.bonds[:, 0] == 5) & (graph.bonds[:, 1] > 7), 1]
    return replace(
        graph,
        confidences=np.where(atoms == 5, 0.4, 0.95),
        bond_confidences=np.where((graph.bonds == (4, 5)).all(axis=1), 0.5, 0.9),
        guessed=atoms == 0,
        inferred=atoms == hydroxyl,
    )


def joined(graphs):
    starts = np.cumsum([0, *(len(graph.elements) for graph in graphs)])[:-1]
    names = "positions", "elements", "confidences", "bond_confidences", "bond_orders", "charges"
    return MoleculeGraph(
        bonds=np.vstack([graph.bonds + start for graph, start in zip(graphs, starts, strict=True)]),
        **{name: np.concatenate([getattr(graph, name) for graph in graphs]) for name in names},
    )


def sheet(side):
    """Graphene that fills a square, without bond orders."""
    i, j = np.mgrid[: int(side / 1.23), : int(side / 2.13)].reshape(2, -1)
    points = np.column_stack([1.23 * i, 2.13 * j + 0.71 * ((i + j) % 2), np.zeros(len(i))])
    bonds = KDTree(points).query_pairs(1.5, output_type="ndarray")
    return MoleculeGraph(points, ["C"] * len(i), np.ones(len(i)), bonds, np.ones(len(bonds)))


def scan_of(graph, shape=(96, 128), pixel_size=0.125, heights=1):
    """A bright spot on each heavy atom, more blurred at each height, 0.1 Å apart."""
    spots = np.zeros(shape)
    heavy = graph.positions[np.array(graph.elements, str) != "H"]
    columns, rows = np.rint(heavy[:, :2] / pixel_size).astype(int).T
    spots[rows, columns] = 1
    widths = np.linspace(0.45, 0.7, heights) / pixel_size
    df = [gaussian_filter(spots, width) for width in widths]
    return Scan(np.array(df), pixel_size, 0.1 * np.arange(heights))
