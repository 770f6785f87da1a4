"""Text matrices as Gwyddion exports them: rows of numbers, top row first, below a short header.

# Channel: Frequency Shift (Forward)
# Width: 2.00 nm
# Height: 2.00 nm
# Value units: Hz
"""

import csv
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice, pairwise
from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.files import check_size
from afmgraph.formats.instruments.channels import exported_name, find_channels, usable_channels
from afmgraph.formats.instruments.frame import ASSUMED_WIDTH, Frame
from afmgraph.formats.instruments.header import hertz, length
from afmgraph.scan import MIN_PIXELS, stack_shape

_LARGEST = 2**26  # bytes
_KEYS = ("channel", "width", "height", "value units")
_PADDING = " \t,;\"'\xa0"  # what a spreadsheet puts around a line of text
_NUMBER = re.compile(r"[-+−]?(\d[\d.,]*|[.,]\d+)(e[-+−]?\d+)?|[-+]?(nan|inf)", re.IGNORECASE)
_SIZE = re.compile(r"[\d.,]+([eE][-+]?\d+)? *[^\d\s]*")
_IMAGE_COLUMNS = 16  # a table with fewer, and no size, is more likely a spectrum or a log


@dataclass
class _Matrix:
    header: list[tuple[str, str]] = field(default_factory=list)
    lines: dict[int, str] = field(default_factory=dict)  # by their numbers in the file

    @property
    def entries(self) -> dict[str, str]:
        """The header by its English keys. Gwyddion translates keys, but keeps their order."""
        entries, values = dict(self.header), [value for _, value in self.header[-4:]]
        translated = len(values) == 4 and all(map(_SIZE.fullmatch, values[1:3]))
        if translated and not {"width", "height"} & entries.keys():
            return dict(zip(_KEYS, values, strict=True))
        return entries


def looks_like_matrix(start: bytes) -> bool:
    """Whether a file that begins so is an image, and not notes or a table of something else."""
    text = start.decode("utf-8-sig", errors="replace")
    try:
        matrix = next(_matrices(text), None)
    except csv.Error:
        return False
    if matrix is None:
        return False
    number, line = next(iter(matrix.lines.items()))
    # Spectra have many columns too, but a long header.
    wide = number <= 10 and len(_cells(line, _separator(line))) >= _IMAGE_COLUMNS
    return wide or {"width", "height"} <= matrix.entries.keys()


def read_text(path: Path, channel: str | None) -> list[Frame]:
    """A frame for each matrix of the channel. Without a header, its size is only assumed."""
    check_size(path, _LARGEST, "Save the image as .gwy or .gsf with Gwyddion.")
    text = path.read_text("utf-8-sig", errors="replace")
    if "\0" in text:
        raise InputError(
            "This type of file is read as a text matrix in UTF-8, which it is not. Save it so."
        )
    matrices = [part for matrix in _matrices(text) for part in _split(matrix)]
    if not matrices:
        raise InputError("The file holds no rows of numbers, so it cannot be read as a scan.")
    names = [
        exported_name(matrix.entries.get("channel", ""), matrix.entries.get("value units", ""))
        for matrix in matrices
    ]
    frames: list[Frame] = []
    for index in find_channels(names, channel) or [0]:
        entries, image = matrices[index].entries, _values(matrices[index].lines)
        rows, columns = image.shape
        stack_shape((len(frames) + 1, rows, columns))
        width = length(entries["width"]) if "width" in entries else ASSUMED_WIDTH
        square = width * rows / columns
        depth = length(entries["height"]) if {"width", "height"} <= entries.keys() else square
        usable_channels(names, channel, (width, depth), feedback=False)
        # Nothing else shows that a copy was cut short between two rows.
        doubt = f"{path.name}: Its pixels are not square. Check that no rows are missing."
        frames.append(
            Frame(
                path,
                (image[::-1] * hertz(entries.get("value units", ""))).astype(np.float32),
                (width, depth),
                centre=(0.0, 0.0),
                angle=None,
                height=None,
                title=names[index],
                warnings=(doubt,) if abs(depth / square - 1) > 0.01 else (),
                size_assumed="width" not in entries,
            )
        )
    return frames


