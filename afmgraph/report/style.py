"""The Matplotlib settings of every figure."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib
from matplotlib.figure import Figure

from afmgraph.report.plot import TEXT_SIZE

DPI = 300
_STYLE: dict[Any, Any] = {
    "font.size": TEXT_SIZE,
    "text.parse_math": False,
    # Text stays text, which a journal's artwork check asks for and a drawing program can edit.
    "svg.fonttype": "none",
    "pdf.fonttype": 42,
    "svg.hashsalt": "afmgraph",
}
# Without dates, the same result gives the same file.
_SAVING: dict[str, dict[str, Any]] = {
    ".png": {"pil_kwargs": {"compress_level": 3}},
    ".svg": {"metadata": {"Date": None}},
    ".pdf": {"metadata": {"CreationDate": None}},
}


@contextmanager
def house_style() -> Iterator[None]:
    """The user's own Matplotlib settings, such as LaTeX or a dark background, stay out."""
    with matplotlib.rc_context():
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield


def save(figure: Figure, path: str | os.PathLike[str]) -> None:
    """Write .png, .svg or .pdf, by the suffix, straight to `path`."""
    with house_style():
        figure.savefig(path, **_SAVING[Path(path).suffix.lower()])
