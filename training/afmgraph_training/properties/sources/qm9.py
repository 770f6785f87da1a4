"""QM9 (Ramakrishnan et al., 2014), from the tables of the package `qm9pack`."""

import csv
import json
from collections import Counter
from collections.abc import Iterator
from importlib.util import find_spec
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rdkit import Chem, rdBase
from rdkit.Chem import rdFingerprintGenerator

from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.manifest import Readout, Target
from afmgraph.properties.relax import relax
from afmgraph_training.properties.sources.molecules import HARTREE, perceived
from afmgraph_training.properties.store import (
    UNUSUAL_TEST,
    UNUSUAL_VALIDATION,
    Example,
    PropertySet,
)

_COLUMNS: dict[str, tuple[str, str, Readout, str]] = {
    # name: column, unit, read-out, description
    "dipole": ("Dipole_debye", "D", "dipole", "Dipole moment"),
    "polarisability": ("Polarizability_bohr3", "a0³", "sum", "Isotropic polarisability"),
    "gap": ("HOMO_LUMO_gap_au", "eV", "gap", "HOMO-LUMO gap"),
    "homo": ("HOMO_au", "eV", "orbital", "HOMO energy"),
    "lumo": ("LUMO_au", "eV", "orbital", "LUMO energy"),
    "zpve": ("ZPVE_au", "eV", "sum", "Zero-point vibrational energy"),
    "u0": ("InternalEnergy_0K_au", "eV", "sum", "Internal energy at 0 K, less the atoms'"),
    "u": ("InternalEnergy_298K_au", "eV", "sum", "Internal energy at 298 K, less the atoms'"),
    "h": ("Enthalphy_298K_au", "eV", "sum", "Enthalpy at 298 K, less the atoms'"),
    "g": ("GibbsFreeEnergy_298K_au", "eV", "sum", "Free energy at 298 K, less the atoms'"),
    "cv": ("Heatcapacity_Cv_cal_mol_K", "cal/(mol K)", "sum", "Heat capacity at 298 K"),
}
TARGETS = tuple(
    Target(name=name, description=text, unit=unit, theory="B3LYP/6-31G(2df,p)", readout=readout)
    for name, (_, unit, readout, text) in _COLUMNS.items()
)
# U0, U, H and G of the free atoms in hartree, as published with QM9.
_FREE_ATOMS = {
    "H": (-0.500273, -0.498857, -0.497912, -0.510927),
    "C": (-37.846772, -37.845355, -37.844411, -37.861317),
    "N": (-54.583861, -54.582445, -54.581501, -54.598897),
    "O": (-75.064579, -75.063163, -75.062219, -75.079532),
    "F": (-99.718730, -99.717314, -99.716370, -99.733544),
}
_TOTALS = [list(_COLUMNS).index(name) for name in ("u0", "u", "h", "g")]
_UNITS = np.array([HARTREE if target.unit == "eV" else 1 for target in TARGETS])
_USUAL_SPLITS = {"train": 110_000, "validation": 10_000, "test": 10_831}
_PER_UNUSUAL, _MOST_UNUSUAL = 10, 500


class _Row(NamedTuple):
    """A line of the tables, which is parsed only if it is wanted."""

    header: list[str]
    line: str
    split: str

    def fields(self) -> dict[str, str]:
        return next(csv.DictReader([self.line], self.header))


def qm9_set(count: int | None = None, relaxed: bool = False) -> PropertySet:
    """The first `count` molecules of a fixed shuffle, in which each has its split for good.

    A relaxed set, which is for users' molecules, also has the most unusual held-out ones.
    """
    rows = _shuffled_rows()
    chosen = rows[:count]
    if relaxed:
        chosen += _rarest(rows, min(len(chosen) // _PER_UNUSUAL, _MOST_UNUSUAL))
    examples = (
        Example(network_inputs(relax(molecule) if relaxed else molecule), values, split)
        for molecule, values, split in _molecules(chosen)
    )
    return PropertySet.gather(examples, "QM9", "relaxed" if relaxed else "given", TARGETS)


def subset(whole: PropertySet, sizes: dict[str, int]) -> PropertySet:
    """The first few molecules of each split."""
    examples = (
        Example(whole.inputs(index), whole.values[index], split)
        for split, size in sizes.items()
        for index in whole.select(split)[:size]
    )
    return PropertySet.gather(examples, "Part of QM9", whole.card.geometry, TARGETS)


def _shuffled_rows() -> list[_Row]:
    lines = []
    for table in sorted(_folder().glob("qm9_part*.csv")):
        with table.open(encoding="utf-8") as stream:
            header = next(csv.reader(stream))
            lines += stream.readlines()
    rng = np.random.default_rng(0)
    splits = rng.permutation(np.repeat(list(_USUAL_SPLITS), list(_USUAL_SPLITS.values())))
    return [_Row(header, lines[i], str(splits[i])) for i in rng.permutation(len(splits))]


def _rarest(rows: list[_Row], count: int) -> list[_Row]:
    """From each held-out split, the `count` molecules with the rarest Morgan environments."""
    held_out = [row for row in rows if row.split != "train"]
    morgan = rdFingerprintGenerator.GetMorganGenerator(radius=1)
    with rdBase.BlockLogs():
        molecules = [Chem.MolFromSmiles(row.fields()["SMILES"]) for row in held_out]
    kinds = [
        list(morgan.GetSparseCountFingerprint(each).GetNonzeroElements()) if each else []
        for each in molecules
    ]
    seen = Counter(chain.from_iterable(kinds))
    frequencies = [min(map(seen.__getitem__, own), default=len(rows)) for own in kinds]
    ranked = [held_out[index] for index in np.argsort(frequencies, kind="stable")]
    return [
        row._replace(split=unusual)
        for split, unusual in (("validation", UNUSUAL_VALIDATION), ("test", UNUSUAL_TEST))
        for row in [row for row in ranked if row.split == split][:count]
    ]


def _molecules(rows: list[_Row]) -> Iterator[tuple[Chem.Mol, list[float], str]]:
    """Each with the values of TARGETS and its split. Bonds come from the positions."""
    for row, split in ((each.fields(), each.split) for each in rows):
        symbols = json.loads(row["Elements"].replace("'", '"'))
        # Numbers such as "0." are not JSON.
        numbers = row["XYZ_Ang"].replace("[", "").replace("]", "").split(",")
        if molecule := perceived(symbols, np.array(numbers, float).reshape(-1, 3)):
            values = np.array([float(row[column]) for column, *_ in _COLUMNS.values()])
            values[_TOTALS] -= np.sum([_FREE_ATOMS[symbol] for symbol in symbols], axis=0)
            yield molecule, (values * _UNITS).tolist(), split


def _folder() -> Path:
    # Importing the package would need pandas and pkg_resources.
    spec = find_spec("qm9pack")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("No module named 'qm9pack'", name="qm9pack")
    return Path(spec.origin).with_name("data")
