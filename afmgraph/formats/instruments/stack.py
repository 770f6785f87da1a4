"""From the frames of one series to a scan."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.direction import DEFAULT_STEP, first_by_contrast, guessed
from afmgraph.formats.files import listed, naming, span
from afmgraph.formats.instruments.frame import Frame
from afmgraph.formats.instruments.readers import is_export
from afmgraph.formats.instruments.regrid import regrid, square_pixels
from afmgraph.formats.instruments.survey import Survey, difference
from afmgraph.formats.series import is_numbered, is_within, sort_by_number
from afmgraph.prepare.tidy import merge_repeats
from afmgraph.scan import Scan, stack_shape


def stack(found: Survey, width: float | None, step: float | None, first: str | None) -> Scan:
    """The scan in the files surveyed, which must hold one series."""
    found = _without_exports(found)
    frames = _only_series(found)
    if width is not None and not frames[0].size_assumed:
        raise InputError(f"{frames[0].path}: The file records its size. Leave out --width.")
    sized = [frame.with_width(width) for frame in frames]
    frames, warnings = signed_frames(Survey([sized], found.refused), step, first)
    with naming(span([frame.path for frame in frames])):
        return stack_frames(frames, warnings)


def signed_frames(
    found: Survey, step: float | None, first: str | None
) -> tuple[list[Frame], list[str]]:
    """The one series, with heights that grow away from the sample, and the warnings about it."""
    frames = _only_series(found)
    warnings = [f"Left out {reason}" for reason in found.reasons()]
    if frames[0].height is None:
        frames = _numbered(frames, found, step)
    elif step is not None or (first is not None and frames[0].signed):
        raise InputError(
            f"{frames[0].path}: The file records its height. "
            f"Leave out {'--first' if step is None else '--step'}."
        )
    if not frames[0].signed:
        with naming(span([frame.path for frame in frames])):
            frames, guess = _directed(frames, first)
        warnings += guess
    return frames, warnings


def stack_frames(frames: list[Frame], warnings: Iterable[str] = ()) -> Scan:
    """Frames with signed heights, on the pixels of the closest."""
    own_warnings = dict.fromkeys(warning for frame in frames for warning in frame.warnings)
    closest = min(frames, key=lambda frame: (round(frame.height or 0, 2), -frame.scanned))
    pixel_size, shape, placement = square_pixels(closest)
    df = np.empty(stack_shape((len(frames), *shape)), np.float32)
    for index, frame in enumerate(frames):
        df[index] = regrid(frame, pixel_size, shape, placement)
    scan = Scan(
        df,
        pixel_size,
        np.array([frame.height for frame in frames]),
        placement=None if closest.angle is None else placement,
        amplitude=closest.amplitude,
        warnings=(*warnings, *own_warnings),
        size_assumed=closest.size_assumed,
        heights_assumed=any(frame.height_assumed for frame in frames),
    )
    return merge_repeats(scan)


def _without_exports(found: Survey) -> Survey:
    """Images exported beside a microscope's own files are copies, with less in their headers."""
    originals = [frames for frames in found.series if not is_export(frames[0].path)]
    if not originals:
        return found
    reason = f"It is taken for an exported copy beside {originals[0][0].path.name}."
    paths = (frame.path for frames in found.series for frame in frames)
    return Survey(originals, found.refused | dict.fromkeys(filter(is_export, paths), reason))


def _only_series(found: Survey) -> list[Frame]:
    if len(found.series) == 1:
        return found.series[0]
    if found.series:
        one, other, *_ = (frames[0] for frames in found.series)
        spans = (span([Path(frame.path.name) for frame in frames]) for frames in found.series)
        raise InputError(
            f"{one.path.parent}: These are {len(found.series)} different series "
            f"({listed(spans, 8)}); the first two differ in {difference(one, other)}. "
            "Give the files of one, or predict them all with --each."
        )
    path, reason = next(iter(found.refused.items()))
    if len(found.refused) == 1:
        raise InputError(f"{path}: {reason}")
    raise InputError(f"{path.parent}: No file can be used. {' '.join(found.reasons()[:8])}")


def _numbered(frames: list[Frame], found: Survey, step: float | None) -> list[Frame]:
    """Frames without recorded heights, `step` apart in the order of the numbers in their names."""
    paths = list(dict.fromkeys(frame.path for frame in frames))
    if len(paths) < len(frames) and step is None:
        raise InputError(
            f"{span(paths)}: Several channels fit: {listed(frame.title for frame in frames)}. "
            "Name one with --channel or, if they are a height series, give its --step."
        )
    if not is_numbered(paths):
        raise InputError(
            f"{span(paths)}: These files record no heights, and their names differ in more than "
            "a number. Give one of them, or number them in the order of their heights."
        )
    paths = sort_by_number(paths)
    for path, reason in found.refused.items():
        if path.suffix.lower() == paths[0].suffix.lower() and is_within(path, paths):
            raise InputError(f"{path}: {reason} Without it, the heights after it are unknown.")
    ordered = sorted(frames, key=lambda frame: paths.index(frame.path))
    return [
        replace(frame, height=(step or DEFAULT_STEP) * i, signed=False, height_assumed=not step)
        for i, frame in enumerate(ordered)
    ]


def _directed(frames: list[Frame], first: str | None) -> tuple[list[Frame], list[str]]:
    """Give heights of unknown sign the right one. `first` is about the earlier of the two ends."""
    heights = np.array([frame.height for frame in frames])
    start, end = sorted((int(heights.argmin()), int(heights.argmax())))
    warnings = []
    if first is None and start != end:
        pixel_size, shape, placement = square_pixels(frames[start])
        stack_shape(shape)
        one, other = (regrid(frames[i], pixel_size, shape, placement) for i in (start, end))
        first = first_by_contrast(one, other, pixel_size)
        warnings.append(guessed(frames[start].path, first))
    if (first == "farthest") == (heights[start] < heights[end]):
        heights = heights.max() - heights
    return [replace(f, height=float(h)) for f, h in zip(frames, heights, strict=True)], warnings
