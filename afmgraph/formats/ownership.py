"""Telling afmgraph's own outputs from a user's files of the same name.

The content decides, since a list of what was written would not follow a file that is copied, and
would not know what earlier releases wrote.
"""

import json
import re
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from afmgraph.errors import InputError

_LARGEST = 2**26  # bytes; a page with all its images has a few million
_RESULT_START = '{\n  "format_version": '
_JSON_KEYS = (
    {"format_version", "model", "atoms", "bonds", "molecules", "warnings"},
    {"format_version", "workbench"},  # what the user told the workbench
)
# A spreadsheet drops the quotes when it saves, so a table that the user has worked on is theirs.
_TABLE = re.compile(
    '\ufeff"scan","result","formula","smiles","confidence",("match",)?"warnings","error"'
    '(,"count")?\r\n'
)
_PAGE = re.compile(
    r'<!doctype html>\s*<html lang="en"( class="afm-page")?>\s*<head>\s*(<meta [^>]*>\s*)*'
    r'<meta http-equiv="Content-Security-Policy"[^>]*>\s*<title>[^<]* · afmgraph</title>'
)
# Matplotlib's start, which a drawing program rewrites, and the scale bar of the graph's panel.
_FIGURE = re.compile(r'<\?xml [^>]*>\s*<!DOCTYPE svg .*<g id="graph-bar">', re.DOTALL)


def check_replaceable(path: Path) -> None:
    """Refuse a path that afmgraph chose itself, if something else than its own output is there."""
    if path.exists() and not is_own(path):
        raise InputError(
            f"{path}: This was not written by afmgraph, so it is not replaced. "
            "Move it, or choose another --out-dir."
        )


def is_own(path: Path) -> bool:
    """Whether afmgraph wrote this result, summary, page, SVG figure or labelled scan."""
    try:
        if path.suffix == ".npz":
            with ZipFile(path) as archive:
                return {"format_version.npy", "corrected.npy"} <= set(archive.namelist())
        if not path.is_file() or path.stat().st_size > _LARGEST:
            return False
        text = path.read_bytes().decode()
        if not text:  # as a power cut leaves a new file; there is nothing in it to lose
            return True
        match path.suffix:
            case ".json":
                return _is_result(text)
            case ".csv":
                return bool(_TABLE.match(text))
            case ".html":
                return bool(_PAGE.match(text))
            case ".svg":
                return bool(_FIGURE.match(text))
    except (BadZipFile, OSError, RecursionError, ValueError):
        pass
    return False


def _is_result(text: str) -> bool:
    try:
        content = json.loads(text)
    except json.JSONDecodeError:  # a power cut may leave only a result's start
        return _RESULT_START.startswith(text.replace("\r", "")[: len(_RESULT_START)])
    return isinstance(content, dict) and any(content.keys() >= keys for keys in _JSON_KEYS)
