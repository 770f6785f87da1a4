"""A property model on ONNX Runtime."""

from collections.abc import Mapping

import numpy as np

from afmgraph.errors import InputError
from afmgraph.properties.inputs import INPUTS
from afmgraph.properties.manifest import NETWORK_FILE, PropertyBundle
from afmgraph.reconstruct.sessions import open_network


class PropertyNetwork:
    """CFFN for one molecule at a time, as `network_inputs` gives it. It checks no domain."""

    def __init__(self, bundle: PropertyBundle, threads: int | None = 1) -> None:
        self.manifest = bundle.manifest
        self._session = open_network(bundle, NETWORK_FILE, threads)

    def __call__(self, inputs: Mapping[str, np.ndarray]) -> dict[str, float]:
        """The value of each of the manifest's targets, by name and in its unit."""
        names = [target.name for target in self.manifest.targets]
        return dict(zip(names, self.run(inputs)["values"].tolist(), strict=True))

    def run(self, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """`values`: (targets,). By the manifest, also `forces` (n, 3) or `novelty` (n,)."""
        batch = {name: inputs[name][None] for name in INPUTS}
        if not self.manifest.forces:
            names = ["values", "novelty"] if self.manifest.intervals else ["values"]
            outputs = self._session.run(names, batch)
            return {name: output[0] for name, output in zip(names, outputs, strict=True)}
        # The graph of a gradient has one fixed size.
        count, most = len(inputs["atoms"]), self.manifest.domain.atoms[1]
        if count > most:
            raise InputError(f"This model gives forces for at most {most} atoms, not {count}.")
        for name, array in batch.items():
            padding = [(0, 0), *[(0, most - count)] * (array.ndim - 2), (0, 0)]
            batch[name] = np.pad(array, padding)
        values, forces = self._session.run(["values", "forces"], batch)
        return {"values": values[0], "forces": forces[0, :count]}
