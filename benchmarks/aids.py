"""What each aid at prediction time adds, on flat molecules of the `surface` set that lie in view.

python benchmarks/aids.py [--count 150] [--split test] [--model DIR]     # needs `train`
"""

import argparse
import time
from collections import Counter
from dataclasses import replace
from itertools import islice

import numpy as np
from rdkit import Chem

from afmgraph.chemistry.candidates import candidates
from afmgraph.chemistry.ranking import solve_and_rank
from afmgraph.chemistry.solver import clusters, solve
from afmgraph.reconstruct.build import gather_evidence
from afmgraph.reconstruct.bundle import SHIPPED_BUNDLE, read_bundle
from afmgraph.reconstruct.model import Model
from afmgraph.reconstruct.sessions import StepNetwork
from afmgraph.verify import verify
from afmgraph_training.data.test_sets import held_out_scans
from afmgraph_training.evaluation.skeletons import largest_part, same_skeleton

MARGIN = 1.5  # Å from a heavy atom to the frame's edge
RESIMULATED = 3  # candidates


def lies_in_view(labelled):
    if labelled.kind != "flat" or "." in labelled.name:
        return False
    places = labelled.positions[labelled.numbers > 1, :2]
    size = np.array(labelled.scan.df.shape[:0:-1]) * labelled.scan.pixel_size
    return ((places > MARGIN) & (places < size - MARGIN)).all()


def answers(model, steps, scan):
    """Each aid's name, and the molecules that it offers."""

    def of_heights(chosen):
        part = replace(scan, df=scan.df[chosen], heights=scan.heights[chosen])
        return [largest_part(model.predict(part)).to_rdkit()]

    order, third = np.argsort(scan.heights), len(scan.heights) // 3
    yield "Fast", of_heights(order)
    yield "Fast, without the closest third of the heights", of_heights(order[third:])
    yield "Fast, without the farthest third", of_heights(order[: len(order) - third])

    detection, depth = model.detect(scan, thorough=True), model.manifest.thresholds.depth
    (evidence,) = gather_evidence([detection], steps, model.manifest, model.order, 1)
    yield "Eight views", [largest_part(solve(evidence, depth)).to_rdkit()]
    graph = largest_part(solve_and_rank(evidence, depth))
    yield "... and ranked by chemistry: thorough", [graph.to_rdkit()]
    others = [Chem.MolFromSmiles(other.smiles) for other in graph.alternatives]
    yield "... counting the alternatives too", [graph.to_rdkit(), *others]

    if others:
        points = max((sorted(sketch.groups) for sketch, _ in clusters(evidence)), key=len)
        best = candidates(evidence.of(np.array(points)), depth)[:RESIMULATED]
        verified = [verify(candidate.graph, scan) for candidate in best]
        graph = largest_part(max(verified, key=lambda each: each.match.score if each.match else 0))
    yield f"... or the best of {RESIMULATED} by re-simulation", [graph.to_rdkit()]


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=150)
    parser.add_argument("--split", choices=("test", "validation"), default="test")
    parser.add_argument("--model", default=SHIPPED_BUNDLE, help="a bundle's folder")
    options = parser.parse_args()
    bundle = read_bundle(options.model)
    order = bundle.manifest.orders[0]
    model, steps = Model(bundle, order, 1, 1, thorough=False), StepNetwork(bundle, order)

    right, gained, lost, seconds = Counter(), Counter(), Counter(), Counter()
    scans = filter(lies_in_view, held_out_scans("surface", 10**6, options.split))
    for labelled in islice(scans, options.count):
        truth, fast, start = Chem.MolFromSmiles(labelled.name), None, time.process_time()
        for aid, offered in answers(model, steps, labelled.scan):
            seconds[aid] += time.process_time() - start
            is_right = any(same_skeleton(molecule, truth) for molecule in offered)
            fast = is_right if fast is None else fast
            right[aid] += is_right
            gained[aid] += is_right and not fast
            lost[aid] += fast and not is_right
            start = time.process_time()

    print(f"| Of {options.count} | Exact skeletons | Gained, lost against fast | CPU ms |")
    print("| --- | ---: | ---: | ---: |")
    for aid, total in seconds.items():
        cells = right[aid], f"{gained[aid]}, {lost[aid]}", f"{1000 * total / options.count:.0f}"
        print(f"| {aid} | {' | '.join(map(str, cells))} |")


if __name__ == "__main__":
    main()
