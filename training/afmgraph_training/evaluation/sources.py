"""What `afmgraph evaluate` takes as data: the name of a seeded set, or a folder."""

from collections.abc import Iterator
from pathlib import Path

from afmgraph.errors import InputError
from afmgraph_training.data.labelled import LabelledScan
from afmgraph_training.evaluation.folder import labelled_files, read_labelled

SET_NAMES = ("paper", "wide", "wide-flat-3", "wide-flat-1", "surface", "laboratory")
SET_SIZE = 2000


def open_data(data: str, count: int | None, split: str) -> tuple[Iterator[LabelledScan], int]:
    """A stream of labelled scans, and its length. The name of a set wins over a folder's."""
    if data in SET_NAMES:
        # The simulator needs torch, and a folder must not.
        from afmgraph_training.data.test_sets import held_out_scans

        count = count or SET_SIZE
        return held_out_scans(data, count, split), count
    if not Path(data).is_dir():
        raise InputError(
            f"{data}: This is neither a folder of labelled scans nor a test set "
            f"({', '.join(SET_NAMES)})."
        )
    files = labelled_files(Path(data))[:count]
    return map(read_labelled, files), len(files)
