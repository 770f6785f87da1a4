"""What `predict_properties` returns, as text and as JSON. See docs/results.md."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pydantic

from afmgraph.atomic import atomic_path
from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, check_output
from afmgraph.properties.intervals import COVERAGE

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
        return "\n\n".join(map(_molecule, self.molecules)) or "There is no molecule."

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


def _molecule(molecule: MoleculeProperties) -> str:
    confidence = None if molecule.confidence is None else f"confidence {molecule.confidence:.2f}"
    lines = ["  ".join(filter(None, [molecule.formula, confidence, molecule.smiles]))]
    lines += [f"  Doubt: {doubt}" for doubt in molecule.doubts]
    refusals: dict[str, list[str]] = {}
    for name, prediction in molecule.models.items():
        if prediction.reason:
            refusals.setdefault(prediction.reason, []).append(name)
        else:
            lines += _prediction(name, prediction)
    lines += [f"  {', '.join(names)}: no values. {reason}" for reason, names in refusals.items()]
    return "\n".join(lines)


def _prediction(name: str, prediction: Prediction) -> list[str]:
    values = prediction.values.values()
    theories = " and ".join(dict.fromkeys(each.theory for each in values))
    positions = f"relaxed with {prediction.relaxed_with}" if prediction.relaxed_with else "as given"
    width = max(len(each.description) for each in values)
    lines = [f"  {name}: {theories}, from positions {positions}"]
    has_intervals = any(each.interval for each in values)
    for each in values:
        own = each.interval[1] - each.value if each.interval else None
        number = _number(each.value, own if has_intervals else each.test_error)
        lines.append(f"    {each.description:<{width}}  {number} {each.unit}")
    if prediction.forces:
        largest = max(math.hypot(*force) for force in prediction.forces)
        lines.append(f"    The largest force is {largest:.3g} {next(iter(values)).unit}/Å.")
    if has_intervals:
        return [*lines, f"    ± is this molecule's {COVERAGE:.0%} interval, against that theory."]
    if prediction.tested_on:
        return [*lines, f"    ± is the mean absolute error on {prediction.tested_on}."]
    return [*lines, "    This model's error has not been measured for such positions."]


def _number(value: float, error: float | None) -> str:
    """With as many decimals as give the error two digits."""
    if not error:
        return f"{value:9.3f} ± {'?':<6}"
    decimals = max(0, 1 - math.floor(math.log10(error)))
    return f"{value:z9.{decimals}f} ± {error:<6.{decimals}f}"
