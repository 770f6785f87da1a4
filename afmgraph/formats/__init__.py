"""Reading scans and structures, and writing results. One module for each type of file."""

import logging
import math
from dataclasses import replace
from pathlib import Path
from typing import Any

from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, naming, span
from afmgraph.formats.instruments.survey import is_instrument_file, survey
from afmgraph.formats.npz import read_npz, write_scan
from afmgraph.formats.selection import Paths, files_in, is_npz, select
from afmgraph.formats.series import is_picture
from afmgraph.scan import Scan

__all__ = ["options_for", "read_scan", "scan_files", "split_series", "write_scan"]

_log = logging.getLogger(__name__)


def read_scan(
    paths: Paths,
    width: float | None = None,
    step: float | None = None,
    first: str | None = None,
    channel: str | None = None,
) -> Scan:
    """Read one scan from a file, several files or a folder. `Scan.warnings` names what is left out.

    `channel` names the signal in a microscope's files, if it is not the forward frequency shift.
    Pictures and .npy arrays carry no scale. `width` is that of their frame in Å, `step` the height
    between them (0.1 Å by default), and `first` says whether the one with the lowest number is the
    "closest" or the "farthest". Without `first` the contrast decides, if it is clear.
    """
    selection = select(paths, channel)
    files, unusable = selection.files, selection.unusable if width is None else None
    if unusable is None:
        with naming(span(files)):
            _check_options(files[0], width=width, step=step, first=first, channel=channel)
    if is_npz(files[0]):
        return read_npz(files[0])
    if is_picture(files[0]) and unusable is None:
        from afmgraph.formats.pictures import read_pictures

        scan = read_pictures(files, width, step, first)
    else:
        from afmgraph.formats.instruments.stack import stack

        scan = stack(unusable or survey(files, channel), step, first)
    return replace(scan, warnings=selection.warnings + scan.warnings)


def scan_files(paths: Paths, channel: str | None = None) -> list[Path]:
    """The files that `read_scan` opens for these paths, in order."""
    return select(paths, channel).files


def split_series(folder: PathLike, channel: str | None = None) -> list[list[Path]]:
    """The scans in a folder, each as the paths to give to `read_scan`.

    These are the series among a microscope's files; what is left out goes to the logger. Without
    any, they are the .npz files, or else the folder as one scan, which `read_scan` may refuse.
    """
    files = files_in(Path(folder))
    found = survey(list(filter(is_instrument_file, files)), channel)
    if not found.series:
        return [[path] for path in files if is_npz(path)] or [[Path(folder)]]
    for reason in found.reasons():
        _log.warning("%s: Left out %s", folder, reason)
    return [list(dict.fromkeys(frame.path for frame in frames)) for frames in found.series]


def options_for(paths: Paths, **options: Any) -> dict[str, Any]:
    """Those of `read_scan`'s options that this scan takes, where one set serves many scans."""
    channel = options.get("channel")
    files = scan_files(paths, channel)
    taken = _options_taken(files[0])
    if "channel" in taken:
        frames = (series[0] for file in files for series in survey([file], channel).series)
        if (frame := next(frames, None)) is not None and frame.height is not None:
            taken = ("channel",) if frame.signed else ("channel", "first")
    return {name: value for name, value in options.items() if name in taken}


def _options_taken(file: Path) -> tuple[str, ...]:
    if is_picture(file):
        return ("width", "step", "first")
    return () if is_npz(file) else ("channel", "step", "first")


def _check_options(file: Path, **options: Any) -> None:
    for name, value in options.items():
        if value is None:
            continue
        if name not in _options_taken(file):
            use = "a microscope's files" if name == "channel" else "pictures, which carry no scale"
            raise InputError(f"This file does not take --{name}, which is for {use}. Leave it out.")
        if name in ("width", "step") and not 0 < value < math.inf:
            raise InputError(f"--{name} is {value:g}. Give a positive length in Å.")
        if name == "first" and value not in ("closest", "farthest"):
            raise InputError(f"--first is {value!r}. Give 'closest' or 'farthest'.")
