"""Whether the match score tells a molecule from its near misses, and whether the decoder does.

python benchmarks/verify.py DATA [--count 12] [--model random]     # needs `train`

DATA is the folder of outside data, as for naming.py. The true molecule and up to three that differ
from it in one place are each laid on the image as the only candidate, and verified.
"""

import argparse
import time
from collections import Counter
from itertools import islice
from pathlib import Path

from naming import density, from_npz

from afmgraph import load_model
from afmgraph.verify import verify
from afmgraph_training.evaluation.naming import close_molecules, simulated_examples


def scores(example, graph):
    """By SMILES, for those that can be laid on the image."""
    found = {}
    for smiles in (example.smiles, *close_molecules(example.smiles, 3)):
        placed = graph.with_knowledge(candidates=[smiles])
        molecule = example.found_in(placed)
        if molecule and example._replace(smiles=smiles).is_named(molecule.smiles):
            found[smiles] = verify(placed, example.scan).match.score
    return found


def tally(model, examples):
    counts = Counter()
    for example in examples:
        graph = model.predict(example.scan)
        found = scores(example, graph)
        if example.smiles not in found or len(found) < 2:
            continue
        chosen = example.found_in(graph.with_knowledge(candidates=list(found)))
        truth = found.pop(example.smiles)
        wins = [truth > other for other in found.values()]
        counts.update(scans=1, pairs=len(wins), wins=sum(wins), first=int(all(wins)))
        counts["decoder"] += bool(chosen) and example.is_named(chosen.smiles)
        others = ", ".join(f"{score:.3f}" for score in found.values())
        print(f"  {example.name}: {truth:.3f} against {others}", flush=True)
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--count", type=int, default=12, help="scans of each simulated set")
    parser.add_argument("--model", default="random", help="a shipped order or a bundle's folder")
    options = parser.parse_args()
    model = load_model(options.model, threads=1)
    sets = {
        "measured": (from_npz(options.data / f"measured/{name}.npz") for name in ("bcb", "ptcda")),
        # The score's form was chosen on the other half.
        "density": islice(density(options.data, None), 1, 2 * options.count, 2),
        "simulated": islice(simulated_examples("test"), options.count),
    }
    for name, examples in sets.items():
        own = tally(model, examples)
        print(
            f"{name}: the truth outscores {own['wins']} of {own['pairs']} near misses. Of "
            f"{own['scans']} scans it is first in {own['first']}; by the decoder, {own['decoder']}."
        )
    print(f"{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
