"""The training config: a TOML file. docs/training.md describes each key."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, ValidationError, model_validator

from afmgraph.errors import InputError
from afmgraph_training.data.stream import DataConfig
from afmgraph_training.strict import StrictModel

_STAGES_OF = {"compact": ("detector", "steps"), "paper": ("joint",)}


class Stage(StrictModel):
    """One part of the networks, trained until its minutes or its samples are used up."""

    train: Literal["detector", "steps", "joint"]
    minutes: Annotated[float, Field(gt=0)]
    samples: Annotated[int, Field(gt=0)] | None = None
    batch_size: Annotated[int, Field(gt=0)] = 16
    learning_rate: Annotated[float, Field(gt=0)] = 3e-4
    optimiser: Literal["muon", "adam"] = "muon"


class Config(StrictModel):
    output: Path
    architecture: Literal["compact", "paper"] = "compact"
    orders: Annotated[tuple[Literal["random", "y", "z"], ...], Field(min_length=1)] = (
        "random",
        "y",
        "z",
    )
    start_from: str = "shipped"  # or "scratch", or the path of a checkpoint
    device: Literal["auto", "cpu", "cuda"] = "auto"
    compile: bool = False
    seed: Annotated[int, Field(ge=0)] = 0
    checkpoint_seconds: Annotated[float, Field(gt=0)] = 60
    data: DataConfig = Field(default_factory=DataConfig)
    stages: Annotated[tuple[Stage, ...], Field(min_length=1)]

    @model_validator(mode="after")
    def _suits_the_architecture(self) -> Self:
        known = _STAGES_OF[self.architecture]
        if any(stage.train not in known for stage in self.stages):
            raise ValueError(f"the stages of {self.architecture} are {' and '.join(known)}")
        if self.architecture == "paper" and len(self.orders) > 1:
            raise ValueError('paper is trained for one order: set, say, orders = ["random"]')
        return self


def read_config(path: Path) -> Config:
    """Paths in the file are relative to the working folder."""
    try:
        return Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        problems = "; ".join(
            f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".lstrip(": ")
            for problem in error.errors()
            if problem["type"] != "too_short" or not problem["input"]
        )
        raise InputError(f"{path}: {problems}. docs/training.md lists the keys.") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a TOML file in UTF-8: {error}") from error
