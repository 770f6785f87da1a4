"""Properties as text."""

import math

from afmgraph.properties.result import MoleculeProperties, Prediction, Properties, Value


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
    lines += [f"    {each.description:<{width}}  {_number(each)} {each.unit}" for each in values]
    if prediction.forces:
        largest = max(math.hypot(*force) for force in prediction.forces)
        lines.append(f"    The largest force is {largest:.3g} {next(iter(values)).unit}/Å.")
    if prediction.tested_on:
        return [*lines, f"    ± is the mean absolute error on {prediction.tested_on}."]
    return [*lines, "    This model's error has not been measured for such positions."]


def _number(value: Value) -> str:
    """With as many decimals as give the error two digits."""
    if not value.test_error:
        return f"{value.value:9.3f} ± {'?':<6}"
    decimals = max(0, 1 - math.floor(math.log10(value.test_error)))
    return f"{value.value:z9.{decimals}f} ± {value.test_error:<6.{decimals}f}"
