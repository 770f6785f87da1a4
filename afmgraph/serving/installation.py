"""Finding the Triton server in NVIDIA's wheel, and fitting it to the running Python."""

import os
import platform
import subprocess
import sys
import sysconfig
from importlib.util import find_spec
from pathlib import Path

from afmgraph.errors import ServerError

PYTHONS = ("3.11", "3.12")  # those that both afmgraph and NumPy 1 support


def find_triton() -> Path:
    """The wheel's `tritonserver` folder. Raises `ServerError` where the server cannot run."""
    system, machine, python = platform.system(), platform.machine(), sysconfig.get_python_version()
    if (system, machine) != ("Linux", "x86_64") or python not in PYTHONS:
        raise ServerError(
            f"The server needs Linux on x86_64 with Python {' or '.join(PYTHONS)}, and this is "
            f"{system} on {machine} with Python {python}. `afmgraph predict` needs no server."
        )
    package = find_spec("pytriton")
    if package is None or package.origin is None:
        raise ServerError(
            "The server needs nvidia-pytriton, which is part of the 'serve' extra. "
            'In afmgraph\'s checkout, run: pip install ".[serve]"'
        )
    return Path(package.origin).with_name("tritonserver")


def server_environment(triton: Path) -> dict[str, str]:
    """Environment variables under which the models import what this process imports."""

    def prepend(name: str, *folders: str | Path) -> str:
        return os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(name)]))

    libraries = triton.parents[1] / "nvidia_pytriton.libs"
    return os.environ | {
        # The stub takes the first python3 on the path for its own, and links to its library.
        "PATH": prepend("PATH", Path(sys.executable).parent),
        "LD_LIBRARY_PATH": prepend(
            "LD_LIBRARY_PATH", sysconfig.get_config_var("LIBDIR"), libraries
        ),
        "PYTHONPATH": os.pathsep.join(str(Path(folder).absolute()) for folder in sys.path),
        # Every model is a process, and the idle BLAS threads of one would spin against the next.
        "OPENBLAS_NUM_THREADS": "1",
    }


def link_backend(triton: Path, backends: Path) -> None:
    """Make `backends` a backend directory whose Python backend runs this Python."""
    python = sysconfig.get_python_version()
    stub = triton / "python_backend_stubs" / python / "triton_python_backend_stub"
    # The stub is the program that runs each Python model. Triton waits for ever on one that cannot
    # start; one that can exits here with a usage error.
    trial = subprocess.run([stub], env=server_environment(triton), capture_output=True, text=True)
    if trial.returncode != 1:
        raise ServerError(
            "Triton cannot run this Python. It needs one with a shared library (on Debian and "
            f"Ubuntu, the package libpython{python}): {trial.stderr.strip()}"
        )
    (backends / "python").mkdir(parents=True)
    for file in [stub, *(triton / "backends" / "python").glob("*.*")]:
        (backends / "python" / file.name).symlink_to(file)
