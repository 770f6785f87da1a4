"""CPU time and file size of figures and reports, for a usual scan and at the limits.

python benchmarks/figures.py
"""

import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from afmgraph import MoleculeGraph, Scan
from afmgraph.report.figure import save_figure
from afmgraph.report.viewer import html_page

CASES = (  # heights, pixels a side, the frame's side and the flake's side in Å
    (10, 128, 16, 8),
    (512, 512, 16, 8),
    (1, 4096, 100, 99),
)


def graphene(side):
    columns, rows = np.indices((int(side / 1.23), int(side / 2.13))).reshape(2, -1)
    y = 2.13 * rows + 0.71 * ((columns + rows) % 2)
    positions = np.column_stack([1.23 * columns, y, 0 * y])
    bonds = KDTree(positions).query_pairs(1.5, output_type="ndarray")
    return MoleculeGraph(positions, ["C"] * len(y), np.ones(len(y)), bonds, np.ones(len(bonds)))


def save(path, graph, scan):
    start = time.process_time()
    if path.suffix == ".html":
        path.write_text(html_page(graph, scan), encoding="utf-8")
    else:
        save_figure(path, graph, scan)
    return f"{path.suffix} {time.process_time() - start:.1f} s, {path.stat().st_size / 1e6:.1f} MB"


with tempfile.TemporaryDirectory() as folder:
    for heights, pixels, frame, flake in CASES:
        # Noise does not compress, so it gives the largest files.
        df = np.random.default_rng(0).random((heights, pixels, pixels), np.float32)
        scan, graph = Scan(df, frame / pixels, np.linspace(0, 1, heights)), graphene(flake)
        paths = [Path(folder, f"a.{suffix}") for suffix in ("png", "svg", "pdf", "html")]
        results = " | ".join(save(path, graph, scan) for path in paths)
        print(f"{heights} × {pixels}², {len(graph.elements)} atoms | {results}")
