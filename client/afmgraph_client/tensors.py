"""The inputs of the server's public models, without their batch axis. See docs/serving.md."""

import json
from collections.abc import Iterable

import numpy as np

from afmgraph.graph import MoleculeGraph
from afmgraph.knowledge import Knowledge
from afmgraph.scan import Scan


def request_tensors(
    scan: Scan,
    model: str | None = None,
    key: str | None = None,
    truth: str | None = None,
    *,
    knowledge: Knowledge | None = None,
    fast: bool = False,
) -> dict[str, np.ndarray]:
    """The inputs of the model `afmgraph`. An optional one is sent only if it says something."""
    tensors: dict[str, np.ndarray] = {
        "df": np.asarray(scan.df, np.float32),
        "pixel_size": np.array([scan.pixel_size], np.float64),
        "heights": np.asarray(scan.heights, np.float64),
    }
    if scan.amplitude is not None:
        tensors["amplitude"] = np.array([scan.amplitude], np.float64)
    flags = {
        "size_assumed": scan.size_assumed,
        "heights_assumed": scan.heights_assumed,
        "fast": fast,
    }
    tensors |= {name: np.array([True]) for name, is_set in flags.items() if is_set}
    if knowledge:
        elements, formula = ",".join(knowledge.elements) or None, knowledge.formula or None
        tensors |= _text_tensors(elements=elements, formula=formula)
        if knowledge.candidates:
            tensors["candidates"] = _strings(knowledge.candidates)
    return tensors | _text_tensors(model=model, key=key, truth=truth)


def property_tensors(
    graph: MoleculeGraph, model: str | None = None, as_given: bool = False
) -> dict[str, np.ndarray]:
    """The inputs of the model `properties`, which has no use for a graph's bulky evidence."""
    result = {key: value for key, value in graph.to_dict().items() if key != "evidence"}
    texts = _text_tensors(graph=json.dumps(result), model=model)
    return texts | {"as_given": np.array([as_given], bool)}


def _text_tensors(**texts: str | None) -> dict[str, np.ndarray]:
    return {name: _strings([text]) for name, text in texts.items() if text is not None}


def _strings(texts: Iterable[str]) -> np.ndarray:
    # A text may be a file's name, which need not be valid Unicode.
    return np.array([text.encode(errors="backslashreplace") for text in texts], object)
