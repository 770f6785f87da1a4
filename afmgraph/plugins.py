"""Finding the libraries that are built from trt_plugins/."""

import os
from pathlib import Path

from afmgraph.errors import AfmgraphError

VARIABLE = "AFMGRAPH_PLUGINS"


def plugin_library(name: str) -> Path:
    """The path of the library `name`: "peaks_cpu", "peaks_cuda" or "tensorrt"."""
    folder, file = os.environ.get(VARIABLE), f"libafmgraph_{name}.so"
    if folder and Path(folder, file).is_file():
        return Path(folder, file).resolve()
    cause = f"it is not in {folder}" if folder else f"{VARIABLE} is not set"
    raise AfmgraphError(
        f"This needs {file}, and {cause}. Build trt_plugins as docs/gpu.md says, "
        f"and set {VARIABLE} to the build's folder."
    )
