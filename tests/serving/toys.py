"""Tiny bundles and scans, so that tests of the server's conduct cost little."""

import json
import shutil
from pathlib import Path

import numpy as np

from afmgraph import Scan
from afmgraph.reconstruct.bundle import checksum, read_bundle
from afmgraph.serving.routing_file import version_of

SPOT_BUNDLE = Path(__file__).parents[1] / "reconstruct" / "bundle_v1"


def toy_bundle(folder, *, files=None, **changes):
    """A bundle that takes each bright spot for a carbon. Returns its version."""
    shutil.copytree(SPOT_BUNDLE, folder, dirs_exist_ok=True)
    manifest = json.loads((folder / "manifest.json").read_text()) | changes
    for name, content in (files or {}).items():
        (folder / name).write_bytes(content)
        manifest["checksums"][name] = checksum(content)
    (folder / "manifest.json").write_text(json.dumps(manifest))
    return version_of(read_bundle(folder))


def spots(rows=32, columns=32, middle=2):
    """Two bright spots a bond's length apart, around the point (`middle`, `middle`) in Å."""
    y, x = 0.125 * np.indices((rows, columns))
    image = sum(
        np.exp(-((x - centre) ** 2 + (y - middle) ** 2) / 0.125)
        for centre in (middle - 0.75, middle + 0.75)
    )
    return Scan(image, 0.125, [0])


def without_served(graph):
    return graph.to_dict() | {"served": None}
