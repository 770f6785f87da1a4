"""Networks on disk: one safetensors file, so that loading never unpickles."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import torch
from pydantic import BaseModel
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from afmgraph.atomic import atomic_path
from afmgraph.elements import ELEMENTS
from afmgraph.errors import InputError
from afmgraph.properties.manifest import SHIPPED_MODELS, Card
from afmgraph_training.average import AVERAGE
from afmgraph_training.networks import Networks, create_networks
from afmgraph_training.networks.cffn import Cffn
from afmgraph_training.networks.cffn.settings import Settings

SHIPPED_WEIGHTS = Path(__file__).with_name("compact.safetensors")
SHIPPED_PROPERTY_WEIGHTS = {name: SHIPPED_WEIGHTS.with_stem(name) for name in SHIPPED_MODELS}
FORMAT_VERSION = 2
_FORMAT_1_ELEMENTS = 11  # neither boron nor metals


class Progress(BaseModel):
    """How far a run has come through the stages of its config."""

    stage: int = 0
    seconds: float = 0.0  # spent in this stage
    samples: int = 0  # seen in this stage
    method: str = ""  # what the optimiser's state belongs to


@dataclass
class Checkpoint:
    """Networks with their history. The last two fields are what a run needs to resume."""

    networks: Networks | Cffn
    architecture: str
    samples_seen: int = 0
    seconds_trained: float = 0.0
    training_ranges: dict[str, tuple[float, float]] = field(default_factory=dict)
    progress: Progress = field(default_factory=Progress)
    optimiser: dict[str, Tensor] = field(default_factory=dict)


class _Header(BaseModel):
    architecture: Literal["compact", "paper", "cffn"]
    orders: list[Literal["random", "y", "z"]] = []
    cffn: tuple[Settings, Card] | None = None
    samples_seen: int
    seconds_trained: float
    training_ranges: dict[str, tuple[float, float]]
    progress: Progress


def save_checkpoint(path: str | os.PathLike[str], checkpoint: Checkpoint) -> None:
    """Write everything that is needed to carry on."""
    _write(path, checkpoint, checkpoint.networks.state_dict(), checkpoint.optimiser)


def save_weights(path: str | os.PathLike[str], checkpoint: Checkpoint) -> None:
    """Write the networks alone, averaged if a run has a mean, with their matrices as float16."""
    state = checkpoint.networks.state_dict() | _part(checkpoint.optimiser, AVERAGE)
    _write(path, checkpoint, {k: v.half() if v.ndim > 1 else v for k, v in state.items()}, {})


def load_checkpoint(path: str | os.PathLike[str]) -> Checkpoint:
    """Read what either function above wrote. The networks are on the CPU, in evaluation mode."""
    try:
        with safe_open(path, framework="pt") as file:
            metadata = file.metadata() or {}
            if (version := int(metadata["format_version"])) > FORMAT_VERSION:
                raise ValueError(f"its format {version} needs a later release")
            header = _Header.model_validate_json(metadata["afmgraph"])
            tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        networks = (
            Cffn(*header.cffn)
            if header.cffn
            else create_networks(header.architecture, header.orders)
        )
        if version == 1 and header.architecture == "compact":
            tensors = _with_new_elements(tensors)
        networks.load_state_dict(_part(tensors, "networks."))
    except (OSError, SafetensorError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(
            f"{path} cannot be read as an afmgraph checkpoint: {str(error).splitlines()[0]}. "
            "Give a .safetensors file that `afmgraph train` wrote."
        ) from error
    return Checkpoint(
        networks.eval(),
        header.architecture,
        header.samples_seen,
        header.seconds_trained,
        header.training_ranges,
        header.progress,
        _part(tensors, "optimiser."),
    )


def _write(
    path: str | os.PathLike[str],
    checkpoint: Checkpoint,
    networks: dict[str, Tensor],
    optimiser: dict[str, Tensor],
) -> None:
    model = checkpoint.networks
    header = _Header.model_validate(
        vars(checkpoint)
        | (
            {"cffn": (model.settings, model.card)}
            if isinstance(model, Cffn)
            else {"orders": list(model.steps)}
        )
    )
    tensors = {
        f"{part}.{name}": tensor.detach().cpu().contiguous()
        for part, named in (("networks", networks), ("optimiser", optimiser))
        for name, tensor in named.items()
    }
    metadata = {"format_version": str(FORMAT_VERSION), "afmgraph": header.model_dump_json()}
    with atomic_path(path) as temporary:
        temporary.write_bytes(save(tensors, metadata))


def _with_new_elements(tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Format 1's, with rows for the later elements that make them too unlikely ever to be called.

    A paused run keeps its progress, and gathers its optimiser's momenta anew.
    """
    added = len(ELEMENTS) - _FORMAT_1_ELEMENTS
    grown = {}
    for name, tensor in _part(tensors, "networks.").items():
        if name.startswith("chemistry.2.") or ".element.2." in name:
            known, rest = tensor[:_FORMAT_1_ELEMENTS], tensor[_FORMAT_1_ELEMENTS:]
            rows = known.mean(dim=0, keepdim=True) - (10 if name.endswith("bias") else 0)
            tensor = torch.cat([known, *[rows] * added, rest])
        grown[f"networks.{name}"] = tensor
    return grown


def _part(tensors: dict[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
