"""Reading scans and structures, and writing results. One module for each type of file."""

import os
from collections.abc import Iterable
from pathlib import Path

from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike
from afmgraph.formats.npz import read_npz, write_scan
from afmgraph.formats.series import is_picture, series_in_folder, sort_by_number
from afmgraph.scan import Scan

__all__ = ["read_scan", "scan_files", "write_scan"]


def read_scan(
    paths: PathLike | Iterable[PathLike],
    width: float | None = None,
    step: float | None = None,
    first: str | None = None,
) -> Scan:
    """Read one scan: an .npz file, a folder of pictures, or one or more pictures.

    Pictures carry no scale. `width` is that of their frame in Å, `step` the height between them
    (0.1 Å by default), and `first` says whether the one with the lowest number is the "closest" or
    the "farthest". Without `first` the contrast decides, if it is clear.
    """
    files = scan_files(paths)
    if is_picture(files[0]):
        from afmgraph.formats.pictures import read_pictures

        return read_pictures(files, width, step, first)
    if (width, step, first) != (None, None, None):
        raise InputError(
            f"{files[0]}: A scan file has its own scale and heights. "
            "Leave out --width, --step and --first, which are for pictures."
        )
    return read_npz(files[0])


def scan_files(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The files that `read_scan` reads for these paths, in order."""
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    if not given:
        raise InputError("No scan was given. Give an .npz file, pictures or a folder of pictures.")
    for path in given:
        if not path.exists():
            raise InputError(f"{path}: No such file or folder. Check the path.")
        if not (path.is_dir() or is_picture(path) or path.suffix.lower() == ".npz"):
            raise InputError(
                f"{path}: This type of file cannot be read as a scan. "
                "Give an .npz file, or PNG, JPEG or TIFF pictures."
            )
    if all(map(is_picture, given)):
        return sort_by_number(given)
    if len(given) > 1:
        whole = next(path for path in given if not is_picture(path))
        raise InputError(
            f"{whole}: This is a whole scan, and cannot be stacked with other paths. "
            "To predict several scans, use --each with --out-dir."
        )
    return series_in_folder(given[0]) if given[0].is_dir() else given