def _matrices(text: str) -> Iterator[_Matrix]:
    """Each matrix with its header. Gwyddion can write all channels to one file."""
    matrix = _Matrix()
    for number, line in enumerate(text.splitlines(), start=1):
        bare = line.strip(_PADDING)
        if not bare:
            continue
        # A row may begin with a spreadsheet's error, such as #N/A.
        comment = bare.startswith("#") and not re.match(r"#[A-Z/0]+[!?]?[\s,;]+[-+\d#]", bare)
        if not comment and (matrix.lines or _is_row(line)):
            matrix.lines[number] = line
        elif len(entry := re.split("[:：]", bare.lstrip("#"), maxsplit=1)) == 2:
            if matrix.lines:
                yield matrix
                matrix = _Matrix()
            key, value = (part.strip(_PADDING) for part in entry)
            matrix.header.append((key.lower(), value))
    if matrix.lines:
        yield matrix


def _split(matrix: _Matrix) -> list[_Matrix]:
    """Split a matrix without headers into channels, at blank lines between equal blocks."""
    numbers = list(matrix.lines)
    starts = [0, *(i for i, (a, b) in enumerate(pairwise(numbers), start=1) if b > a + 1)]
    lengths = set(np.diff([*starts, len(numbers)]))
    if "width" in matrix.entries or len(lengths) > 1 or min(lengths) < MIN_PIXELS:
        return [matrix]
    lines = iter(matrix.lines.items())
    return [_Matrix(matrix.header, dict(islice(lines, min(lengths)))) for _ in starts]


def _is_row(line: str) -> bool:
    cells = list(filter(None, _cells(line, _separator(line))))
    return 2 * sum(bool(_NUMBER.fullmatch(cell)) for cell in cells) > max(len(cells), 2)


def _separator(line: str) -> str:
    """The column separator. A comma is the decimal mark if anything else separates numbers."""
    for separator in ";\t|":
        if separator in line.strip():
            return separator
    words = line.split()
    return "," if any(word.count(",") > 1 or word.endswith(",") for word in words) else " "


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        return [cell.strip(_PADDING) for cell in line.split()]
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip(_PADDING) for cell in cells]


def _values(lines: dict[int, str]) -> np.ndarray:
    """(y, x), top row first. An empty cell is not measured."""
    first, line = next(iter(lines.items()))
    separator = _separator(line)
    columns = len(_cells(line, separator))
    if columns < MIN_PIXELS:
        raise InputError(
            f"Line {first} has {columns} values, as in a curve or a list of x, y and z. "
            "Give a matrix, which Gwyddion saves as ASCII data matrix (.txt)."
        )
    stack_shape((max(len(lines), MIN_PIXELS), columns))
    values, written = np.empty((len(lines), columns)), np.zeros(columns, bool)
    marks = set()
    for row, (number, line) in enumerate(lines.items()):
        cells = _cells(line, separator)
        if len(cells) < columns - 1 or any(cells[columns:]) or any(written[len(cells) :]):
            raise InputError(
                f"Line {number} has {len(cells)} values, but line {first} has {columns}. "
                "Export the matrix again."
            )
        cells = [*cells, ""][:columns]
        written |= list(map(bool, cells))
        marks |= {*".,"} & {*"".join(cells)}
        if len(marks) > 1:
            raise InputError(f"Line {number} mixes decimal points and commas. Use only one.")
        values[row] = [_number(cell, number) for cell in cells]
    used = np.flatnonzero(written)
    return _without_labels(values[:, used[0] : used[-1] + 1])


def _number(cell: str, line: int) -> float:
    try:
        return float(cell.replace(",", ".").replace("−", "-") or "nan")
    except ValueError:
        raise InputError(
            f"Line {line} holds {cell[:20]!r}, which is no number. "
            "Remove it, or write nan for a pixel that was not measured."
        ) from None


def _without_labels(values: np.ndarray) -> np.ndarray:
    """Without the row and column of indices that pandas and spreadsheets add."""

    def counts(line: np.ndarray) -> bool:
        steps = np.diff(line[1:])
        return bool(steps[0]) and np.allclose(steps, steps[0], rtol=0.01, atol=0)

    if min(values.shape) <= MIN_PIXELS:
        return values
    top, left = (counts(lines[0]) and not counts(lines[1]) for lines in (values, values.T))
    return values[int(top) :, int(left) :]
