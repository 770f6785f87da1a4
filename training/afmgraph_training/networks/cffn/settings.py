"""The `[network]` table of a config; docs/property-models.md describes each key."""

from typing import Annotated, Literal

from pydantic import Field

from afmgraph_training.strict import StrictModel

Fusion = Literal["zipper", "3d-only", "early", "intermediate", "late"]


class Settings(StrictModel):
    fusion: Fusion = "zipper"
    layers: Annotated[int, Field(ge=1, le=16)] = 3
    width: Annotated[int, Field(ge=8, le=1024, multiple_of=8)] = 128  # of an atom's state
    channels: Annotated[int, Field(ge=4, le=512)] = 32  # of an atom's vectors and messages
    edge_channels: Annotated[int, Field(ge=2, le=128)] = 8  # of a pair's state
    radial_functions: Annotated[int, Field(ge=2, le=64)] = 16
    cutoff: Annotated[float, Field(ge=2, le=20)] = 5.0  # Å
    rs_feature: bool = False
    pair_potential: bool = False  # the linear model that CFFN starts from has terms in 1/r
