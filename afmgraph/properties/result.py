"""What `predict_properties` returns, and its JSON form. See docs/properties.md."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic

from afmgraph.atomic import atomic_path
from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, check_output

FORMAT_VERSION = 1
SUFFIXES = (".json",)


@dataclass(frozen=True)
class Value:
    value: float
    unit: str
    theory: str
    test_error: float | None  # the model's mean over its test molecules; None if not measured
    description: str
    interval: tuple[float, float] | None = None  # this molecule's own; None if not calibrated


@dataclass(frozen=True)
class Prediction:
    """What one model says of one molecule: values, or the reason why there are none."""

    version: str  # of the model's network
    reason: str | None = None
    values: dict[str, Value] = field(default_factory=dict)
    relaxed_with: str | None = None  # a force field; None if the positions were used as given
    tested_on: str | None = None  # what the test errors were measured on
    forces: list[list[float]] | None = None  # (n, 3), in the first value's unit per Å


@dataclass(frozen=True)
class MoleculeProperties:
    atoms: tuple[int, ...]  # indices into the file's atoms
    formula: str
    smiles: str | None
    confidence: float | None  # of a reconstruction, if its file keeps it
    doubts: tuple[str, ...]  # why the values may be worth less than their intervals say
    models: dict[str, Prediction]


@dataclass(frozen=True)
class Properties:
    """An entry for each molecule of a file. `str` gives a summary."""

    molecules: tuple[MoleculeProperties, ...]
    warnings: tuple[str, ...] = ()

    def __str__(self) -> str:
        from afmgraph.properties.summary import summarise

        return summarise(self)

    def to_dict(self) -> dict[str, Any]:
        form = _FORM.dump_python(self, mode="json")
        for model in (
            each for molecule in form["molecules"] for each in molecule["models"].values()
        ):
            for value in model["values"].values():
                if value["interval"] is None:
                    del value["interval"]
        return {"format_version": FORMAT_VERSION, **form}

    @staticmethod
    def from_dict(result: Mapping[str, Any]) -> "Properties":
        """The inverse of `to_dict`. Keys that this release does not know are ignored."""
        if (version := result.get("format_version")) != FORMAT_VERSION:
            raise InputError(
                f"These properties have format version {version}, and this release reads "
                f"{FORMAT_VERSION}. Upgrade afmgraph."
            )
        try:
            return _FORM.validate_python(result)
        except pydantic.ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise InputError(f"These are not afmgraph's properties: see {place}.") from error

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2, allow_nan=False)

    def save(self, path: PathLike) -> None:
        """Write a .json file."""
        check_output(Path(path), SUFFIXES)
        with atomic_path(path) as temporary:
            temporary.write_text(self.to_json() + "\n", encoding="utf-8")


_FORM = pydantic.TypeAdapter(Properties)
