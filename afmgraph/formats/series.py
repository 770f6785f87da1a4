"""Finding the pictures of a height series, and their order, from their names."""

import re
from collections import defaultdict
from itertools import pairwise
from pathlib import Path

from afmgraph.errors import InputError
from afmgraph.formats.files import listed

PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".npy")

_DIGITS = r"\d+(?:[.,p]\d+)?"  # 70, 0.5, 0,5, 0p5
# After a letter or digit, a dash is a separator as in scan-1, unless the other names lack it.
_NUMBER = re.compile(rf"(?:\+|(?<![^\W_])-)?{_DIGITS}")
_NUMBER_WITH_ANY_SIGN = re.compile(rf"[+-]?{_DIGITS}")


def is_picture(path: Path) -> bool:
    """Whether the path names a picture, or an array that has no scale either."""
    return path.suffix.lower() in PICTURE_SUFFIXES and not path.is_dir()


def series_among(pictures: list[Path]) -> list[Path]:
    """The one set of a folder's pictures whose names differ only in their numbers, in order."""
    folder = pictures[0].parent
    by_words = defaultdict(list)
    for picture in pictures:
        by_words[words(picture)].append(picture)
    candidates = [paths for paths in by_words.values() if len(paths) > 1] or [*by_words.values()]
    if len(candidates) > 1:
        raise InputError(
            f"{folder}: The pictures are not one numbered series "
            f"({listed(paths[0].name for paths in candidates)}). Give those of one series by name."
        )
    series = sort_by_number(candidates[0])
    if not is_numbered(series):
        raise InputError(
            f"{folder}: No number in the names counts the pictures "
            f"({listed(path.name for path in series)}), so there may be several series. "
            "Give those of one series by name."
        )
    return series


def sort_by_number(pictures: list[Path]) -> list[Path]:
    """Sort by the numbers in the names. If none has a number, the given order stands."""
    numbers = _numbers(pictures)
    if not any(numbers):
        return pictures
    if not all(numbers):
        raise InputError(
            f"{pictures[numbers.index(())]}: Unlike the other files, this one has no number "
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


def is_numbered(paths: list[Path]) -> bool:
    """Whether the names differ only in their numbers, and one of these counts the files."""
    counters = zip(*_numbers(paths), strict=False)
    counted = any(len(set(counter)) == len(paths) for counter in counters)
    return len(paths) == 1 or (counted and len(set(map(words, paths))) == 1)


def is_within(path: Path, series: list[Path]) -> bool:
    """Whether the path is named like a sorted series, and numbered between its ends."""
    low, number, high = _numbers([series[0], path, series[-1]])
    return words(path) == words(series[0]) and low < number < high


def words(path: Path) -> str:
    """What the names of one series have in common."""
    return re.sub(r"[\W_]", "", _NUMBER.sub("", _stem(path)))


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
