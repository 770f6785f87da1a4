"""Which runs make up each experiment."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import get_args

from afmgraph.errors import InputError
from afmgraph_training.networks.cffn.settings import Fusion, Settings
from afmgraph_training.properties.experiments.trials import Trial, kernel_ridge, pair_potential
from afmgraph_training.properties.scoring import FORCES
from afmgraph_training.properties.sources.chiral import hplc_set, rs_set
from afmgraph_training.properties.sources.dynamics import c2h2f2cl2_set, md17_set
from afmgraph_training.properties.sources.qm9 import qm9_set, subset
from afmgraph_training.properties.store import PropertySet

# Table 1 of the paper.
_PAPER_QM9: dict[str, float | None] = {
    "dipole": 0.0415,
    "polarisability": 0.0613,
    "gap": 0.0741,
    "homo": 0.0301,
    "lumo": 0.0343,
    "zpve": 0.0019,
    "u0": 0.0151,
    "u": 0.0163,
    "h": 0.0153,
    "g": 0.0157,
    "cv": 0.0413,
}
_SMALL = Settings(layers=2, width=64)  # for one molecule of a dozen atoms
# A thousand energies without forces are soon learnt by heart, unless little is left to learn.
_SMOOTH = Settings(layers=1, width=64, radial_functions=12, cutoff=7, pair_potential=True)


@dataclass(frozen=True)
class DatasetCache:
    """Keeps each set in `folder` once it is built. `given` holds the data that are not on PyPI."""

    folder: Path
    given: Path | None

    def set(self, name: str, build: Callable[[], PropertySet]) -> Path:
        path = self.folder / f"{name}.npz"
        if not path.exists():
            build().save(path)
        return path

    def qm9(self) -> PropertySet:
        return PropertySet.load(self.set("qm9", qm9_set))

    def data(self) -> Path:
        if self.given is None:
            raise InputError(
                "Give this experiment's data with --data: see docs/property-models.md."
            )
        return self.given


def qm9(cache: DatasetCache) -> Iterator[Trial]:
    yield Trial("qm9", cache.set("qm9", qm9_set), 330_000, 64, 6e-3, _PAPER_QM9)


def md17(cache: DatasetCache) -> Iterator[Trial]:
    note = "The paper's figure is its upper bound for all seven molecules."
    cases = ("1000", 1000, 0.0, 16_000), ("100", 100, 0.0, 4_000), ("flawed", 1000, 0.1, 16_000)
    for molecule in ("ethanol", "uracil"):
        for case, frames, flawed, samples in cases:
            name = f"{molecule}-{case}"
            dataset = cache.set(name, partial(md17_set, cache.data(), molecule, frames, flawed))
            paper = {FORCES: 0.364 if case == "1000" else None}
            yield Trial(name, dataset, samples, 16, 8e-3, paper, pair_potential, _SMALL, note)


def c2h2f2cl2(cache: DatasetCache) -> Iterator[Trial]:
    for name, blocks in (("c2h2f2cl2-random", False), ("c2h2f2cl2-blocks", True)):
        dataset = cache.set(name, partial(c2h2f2cl2_set, cache.data(), blocks))
        paper = {"energy": None if blocks else 0.0143}
        yield Trial(name, dataset, 96_000, 48, 4e-3, paper, kernel_ridge, _SMOOTH)


def rs(cache: DatasetCache) -> Iterator[Trial]:
    yield Trial("rs", cache.set("rs", lambda: rs_set(cache.qm9())), 40_000, 64, 8e-3, {"rs": None})


def hplc(cache: DatasetCache) -> Iterator[Trial]:
    dataset = cache.set("hplc", partial(hplc_set, cache.data()))
    note = "The paper's figure is for another handed task, binding to proteins."
    yield Trial("hplc", dataset, 16_000, 32, 4e-3, {"first": 0.075}, note=note)


def ablations(cache: DatasetCache) -> Iterator[Trial]:
    note = "The paper ranks zipper, intermediate, late, early, and has zipper ahead of 3d-only."
    sizes = {"train": 10_000, "validation": 500, "test": 2_000}
    dataset = cache.set("qm9-small", lambda: subset(cache.qm9(), sizes))
    for fusion in get_args(Fusion):
        paper: dict[str, float | None] = dict.fromkeys(("cv", "gap", "u0"))  # as in its figure 6
        yield Trial(
            fusion, dataset, 12_000, 64, 1e-2, paper, network=Settings(fusion=fusion), note=note
        )


EXPERIMENTS = {plan.__name__: plan for plan in (qm9, md17, c2h2f2cl2, rs, hplc, ablations)}
