"""From a checkpoint of CFFN to a checked bundle."""

import copy
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch._decomp import core_aten_decompositions, get_decompositions
from torch.fx.experimental.proxy_tensor import make_fx

from afmgraph.properties.inputs import INPUTS
from afmgraph.properties.manifest import NETWORK_FILE, PropertyBundle, PropertyManifest
from afmgraph.properties.network import PropertyNetwork
from afmgraph.reconstruct.bundle import checksum
from afmgraph_export.examples import example_molecule
from afmgraph_export.graphs import round_large_weights, to_onnx
from afmgraph_export.parity import compare
from afmgraph_training.checkpoint import Checkpoint
from afmgraph_training.networks.cffn import Cffn

_AXES = {
    "atoms": {0: "B", 1: "N"},
    "bonds": {0: "B", 1: "N", 2: "N"},
    "positions": {0: "B", 1: "N"},
    "values": {0: "B"},
}
# What the exporter knows, in place of recorded operations that it does not.
_TRACEABLE = {
    torch.ops.aten.lift_fresh_copy.default: torch.clone,
    torch.ops.aten.squeeze.dims: torch.sum,  # over axes of length 1
}
_CHECKED_SIZES = 1, 6, 23  # atoms


class _WithNovelty(nn.Module):
    """The values, and for a network with intervals each atom's novelty."""

    def __init__(self, network: Cffn) -> None:
        super().__init__()
        self.network = network

    def forward(self, atoms: Tensor, bonds: Tensor, positions: Tensor) -> tuple[Tensor, ...]:
        values, states = self.network.with_states(atoms, bonds, positions)
        return (values,) if self.network.novelty is None else (values, self.network.novelty(states))


def checked_property_bundle(checkpoint: Checkpoint, folder: Path) -> tuple[PropertyBundle, float]:
    """The bundle, not yet written, and its largest difference from PyTorch."""
    network = copy.deepcopy(checkpoint.networks).cpu().eval().requires_grad_(False)
    assert isinstance(network, Cffn)
    round_large_weights(network)
    if network.card.forces:
        content = _with_forces_to_onnx(network)
    else:
        axes = _AXES | ({"novelty": {0: "B", 1: "N"}} if network.card.intervals else {})
        content = to_onnx(_WithNovelty(network).eval(), _batch(example_molecule(9), copies=2), axes)
    manifest = PropertyManifest(
        **dict(network.card),
        samples_seen=checkpoint.samples_seen,
        seconds_trained=checkpoint.seconds_trained,
        checksums={NETWORK_FILE: checksum(content)},
    )
    bundle = PropertyBundle(folder, manifest, {NETWORK_FILE: content})
    return bundle, _check_parity(network, PropertyNetwork(bundle))


def _with_forces_to_onnx(network: Cffn) -> bytes:
    """ONNX has no gradients, so the backward pass is recorded as plain operations.

    That fixes the sizes: one molecule, padded to the most atoms of the training set.
    """
    inputs = _batch(example_molecule(network.card.domain.atoms[1]))
    plain = {**core_aten_decompositions(), **get_decompositions([torch.ops.aten.native_layer_norm])}
    record = make_fx(lambda *arrays: network.with_forces(*arrays), plain)
    recorded = record(*map(torch.from_numpy, inputs.values()))
    for node in recorded.graph.nodes:
        node.target = _TRACEABLE.get(node.target, node.target)
    recorded.recompile()
    return to_onnx(recorded, inputs, {name: {} for name in (*INPUTS, "values", "forces")})


def _check_parity(network: Cffn, exported: PropertyNetwork) -> float:
    def run_onnx(molecule: dict[str, np.ndarray]) -> list[np.ndarray]:
        return _by_target(*exported.run(molecule).values())

    differences, forces = [], network.card.forces
    for size in _CHECKED_SIZES:
        molecule = example_molecule(min(size, network.card.domain.atoms[1]) if forces else size)
        inputs = list(map(torch.from_numpy, _batch(molecule).values()))
        outputs: tuple[Tensor, ...] = (
            network.with_forces(*inputs) if forces else _WithNovelty(network)(*inputs)
        )
        expected = _by_target(*(output[0].detach().numpy() for output in outputs))
        case = f"{NETWORK_FILE} with {len(molecule['atoms'])} atoms"
        differences.append(compare(partial(run_onnx, molecule), expected, case))
    return max(differences)


def _by_target(values: np.ndarray, *others: np.ndarray) -> list[np.ndarray]:
    """Each target on its own, so that a large one does not hide an error in a small one."""
    return [*values[:, None], *others]


def _batch(molecule: dict[str, np.ndarray], copies: int = 1) -> dict[str, np.ndarray]:
    return {name: np.stack(copies * [molecule[name]]) for name in INPUTS}
