"""How many molecules are named exactly, told nothing or something, and how true the confidence is.

python benchmarks/naming.py DATA [--sets measured density] [--model random] [--fast] [--each]

DATA is the folder of outside data; docs/figures-of-merit.md says what it holds.
"""

import argparse
import json
from collections import Counter
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.ndimage import affine_transform

import afmgraph
from afmgraph_training.evaluation.naming import TOLD, Example, knowledge_of, simulated_examples

NETWORK = "N#Cc1c2ccccc2c(C#N)c2ccccc12"
SURE = 0.8
RARE = ("cyclo14carbon", "diboraanthracene")


def from_npz(path):
    with np.load(path) as file:
        if "counts" not in file:
            return Example(path.stem, afmgraph.read_scan(path), str(file["smiles"]))
        df = file["counts"] * file["gain"] + file["offset"]
        scan = afmgraph.Scan(df, file["pixel_size"], file["heights"])
        return Example(path.stem, scan, str(file["smiles"]))


def series(data, names, sized=True):
    for name in names:
        own = json.loads((data / "experimental/series.json").read_bytes())[name]
        width = own["width"] if sized else None
        scan = afmgraph.read_scan(data / "experimental" / name, width=width, first=own["first"])
        yield Example(name, scan, own["smiles"])


def measured(data, _):
    yield from (from_npz(data / "measured" / name) for name in ("bcb.npz", "ptcda.npz"))
    network = afmgraph.read_scan(data / "measured/dicyanoanthracene_network.sxm")
    yield Example("network", network, NETWORK)
    yield from series(data, ["BrITP_Cu111", "IBrTP_Au111"])


def density(data, _):
    return (from_npz(p) for p in sorted((data / "density").glob("*.npz")) if p.stem not in RARE)


def distorted(data, _):
    """`density` with a width that is 15% too large or too small, and a shear of 8%."""
    for index, example in enumerate(density(data, None)):
        scan, shear = example.scan, 0.08 * (-1) ** (index // 2)
        matrix = np.array([[1, 0, 0], [0, 1, 0], [0, shear, 1]])
        offset = (0, 0, -shear * scan.df.shape[1] / 2)
        df = affine_transform(scan.df, matrix, offset, mode="nearest")
        size = scan.pixel_size * (1.15, 0.85)[index % 2]
        yield example._replace(scan=replace(scan, df=df, pixel_size=size))


def unsized(data, _):
    """`density` as pictures without a width."""
    for example in density(data, None):
        size = 20 / example.scan.df.shape[2]
        yield example._replace(scan=replace(example.scan, pixel_size=size, size_assumed=True))


SETS = {
    "measured": measured,
    "pictures": lambda data, _: series(data, ["BCB", "PTCDA", "BrITP_Cu111", "IBrTP_Au111"], False),
    "density": density,
    "distorted": distorted,
    "unsized": unsized,
    "rare": lambda data, _: (from_npz(data / f"density/{name}.npz") for name in RARE),
    "ptcda": lambda data, _: map(from_npz, sorted((data / "others").glob("ptcda*.npz"))),
    "quam": lambda data, _: map(from_npz, sorted((data / "others").glob("quam*.npz"))),
    "simulated": lambda _, count: islice(simulated_examples("test"), count),
    "pubchem": lambda _, count: islice(simulated_examples("test", real=True), count),
}


def answer(example, graph):
    """Its SMILES and confidence. Of a frame with many, the commonest species and its median."""
    named = [each for each in graph.molecules if each.smiles]
    if example.name == "network" and named:
        smiles, count = Counter(each.smiles for each in named).most_common(1)[0]
        confidence = np.median([each.confidence for each in named if each.smiles == smiles])
        return smiles, confidence, f"{count} of {len(named)}"
    found = example.found_in(graph)
    return (found.smiles, found.confidence, found.problem or "") if found else (None, 0.0, "")


def print_row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--told", nargs="+", choices=TOLD, default=TOLD)
    parser.add_argument("--count", type=int, default=200, help="of the simulated scans")
    parser.add_argument("--model", default="random", help="a shipped order or a bundle's folder")
    parser.add_argument("--threads", type=int)
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--each", action="store_true", help="also print every answer")
    options = parser.parse_args()
    model = afmgraph.load_model(options.model, thorough=not options.fast, threads=options.threads)

    columns = [f"Told {told}" for told in options.told]
    print_row("Set", "Scans", *columns, f"Right, of those at {SURE}", f"At {SURE}, of the right")
    print_row(*["---"] * (len(columns) + 4))
    for name in options.sets:
        outcomes = []
        for example in SETS[name](options.data, options.count):
            graph = model.predict(example.scan)
            for told in options.told:
                known = knowledge_of(example.smiles, told)
                smiles, confidence, note = answer(
                    example, graph.with_knowledge(**known) if known else graph
                )
                outcomes.append((right := example.is_named(smiles), confidence >= SURE))
                if options.each:
                    scale = f"{graph.calibration.scale:.2f}" if graph.calibration else ""
                    mark = "right" if right else "WRONG"
                    print(
                        f"  {example.name} {scale} {told}: {mark} {confidence:.2f} {smiles} {note}"
                    )
        right, sure = np.reshape(outcomes, (-1, len(columns), 2)).transpose(2, 0, 1)
        both = (right & sure).sum()
        print_row(
            name,
            len(right),
            *right.sum(axis=0),
            f"{both} of {sure.sum()}",
            f"{both} of {right.sum()}",
        )


if __name__ == "__main__":
    main()
