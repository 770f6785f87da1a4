"""A molecule as the arrays that CFFN takes. Training reads the layout without RDKit."""

from typing import TYPE_CHECKING

import numpy as np

from afmgraph.errors import InputError

if TYPE_CHECKING:
    from rdkit import Chem

INPUTS = ("atoms", "bonds", "positions")

# The trained weights fix these columns, whatever elements the rest of afmgraph knows.
ELEMENTS = ("H", "C", "Si", "N", "P", "O", "S", "F", "Cl", "Br", "I")
GROUPS = ("H", "C/Si", "N/P", "O/S", "halogen")
_GROUP_OF_ELEMENT = np.array([0, 1, 1, 2, 2, 3, 3, 4, 4, 4, 4])
_HYBRIDISATIONS = ("SP", "SP2", "SP3", "SP3D", "SP3D2")
_RING_SIZES = (3, 4, 5, 6, 7)  # of the smallest ring; the last stands for all larger ones too
ATOM_FEATURES = (
    *ELEMENTS,
    *GROUPS,  # so that chlorine starts fine-tuning as what was learnt of fluorine
    *_HYBRIDISATIONS,
    *(f"ring of {size}" for size in _RING_SIZES),
    "aromatic",
    "formal charge",
    "R/S",  # 1, -1 or 0: the only feature that a mirror changes
)
BOND_TYPES = ("SINGLE", "DOUBLE", "TRIPLE", "AROMATIC")
BOND_FEATURES = (*BOND_TYPES, "conjugated", "in a ring")

_CIP_STEPS = 1_250_000  # RDKit's advice: about a second, which only symmetric cages need


def network_inputs(molecule: "Chem.Mol") -> dict[str, np.ndarray]:
    """The float32 inputs for a sanitised molecule with its hydrogens and one conformer.

    `atoms`: (n, ATOM_FEATURES). `bonds`: (n, n, BOND_FEATURES), zero between atoms that are not
    bonded. `positions`: (n, 3) Å, centred. A batch is padded with zeros.
    """
    atoms = [molecule.GetAtomWithIdx(index) for index in range(molecule.GetNumAtoms())]
    symbols = [atom.GetSymbol() for atom in atoms]
    if others := ", ".join(sorted(set(symbols) - set(ELEMENTS))):
        raise InputError(f"The network knows {', '.join(ELEMENTS)}, but not {others}.")
    elements = np.array([ELEMENTS.index(symbol) for symbol in symbols])
    rings = molecule.GetRingInfo()
    sizes = np.array([rings.MinAtomRingSize(index) for index in range(len(atoms))])
    columns = (
        elements[:, None] == np.arange(len(ELEMENTS)),
        _GROUP_OF_ELEMENT[elements, None] == np.arange(len(GROUPS)),
        np.array([[atom.GetHybridization().name] for atom in atoms]) == _HYBRIDISATIONS,
        sizes.clip(max=_RING_SIZES[-1])[:, None] == _RING_SIZES,
        [(atom.GetIsAromatic(), atom.GetFormalCharge()) for atom in atoms],
        _handedness(molecule),
    )
    positions = molecule.GetConformer().GetPositions()
    return {
        "atoms": np.column_stack(columns).astype(np.float32),
        "bonds": _bonds(molecule),
        "positions": (positions - positions.mean(axis=0)).astype(np.float32),
    }


def _bonds(molecule: "Chem.Mol") -> np.ndarray:
    count = molecule.GetNumAtoms()
    features = np.zeros((count, count, len(BOND_FEATURES)), np.float32)
    for bond in map(molecule.GetBondWithIdx, range(molecule.GetNumBonds())):
        kind = bond.GetBondType().name
        if kind not in BOND_TYPES:
            raise InputError(f"The network knows no {kind.lower()} bonds.")
        row = [*(kind == known for known in BOND_TYPES), bond.GetIsConjugated(), bond.IsInRing()]
        features[bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()] = row
    return features + features.swapaxes(0, 1)


def _handedness(molecule: "Chem.Mol") -> np.ndarray:
    """(n,): 1 for an R centre and -1 for an S centre, from the positions."""
    from rdkit import Chem
    from rdkit.Chem import rdCIPLabeler

    labelled = Chem.Mol(molecule)
    Chem.AssignStereochemistryFrom3D(labelled)
    signs = np.zeros(labelled.GetNumAtoms())
    try:
        rdCIPLabeler.AssignCIPLabels(labelled, maxRecursiveIterations=_CIP_STEPS)
    except RuntimeError:
        return signs
    for atom in map(labelled.GetAtomWithIdx, range(len(signs))):
        if atom.HasProp("_CIPCode"):
            signs[atom.GetIdx()] = {"R": 1, "S": -1}.get(atom.GetProp("_CIPCode"), 0)
    return signs
