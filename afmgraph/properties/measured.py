"""The test errors that apply to what was done with a molecule's positions.

A manifest has those for the geometries that its model was trained on. benchmarks/relaxation.py
measures the others, and stores them by the network's checksum, so none outlives its weights.
"""

from typing import Literal

from pydantic import Field

from afmgraph.properties.manifest import NETWORK_FILE, PropertyManifest
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, Strict

MEASURED_FILE = SHIPPED_BUNDLE.with_name("relaxation.json")

Origin = Literal["given", "relaxed", "reconstructed"]  # of positions; the last are relaxed too


class Errors(Strict):
    tested_on: str | None = None
    by_target: dict[str, float | None] = Field(default_factory=dict)  # mean absolute


class Measured(Strict):
    format_version: Literal[1] = 1
    networks: dict[str, dict[Origin, Errors]]  # by checksum


def errors_by_origin(manifest: PropertyManifest) -> dict[Origin, Errors]:
    own = Errors()
    if manifest.test_molecules:
        own = Errors(
            tested_on=f"{manifest.test_molecules:,} test molecules of {manifest.data}",
            by_target={target.name: target.test_error for target in manifest.targets},
        )
    stored = Measured.model_validate_json(MEASURED_FILE.read_bytes())
    known = stored.networks.get(manifest.checksums[NETWORK_FILE], {}) | {manifest.geometry: own}
    known.setdefault("reconstructed", known.setdefault("relaxed", Errors()))
    return known
