"""What relaxing costs the property models in error. See docs/properties.md.

Prints a table for each shipped model, and stores the errors that `afmgraph properties` gives for
relaxed and for reconstructed positions. Run it whenever any shipped weights change.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from rdkit import Chem
from smiles import identity
from tblite.exceptions import TBLiteRuntimeError

import afmgraph
from afmgraph.atomic import atomic_path
from afmgraph.properties.domain import why_outside
from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.manifest import NETWORK_FILE
from afmgraph.properties.measured import MEASURED_FILE, Errors, Measured
from afmgraph.properties.model import PropertyModel
from afmgraph.properties.predict import properties_of
from afmgraph.properties.relax import relax
from afmgraph.properties.source import graph_of
from afmgraph_training.data.test_sets import held_out_scans
from afmgraph_training.library import Library
from afmgraph_training.properties.sources.qm9 import qm9_molecules
from afmgraph_training.properties.sources.xtb import library_molecule, xtb_labels

NOISE = 0.1  # Å on each coordinate
REFERENCE, RELAXED = "Reference", "Reference, relaxed"
NOISY, NOISY_RELAXED = "Noisy", "Noisy, relaxed"
READ_RIGHT, READ = "From scans, read right", "From scans, all"

Labelled = tuple[Chem.Mol, Sequence[float]]


class Trial:
    """One model's absolute errors, for each way to the positions."""

    def __init__(self, name: str) -> None:
        self.model = PropertyModel(name)
        self.misses: dict[str, list[np.ndarray]] = defaultdict(list)

    def on_molecules(self, molecules: Iterator[Labelled], count: int) -> None:
        rng, manifest = np.random.default_rng(0), self.model.manifest
        graphs = ((molecule, graph_of([molecule]), labels) for molecule, labels in molecules)
        known = (each for each in graphs if not why_outside(each[1].elements, manifest.domain))
        for molecule, graph, labels in islice(known, count):
            self.add(REFERENCE, self.unrelaxed(molecule), labels)
            if not molecule.HasProp("force_field"):
                self.add(RELAXED, self.answer(graph), labels)
            noisy = graph.positions + rng.normal(0, NOISE, graph.positions.shape)
            molecule.GetConformer().SetPositions(noisy)
            self.add(NOISY, self.unrelaxed(molecule), labels)
            as_read = replace(graph, positions=noisy, model="noise")
            self.add(NOISY_RELAXED, self.answer(as_read), labels)

    def on_scans(self, count: int, split: str) -> None:
        """The label is that of the true molecule, also where another one was read."""
        reader = afmgraph.load_model(thorough=False)
        for truth in held_out_scans("paper", 2 * count, split):
            if truth.kind != "flat":
                continue
            graph = reader.predict(truth.scan)
            if values := self.answer(graph):
                with suppress(TBLiteRuntimeError):
                    labels = xtb_labels(relax(library_molecule(truth)))[0]
                    if identity(graph.molecules[0].smiles) == identity(truth.name):
                        self.add(READ_RIGHT, values, labels)
                    self.add(READ, values, labels)

    def unrelaxed(self, molecule: Chem.Mol) -> list[float]:
        return list(self.model.network(network_inputs(molecule)).values())

    def answer(self, graph: afmgraph.MoleculeGraph) -> list[float]:
        """What a user gets for the largest molecule: nothing if it is refused."""
        for molecule in properties_of(graph, [self.model]).molecules[:1]:
            return [each.value for each in molecule.models[self.model.name].values.values()]
        return []

    def add(self, way: str, values: Sequence[float], labels: Sequence[float]) -> None:
        if values:
            self.misses[way].append(np.abs(np.subtract(values, labels)))

    def errors(self, way: str, molecules: str) -> Errors:
        names = (target.name for target in self.model.manifest.targets)
        means = (float(f"{mean:.3g}") for mean in np.mean(self.misses[way], axis=0))
        return Errors(
            tested_on=f"{len(self.misses[way]):,} {molecules}",
            by_target=dict(zip(names, means, strict=True)),
        )

    def table(self) -> str:
        order = REFERENCE, RELAXED, NOISY, NOISY_RELAXED, READ_RIGHT, READ
        columns = {way: np.array(self.misses[way]) for way in order if self.misses[way]}
        rows = [
            [f"`{self.model.name}`", *columns],
            ["---", *("---:" for _ in columns)],
            ["Molecules with values", *(f"{len(misses):,}" for misses in columns.values())],
        ]
        for index, target in enumerate(self.model.manifest.targets):
            means = (f"{misses[:, index].mean():.3f}" for misses in columns.values())
            rows.append([f"`{target.name}`, {target.unit}", *means])
        return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def of_qm9(split: str) -> Iterator[Labelled]:
    return ((molecule, labels) for molecule, labels, own in qm9_molecules(None) if own == split)


def of_library(split: str) -> Iterator[Labelled]:
    library = Library.load()
    entries = np.concatenate([library.select(split, kind) for kind in ("flat", "twisted")])
    for index in np.random.default_rng(0).permutation(entries):
        with suppress(afmgraph.InputError, TBLiteRuntimeError):
            molecule = relax(library_molecule(library[index]))
            yield molecule, xtb_labels(molecule)[0]


def store(qm9: Trial, xtb: Trial) -> None:
    noisy = f"test molecules of QM9, relaxed after {NOISE} Å of noise"
    wrong = 1 - len(xtb.misses[READ_RIGHT]) / len(xtb.misses[READ])
    read = f"test molecules read from simulated scans, {wrong:.0%} of them wrongly"
    found = {
        qm9: {"reconstructed": qm9.errors(NOISY_RELAXED, noisy)},
        xtb: {"reconstructed": xtb.errors(READ, read)},
    }
    if qm9.model.manifest.geometry == "given":  # otherwise its own test is of relaxed molecules
        found[qm9]["relaxed"] = qm9.errors(RELAXED, "test molecules of QM9, relaxed")
    networks = {trial.model.manifest.checksums[NETWORK_FILE]: found[trial] for trial in found}
    with atomic_path(MEASURED_FILE) as temporary:
        temporary.write_text(Measured(networks=networks).model_dump_json(indent=2) + "\n", "utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test", help="only the test split's errors are stored")
    parser.add_argument("--qm9", type=int, default=400, help="molecules of QM9")
    parser.add_argument("--library", type=int, default=150, help="flat and twisted molecules")
    parser.add_argument("--scans", type=int, default=200, help="flat scans of the `paper` set")
    options = parser.parse_args()
    qm9, xtb = Trial("qm9"), Trial("xtb")
    qm9.on_molecules(of_qm9(options.split), options.qm9)
    print(qm9.table(), end="\n\n", flush=True)
    xtb.on_molecules(of_library(options.split), options.library)
    xtb.on_scans(options.scans, options.split)
    print(xtb.table())
    if options.split == "test":
        store(qm9, xtb)


if __name__ == "__main__":
    main()
