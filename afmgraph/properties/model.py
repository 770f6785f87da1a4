"""A property model, ready to run."""

import os
from functools import cache

import numpy as np
from rdkit import Chem

from afmgraph.errors import InputError
from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.manifest import NETWORK_FILE, SHIPPED_MODELS, Target, read_property_bundle
from afmgraph.properties.measured import Origin, errors_by_origin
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
        self._errors = errors_by_origin(bundle.manifest)

    def predict(self, molecule: Chem.Mol, origin: Origin) -> Prediction:
        """For a molecule of its domain, with positions that are fit for it."""
        outputs = self.network.run(network_inputs(molecule))
        if not all(np.isfinite(output).all() for output in outputs.values()):
            raise InputError("The network gives no finite value for it.")
        found = {name: array.astype(float).round(_DECIMALS) for name, array in outputs.items()}
        errors = self._errors[origin]
        values = {
            each.name: _value(each, value, errors.by_target.get(each.name))
            for each, value in zip(self.manifest.targets, found["values"].tolist(), strict=True)
        }
        is_given = origin == "given"
        return Prediction(
            self.version,
            values=values,
            relaxed_with=None if is_given else molecule.GetProp("force_field"),
            tested_on=errors.tested_on,
            forces=found["forces"].tolist() if is_given and "forces" in found else None,
        )


def _value(target: Target, value: float, error: float | None) -> Value:
    description = target.description
    if target.readout == "handed" and error is not None:  # a share, not an error of the logit
        description, error = f"{description} (wrong sign in {error:.0%} of tests)", None
    return Value(value, target.unit, target.theory, error, description)


def load_models(model: ModelName | None) -> list[PropertyModel]:
    """That one, or all shipped ones. Only a folder is read again, since it may have changed."""
    if model is None:
        return list(map(_shipped, SHIPPED_MODELS))
    return [_shipped(model) if model in SHIPPED_MODELS else PropertyModel(model)]


_shipped = cache(PropertyModel)
