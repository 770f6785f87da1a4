"""The versioned .npz files that hold libraries and data sets."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from afmgraph.atomic import atomic_path
from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, decoding, naming


@contextmanager
def opened_archive(path: PathLike, expected: str, kind: str, newest: int) -> Iterator[Any]:
    """Its arrays by name. Messages say that it is not `expected`, or a too new `kind`."""
    with naming(path), decoding(expected), Path(path).open("rb") as stream, np.load(stream) as file:
        if (version := int(file["format_version"])) > newest:
            raise InputError(f"{kind} format {version} needs a later release of afmgraph.")
        yield file


def save_archive(path: PathLike, version: int, arrays: Mapping[str, Any]) -> None:
    with atomic_path(path) as temporary, temporary.open("wb") as stream:
        np.savez_compressed(stream, format_version=version, **arrays)
