"""A molecule's alternatives and candidates, each posed like it, and where it differs from it."""

from typing import NamedTuple

from rdkit import Chem, Geometry
from rdkit.Chem import rdDepictor, rdFMCS

from afmgraph.formats.chemical_files import from_rdkit
from afmgraph.graph import Molecule, MoleculeGraph

_MOST_MATCHES = 200  # symmetric ways to lay one skeleton on the other
_LONGEST_SEARCH = 1  # s; it then gives the largest common part so far


class PosedAlternative(NamedTuple):
    graph: MoleculeGraph  # of the alternative alone
    differences: set[int]  # its atoms that differ from the molecule's
    disputed: set[int]  # the same places, as atoms of the molecule's graph


def posed_alternative(
    graph: MoleculeGraph, molecule: Molecule, smiles: str
) -> PosedAlternative | None:
    """`smiles` laid out over the molecule, with their differences. None if it is invalid."""
    if (other := Chem.MolFromSmiles(smiles)) is None:
        return None
    Chem.Kekulize(other, clearAromaticFlags=True)
    heavy = [atom for atom in molecule.atoms if graph.elements[atom] != "H"]
    ours, theirs = _Skeleton.of_graph(graph, heavy), _Skeleton.of_molecule(other)
    pairs = min(_overlays(ours, theirs), key=lambda pairs: len(_differing(ours, theirs, pairs)))
    differing = _differing(ours, theirs, pairs)

    places = graph.calibrated().positions[heavy, :2]
    rdDepictor.Compute2DCoords(
        other, coordMap={b: Geometry.Point2D(*places[a]) for a, b in pairs.items()}
    )
    return PosedAlternative(
        from_rdkit([Chem.AddHs(other, addCoords=True)]),
        {pairs[a] for a in differing} | set(range(len(theirs.labels))) - set(pairs.values()),
        {heavy[a] for a in differing | set(range(len(heavy))) - set(pairs)},
    )


class _Skeleton(NamedTuple):
    """Heavy atoms and their bonds. Orders are left out, so that resonance forms are alike."""

    labels: list[tuple[str, int]]  # each atom's element and hydrogens
    neighbours: list[set[int]]

    @staticmethod
    def of_graph(graph: MoleculeGraph, heavy: list[int]) -> "_Skeleton":
        places = {atom: place for place, atom in enumerate(heavy)}
        around = [graph.bonds[(graph.bonds == a).any(axis=1)].sum(axis=1) - a for a in heavy]
        neighbours = [{places[b] for b in each.tolist() if b in places} for each in around]
        hydrogens = (len(each) - len(own) for each, own in zip(around, neighbours, strict=True))
        return _Skeleton([(graph.elements[atom], next(hydrogens)) for atom in heavy], neighbours)

    @staticmethod
    def of_molecule(molecule: Chem.Mol) -> "_Skeleton":
        atoms = list(molecule.GetAtoms())
        return _Skeleton(
            [(atom.GetSymbol(), atom.GetTotalNumHs()) for atom in atoms],
            [{other.GetIdx() for other in atom.GetNeighbors()} for atom in atoms],
        )

    def bare(self) -> Chem.Mol:
        """The skeleton as an RDKit molecule of carbons and single bonds."""
        molecule = Chem.RWMol()
        for atom, around in enumerate(self.neighbours):
            molecule.AddAtom(Chem.Atom(6))
            for other in (other for other in around if other < atom):
                molecule.AddBond(other, atom, Chem.BondType.SINGLE)
        Chem.FastFindRings(molecule)
        return molecule.GetMol()


def _overlays(ours: _Skeleton, theirs: _Skeleton) -> list[dict[int, int]]:
    """The mappings of the maximum common substructure, from our atoms to theirs."""
    one, other = ours.bare(), theirs.bare()
    common = min(one, other, key=Chem.Mol.GetNumBonds)
    if not (one.HasSubstructMatch(common) and other.HasSubstructMatch(common)):
        common = rdFMCS.FindMCS([one, other], timeout=_LONGEST_SEARCH).queryMol
    if common is None:
        return [{}]
    here = one.GetSubstructMatches(common, maxMatches=_MOST_MATCHES // 10)
    there = other.GetSubstructMatches(common, uniquify=False, maxMatches=_MOST_MATCHES)
    return [dict(zip(a, b, strict=True)) for a in here for b in there]


def _differing(ours: _Skeleton, theirs: _Skeleton, pairs: dict[int, int]) -> set[int]:
    return {
        a
        for a, b in pairs.items()
        if ours.labels[a] != theirs.labels[b]
        or {pairs.get(other, -1) for other in ours.neighbours[a]} != theirs.neighbours[b]
    }
