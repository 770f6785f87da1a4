"""The graph that a model should find in a labelled scan."""

import numpy as np

from afmgraph.elements import ELEMENTS, element_indices
from afmgraph.graph import MoleculeGraph
from afmgraph.scan import Scan
from afmgraph_training.data.labelled import LabelledScan

DEPTH = 0.8  # Å below the highest atom; the paper's cut-off


def true_graph(labelled: LabelledScan) -> MoleculeGraph:
    """The true atoms and bonds that are in view."""
    whole = MoleculeGraph(
        positions=labelled.positions,
        elements=tuple(ELEMENTS[index] for index in element_indices(labelled.numbers)),
        confidences=np.ones(len(labelled.numbers)),
        bonds=labelled.bonds,
        bond_confidences=np.ones(len(labelled.bonds)),
    )
    return in_view(whole, labelled.scan)


def in_view(graph: MoleculeGraph, scan: Scan) -> MoleculeGraph:
    """The seen atoms that lie over the scan's pixels and no deeper than the cut-off."""
    _, rows, columns = scan.df.shape
    pixels = graph.positions[:, :2] / scan.pixel_size + 0.5
    in_frame = ((pixels >= 0) & (pixels <= (columns, rows))).all(axis=1)
    return graph.subgraph(in_frame & ~graph.inferred & (graph.positions[:, 2] >= -DEPTH))
