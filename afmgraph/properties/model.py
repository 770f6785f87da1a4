"""A property model, ready to run."""

import os
from functools import cache

import numpy as np
from rdkit import Chem

from afmgraph.errors import InputError
from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.intervals import MAGNITUDES, difficulty_of, half_widths, why_no_interval
from afmgraph.properties.manifest import NETWORK_FILE, SHIPPED_MODELS, Target, read_property_bundle
from afmgraph.properties.network import PropertyNetwork
from afmgraph.properties.result import Prediction, Value

ModelName = str | os.PathLike[str]  # qm9, xtb or a bundle's folder

_DECIMALS = 6  # beyond them float32 is noise


class PropertyModel:
    def __init__(self, model: ModelName) -> None:
        bundle = read_property_bundle(model)
        self.name = bundle.folder.resolve().name
        self.manifest = bundle.manifest
        self.version = bundle.manifest.checksums[NETWORK_FILE][:12]
        self.network = PropertyNetwork(bundle)

    def predict(self, molecule: Chem.Mol, is_given: bool) -> Prediction:
        """The values for a molecule in its domain. Without `is_given`, it has been relaxed."""
        manifest, inputs = self.manifest, network_inputs(molecule)
        outputs = self.network.run(inputs)
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise InputError("The network gives no finite value for it.")
        # Errors were measured only on positions like the training molecules'.
        is_tested = is_given == (manifest.geometry == "given")
        widths = {}
        if manifest.intervals:
            difficulty = difficulty_of(inputs, outputs, manifest.targets)
            if reason := why_no_interval(difficulty, manifest.intervals):
                raise InputError(reason)
            widths = half_widths(difficulty, manifest.intervals) if is_tested else {}
        found = {name: array.astype(float).round(_DECIMALS) for name, array in outputs.items()}
        values = {
            each.name: _value(each, value, is_tested, widths.get(each.name))
            for each, value in zip(manifest.targets, found["values"].tolist(), strict=True)
        }
        tested_on = f"{manifest.test_molecules:,} test molecules of {manifest.data}"
        return Prediction(
            self.version,
            values=values,
            relaxed_with=None if is_given else molecule.GetProp("force_field"),
            tested_on=tested_on if is_tested and manifest.test_molecules else None,
            forces=found["forces"].tolist() if is_given and "forces" in found else None,
        )


def _value(target: Target, value: float, is_tested: bool, half_width: float | None) -> Value:
    description, error = target.description, target.test_error if is_tested else None
    if target.readout == "handed" and error is not None:  # a share, not an error of the logit
        description, error = f"{description} (wrong sign in {error:.0%} of tests)", None
    interval = None
    if half_width is not None:
        least = min(value, 0.0) if target.readout in MAGNITUDES else -np.inf
        low, high = max(least, value - half_width), value + half_width
        interval = round(low, _DECIMALS), round(high, _DECIMALS)
    return Value(value, target.unit, target.theory, error, description, interval)


def load_models(model: ModelName | None) -> list[PropertyModel]:
    """The named model, or all shipped ones. Those are cached; a folder may have changed."""
    if model is None:
        return list(map(_shipped, SHIPPED_MODELS))
    return [_shipped(model) if model in SHIPPED_MODELS else PropertyModel(model)]


_shipped = cache(PropertyModel)
