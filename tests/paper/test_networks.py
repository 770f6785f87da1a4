import numpy as np
import pytest
import torch
from torch.testing import assert_close

from afmgraph.elements import ELEMENTS, GROUP_OF_ELEMENT
from afmgraph.errors import InputError
from afmgraph.grid import EMPTY, WAITING
from afmgraph_training.data.batch import Batch
from afmgraph_training.networks import create_networks
from afmgraph_training.networks.paper.step import (
    GROUP_ELEMENTS,
    MessagePassing,
    PaperStep,
    find_edges,
)
from afmgraph_training.networks.paper.teacher import all_steps, jittered

FEATURES = 64 * 60


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def chains(*sizes):
    """A batch of 2 Å frames with a chain of so many atoms in each, at random places."""
    place = torch.arange(max(sizes))
    ends = torch.tensor(sizes)[:, None]
    partners = torch.stack([place - 1, place + 1], dim=1).repeat(len(sizes), 1, 1)
    partners[(partners >= ends[..., None]) | (place >= ends)[..., None]] = -1
    elements = torch.randint(len(ELEMENTS), partners.shape[:2]).masked_fill(place >= ends, -1)
    positions = torch.rand(*elements.shape, 3) * torch.tensor([1.8, 1.8, -0.7])
    unused = torch.zeros_like(elements)
    images = torch.randn(len(sizes), 10, 16, 16)
    return Batch(images, positions, elements, partners, unused, unused, unused.bool())


def test_it_has_the_papers_size():
    assert sum(p.numel() for p in create_networks("paper", ["y"]).parameters()) == 625_178


def test_it_takes_one_order():
    with pytest.raises(InputError, match="one order"):
        create_networks("paper", ["y", "z"])


def test_message_passing_equals_equations_7_and_8():
    mpnn, hidden = MessagePassing(), torch.randn(4, 20)
    bonded = [[1, 2], [0], [0], []]
    expected = hidden
    for _ in range(3):
        messages = [
            sum((mpnn.f_m(torch.cat([expected[v], expected[u]])) for u in others), torch.zeros(20))
            for v, others in enumerate(bonded)
        ]
        expected = mpnn.f_u(torch.stack(messages), expected)
    bonds = torch.tensor([[[u in others for u in range(4)] for others in bonded]])
    assert_close(mpnn(hidden[None], find_edges(bonds))[0], expected)


@pytest.mark.parametrize("order", ["random", "y", "z"])
def test_all_steps_at_once_equal_one_at_a_time(order):
    batch, network, context = chains(6, 0, 3, 1), PaperStep(), torch.randn(4, FEATURES)
    labelled = batch.elements >= 0
    labelled[0, 2] = False
    steps = all_steps(batch, labelled, order)
    log_groups, bond_logits = network.decide(
        steps.position,
        context[steps.scan],
        steps.neighbour_positions,
        steps.neighbour_states,
        steps.edges,
    )

    assert steps.scan.tolist() == [0] * 5 + [2] * 3 + [3]
    done = {scan: [] for scan in range(4)}
    for row, scan in enumerate(steps.scan.tolist()):
        positions, bonds, before = batch.positions[scan], batch.bonds()[scan], done[scan]
        atom = int((positions == steps.position[row]).all(dim=1).nonzero())
        groups = GROUP_OF_ELEMENT[batch.elements[scan]]
        assert labelled[scan, atom]
        assert atom not in before
        if order != "random":
            assert (positions[before] > positions[atom])[:, "xyz".index(order)].all()
        assert steps.true_group[row] == groups[atom]
        assert steps.true_bonds[row].nonzero().tolist() == bonds[atom, before].nonzero().tolist()

        # As the build loop gives it: the graph so far, and slots that must make no difference.
        inputs = (
            positions[atom],
            context[scan],
            torch.cat([torch.randn(2, 3), positions[before]]),
            torch.randn(2 + len(before), FEATURES),
            torch.tensor([WAITING, EMPTY, *groups[before]], dtype=torch.int32),
            torch.block_diag(torch.zeros(2, 2), bonds[before][:, before].float()),
        )
        elements, edges = network(*(tensor[None] for tensor in inputs))
        assert_close(elements.softmax(dim=1)[0, GROUP_ELEMENTS], log_groups[row].exp())
        assert_close(edges[0, 2:], bond_logits[row, : len(before)])
        before.append(atom)


def test_jitter_is_mostly_sideways_and_bounded():
    shifts = jittered(torch.zeros(5000, 3))
    np.testing.assert_allclose(shifts.std(dim=0), [0.2, 0.2, 0.05], rtol=0.08)
    assert shifts.norm(dim=1).max() <= 0.5001


def test_deep_atoms_and_those_outside_the_frame_are_no_labels():
    networks, batch = create_networks("paper", ["z"]), chains(2)
    batch.positions[0] = torch.tensor([[1, 1, -0.81], [-0.2, 1, 0]])
    losses = networks.losses(batch, "joint")
    density = networks.detector(batch.images)[0] / (2 * np.pi * 0.25**2) ** 1.5
    assert_close(losses["grid"], 100 * density.square().mean())
    assert losses["class"] == losses["edge"] == 0
    sum(losses.values()).backward()
    assert all(p.grad is not None and p.grad.isfinite().all() for p in networks.parameters())


def test_bf16_gives_nearly_the_same_losses():
    networks, batch = create_networks("paper", ["y"]), chains(4, 2)
    losses = []
    for enabled in (False, True):
        torch.manual_seed(1)
        with torch.autocast("cpu", torch.bfloat16, enabled):
            losses.append(networks.losses(batch, "joint"))
    assert_close(*losses, rtol=0.02, atol=0)


@pytest.mark.slow
def test_every_loss_falls_on_one_batch():
    networks, batch = create_networks("paper", ["y"]), chains(4)
    optimiser = torch.optim.Adam(networks.parameters(), 1e-3)
    history = []
    for _ in range(10):
        history.append(losses := networks.losses(batch, "joint"))
        optimiser.zero_grad()
        sum(losses.values()).backward()
        optimiser.step()
    for name, first in history[0].items():
        assert history[-1][name] < first, name
