"""Every molecule of up to three heavy atoms: the library has none."""

from itertools import combinations_with_replacement, product

from rdkit import Chem, rdBase

from afmgraph.properties.inputs import ELEMENTS

_BONDS = "-", "=", "#"
# What plain valences do not give.
_OTHERS = (
    "[H][H] [C-]#[O+] [C-]#[S+] [C-]#[NH+] C[N+]#[C-] N#[N+][O-] [N-]=[N+]=O N=[N+]=[N-] "
    "C=[N+]=[N-] C#[N+][O-] O=[O+][O-] O=S=O N=S=O C=S=O"
)
_TRIPLETS = {"O=O", "O=S", "S=S"}


def small_molecules() -> list[str]:
    """Canonical SMILES, smallest first."""
    atoms = [symbol if symbol != "Si" else "[Si]" for symbol in ELEMENTS[1:]]
    ends = list(product(atoms, _BONDS))
    texts = [*atoms, *(f"{a}{bond}{b}" for a, bond in ends for b in atoms)]
    for centre, ((a, first), (b, second)) in product(atoms, combinations_with_replacement(ends, 2)):
        texts.append(f"{a}{first}{centre}{second}{b}")
        if second == "-" and first != "#" and centre == "C":
            texts.append(f"{a}1{first}{centre}{b}1")
    found = {*map(Chem.CanonSmiles, _OTHERS.split()), *filter(None, map(_saturated, texts))}
    return sorted(found - _TRIPLETS, key=lambda text: (heavy_atoms(text), text))


def heavy_atoms(smiles: str) -> int:
    return Chem.MolFromSmiles(smiles).GetNumHeavyAtoms()


def is_everyday(smiles: str) -> bool:
    """Whether users will ask for this very molecule, so that it is learnt and never held out."""
    atoms = list(Chem.MolFromSmiles(smiles).GetAtoms())
    is_organic = all(atom.GetSymbol() in ("C", "N", "O") for atom in atoms)
    return len(atoms) < 3 or is_organic or smiles in map(Chem.CanonSmiles, _OTHERS.split())


def _saturated(text: str) -> str | None:
    """With hydrogens up to each atom's lowest valence, or None if its bonds exceed that."""
    molecule, table = Chem.MolFromSmiles(text, sanitize=False), Chem.GetPeriodicTable()
    for atom in molecule.GetAtoms():
        used = round(sum(bond.GetBondTypeAsDouble() for bond in atom.GetBonds()))
        if (free := table.GetDefaultValence(atom.GetAtomicNum()) - used) < 0:
            return None
        atom.SetNumExplicitHs(free)
    with rdBase.BlockLogs():
        return Chem.CanonSmiles(Chem.MolToSmiles(molecule))
