"""Run a server until standard input closes, then remove every trace of it.

    python reaper.py SCRATCH_FOLDER COMMAND...

SIGUSR1 kills the server at once.

This is a process of its own because a launcher that is killed cannot clean up, while the kernel
closes its end of the pipe however it ends.
"""

import ctypes
import os
import select
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

# Between asking the server to stop and killing it. Left alone, Triton would idle for a second for
# each of its models, which have nothing to save.
PATIENCE = 2  # s
_PR_SET_PDEATHSIG = 1


def shared_memory(scratch: Path) -> list[Path]:
    """The server's shared-memory regions, whose names start with that of its scratch folder."""
    return list(Path("/dev/shm").glob(f"{scratch.name}*"))


def keep(scratch: Path, command: list[str]) -> int:
    """Return the server's exit status, as a shell would give it."""
    server = subprocess.Popen(
        command,
        cwd=scratch,
        stdin=subprocess.DEVNULL,
        process_group=0,
        preexec_fn=_stop_with_parent,
    )
    # A service manager signals every process at once, and this one must be the last to go.
    signal.signal(signal.SIGTERM, lambda *_: server.terminate())
    signal.signal(signal.SIGUSR1, lambda *_: server.kill())
    while server.poll() is None and not select.select([sys.stdin], [], [], 0.2)[0]:
        pass

    server.terminate()
    with suppress(subprocess.TimeoutExpired):
        server.wait(PATIENCE)
    with suppress(ProcessLookupError):
        os.killpg(server.pid, signal.SIGKILL)
    status = server.wait()

    for region in shared_memory(scratch):
        region.unlink(missing_ok=True)
    shutil.rmtree(scratch, ignore_errors=True)
    return status if status >= 0 else 128 - status


def _stop_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGTERM)


if __name__ == "__main__":
    sys.exit(keep(Path(sys.argv[1]), sys.argv[2:]))
