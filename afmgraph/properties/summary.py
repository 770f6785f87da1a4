"""Properties as text."""

import math

from afmgraph.properties.intervals import COVERAGE
from afmgraph.properties.result import MoleculeProperties, Prediction, Properties


def summarise(properties: Properties) -> str:
    return "\n\n".join(map(_molecule, properties.molecules)) or "There is no molecule."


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
