"""Generated molecules of the families that AFM images most and PubChem's records hold least."""

import numpy as np
from rdkit import Chem

from afmgraph_training.library.skeletons import assemble, double_bonds, fused_rings, pick

# Each table maps a choice to its weight. A group or linker is attached by its first atom.
_HALOGENS = {"F": 2.0, "Cl": 2.0, "Br": 3.0, "I": 3.0}
_GROUPS = _HALOGENS | {
    "O": 1.5, "N": 1.2, "C#N": 1.2, "C#C": 1.0, "C": 1.0, "C=O": 0.7, "C(=O)O": 0.7, "S": 0.5,
    "C(=O)N": 0.3, "[N+](=O)[O-]": 0.5, "C=C": 0.3, "OC": 0.3, "C#CBr": 0.15, "C#CI": 0.15,
    "[SiH3]": 0.2, "P": 0.2,
}  # fmt: skip
_RINGS = {
    "c1ccccc1": 14.0, "c1ccncc1": 2.5, "c1cncnc1": 0.6, "c1cnccn1": 0.4, "c1ncncn1": 0.3,
    "c1ccsc1": 1.5, "c1ccoc1": 0.4, "c1cc[nH]c1": 0.4, "c1cscn1": 0.3, "c1ccpcc1": 0.4,
    "C1=CC=C[SiH2]1": 0.3, "c1ccc2ccccc2c1": 1.5, "c1ccc2cc3ccccc3cc2c1": 0.4,
}  # fmt: skip
_LINKERS = {"": 7.0, "C#C": 2.5, "C#CC#C": 0.6, "C=C": 0.8, "N=N": 0.4, "C=N": 0.4}
_CARBONYL_CORES = (
    "O=C1C=CC(=O)C=C1",
    "O=C1C=CC(=O)c2ccccc12",
    "O=C1c2ccccc2C(=O)c2ccccc12",
    "O=C1c2cc3ccccc3cc2C(=O)c2cc3ccccc3cc12",
    "O=C1C(=O)c2cccc3ccc4cccc1c4c23",
    "O=C1c2ccccc2{X}c2ccccc12",
    "O=C1{X}C(=O)c2ccccc12",
    "O=C1{X}C(=O)c2cccc3cccc1c23",
    "O=C1{X}C(=O)c2cc3C(=O){X}C(=O)c3cc12",
    "O=C1{X}C(=O)c2ccc3C(=O){X}C(=O)c4ccc1c2c34",
    "O=C1{X}C(=O)c2ccc3c4cccc5cccc(c6ccc1c2c36)c45",
    "O=C1{X}C(=O)c2ccc3c4ccc5C(=O){X}C(=O)c6ccc(c7ccc1c2c37)c4c56",
    "O=C1c2ccccc2{X}C1=C1{X}c2ccccc2C1=O",
)
MACROCYCLES = {
    "c1cc2cc3ccc(cc4ccc(cc5ccc(cc1n2)[nH]5)n4)[nH]3": 6.0,  # porphine
    "c1cc2nc3ccc(nc4ccc(nc5ccc(nc1n2)[nH]5)n4)[nH]3": 1.0,  # porphyrazine
    "c1ccc2c(c1)c1nc2nc2[nH]c(nc3nc(nc4[nH]c(n1)c1ccccc41)c1ccccc31)c1ccccc21": 2.5,
    "c1ccc2c(c1)c1cc3nc(cc4[nH]c(cc5nc(cc2[nH]1)c1ccccc51)c1ccccc41)c1ccccc31": 0.5,
}
_RING_SIZES = {6: 0.8, 5: 0.15, 7: 0.035, 4: 0.015}
# Rim atoms that take part in a double bond of the rings, and those that do not.
_UNSATURATED = {"N": 10.0, "P": 1.5, "Si": 1.0}
_SATURATED = {"N": 3.0, "O": 3.0, "S": 3.5, "C=O": 4.0, "C": 1.0, "Si": 1.0, "P": 0.5}

_FREE_SITE = Chem.MolFromSmarts("[#6;R;X3;H1]")
_OPEN_SITE = Chem.MolFromSmarts("[#6;R;X3;H1;!$(*~*-!@[!#1])]")


def fused_hydrocarbon(rng: np.random.Generator) -> Chem.Mol:
    """Two to ten fused carbon rings, half of the time with substituents."""
    core = fused(rng, int(rng.integers(2, 11)), unsaturated=0, saturated=0)
    return substitute(rng, core, _GROUPS, pick(rng, {0: 5, 1: 3, 2: 2}))


def fused_heterocycle(rng: np.random.Generator) -> Chem.Mol:
    """One to six fused rings with N, O, S, Si, P or carbonyl groups in them."""
    unsaturated = pick(rng, {0: 4, 1: 3, 2: 2, 3: 1})
    saturated = pick(rng, {0: 4 if unsaturated else 0, 1: 4, 2: 3})
    core = fused(rng, int(rng.integers(1, 7)), unsaturated, saturated)
    return substitute(rng, core, _GROUPS, pick(rng, {0: 5, 1: 3, 2: 2}))


def halogenated(rng: np.random.Generator) -> Chem.Mol:
    """One to four rings with several halogens."""
    if rng.random() < 0.4:
        core = Chem.MolFromSmiles(pick(rng, _RINGS))
    else:
        core = fused(rng, int(rng.integers(2, 5)), pick(rng, {0: 3, 1: 1}), saturated=0)
    return substitute(rng, core, _HALOGENS, int(rng.integers(1, 5)))


def carbonyl(rng: np.random.Generator) -> Chem.Mol:
    """A quinone, imide, anhydride or indigoid."""
    return substitute(rng, carbonyl_core(rng), _GROUPS, int(rng.integers(3)))


