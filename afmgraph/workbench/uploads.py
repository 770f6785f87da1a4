"""Pictures that are dropped or pasted into the page. They are kept among the results."""

import re
import shutil
import tempfile
from datetime import datetime
from pathlib import Path
from typing import IO, Annotated

from PIL import ImageOps
from pydantic import BaseModel, Field

from afmgraph.errors import InputError
from afmgraph.formats import read_scan
from afmgraph.formats.files import decoding, naming
from afmgraph.formats.pictures.decode import open_picture
from afmgraph.formats.series import PICTURE_SUFFIXES, picture_series
from afmgraph.scan import checked_pixel_size, stack_shape
from afmgraph.workbench.entry import Notes, ReadOptions, write_record
from afmgraph.workbench.files import file_id
from afmgraph.workbench.workspace import Workspace

MAX_PICTURES = 64
_MOST_PIXELS = 2**26  # before cropping; a page at 600 dpi has half as many

_Share = Annotated[float, Field(ge=0, le=1)]


class Crop(BaseModel, extra="forbid", allow_inf_nan=False):
    """The crop and the scale that the user marked on the first picture. They apply to all."""

    crop: tuple[_Share, _Share, _Share, _Share] | None = None  # left, top, right, bottom
    pixel_size: Annotated[float, Field(gt=0)] | None = None  # Å, from a scale bar


def add_pictures(workspace: Workspace, uploads: list[tuple[str, IO[bytes]]], cut: Crop) -> str:
    """Keep the pictures, with their names, if they can be read. Returns the first one's id."""
    if not 0 < len(uploads) <= MAX_PICTURES:
        raise InputError(f"There are {len(uploads)} pictures. Give 1 to {MAX_PICTURES}.")
    # A hidden folder is not listed, so the pictures appear together or not at all.
    with tempfile.TemporaryDirectory(prefix=".", dir=workspace.added.root) as hidden:
        staged = Path(hidden, "pictures")
        staged.mkdir()
        try:
            paths = sorted(_saved(staged, name, stream, cut) for name, stream in uploads)
            for series in picture_series(paths):
                reading = _reading(series, cut)
                write_record(staged / f"{series[0].name}.json", None, Notes(reading=reading))
        except InputError as error:
            raise InputError(re.sub(f"{re.escape(str(staged))}.", "", str(error))) from error
        target = staged.rename(workspace.added.root / f"{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3])
    workspace.read_uploads()
    return file_id(target / paths[0].name)


def _saved(folder: Path, name: str, stream: IO[bytes], cut: Crop) -> Path:
    """Save an upload under a safe name that keeps numbers, signs and units, which give heights."""
    path = folder / re.sub(r"[^\w .,+−–-]", "_", name[-120:]).lstrip(". ")
    with naming(name[-120:]):
        if path.suffix.lower() not in PICTURE_SUFFIXES or path.parent != folder:
            raise InputError("Give PNG, JPEG or TIFF pictures. Put other scans in the folder.")
        if (path := path.with_suffix(".png") if cut.crop else path).exists():
            raise InputError("Two pictures have this name. Rename one.")
        if cut.crop is None:
            with path.open("wb") as file:
                shutil.copyfileobj(stream, file)
            return path
        with decoding("a PNG or JPEG picture"):
            picture = open_picture(stream)
            if picture.width * picture.height > _MOST_PIXELS:
                raise InputError(f"It has more than {_MOST_PIXELS:,} pixels. Give a part of it.")
            picture = ImageOps.exif_transpose(picture)
            left, top, right, bottom = (
                round(share * side) for share, side in zip(cut.crop, 2 * picture.size, strict=True)
            )
            if left >= right or top >= bottom:
                raise InputError("The crop is empty. Drag over the image of the molecule.")
            picture = picture.crop((left, top, right, bottom))
            (picture.convert("RGB") if picture.mode == "CMYK" else picture).save(path)
    return path


def _reading(paths: list[Path], cut: Crop) -> ReadOptions:
    """The read options for this scale. The width is known only once margins are removed."""
    shape = stack_shape(read_scan(paths, first="closest").df.shape)
    if cut.pixel_size is None:
        return ReadOptions()
    return ReadOptions(width=round(shape[2] * checked_pixel_size(cut.pixel_size, shape), 3))
