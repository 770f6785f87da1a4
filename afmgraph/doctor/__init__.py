"""Checks of an installation and of a server, each of which says what to fix."""

from enum import StrEnum
from typing import NamedTuple


class Level(StrEnum):
    OK = "ok"
    NOTE = "note"  # worth knowing, and no failure
    FIX = "FIX"


class Finding(NamedTuple):
    level: Level
    subject: str
    text: str
