"""Where the atoms of a structural formula go: RDKit's 2D layout, turned like the image."""

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdDepictor

from afmgraph.chemistry.molecules import with_positions
from afmgraph.graph import MoleculeGraph

BOND_LENGTH = 1.5  # RDKit's
_MEASURED_BOND = 1.4  # Å
_LAID_OUT_UP_TO = 150  # atoms; RDKit's time grows much faster than their number
_LARGEST_RING = 8  # atoms; RDKit draws larger ones, such as a porphyrin's, as distorted circles
_CROWDED_BELOW = 1.0  # between two atoms of a formula
_UNLIKE_FROM = 0.6  # root mean square, between a formula and its pose


def as_measured(positions: np.ndarray) -> np.ndarray:
    """(n, 2): `positions` (n, 3) from above, at the scale of a formula."""
    return (positions - positions.mean(axis=0))[:, :2] * BOND_LENGTH / _MEASURED_BOND


def depict(graph: MoleculeGraph, atoms: np.ndarray, bonds: np.ndarray) -> np.ndarray:
    """(n, 2): regular rings and angles, near to the pose, for a molecule's `atoms` and `bonds`."""
    positions = graph.positions[atoms]
    measured = as_measured(positions)
    if not 1 < len(atoms) <= _LAID_OUT_UP_TO:
        return measured
    molecule = with_positions(graph, atoms.tolist(), bonds.tolist())
    for atom in molecule.GetAtoms():
        atom.SetNoImplicit(False)  # without its hydrogens, a chain would be drawn straight
    molecule.UpdatePropertyCache(strict=False)
    Chem.SetHybridization(molecule)
    Chem.AssignStereochemistryFrom3D(molecule)
    # Single bonds are turned to follow the pose, and double bonds keep their cis or trans.
    rdDepictor.GenerateDepictionMatching3DStructure(molecule, Chem.Mol(molecule), forceRDKit=True)
    regular = molecule.GetConformer().GetPositions()[:, :2]
    regular -= regular.mean(axis=0)
    # Mirroring is allowed: without wedges, it turns the molecule over and changes nothing else.
    left, _, right = np.linalg.svd(regular.T @ measured)
    regular = regular @ left @ right
    misfit = np.sqrt(((regular - measured) ** 2).sum(axis=1).mean())
    has_macrocycle = any(len(ring) > _LARGEST_RING for ring in Chem.GetSSSR(molecule))
    # Where RDKit fails, a molecule that hides none of its atoms is its own best drawing.
    gaps = np.linalg.norm(measured[:, None] - measured, axis=2)[np.triu_indices(len(atoms), 1)]
    if (has_macrocycle or misfit > _UNLIKE_FROM) and gaps.min() > _CROWDED_BELOW:
        return measured
    return regular
