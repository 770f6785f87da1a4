"""Small molecules, networks and sets for the tests of CFFN."""

from functools import cache

import numpy as np
import torch
from rdkit import Chem
from rdkit.Chem import rdDistGeom

from afmgraph.properties.inputs import INPUTS, network_inputs
from afmgraph.properties.manifest import Card, Domain, Target
from afmgraph_training.networks.cffn import Cffn
from afmgraph_training.networks.cffn.settings import Settings
from afmgraph_training.properties.sources.molecules import place
from afmgraph_training.properties.store import Example, PropertySet

TINY = {"layers": 2, "width": 16, "channels": 6, "edge_channels": 4}


def target(name, readout):
    return Target(name=name, description=name, unit="eV", theory="a toy", readout=readout)


# The last one is the only one that a mirror changes.
TARGETS = (
    target("energy", "sum"),
    target("dipole", "dipole"),
    target("gap", "gap"),
    target("homo", "orbital"),
    target("lumo", "orbital"),
    target("hand", "handed"),
)


@cache
def _embedded(smiles):
    molecule = Chem.AddHs(Chem.MolFromSmiles(smiles))
    assert rdDistGeom.EmbedMolecule(molecule, randomSeed=1) == 0
    return molecule


def molecule(smiles, change=lambda positions: positions):
    """With its hydrogens, at `change` of one fixed conformer."""
    copy = Chem.Mol(_embedded(smiles))
    place(copy, change(copy.GetConformer().GetPositions()))
    return copy


def untrained(**settings):
    torch.manual_seed(0)
    domain = Domain(elements=("H", "C"), atoms=(1, 12), heavy_atoms=(1, 12))
    card = Card(data="none", geometry="given", targets=TARGETS, domain=domain)
    network = Cffn(Settings(**TINY | {"pair_potential": True} | settings), card).double().eval()
    network.readout.linear.normal_(std=0.1)
    return network


def tensors(molecule):
    """A batch of one, with the positions in float64."""
    inputs = network_inputs(molecule) | {"positions": molecule.GetConformer().GetPositions()}
    return [torch.from_numpy(inputs[name]).double()[None] for name in INPUTS]


def springs(forces=False, count=48):
    """Shaken water and methanol, whose bonds are springs of 1 Å."""
    rng, examples = np.random.default_rng(0), []
    for index in range(count):
        shaken = molecule("O" if index % 2 else "CO", lambda x: rng.normal(x, 0.1))
        inputs = network_inputs(shaken)
        offsets = inputs["positions"][None] - inputs["positions"][:, None]
        lengths = np.linalg.norm(offsets, axis=2) + np.eye(len(offsets))
        stretch = inputs["bonds"].any(axis=2) * (lengths - 1)
        pulls = ((stretch / lengths)[..., None] * offsets).sum(axis=1) if forces else None
        split = "train" if index < 0.75 * count else "test"
        examples.append(Example(inputs, [(stretch**2).sum() / 4], split, pulls))
    return PropertySet.gather(examples, "springs", "given", TARGETS[:1])
