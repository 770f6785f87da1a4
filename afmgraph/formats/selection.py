"""Which of the paths that a user gives make up the scan, and which are left out."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, listed
from afmgraph.formats.instruments.survey import Survey, is_instrument_file, survey
from afmgraph.formats.series import is_picture, series_among, sort_by_number

Paths = PathLike | Iterable[PathLike]

_READABLE = (
    "Give Nanonis .sxm or .3ds, Createc .dat or Gwyddion .gwy files, an .npz or .npy file, "
    "or PNG, JPEG or TIFF pictures."
)


@dataclass(frozen=True)
class Selection:
    """The files of one scan: instrument files, pictures, or one .npz file."""

    files: list[Path]
    warnings: tuple[str, ...] = ()
    # Set if pictures were chosen only because no instrument file beside them can be used.
    unusable: Survey | None = None


def select(paths: Paths, channel: str | None = None) -> Selection:
    """Instrument files come first: a picture beside them is a screenshot."""
    given = [Path(paths)] if isinstance(paths, str | os.PathLike) else list(map(Path, paths))
    if not given:
        raise InputError(f"No scan was given. {_READABLE}")
    for path in given:
        if not path.exists():
            raise InputError(f"{path}: No such file or folder. Check the path.")
        if len(given) > 1 and (path.is_dir() or is_npz(path)):
            raise InputError(
                f"{path}: This is a whole scan, and cannot be stacked with other paths. "
                "To predict several scans, use --each with --out-dir."
            )
    if given[0].is_dir():
        return _in_folder(given[0], channel)
    if recorded := list(filter(is_instrument_file, dict.fromkeys(given))):
        return Selection(sorted(recorded), _strays(given, recorded))
    for path in given:
        if not (is_picture(path) or is_npz(path)):
            raise InputError(f"{path}: This type of file cannot be read as a scan. {_READABLE}")
    return Selection(sort_by_number(given))


def is_npz(path: Path) -> bool:
    """Whether the path names a scan file."""
    return path.suffix.lower() == ".npz" and not path.is_dir()


def files_in(folder: Path) -> list[Path]:
    """The files of a folder that are not hidden, by name."""
    try:
        return sorted(p for p in folder.iterdir() if p.is_file() and not p.name.startswith("."))
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}. Check its permissions.") from error


def _in_folder(folder: Path, channel: str | None) -> Selection:
    files = files_in(folder)
    recorded = list(filter(is_instrument_file, files))
    pictures = list(filter(is_picture, files))
    # Notes and the like are plainly no scan, and need no warning.
    scan_like = [*recorded, *pictures, *(p for p in files if p.suffix.lower() in (".dat", ".npz"))]
    unusable = None
    if recorded and pictures and not any(survey([path], channel).series for path in recorded):
        unusable = survey(recorded, channel)
    elif recorded:
        return Selection(recorded, _strays(scan_like, recorded))
    if not pictures:
        raise InputError(
            f"{folder}: The folder holds no PNG, JPEG or TIFF pictures and no microscope's scans. "
            "Give a folder that does, or the path of an .npz file."
        )
    try:
        series = series_among(pictures)
    except InputError:
        if unusable is None:
            raise
        return Selection(recorded)
    return Selection(series, _strays(scan_like, series), unusable)


def _strays(files: list[Path], used: list[Path]) -> tuple[str, ...]:
    names = listed((path.name for path in sorted(set(files) - set(used))), 8)
    return (f"Left out {names}: not of one series with {used[0].name}.",) if names else ()
