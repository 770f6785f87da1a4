"""Running `afmgraph serve` as a user does, and watching what it leaves behind."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def reserved_ports():
    """Two sockets, bound to consecutive free loopback ports and not listening."""
    while True:
        with socket.socket() as first, socket.socket() as second:
            first.bind(("127.0.0.1", 0))
            try:
                second.bind(("127.0.0.1", first.getsockname()[1] + 1))
            except (OSError, OverflowError):
                continue
            yield first, second
            return


def free_port():
    with reserved_ports() as (first, _):
        return first.getsockname()[1]


class Launch:
    """The command, outside an activated environment, with its scratch folder inside `folder`."""

    def __init__(self, folder, *options):
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.temporary = folder / "Zoë's temporary files"
        self.temporary.mkdir()
        self.process = subprocess.Popen(
            [sys.executable, "-m", "afmgraph", "serve", "--port", str(self.port), *options],
            env=os.environ | {"PATH": os.defpath, "TMPDIR": str(self.temporary)},
            cwd=folder,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.stderr.close()
        self.process.wait(60)

    def wait_until_ready(self):
        said = ""
        while "Ready at" not in said:
            line = self.process.stderr.readline()
            assert line, said
            said += line
        (self.scratch,) = self.temporary.glob("afmgraph-serve-*")

    def finish(self):
        """The exit status, and what was said since it was ready."""
        return self.process.wait(60), self.process.stderr.read()

    def processes(self):
        """The command line of each process of this server, by its id."""
        found = {}
        for folder in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                command = (folder / "cmdline").read_text(errors="replace")
                if self.scratch.name in command:
                    found[int(folder.name)] = command.split("\0")
        return found

    def triton_id(self):
        (pid,) = (pid for pid, args in self.processes().items() if args[0].endswith("tritonserver"))
        return pid

    def shared_memory(self):
        return list(Path("/dev/shm").glob(f"{self.scratch.name}*"))

    def leftovers(self):
        """What still exists once the server has had time to go."""
        deadline = time.monotonic() + 30
        while True:
            left = [*self.processes(), *self.shared_memory(), *self.temporary.glob("afmgraph*")]
            if not left or time.monotonic() > deadline:
                return left
            time.sleep(0.2)
