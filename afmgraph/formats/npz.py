"""Scans as NumPy archives: afmgraph's own layout, and those of ml-spm and ppafm."""

import math
from pathlib import Path
from typing import IO
from zipfile import ZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import ArrayLike

from afmgraph.atomic import atomic_path
from afmgraph.errors import InputError
from afmgraph.formats import ppafm
from afmgraph.formats.files import PathLike, decoding, naming
from afmgraph.scan import MAX_HEIGHTS, Placement, Scan, stack_shape

FORMAT_VERSION = 1
_FLAGS = ("size_assumed", "heights_assumed")
_ML_SPM_STEP = 0.1  # Å between its images, which run from the farthest to the closest


def write_scan(path: PathLike, scan: Scan, **extra_arrays: ArrayLike) -> None:
    """Write a scan file. Readers ignore the extra arrays, such as the true atoms."""
    arrays: dict = {
        **extra_arrays,
        "format_version": FORMAT_VERSION,
        "df": scan.df,
        "pixel_size": scan.pixel_size,
        "heights": scan.heights,
    }
    if scan.placement is not None:
        arrays["placement"] = (*scan.placement.origin, scan.placement.angle)
    if scan.amplitude is not None:
        arrays["peak_to_peak"] = scan.amplitude
    arrays |= {flag: 1 for flag in _FLAGS if getattr(scan, flag)}
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        np.savez_compressed(file, **arrays)


def read_npz(path: Path) -> Scan:
    """Read a scan file of any of these layouts."""
    with naming(path), decoding("an .npz archive"), ZipFile(path) as archive:
        keys = [name.removesuffix(".npy") for name in archive.namelist()]
        if "df" in keys:
            return _read_own(archive)
        if {"data", "lengthX", "lengthY"} <= set(keys):
            return _read_ml_spm(archive)
        if {"data", "lvec"} <= set(keys):
            ppafm.check_field(path)
            return _read_ppafm(archive)
        raise InputError(
            f"The archive holds {', '.join(keys[:8]) or 'nothing'}. A scan file needs df, "
            "pixel_size and heights (or ml-spm's data, lengthX and lengthY, "
            "or ppafm's data and lvec)."
        )


def _read_own(archive: ZipFile) -> Scan:
    names = archive.namelist()
    if "format_version.npy" in names and _number(archive, "format_version") > FORMAT_VERSION:
        raise InputError("The scan file comes from a later release. Upgrade afmgraph.")
    count, _, _ = stack_shape(_shape(archive, "df"))
    if count == 1 and "heights.npy" not in names:
        heights = np.zeros(1)
    elif (size := math.prod(_shape(archive, "heights"))) <= MAX_HEIGHTS:
        heights = _array(archive, "heights")
    else:
        raise InputError(f"heights has {size} values for {count} image(s). Give one for each.")
    pixel_size = _number(archive, "pixel_size")
    placement = _placement(archive) if "placement.npy" in names else None
    amplitude = _number(archive, "peak_to_peak") if "peak_to_peak.npy" in names else None
    if amplitude is not None and not 0 < amplitude < math.inf:
        raise InputError(f"peak_to_peak is {amplitude:g}. Give a positive amplitude, in Å.")
    flags: dict = {flag: f"{flag}.npy" in names and bool(_number(archive, flag)) for flag in _FLAGS}
    return Scan(_array(archive, "df"), pixel_size, heights, placement, amplitude, **flags)


def _placement(archive: ZipFile) -> Placement:
    if _shape(archive, "placement") != (3,) or not np.isfinite(_array(archive, "placement")).all():
        raise InputError("placement is not three numbers. Give x and y in Å, then the angle.")
    x, y, angle = map(float, _array(archive, "placement"))
    return Placement((x, y), angle)


def _read_ml_spm(archive: ZipFile) -> Scan:
    shape = _shape(archive, "data")
    if len(shape) not in (2, 3):
        raise InputError(f"data has shape {shape}. ml-spm's layout is (x, y, heights).")
    count, rows, columns = stack_shape(shape[::-1])
    along_x = _number(archive, "lengthX") / columns
    along_y = _number(archive, "lengthY") / rows
    if not math.isclose(along_x, along_y, rel_tol=0.02):
        raise InputError(
            f"lengthX and lengthY give pixels of {along_x:g} × {along_y:g} Å. "
            "Check them, or resample the images to square pixels."
        )
    return Scan(_array(archive, "data").T, along_x, _ML_SPM_STEP * np.arange(count)[::-1])


def _read_ppafm(archive: ZipFile) -> Scan:
    shape = _shape(archive, "data")
    if len(shape) != 3 or _shape(archive, "lvec") != (4, 3):
        raise InputError("ppafm's layout is data of shape (x, y, z) and lvec of shape (4, 3).")
    lvec = _array(archive, "lvec").astype(np.float64)
    # Older releases of ppafm store (z, y, x), and nothing in the file says so.
    z_first = not ppafm.has_square_pixels(shape, lvec) and ppafm.has_square_pixels(
        shape[::-1], lvec
    )
    stack_shape(shape if z_first else shape[::-1])
    df = _array(archive, "data")
    return ppafm.scan_of(df.T if z_first else df, lvec)


def array_shape(file: IO[bytes], name: str) -> tuple[int, ...]:
    """The shape of an .npy array of real numbers, from its header alone."""
    short_header = npy.read_magic(file) == (1, 0)
    read_header = npy.read_array_header_1_0 if short_header else npy.read_array_header_2_0
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        raise InputError(
            f"{name} holds pickled Python objects, which are not safe to load. "
            "Save it as a regular array of numbers."
        )
    if dtype.kind not in "fiu":
        raise InputError(f"{name} holds values of type {dtype}. Save it as real numbers.")
    return shape


def _shape(archive: ZipFile, key: str) -> tuple[int, ...]:
    if f"{key}.npy" not in archive.namelist():
        raise InputError(f"The archive has no {key}. A scan file needs df, pixel_size and heights.")
    with archive.open(f"{key}.npy") as file:
        return array_shape(file, key)


def _array(archive: ZipFile, key: str) -> np.ndarray:
    with archive.open(f"{key}.npy") as file:
        return npy.read_array(file, allow_pickle=False)


def _number(archive: ZipFile, key: str) -> float:
    shape = _shape(archive, key)
    if math.prod(shape) != 1:
        raise InputError(f"{key} has shape {shape}. Save it as one number.")
    return float(_array(archive, key).item())
