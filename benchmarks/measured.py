"""How right the model is on measured series of known molecules, read from their raw pictures.

python benchmarks/measured.py DATA [--model random] [--fast]

DATA/experimental holds a folder of pictures for each series, and series.json with its "smiles",
"width" and "first". Lattices are read from DATA/instruments/sxm, if it has them.
"""

import argparse
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
from rdkit import Chem

import afmgraph
from afmgraph_training.evaluation.skeletons import agreement, largest_part, ring_sizes

LATTICES = ("A151216.123306-02602.sxm", "hBN_series")
# Images, counted from the closest, and a factor on the width.
VARIANTS = {
    "All heights": (slice(None), 1.0),
    "3 heights": (slice(0, 7, 3), 1.0),
    "1 height": (slice(1), 1.0),
    "Width −10%": (slice(None), 0.9),
    "Width +10%": (slice(None), 1.1),
}


def predict(model, folder, settings, images, factor):
    scan = afmgraph.read_scan(folder, width=factor * settings["width"], first=settings["first"])
    chosen = np.argsort(scan.heights)[images]
    return model.predict(replace(scan, df=scan.df[chosen], heights=scan.heights[chosen]))


def cell(graph, smiles):
    """For the largest molecule: "exact" or the share of the true bonds, and its confidence."""
    if not graph.molecules:
        return "no atoms"
    found = agreement(largest_part(graph).to_rdkit(), Chem.MolFromSmiles(smiles))
    verdict = "**exact**" if found.exact else f"{found.bonds:.0%}"
    return f"{verdict} ({graph.molecules[0].confidence:.2f})"


def print_row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--model", default="random", help="a shipped order or a bundle's folder")
    parser.add_argument("--fast", action="store_true", help="predict as a server does")
    options = parser.parse_args()
    model = afmgraph.load_model(options.model, thorough=not options.fast)
    folder = options.data / "experimental"

    print_row("Series", *VARIANTS, "Answer, from all heights")
    print_row(*["---"] * (len(VARIANTS) + 2))
    for name, settings in json.loads((folder / "series.json").read_bytes()).items():
        graphs = [predict(model, folder / name, settings, *each) for each in VARIANTS.values()]
        answers = [each.smiles or each.formula for each in graphs[0].molecules[:1]]
        cells = (cell(graph, settings["smiles"]) for graph in graphs)
        print_row(name, *cells, *(f"`{answer}`" for answer in answers))

    print()
    for name in LATTICES:
        if (path := options.data / "instruments/sxm" / name).exists():
            sizes = ring_sizes(model.predict(afmgraph.read_scan(path)))
            rings = (f"{count} of {size} atoms" for size, count in sorted(sizes.items()))
            print(f"Rings in {name}: {', '.join(rings) or 'none'}")


if __name__ == "__main__":
    main()
