"""A result as JSON, and back."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, decoding, naming
from afmgraph.graph import Alternative, Match, Molecule, MoleculeGraph, Served
from afmgraph.scan import Placement

FORMAT_VERSION = 1
_DECIMALS = 4


def to_dict(graph: MoleculeGraph) -> dict[str, Any]:
    """The form that docs/results.md describes."""
    atoms = {
        "position": _rounded(graph.positions),
        "group": graph.groups,
        "element": graph.elements,
        "confidence": _rounded(graph.confidences),
        "inferred": graph.inferred.tolist(),
        "guessed": graph.guessed.tolist(),
        "charge": graph.charges.tolist(),
    }
    placement = None
    if graph.placement:
        x, y = map(float, graph.placement.origin)
        placement = {"origin": [x, y], "angle": float(graph.placement.angle)}
        # From the rounded positions, so that a result that was loaded is written as it was.
        positions = graph.positions.round(_DECIMALS)
        atoms["instrument_position"] = _rounded(graph.placement.to_instrument(positions))
    bonds = {
        "atoms": graph.bonds.tolist(),
        "order": [order or None for order in graph.bond_orders.tolist()],
        "confidence": _rounded(graph.bond_confidences),
    }
    return {
        "format_version": FORMAT_VERSION,
        "model": graph.model,
        "atoms": _rows(atoms),
        "bonds": _rows(bonds),
        "molecules": [
            {
                "atoms": list(molecule.atoms),
                "smiles": molecule.smiles,
                "formula": molecule.formula,
                "confidence": _rounded(molecule.confidence),
                "problem": molecule.problem,
                **_alternatives(molecule),
            }
            for molecule in graph.molecules
        ],
        "placement": placement,
        "match": graph.match and {key: float(x) for key, x in asdict(graph.match).items()},
        **({"served": asdict(graph.served)} if graph.served else {}),
        "warnings": list(graph.warnings),
    }


def from_dict(result: Mapping[str, Any]) -> MoleculeGraph:
    """The inverse of `to_dict`."""
    try:
        version = result["format_version"]
        if version <= FORMAT_VERSION:
            return _graph(result)
    except KeyError as error:
        raise InputError(f"This is not an afmgraph result: {error} is missing.") from error
    except (AttributeError, IndexError, OverflowError, TypeError, ValueError) as error:
        raise InputError(f"This is not an afmgraph result: {error}.") from error
    raise InputError(
        f"The result has format version {version}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade afmgraph."
    )


def read_result(path: PathLike) -> MoleculeGraph:
    """The graph in a .json file."""
    with naming(path), decoding("a JSON result"):
        return from_dict(json.loads(Path(path).read_bytes()))


def _alternatives(molecule: Molecule) -> dict[str, Any]:
    rows = [{"smiles": each.smiles, "odds": _rounded(each.odds)} for each in molecule.alternatives]
    return {"alternatives": rows} if rows else {}


def _graph(result: Mapping[str, Any]) -> MoleculeGraph:
    atoms, bonds = result["atoms"], result["bonds"]
    problems = {
        atom: molecule.get("problem")
        for molecule in result.get("molecules", ())
        for atom in molecule["atoms"]
    }
    placement, match = result.get("placement"), result.get("match")
    if placement:
        x, y = _numbers(placement["origin"]).tolist()
        placement = Placement((x, y), _numbers(placement["angle"]).item())
    if match:
        match = Match(**{key: _numbers(match[key]).item() for key in Match.__annotations__})
    if served := result.get("served"):
        served = Served(**{key: str(served[key]) for key in Served.__annotations__})
    return MoleculeGraph(
        positions=_numbers([atom["position"] for atom in atoms]),
        elements=tuple(atom["element"] for atom in atoms),
        confidences=_numbers([atom["confidence"] for atom in atoms]),
        bonds=_integers([bond["atoms"] for bond in bonds]),
        bond_confidences=_numbers([bond["confidence"] for bond in bonds]),
        model=str(result["model"]),
        warnings=tuple(map(str, result["warnings"])),
        placement=placement or None,
        match=match or None,
        served=served or None,
        bond_orders=_integers([bond.get("order") or 0 for bond in bonds]),
        inferred=_integers([atom.get("inferred", False) for atom in atoms]),
        guessed=_integers([atom.get("guessed", False) for atom in atoms]),
        charges=_integers([atom.get("charge", 0) for atom in atoms]),
        problems=tuple(problems.get(atom) or "" for atom in range(len(atoms))),
        alternatives=tuple(
            Alternative(
                range(len(atoms)).index(molecule["atoms"][0]),
                str(other["smiles"]),
                _numbers(other["odds"]).item(),
            )
            for molecule in result.get("molecules", ())
            for other in molecule.get("alternatives", ())
        ),
    )


def _numbers(values: object) -> np.ndarray:
    array = np.array(values, float)
    if not (np.abs(array) < 1e15).all():
        raise ValueError("a number is missing or out of range")
    return array


def _integers(values: object) -> np.ndarray:
    array = _numbers(values)
    if (array % 1).any():
        raise ValueError("indices, bond orders and charges must be whole numbers")
    return array.astype(int)


def _rows(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _rounded(values: np.ndarray | float) -> Any:
    return np.round(values, _DECIMALS).tolist()