def carbonyl_core(rng: np.random.Generator) -> Chem.Mol:
    bridge = pick(rng, {"N": 4, "O": 4, "S": 1, "N(C)": 0.5})
    return _with_nitrogen(rng, Chem.MolFromSmiles(rng.choice(_CARBONYL_CORES).format(X=bridge)))


def macrocycle(rng: np.random.Generator) -> Chem.Mol:
    """A free-base porphyrin or phthalocyanine."""
    core = Chem.MolFromSmiles(pick(rng, MACROCYCLES))
    return substitute(rng, core, _GROUPS, int(rng.integers(3)))


def linked_rings(rng: np.random.Generator) -> Chem.Mol:
    """Rings joined directly or through ethynylene, vinylene, azo or imine bridges."""
    chain = link(rng, Chem.MolFromSmiles(pick(rng, _RINGS)), pick(rng, _LINKERS))
    return substitute(rng, chain, _GROUPS, int(rng.integers(3)))


def polyaryl(rng: np.random.Generator) -> Chem.Mol:
    """A polyphenyl, or a fused core with aryl groups; mostly with halogens."""
    if rng.random() < 0.75:
        core = Chem.MolFromSmiles(pick(rng, _RINGS))
    else:
        core = fused(rng, int(rng.integers(2, 5)), pick(rng, {0: 3, 1: 1}), int(rng.integers(2)))
    groups = _HALOGENS if rng.random() < 0.65 else _GROUPS
    return substitute(rng, link(rng, core, ""), groups, pick(rng, {0: 1, 1: 3, 2: 4, 3: 1}))


def fused(
    rng: np.random.Generator,
    rings: int,
    unsaturated: int,
    saturated: int,
    sizes: dict[int, float] = _RING_SIZES,
    unsaturated_atoms: dict[str, float] = _UNSATURATED,
    saturated_atoms: dict[str, float] = _SATURATED,
) -> Chem.Mol:
    """Fused rings with up to so many rim atoms from each of the two tables."""
    edges = fused_rings(rng, rings, sizes)
    degrees = np.bincount(np.ravel(edges))
    rim = rng.permutation(np.flatnonzero(degrees == 2)).tolist()
    double = double_bonds(edges, rim[:saturated])
    unpaired = set(range(len(degrees))).difference(*double)
    if len(unpaired) > saturated + bool(saturated or unsaturated):
        return fused(rng, rings, unsaturated, saturated, sizes, unsaturated_atoms, saturated_atoms)

    symbols = ["C"] * len(degrees)
    for atom in rim[saturated : saturated + unsaturated]:
        symbols[atom] = pick(rng, unsaturated_atoms)
    group = pick(rng, saturated_atoms)
    for atom in sorted(unpaired):
        if degrees[atom] == 3:
            symbols[atom] = "N"
        elif group == "C=O":
            symbols[atom] = "C"
            edges.append((atom, len(symbols)))
            double.add(edges[-1])
            symbols.append("O")
        else:
            symbols[atom] = group
        if rng.random() < 0.5:
            group = pick(rng, saturated_atoms)
    molecule = assemble(symbols, edges, double)
    Chem.SanitizeMol(molecule)
    return molecule


def link(
    rng: np.random.Generator, molecule: Chem.Mol, linker: str, rings: dict[str, float] = _RINGS
) -> Chem.Mol:
    """Add one to four rings, each to any ring that is already there."""
    for _ in range(pick(rng, {1: 3, 2: 5, 3: 2, 4: 0.7})):
        sites = _sites(rng, molecule)
        if not sites or molecule.GetNumAtoms() > 26:
            break
        ring = Chem.MolFromSmiles(pick(rng, rings))
        ring_smiles = Chem.MolToSmiles(ring, rootedAtAtom=int(rng.choice(_sites(rng, ring))))
        molecule = attach(molecule, int(rng.choice(sites)), linker + ring_smiles)
    return molecule


def substitute(
    rng: np.random.Generator,
    molecule: Chem.Mol,
    groups: dict[str, float],
    count: int,
    symmetric: float = 0.3,
) -> Chem.Mol:
    """Add `count` groups. Syntheses are often symmetric, so a group may fill all like sites."""
    for _ in range(count):
        sites = _sites(rng, molecule)
        if not sites:
            break
        site, group = int(rng.choice(sites)), pick(rng, groups)
        ranks = Chem.CanonicalRankAtoms(molecule, breakTies=False)
        alike = [other for other in sites if ranks[other] == ranks[site]]
        for atom in alike if rng.random() < symmetric else [site]:
            molecule = attach(molecule, atom, group)
    return molecule


def _with_nitrogen(rng: np.random.Generator, molecule: Chem.Mol) -> Chem.Mol:
    """Now and then, turn one CH into N."""
    if rng.random() < 0.25 and (sites := _sites(rng, molecule)):
        molecule.GetAtomWithIdx(int(rng.choice(sites))).SetAtomicNum(7)
        Chem.SanitizeMol(molecule)
    return molecule


def _sites(rng: np.random.Generator, molecule: Chem.Mol) -> list[int]:
    """Ring CH atoms; mostly without the crowded ones, which stand next to a substituent."""
    pattern = _OPEN_SITE if rng.random() < 0.7 else _FREE_SITE
    return [atom for (atom,) in molecule.GetSubstructMatches(pattern)]


def attach(molecule: Chem.Mol, site: int, group: str) -> Chem.Mol:
    joined = Chem.RWMol(Chem.CombineMols(molecule, Chem.MolFromSmiles("*" + group)))
    placeholder = molecule.GetNumAtoms()
    joined.AddBond(site, placeholder + 1, Chem.BondType.SINGLE)
    joined.RemoveAtom(placeholder)
    Chem.SanitizeMol(joined)
    return joined.GetMol()
