"""Labels that a mirror changes: R or S, and which enantiomer leaves a chiral column first."""

import csv
import gzip
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdDistGeom

from afmgraph.formats.files import decoding, naming
from afmgraph.properties.inputs import ELEMENTS, network_inputs
from afmgraph.properties.manifest import Target
from afmgraph_training.library.store import split_of
from afmgraph_training.properties.store import Example, PropertySet

# Chiralpak AD, AD-H and AD-3 are one selector on three grain sizes, and the commonest in the data.
_COLUMNS = ("AD", "ADH", "AD3")
_MOST_ATOMS = 50


def rs_set(qm9: PropertySet) -> PropertySet:
    """The molecules of QM9 that have one stereocentre."""
    tags = qm9.atoms[:, -1].astype(int)
    centres, signs = (np.add.reduceat(each, qm9.atom_starts[:-1]) for each in (abs(tags), tags))
    examples = (
        example
        for index in np.flatnonzero(centres == 1)
        for example in _with_mirror_image(qm9.inputs(index), signs[index], qm9.splits[index])
    )
    target = _logit("rs", "R rather than S", "CIP rules")
    return PropertySet.gather(examples, "QM9's molecules with one stereocentre", "given", [target])


def hplc_set(folder: Path) -> PropertySet:
    """Pairs of enantiomers from the CMRT data, each in one ETKDG conformer."""
    path, pairs = folder / "cmrt.csv.gz", defaultdict(list)
    with naming(path), decoding("the CMRT table"), gzip.open(path, "rt", encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["Column"] in _COLUMNS:
                pairs[row["index"]].append((float(row["RT"]), row["SMILES"]))
    with rdBase.BlockLogs():
        examples = [each for pair in pairs.values() for each in _elution(sorted(pair))]
    target = _logit("first", "Elutes before its mirror image", "measured")
    return PropertySet.gather(examples, "CMRT, on Chiralpak AD", "given", [target])


def _elution(pair: list[tuple[float, str]]) -> Iterator[Example]:
    """The examples for the retention times and SMILES of two separated enantiomers, or none."""
    if len(pair) != 2 or not 0 < pair[0][0] < pair[1][0]:
        return
    first, second = (Chem.MolFromSmiles(smiles) for _, smiles in pair)
    if not first or not second or len(Chem.GetMolFrags(first)) > 1:
        return
    for atom in second.GetAtoms():
        atom.InvertChirality()
    if Chem.MolToSmiles(first) != Chem.MolToSmiles(second) or len({s for _, s in pair}) == 1:
        return
    molecule = Chem.AddHs(first)
    known = all(atom.GetSymbol() in ELEMENTS for atom in molecule.GetAtoms())
    if not known or molecule.GetNumAtoms() > _MOST_ATOMS:
        return
    if rdDistGeom.EmbedMolecule(molecule, maxAttempts=5, randomSeed=1) >= 0:
        split = split_of(Chem.MolToInchiKey(first).split("-")[0])
        yield from _with_mirror_image(network_inputs(molecule), 1, split)


def _with_mirror_image(inputs: dict[str, np.ndarray], label: int, split: str) -> Iterator[Example]:
    """The example and, if it is held out, its enantiomer: an achiral model then scores 50%."""
    yield Example(inputs, [label], split)
    if split != "train":  # CFFN's logit only changes sign, so it would learn nothing new
        atoms = inputs["atoms"].copy()
        atoms[:, -1] *= -1
        yield Example(inputs | {"atoms": atoms, "positions": -inputs["positions"]}, [-label], split)


def _logit(name: str, description: str, theory: str) -> Target:
    return Target(name=name, description=description, unit="logit", theory=theory, readout="handed")
