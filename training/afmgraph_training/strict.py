"""The base of everything that is read from a config file."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Share = Annotated[float, Field(ge=0, le=1)]


class StrictModel(BaseModel):
    """Refuses unknown keys, so that a typing error cannot silently leave a default in place."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
