"""Molecules as on-surface synthesis has them: its precursors, products and radicals."""

import numpy as np
from rdkit import Chem

from afmgraph_training.library import aromatics
from afmgraph_training.library.skeletons import assemble, double_bonds, fused_rings, pick

# Each table maps a choice to its weight. A group or linker is attached by its first atom.
_GROUPS = {
    "Br": 9.0, "I": 3.5, "Cl": 3.0, "C#N": 3.5, "C#C": 2.0, "C": 2.0, "O": 1.5, "N": 1.2,
    "C(=O)O": 1.2, "C=O": 0.6, "F": 0.8, "C#CBr": 0.3, "[N+](=O)[O-]": 0.3, "S": 0.2, "C=C": 0.2,
}  # fmt: skip
_RINGS = {
    "c1ccccc1": 18.0, "c1ccncc1": 3.0, "c1ccsc1": 1.5, "c1cncnc1": 0.4, "c1cnccn1": 0.4,
    "c1ncncn1": 0.4, "c1ccoc1": 0.3, "c1cc[nH]c1": 0.3, "c1cnc[nH]1": 0.2, "c1ccc2ccccc2c1": 1.5,
}  # fmt: skip
_LINKERS = {"": 9.0, "C#C": 2.5, "C#CC#C": 1.0, "C#CC#CC#C": 0.3, "C=C": 0.6, "N=N": 0.3}
_BENZENOID = {6: 0.9, 5: 0.075, 7: 0.017, 4: 0.008}
_BRIDGES = {"C=O": 4.0, "S": 3.0, "N": 2.5, "O": 2.0, "C": 2.5, "B": 1.5}
# Small heterocycles that are deposited as they are: nucleobases, azoles, boroxine and borazine.
_HETEROCYCLES = (
    "O=c1cc[nH]c(=O)[nH]1", "Nc1ncnc2[nH]cnc12", "Nc1nc2[nH]cnc2c(=O)[nH]1", "O=c1cccc[nH]1",
    "c1ncc2[nH]cnc2n1", "c1ccc2[nH]ccc2c1", "c1ccc2[nH]nnc2c1", "c1ccc2scnc2c1", "c1ccc2nsnc2c1",
    "c1ccc2ocnc2c1", "Nc1ncncn1", "Nc1ccnc(N)n1", "c1ccc(cc1)B1OBOB1", "c1ccc(cc1)B1NBNBN1",
    "c1ccc2NBC=Cc2c1", "c1cc2sccc2s1", "N#CC(C#N)=C1C=CC(C=C1)=C(C#N)C#N", "S1C=CSC1=C1SC=CS1",
)  # fmt: skip
_SIGMA_SITE = Chem.MolFromSmarts("[c;H1]")


def nanographene(rng: np.random.Generator) -> Chem.Mol:
    """Fused carbon rings, mostly of six atoms."""
    core = aromatics.fused(rng, int(rng.integers(2, 12)), 0, 0, _BENZENOID)
    return _substituted(rng, core, {0: 5, 1: 4, 2: 1})


def small_precursor(rng: np.random.Generator) -> Chem.Mol:
    """One to four rings with the groups through which they will be coupled."""
    if rng.random() < 0.4:
        core = Chem.MolFromSmiles(pick(rng, _RINGS))
    else:
        core = aromatics.fused(rng, int(rng.integers(2, 5)), 0, 0, _BENZENOID)
    return _substituted(rng, core, {1: 5, 2: 3, 3: 1})


def doped(rng: np.random.Generator) -> Chem.Mol:
    """Fused rings with pyridine nitrogens, or bridged by a heteroatom, C=O or CH2."""
    nitrogens = pick(rng, {0: 5, 1: 2.5, 2: 2, 3: 0.7, 4: 0.5})
    bridges = pick(rng, {0: 8 if nitrogens else 0, 1: 3, 2: 2})
    rings = int(rng.integers(2, 7))
    core = aromatics.fused(rng, rings, nitrogens, bridges, {6: 0.82, 5: 0.18}, {"N": 1}, _BRIDGES)
    return _substituted(rng, core, {0: 7, 1: 3})


def oligomer(rng: np.random.Generator) -> Chem.Mol:
    """Rings in a chain or a star."""
    first = Chem.MolFromSmiles(pick(rng, _RINGS))
    return _substituted(
        rng, aromatics.link(rng, first, pick(rng, _LINKERS), _RINGS), {0: 3, 1: 4, 2: 3}
    )


def dye(rng: np.random.Generator) -> Chem.Mol:
    """A quinone, imide, anhydride or small heterocycle."""
    if rng.random() < 0.35:
        core = Chem.MolFromSmiles(rng.choice(_HETEROCYCLES))
    else:
        core = aromatics.carbonyl_core(rng)
    return _substituted(rng, core, {0: 3, 1: 4, 2: 1})


def macrocycle(rng: np.random.Generator) -> Chem.Mol:
    """A free-base porphyrin or phthalocyanine. Scenes give most of them a metal."""
    return _substituted(rng, Chem.MolFromSmiles(pick(rng, aromatics.MACROCYCLES)), {0: 1, 1: 2})


def radical(rng: np.random.Generator) -> Chem.Mol:
    """An aryl radical, or a benzenoid that has no Kekulé structure."""
    if rng.random() < 0.45:
        molecule = pick(rng, {small_precursor: 2, nanographene: 1, oligomer: 1})(rng)
        for (site,) in rng.permutation(molecule.GetSubstructMatches(_SIGMA_SITE))[:1].tolist():
            _unpair(molecule.GetAtomWithIdx(site), hydrogens=0)
        return molecule
    edges = fused_rings(rng, int(rng.integers(3, 10)), {6: 0.95, 5: 0.05})
    double, degrees = double_bonds(edges), np.bincount(np.ravel(edges))
    unpaired = set(range(len(degrees))).difference(*double)
    # The matching is greedy, so an even number left over may be its fault.
    if len(unpaired) != 1:
        return radical(rng)
    molecule = assemble(["C"] * len(degrees), edges, double)
    for atom in unpaired:
        _unpair(molecule.GetAtomWithIdx(atom), hydrogens=3 - int(degrees[atom]))
    Chem.SanitizeMol(molecule)
    return _substituted(rng, molecule, {0: 4, 1: 1})


def sp_carbon(rng: np.random.Generator) -> Chem.Mol:
    """A cyclocarbon, or a polyyne with or without end groups."""
    chain = "C#C" * int(rng.integers(2, 7))
    if rng.random() < 0.3:
        return Chem.MolFromSmiles(f"C1#C{chain}{'C#C' * int(rng.integers(1, 7))}C#C1")
    ends = {"": 1.0, "c1ccccc1": 3.0, "Br": 0.5, "I": 0.5, "C#N": 0.5, "c1ccc(Br)cc1": 1.0}
    first, last = Chem.MolFromSmiles(f"{chain}{pick(rng, ends)}"), pick(rng, ends)
    return aromatics.attach(first, 0, last) if last else first


def _substituted(rng: np.random.Generator, core: Chem.Mol, counts: dict[int, float]) -> Chem.Mol:
    return aromatics.substitute(rng, core, _GROUPS, pick(rng, counts), symmetric=0.5)


def _unpair(atom: Chem.Atom, hydrogens: int) -> None:
    atom.SetNoImplicit(True)
    atom.SetNumExplicitHs(hydrogens)
    atom.SetNumRadicalElectrons(1)
    atom.UpdatePropertyCache()
