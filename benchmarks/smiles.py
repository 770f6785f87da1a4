"""How often `interpret`'s SMILES is right, wrong or withheld. See docs/figures-of-merit.md."""

import argparse
import math
import time
from collections import Counter
from collections.abc import Iterator

import numpy as np

import afmgraph
from afmgraph.chemistry import interpret
from afmgraph.chemistry.naming import identity
from afmgraph.elements import GROUP_OF_ELEMENT, element_indices
from afmgraph_training.data import placement
from afmgraph_training.evaluation.truth import DEPTH
from afmgraph_training.library.store import Library, Molecule

STAND_INS = np.array(["H", "C", "N", "O", "F"])  # one for each group, so no element is given away
OUTCOMES = ("right", "wrong guess", "wrong", "none")


def outcome(graph: afmgraph.MoleculeGraph, true_smiles: str) -> str:
    """Any SMILES but the true one is wrong; a wrong guess if an element in it is marked as one."""
    named = [molecule for molecule in graph.molecules if molecule.smiles]
    if not named:
        return "none"
    if {identity(str(molecule.smiles)) for molecule in named} == {identity(true_smiles)}:
        return "right"
    guessed = any(graph.guessed[list(molecule.atoms)].any() for molecule in named)
    return "wrong guess" if guessed else "wrong"


def posed(library: Library, split: str, kind: str, count: int | None) -> Iterator[Molecule]:
    """Each molecule once, turned and tilted as in the `paper` set."""
    for index in library.select(split, kind)[:count]:
        rng = np.random.default_rng(index)
        molecule = placement.tilted(rng, placement.turned(rng, library[index]))
        yield placement.centred_on(molecule, np.zeros(2))


def true_groups(molecule: Molecule) -> afmgraph.MoleculeGraph:
    groups = GROUP_OF_ELEMENT[element_indices(molecule.numbers)]
    sure_atoms, sure_bonds = np.ones(len(groups)), np.ones(len(molecule.bonds))
    return afmgraph.MoleculeGraph(
        molecule.positions, tuple(STAND_INS[groups]), sure_atoms, molecule.bonds, sure_bonds
    )


def heavy_atoms_above(molecules: list[Molecule], depth: float) -> list[Molecule]:
    return [each for each in molecules if each.positions[each.numbers > 1, 2].min() >= -depth]


def from_true_graphs(
    name: str, molecules: list[Molecule], depth: float, noise: float = 0, hydrogens: bool = True
) -> None:
    rng, counts, times = np.random.default_rng(0), Counter[str](), []
    for molecule in molecules:
        shown = (molecule.positions[:, 2] >= -depth) & ((molecule.numbers > 1) | hydrogens)
        graph = true_groups(molecule).subgraph(shown)
        graph.positions[:] += rng.normal(0, noise, graph.positions.shape)
        start = time.process_time()
        graph = interpret(graph, depth=depth)
        times.append(time.process_time() - start)
        counts[outcome(graph, molecule.name)] += 1
    report(name, counts, f"{np.median(times) * 1000:.1f}")


def report(name: str, counts: Counter[str], milliseconds: str) -> None:
    shares = [f"{counts[each] / counts.total():.1%}" for each in OUTCOMES]
    print("|", " | ".join([name, f"{counts.total():,}", *shares, milliseconds]), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--split", default="test")
    parser.add_argument("--count", type=int, help="molecules of each kind; by default all")
    options = parser.parse_args()
    print(
        "| Input | Molecules | Right | Wrong, guess marked | Wrong, unmarked | None | Median ms |"
    )
    print("| --- |" + " ---: |" * 6)
    library = Library.load()
    flat, solid = (list(posed(library, options.split, k, options.count)) for k in ("flat", "3D"))
    from_true_graphs("Flat, whole", flat, math.inf)
    from_true_graphs("Flat, whole, 0.05 Å of noise", flat, math.inf, 0.05)
    from_true_graphs("Flat, without any hydrogen", flat, math.inf, hydrogens=False)
    from_true_graphs(f"Flat, cut at {DEPTH} Å", flat, DEPTH)
    from_true_graphs("... those that lose no heavy atom", heavy_atoms_above(flat, DEPTH), DEPTH)
    from_true_graphs(f"3D, cut at {DEPTH} Å", solid, DEPTH)


if __name__ == "__main__":
    main()
