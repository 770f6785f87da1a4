"""A property model on disk: one ONNX file and its manifest. See docs/bundles.md."""

import os
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, model_validator

from afmgraph.reconstruct.bundle import (
    FORMAT_VERSION,
    SHIPPED_BUNDLE,
    Stored,
    Strict,
    parse_manifest,
    verified_files,
)

NETWORK_FILE = "properties.onnx"
SHIPPED_MODELS = {name: SHIPPED_BUNDLE.with_name(name) for name in ("qm9", "xtb")}

Readout = Literal["sum", "orbital", "gap", "dipole", "handed"]


class Target(Strict):
    """One predicted quantity."""

    name: str = Field(pattern=r"^[a-z][a-z0-9_]*$")
    description: str
    unit: str
    theory: str  # the level of theory of its labels
    # sum: over atoms. orbital: a weighted mean over atoms. gap: lumo − homo. dipole: the length
    # of one. handed: a logit, which changes sign in a mirror; all others stay the same.
    readout: Readout
    # On held-out molecules, in `unit`: the mean absolute error, or for a logit the share of wrong
    # signs. None until training has finished.
    test_error: float | None = None
    baseline_error: float | None = None  # the same, of a linear model on element and bond counts


class Domain(Strict):
    """The applicability domain. All training molecules are single, neutral and closed-shell."""

    elements: tuple[str, ...]
    atoms: tuple[int, int]  # the fewest and the most, with hydrogens
    heavy_atoms: tuple[int, int]
    charges: tuple[int, ...] = (0,)  # e, of the whole molecule
    radicals: bool = False


class Intervals(Strict):
    """The fitted parameters of the prediction intervals. The network then also gives `novelty`."""

    molecules: int  # how many they were fitted on
    most_novelty: float  # a molecule beyond it gets no values
    ranges: tuple[tuple[float, float], ...]  # of each feature, among those molecules
    weights: dict[str, tuple[float, ...]]  # by target: the intercept, then each feature's slope
    floors: dict[str, float]  # by target: the least half-width

    @model_validator(mode="after")
    def _one_slope_each(self) -> Self:
        counts = {len(own) - 1 for own in self.weights.values()}
        if counts - {len(self.ranges)} or self.floors.keys() != self.weights.keys():
            raise ValueError("each target needs a floor, an intercept, and a slope for each range")
        return self


class Card(Strict):
    """The training data and test errors of a model, as kept in data set, checkpoint and bundle."""

    data: str
    # relaxed: by `afmgraph.properties.relax.relax`. given: as the data's source has them.
    geometry: Literal["relaxed", "given"]
    targets: tuple[Target, ...] = Field(min_length=1)
    forces: bool = False  # minus the gradient of the first target, in its unit per Å
    force_error: float | None = None  # the mean absolute test error of a component
    domain: Domain
    test_molecules: int = 0  # how many the errors were measured on
    intervals: Intervals | None = None

    @model_validator(mode="after")
    def _targets_fit(self) -> Self:
        readouts = {target.name: target.readout for target in self.targets}
        if len(readouts) < len(self.targets):
            raise ValueError("two targets have one name")
        if (
            "gap" in readouts.values()
            and not readouts.get("homo") == readouts.get("lumo") == "orbital"
        ):
            raise ValueError("a gap needs the orbital targets homo and lumo")
        return self


class PropertyManifest(Card):
    format_version: int = FORMAT_VERSION
    architecture: Literal["cffn"] = "cffn"
    samples_seen: int = Field(ge=0)
    seconds_trained: float = Field(ge=0)
    checksums: dict[str, str]  # file name → SHA-256

    @model_validator(mode="after")
    def _check(self) -> Self:
        if set(self.checksums) != {NETWORK_FILE}:
            raise ValueError(f"its checksums must be for exactly {NETWORK_FILE}")
        return self


class PropertyBundle(Stored[PropertyManifest]):
    """A model that predicts properties."""


def read_property_bundle(name_or_folder: str | os.PathLike[str]) -> PropertyBundle:
    """Read and verify a shipped bundle, named by a string, or the one in a folder."""
    shipped = SHIPPED_MODELS.get(name_or_folder) if isinstance(name_or_folder, str) else None
    folder = shipped or Path(name_or_folder)
    manifest = parse_manifest(folder, PropertyManifest, tuple(SHIPPED_MODELS))
    return PropertyBundle(folder, manifest, verified_files(folder, manifest.checksums))
