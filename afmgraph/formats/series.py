"""Finding the pictures of a height series, and their order, from their names."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise
from pathlib import Path

from afmgraph.errors import InputError

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff")

_DIGITS = r"\d+(?:[.,p]\d+)?"  # 70, 0.5, 0,5, 0p5
# After a letter or digit, a dash is a separator as in scan-1, unless the other names lack it.
_NUMBER = re.compile(rf"(?:\+|(?<![^\W_])-)?{_DIGITS}")
_NUMBER_WITH_ANY_SIGN = re.compile(rf"[+-]?{_DIGITS}")

_log = logging.getLogger(__name__)


def is_picture(path: Path) -> bool:
    """Whether the path names a picture file."""
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.is_dir()


def series_in_folder(folder: Path) -> list[Path]:
    """The one set of pictures in a folder whose names differ only in their numbers, in order."""
    pictures = sorted(p for p in folder.iterdir() if is_picture(p) and not p.name.startswith("."))
    if not pictures:
        raise InputError(
            f"{folder}: The folder holds no PNG, JPEG or TIFF pictures. "
            "Give a folder that does, or the path of an .npz file."
        )
    by_words = defaultdict(list)
    for picture in pictures:
        by_words[re.sub(r"[\W_]", "", _NUMBER.sub("", _stem(picture)))].append(picture)
    candidates = [paths for paths in by_words.values() if len(paths) > 1] or [*by_words.values()]
    if len(candidates) > 1:
        raise InputError(
            f"{folder}: The pictures are not one numbered series "
            f"({_names(paths[0] for paths in candidates)}). Give those of one series by name."
        )
    series = sort_by_number(candidates[0])
    counters = zip(*_numbers(series), strict=False)
    if len(series) > 1 and all(len(set(counter)) < len(series) for counter in counters):
        raise InputError(
            f"{folder}: No number in the names counts the pictures ({_names(series)}), "
            "so there may be several series. Give those of one series by name."
        )
    if strays := sorted(set(pictures) - set(series)):
        _log.warning("%s: Left out %s, named unlike %s.", folder, _names(strays), series[0].name)
    return series


def sort_by_number(pictures: list[Path]) -> list[Path]:
    """Sort by the numbers in the names. If none has a number, the given order stands."""
    numbers = _numbers(pictures)
    if not any(numbers):
        return pictures
    if not all(numbers):
        raise InputError(
            f"{pictures[numbers.index(())]}: Unlike the other pictures, this one has no number "
            "in its name. Number it or leave it out."
        )
    ordered = sorted(zip(numbers, pictures, strict=True))
    for (number, picture), (next_number, next_picture) in pairwise(ordered):
        if number == next_number:
            raise InputError(
                f"{picture} and {next_picture} have the same number, so their order is unknown. "
                "Rename one or leave it out."
            )
    return [picture for _, picture in ordered]


def _numbers(pictures: list[Path]) -> list[tuple[float, ...]]:
    stems = [_stem(picture) for picture in pictures]

    def fits(pattern: re.Pattern[str]) -> bool:
        return len({pattern.sub("#", stem) for stem in stems}) == 1

    pattern = next(filter(fits, (_NUMBER, _NUMBER_WITH_ANY_SIGN)), _NUMBER)
    return [
        tuple(float(re.sub("[,p]", ".", number)) for number in pattern.findall(stem))
        for stem in stems
    ]


def _stem(path: Path) -> str:
    return path.stem.casefold().replace("−", "-")


def _names(paths: Iterable[Path]) -> str:
    names = [path.name for path in paths]
    return ", ".join(names[:4]) + (", ..." if len(names) > 4 else "")
