"""Scoring a graph against a molecule that is known by its structure, but not by its positions."""

from collections import Counter
from typing import Any, NamedTuple

import numpy as np
from rdkit import Chem
from rdkit.Chem import rdRascalMCES

from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT
from afmgraph.graph import MoleculeGraph

_PATIENCE = 5  # s


class Agreement(NamedTuple):
    """Of two heavy-atom skeletons, whose atoms are compared by group."""

    exact: bool
    bonds: float  # the share of the true bonds that lie in the largest common connected subgraph


def agreement(predicted: Chem.Mol, true: Chem.Mol) -> Agreement:
    """If the search for the subgraph takes too long, the share is that of the best one found."""
    if same_skeleton(predicted, true):
        return Agreement(True, 1.0)
    predicted, true = _skeleton(predicted), _skeleton(true)
    options: Any = rdRascalMCES.RascalOptions()  # RDKit's stubs mistype its fields
    options.similarityThreshold = 0
    options.singleLargestFrag = True
    options.maxBondMatchPairs = 10_000
    options.timeout = _PATIENCE
    found = rdRascalMCES.FindMCES(predicted, true, options)
    return Agreement(False, len(found[0].bondMatches()) / true.GetNumBonds() if found else 0.0)


def same_skeleton(first: Chem.Mol, second: Chem.Mol) -> bool:
    """Whether the heavy atoms are joined alike, and agree in their groups."""
    return Chem.MolToSmiles(_skeleton(first)) == Chem.MolToSmiles(_skeleton(second))


def largest_part(graph: MoleculeGraph) -> MoleculeGraph:
    """The molecule that a summary lists first. Its neighbours may reach into the frame."""
    atoms = graph.molecules[0].atoms if graph.molecules else ()
    return graph.subgraph(np.isin(np.arange(len(graph.elements)), atoms))


def ring_sizes(graph: MoleculeGraph) -> Counter[int]:
    """How many rings of each size the smallest set of smallest rings has."""
    return Counter(map(len, Chem.GetSSSR(graph.to_rdkit())))


def _skeleton(molecule: Chem.Mol) -> Chem.Mol:
    """The heavy atoms, each as the first element of its group, joined by single bonds."""
    skeleton, places = Chem.RWMol(), {}
    for atom in molecule.GetAtoms():
        if group := GROUP_OF_ELEMENT[ELEMENTS.index(atom.GetSymbol())]:
            plain = Chem.Atom(ELEMENTS[GROUP_OF_ELEMENT.searchsorted(group)])
            plain.SetNoImplicit(True)
            places[atom.GetIdx()] = skeleton.AddAtom(plain)
    for bond in molecule.GetBonds():
        first, second = bond.GetBeginAtomIdx(), bond.GetEndAtomIdx()
        if first in places and second in places:
            skeleton.AddBond(places[first], places[second], Chem.BondType.SINGLE)
    skeleton.UpdatePropertyCache(strict=False)
    Chem.FastFindRings(skeleton)
    return skeleton.GetMol()
