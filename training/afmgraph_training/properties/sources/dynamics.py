"""Frames of one molecule in motion: MD17, and the paper's C2H2F2Cl2."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.files import decoding, naming
from afmgraph.properties.inputs import network_inputs
from afmgraph.properties.manifest import Target
from afmgraph_training.properties.sources.molecules import perceived, place
from afmgraph_training.properties.store import Example, PropertySet

_VALIDATION = 50  # of MD17's 1,000 training frames


def md17_set(folder: Path, molecule: str, samples: int, flawed: float = 0.0) -> PropertySet:
    """With the original MD17 labels, which the paper used. `flawed` is a share of the training."""
    keys = "nuclear_charges", "coords", "old_energies", "old_forces"
    (numbers, *training), (_, *test) = (
        _arrays(folder / "rmd17" / f"rmd17_{molecule}_{part}_01.npz", keys)
        for part in ("train", "test")
    )
    positions, energies, forces = map(np.concatenate, zip(training, test, strict=True))
    splits = np.full(len(energies), "test", object)
    validation = len(training[0]) - _VALIDATION
    splits[: len(training[0])] = "unused"
    splits[:samples] = "train"
    splits[validation : len(training[0])] = "validation"
    inputs = list(_frames(numbers, positions))

    rng, chosen = np.random.default_rng(0), np.flatnonzero(splits == "train")
    for turn, frame in enumerate(rng.choice(chosen, round(flawed * len(chosen)), replace=False)):
        # The paper's three flaws in turn. What is missing reads as zero, and nothing marks it.
        atom = rng.integers(len(numbers))
        if turn % 3 == 0:
            inputs[frame]["positions"][atom] = 0
        elif turn % 3 == 1:
            forces[frame, atom] = 0
        else:
            energies[frame] *= 1 + rng.choice([-1, 1]) * rng.uniform(0.01, 0.1)

    energies -= np.median(energies[chosen])  # float32 would blur a total energy
    examples = (
        Example(inputs[frame], [energies[frame]], splits[frame], forces[frame])
        for frame in np.flatnonzero(splits != "unused")
    )
    target = _energy("kcal/mol", "PBE+vdW-TS")
    return PropertySet.gather(examples, f"MD17 {molecule}", "given", [target])


def c2h2f2cl2_set(folder: Path, time_blocks: bool) -> PropertySet:
    """The clean frames, split 12:1:2 as in the paper: at random, or each trajectory by time."""
    keys = "z", "pos", "energy", "trajectory", "clean"
    numbers, positions, energies, trajectories, clean = _arrays(folder / "c2h2f2cl2.npz", keys)
    rng, examples = np.random.default_rng(0), []
    energies -= np.median(energies)
    for trajectory in np.unique(trajectories):
        frames = np.flatnonzero(clean & (trajectories == trajectory))
        turns = np.arange(len(frames)) if time_blocks else rng.permutation(len(frames))
        splits = np.repeat(["train", "validation", "test"], [12, 1, 2])[15 * turns // len(frames)]
        examples += [
            Example(inputs, [energy], split)
            for inputs, energy, split in zip(
                _frames(numbers, positions[frames]), energies[frames], splits, strict=True
            )
        ]
    return PropertySet.gather(examples, "C2H2F2Cl2", "given", [_energy("eV", "DFT (VASP)")])


def _energy(unit: str, theory: str) -> Target:
    description = "Energy, above that of a typical frame"
    return Target(name="energy", description=description, unit=unit, theory=theory, readout="sum")


def _arrays(path: Path, keys: tuple[str, ...]) -> list[np.ndarray]:
    with (
        naming(path),
        decoding("the data that docs/property-models.md describes"),
        path.open("rb") as stream,
        np.load(stream) as file,
    ):
        return [file[key] for key in keys]


def _frames(numbers: np.ndarray, positions: np.ndarray) -> Iterator[dict[str, np.ndarray]]:
    """All frames get the bonds of the first one in which no bond is stretched out of reach."""
    molecule = next(filter(None, (perceived(numbers.tolist(), each) for each in positions)), None)
    if molecule is None:
        raise InputError("No frame of the trajectory is one neutral molecule in Å.")
    for frame in positions:
        place(molecule, frame)
        yield network_inputs(molecule)
