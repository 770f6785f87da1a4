"""A request to the public model, checked, and what becomes of it."""

import hashlib
import re
import time
import uuid
from dataclasses import dataclass, field
from typing import Any

from afmgraph.errors import InputError, UnavailableError
from afmgraph.serving import structure
from afmgraph.serving.request_log import Record, Role, Status
from afmgraph.serving.routing import Variant
from afmgraph.serving.structure import Structure

Result = dict[str, Any]  # a graph in its JSON form


def request_id(given: str) -> str:
    """The client's own, if it is fit for a line of a log."""
    return given if re.fullmatch(r"[A-Za-z0-9._:-]{1,64}", given) else uuid.uuid4().hex


@dataclass
class Job:
    """One variant's work on a request. Its fields are filled in as the request is read."""

    request_id: str
    role: Role = "split"
    key: str = ""
    large: bool = False
    alone: bool = False  # the client lost a server while this scan was under way
    variant: Variant | None = None
    truth: Structure | None = None
    reply: Structure | None = None  # for a shadow, what the client was told
    started: float = field(default_factory=time.monotonic)

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def restart_clock(self) -> None:
        self.started = time.monotonic()

    def record(self, outcome: Result | Exception) -> Record:
        seconds = self.seconds
        record = Record(
            time.time() - seconds,
            self.request_id,
            self.variant.name if self.variant else "",
            self.variant.version if self.variant else "",
            self.role,
            _status(outcome),
            seconds,
            sample=hashlib.sha256(self.key.encode()).hexdigest()[:16] if self.key else None,
        )
        if isinstance(outcome, Exception):
            return record
        is_compared = self.reply is not None or self.truth is not None
        found = structure.from_result(outcome) if is_compared else Structure()
        return record._replace(
            confidence=min((each["confidence"] for each in outcome["molecules"]), default=None),
            agrees=None if self.reply is None else found == self.reply,
            correct=None if self.truth is None else structure.share_named(self.truth, found),
        )


def _status(outcome: Result | Exception) -> Status:
    match outcome:
        case InputError():
            return "bad_input"
        case UnavailableError():
            return "unavailable"
        case Exception():
            return "error"
    return "ok"
