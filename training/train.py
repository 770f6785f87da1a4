"""`afmgraph train` from a checkout that is not installed, as on a rented GPU machine.

python training/train.py training/configs/gpu.toml [--minutes 9]

It needs only NumPy, SciPy, Numba, PyTorch, safetensors, pydantic, Pillow, Typer and Rich, and
numba-cuda on a GPU.
"""

import sys
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))
# numba-cuda 0.30 still uses this alias, which NumPy 2.5 has dropped.
vars(np).setdefault("row_stack", np.vstack)

if __name__ == "__main__":
    from afmgraph.cli import main

    sys.argv.insert(1, "train")
    main()
