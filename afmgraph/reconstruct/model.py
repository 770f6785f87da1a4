"""The whole path in one process: scan → prepare → detect → build → graph."""

import itertools
import os
from collections.abc import Iterable

from afmgraph.errors import InputError
from afmgraph.graph import MoleculeGraph
from afmgraph.prepare import prepare
from afmgraph.reconstruct.build import build
from afmgraph.reconstruct.bundle import ORDERS, SHIPPED_BUNDLE, Bundle, read_bundle
from afmgraph.reconstruct.detect import Detection, detect
from afmgraph.reconstruct.sessions import Detector, StepNetwork
from afmgraph.reconstruct.views import VIEWS
from afmgraph.scan import Scan

MAX_AVERAGE = 100
SCANS_BUILT_TOGETHER = 16


class Model:
    """A bundle with one of its construction orders, ready to predict. Threads may share it."""

    def __init__(
        self,
        bundle: Bundle,
        order: str,
        average: int,
        threads: int | None,
        device: str = "cpu",
        thorough: bool | None = None,
    ) -> None:
        if order not in bundle.manifest.orders:
            offered = ", ".join(bundle.manifest.orders)
            raise InputError(f"{bundle.folder} has no order {order!r}. It offers: {offered}.")
        if not 1 <= average <= MAX_AVERAGE:
            raise InputError(f"average must be from 1 to {MAX_AVERAGE}, not {average}.")
        if average > 1 and order != "random":
            raise InputError(f"Only random orders can be averaged; the order {order} is fixed.")
        if threads is not None and threads < 1:
            raise InputError(f"threads must be at least 1, not {threads}.")
        self.manifest = bundle.manifest
        self.order = order
        self.average = average
        self.thorough = thorough
        self.name = bundle.model_name(order)
        self._detector = Detector(bundle, threads, device)
        self.device = self._detector.device  # "cpu" or "cuda"
        self._step_network = StepNetwork(bundle, order)

    def predict(self, scan: Scan) -> MoleculeGraph:
        """The graph of the atoms in `scan`. If there are none, it has a warning that says so."""
        return self.build([self.detect(scan, thorough=self.thorough is not False)])[0]

    def predict_many(self, scans: Iterable[Scan]) -> list[MoleculeGraph]:
        """The graph of each scan, in order. Scans are taken one at a time and not kept."""
        detections = (self.detect(scan, thorough=bool(self.thorough)) for scan in scans)
        graphs = []
        while batch := list(itertools.islice(detections, SCANS_BUILT_TOGETHER)):
            graphs += self.build(batch)
        return graphs

    def detect(self, scan: Scan, *, thorough: bool = False) -> Detection:
        """The first half of a prediction. All orders of a bundle share it."""
        prepared = prepare(scan, self.manifest.training_ranges)
        # A network that cannot be tiled knows where in the frame it is, so it has only one view.
        views = len(VIEWS) if thorough and self.manifest.tileable else 1
        found = detect(prepared, self._detector, self.manifest, views)
        return found._replace(warnings=found.warnings + scan.warnings, placement=scan.placement)

    def build(self, detections: list[Detection]) -> list[MoleculeGraph]:
        """The second half of a prediction."""
        return build(
            detections,
            self._step_network,
            self.manifest,
            self.order,
            average=self.average,
            name=self.name,
        )


def load_model(
    name_or_folder: str | os.PathLike[str] | None = None,
    *,
    order: str | None = None,
    average: int = 1,
    threads: int | None = None,
    device: str = "auto",
    thorough: bool | None = None,
) -> Model:
    """Load the shipped model, or the bundle in a folder.

    Args:
        name_or_folder: "random", "y" or "z" for the shipped model with that construction order,
            or a folder that `afmgraph export` wrote.
        order: One of the bundle's construction orders; by default its first.
        average: How many random orders to average the probabilities over.
        threads: For the CNN; by default one for each core.
        device: For the CNN: "cpu", "cuda", or "auto" for CUDA wherever onnxruntime-gpu can use it.
        thorough: Whether to look at a scan in eight turns and mirrors, and list other structures
            that it allows. By default `predict` does, and `predict_many`, like a server, does not.
    """
    if name_or_folder in ORDERS:
        if order not in (None, name_or_folder):
            raise InputError(f"The model {name_or_folder} cannot have the order {order}.")
        name_or_folder, order = None, str(name_or_folder)
    bundle = read_bundle(SHIPPED_BUNDLE if name_or_folder is None else name_or_folder)
    return Model(bundle, order or bundle.manifest.orders[0], average, threads, device, thorough)
