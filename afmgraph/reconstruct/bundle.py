"""A model on disk: ONNX files and the manifest that describes them. See docs/bundles.md."""

import hashlib
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Self, get_args

import pydantic
from pydantic import BaseModel, ConfigDict, Field, model_validator

from afmgraph.elements import ELEMENTS, GROUPS
from afmgraph.errors import BundleError
from afmgraph.reconstruct import grid
from afmgraph.reconstruct.peaks import PAPER_THRESHOLD

FORMAT_VERSION = 1
MANIFEST_FILE = "manifest.json"
DETECT_FILE = "detect.onnx"
SHIPPED_BUNDLE = Path(__file__).parents[1] / "models" / "compact"

Order = Literal["random", "y", "z"]
ORDERS: tuple[Order, ...] = get_args(Order)


def step_file(order: str) -> str:
    return f"step-{order}.onnx"


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Classes(_Strict):
    elements: tuple[str, ...] = ELEMENTS
    groups: tuple[str, ...] = GROUPS


class Grid(_Strict):
    pixel_size: float = grid.PIXEL_SIZE
    levels: int = grid.LEVELS
    level_step: float = grid.LEVEL_STEP
    lowest_level: float = grid.LOWEST_LEVEL
    sigma: float = grid.SIGMA


class Thresholds(_Strict):
    peak_score: float = Field(default=PAPER_THRESHOLD, gt=0, lt=1)
    depth: float = Field(default=-0.8, lt=0)  # Å; deeper atoms are left out of the result


class Neighbours(_Strict):
    """The points that the step network sees: the `count` nearest within `radius` Å."""

    count: int = Field(ge=1, le=256)
    radius: float = Field(gt=0)


class Manifest(_Strict):
    format_version: int = FORMAT_VERSION
    architecture: str
    orders: tuple[Order, ...] = Field(min_length=1)  # the first is the default
    classes: Classes = Classes()
    grid: Grid = Grid()
    thresholds: Thresholds = Thresholds()
    neighbours: Neighbours | None  # None: every other point of the frame
    features: int = Field(ge=1)  # for each point
    tileable: bool
    training_ranges: dict[str, tuple[float, float]]
    samples_seen: int = Field(ge=0)
    seconds_trained: float = Field(ge=0)
    checksums: dict[str, str]  # file name → SHA-256

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.classes != Classes() or self.grid != Grid():
            raise ValueError("its classes or grid are not those of this release")
        # File names follow from the orders, so a manifest cannot point outside its folder.
        files = {DETECT_FILE, *map(step_file, self.orders)}
        if set(self.checksums) != files:
            raise ValueError(f"its checksums must be for exactly {', '.join(sorted(files))}")
        return self


class _Versioned(BaseModel):
    """What the manifests of all releases share."""

    format_version: int = Field(ge=1)


@dataclass(frozen=True)
class Bundle:
    folder: Path
    manifest: Manifest
    files: dict[str, bytes]  # by name; these are the very bytes that were verified

    def model_name(self, order: str) -> str:
        """What a result calls the model: the order, after the folder's name unless shipped."""
        folder = self.folder.resolve()
        return order if folder == SHIPPED_BUNDLE.resolve() else f"{folder.name}/{order}"


def read_manifest(folder: str | os.PathLike[str]) -> Manifest:
    """The manifest of the bundle in `folder`, without a look at its other files."""
    path = Path(folder, MANIFEST_FILE)
    if not path.is_file():
        raise BundleError(
            f"{folder} is not a model: it has no {MANIFEST_FILE}. "
            f"Give one of {', '.join(ORDERS)}, or a folder that `afmgraph export` wrote."
        )
    try:
        text = _read(path).decode("utf-8-sig", errors="replace")
        version = _Versioned.model_validate_json(text).format_version
        if version > FORMAT_VERSION:
            raise BundleError(
                f"{folder} has bundle format {version}, and this release reads up to "
                f"{FORMAT_VERSION}. Upgrade afmgraph."
            )
        return Manifest.model_validate_json(text)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        cause = ": ".join([*map(str, first["loc"]), first["msg"].removeprefix("Value error, ")])
        raise BundleError(f"{path} is not valid ({cause}). Export the model again.") from error


def read_bundle(folder: str | os.PathLike[str]) -> Bundle:
    """Read the bundle in `folder` and verify its checksums."""
    manifest = read_manifest(folder)
    files = {name: _read(Path(folder, name)) for name in manifest.checksums}
    for name, content in files.items():
        if checksum(content) != manifest.checksums[name]:
            raise BundleError(
                f"{Path(folder, name)} is damaged: its checksum is not the manifest's. "
                "Copy or export the model again."
            )
    return Bundle(Path(folder), manifest, files)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise BundleError(
            f"{path} cannot be read: {error.strerror}. Copy or export the model again."
        ) from error
