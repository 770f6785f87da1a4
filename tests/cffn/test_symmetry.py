"""What holds for any weights."""

from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from rdkit import Chem
from scipy.spatial.transform import Rotation

from afmgraph_training.networks.cffn.settings import Fusion
from afmgraph_training.networks.cffn.stereo import angles_and_torsions, signed_torsions
from cffn.specimens import molecule, tensors, untrained

CHIRAL = "C[C@H](N)C(=O)O"
FUSIONS = get_args(Fusion)


@pytest.mark.parametrize("fusion", FUSIONS)
@settings(max_examples=4)
@given(seed=st.integers(0, 2**32 - 1))
def test_rotation_translation_and_atom_order_change_nothing(fusion, seed):
    network, rng = untrained(fusion=fusion, rs_feature=True), np.random.default_rng(seed)
    turn, shift = Rotation.random(random_state=rng), rng.uniform(-50, 50, 3)
    moved = molecule(CHIRAL, lambda positions: turn.apply(positions) + shift)
    moved = Chem.RenumberAtoms(moved, rng.permutation(moved.GetNumAtoms()).tolist())
    torch.testing.assert_close(network(*tensors(moved)), network(*tensors(molecule(CHIRAL))))


@pytest.mark.parametrize("fusion", FUSIONS)
@pytest.mark.parametrize("rs_feature", [False, True])
def test_a_mirror_negates_handed_values_and_leaves_the_rest_exactly(fusion, rs_feature):
    network = untrained(fusion=fusion, rs_feature=rs_feature)
    left, right = (network(*tensors(molecule(CHIRAL, side)))[0] for side in (np.array, np.negative))
    assert torch.equal(left[:-1], right[:-1])
    assert left[-1] == -right[-1]
    assert abs(left[-1]) > 1e-6


def test_the_rs_tag_is_read_only_when_it_is_switched_on():
    atoms, bonds, positions = tensors(molecule(CHIRAL))
    untagged = torch.cat([atoms[..., :-1], 0 * atoms[..., -1:]], -1)
    for on in (False, True):
        network = untrained(rs_feature=on)
        assert (
            torch.equal(network(atoms, bonds, positions), network(untagged, bonds, positions)) != on
        )


@pytest.mark.parametrize("fusion", FUSIONS)
def test_only_the_3d_ablation_ignores_the_bonds(fusion):
    network, (atoms, bonds, positions) = untrained(fusion=fusion), tensors(molecule(CHIRAL))
    network.readout.linear.zero_()  # the linear model counts bonds in every ablation
    same = torch.equal(network(atoms, bonds, positions), network(atoms, 0 * bonds, positions))
    assert same == (fusion == "3d-only")


def test_padding_changes_nothing():
    network, (atoms, bonds, positions) = untrained(), tensors(molecule(CHIRAL))
    pad = torch.nn.functional.pad
    padded = pad(atoms, (0, 0, 0, 3)), pad(bonds, (0, 0, 0, 3, 0, 3)), pad(positions, (0, 0, 0, 3))
    torch.testing.assert_close(network(*padded), network(atoms, bonds, positions))


def on_a_line(_):
    return np.outer([0, 1.2, -1.06, 2.26], [1, 0, 0])


@pytest.mark.parametrize(
    ("smiles", "shape"),
    [
        ("O=c1cc[nH]c(=O)[nH]1", lambda x: x @ np.linalg.svd(x - x.mean(0))[2].T * [1, 1, 0]),
        ("C#C", on_a_line),
        ("Cl", lambda _: np.array([[0, 0, 0], [5.0, 0, 0]])),
    ],
    ids=["planar", "linear", "at the cut-off"],
)
def test_values_and_forces_are_smooth(smiles, shape):
    network, (atoms, bonds, positions) = untrained(), tensors(molecule(smiles, shape))
    values, forces = network.with_forces(atoms, bonds, positions)
    assert abs(values[0, -1]) < 1e-12  # none of these has a hand
    for step in (1e-4, 1e-6):
        noise = step * torch.randn_like(positions)
        shaken, pulled = network.with_forces(atoms, bonds, positions + noise)
        assert (shaken - values).abs().max() < 100 * step
        assert (pulled - forces).abs().max() < 100 * step


def test_forces_are_minus_the_gradient_of_the_energy():
    network, (atoms, bonds, positions) = untrained(), tensors(molecule(CHIRAL))
    step = 1e-6 * torch.randn_like(positions)
    ahead, behind = (network(atoms, bonds, positions + sign * step)[0, 0] for sign in (1, -1))
    work = (network.with_forces(atoms, bonds, positions)[1] * step).sum()
    assert work.item() == pytest.approx((behind - ahead).item() / 2, rel=1e-5)


@given(st.floats(0, np.pi), st.floats(0, np.pi), st.floats(-np.pi, np.pi))
def test_the_vectors_give_the_angles_and_the_signed_torsion(at_i, at_j, torsion):
    # k-i-j-l with j above i; seen from i, l lies clockwise of k by the torsion, as IUPAC has it.
    up = torch.tensor([0, 0, 1.0]).double()
    a = torch.tensor([np.sin(at_i), 0, np.cos(at_i)])
    b = torch.tensor(
        [np.sin(at_j) * np.cos(torsion), np.sin(at_j) * np.sin(torsion), -np.cos(at_j)]
    )
    vectors = torch.stack([a, b])[None, :, :, None]
    directions = torch.stack([torch.stack([0 * up, up]), torch.stack([-up, 0 * up])])[None]
    found = [each[0, 0, 1].item() for each in angles_and_torsions(vectors, vectors, directions)]
    found.append(signed_torsions(vectors[:, :1], torch.outer(up, b)[None, None, ..., None]).item())
    sines = np.sin(at_i) * np.sin(at_j)
    expected = np.cos(at_i), np.cos(at_j), sines * np.cos(torsion), sines * np.sin(torsion)
    assert found == pytest.approx(expected, abs=1e-12)
