"""For the GPU server: given BUNDLE and CACHE, print a folder of engines that pass the check."""

import sys
from pathlib import Path

from afmgraph.errors import AfmgraphError
from afmgraph.reconstruct.bundle import read_bundle
from afmgraph_export.engines import open_tensorrt

if __name__ == "__main__":
    try:
        toolkit = open_tensorrt()
        from afmgraph_export.engines.export import checked_engines

        print("Checked:", checked_engines(read_bundle(sys.argv[1]), Path(sys.argv[2]), toolkit))
    except AfmgraphError as error:
        sys.exit(str(error))
