"""Writing files so that a reader sees the old content or the new, never a part."""

import os
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path with the same suffix, which replaces `path` if the block succeeds.

    A symbolic link stays, and its file is replaced. That file keeps its permissions and its group.
    """
    given, target = Path(path), Path(os.path.realpath(path))
    if given.exists() and not given.is_file():
        yield given  # a device or a pipe must stay what it is
        return
    temporary = target.with_name(f".{uuid.uuid4().hex}{given.suffix}")
    try:
        if target.exists():
            temporary.touch(0o600)  # the file may be a private one
        yield temporary
        if target.exists():
            # Windows has no groups, and elsewhere only a group's members may give a file to it.
            with suppress(AttributeError, PermissionError):
                os.chown(temporary, -1, target.stat().st_gid)
            # Some network shares and FAT drives have no permissions to set.
            with suppress(OSError):
                shutil.copymode(target, temporary)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
