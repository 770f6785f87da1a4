"""Choosing a file's channel, and refusing from its header a file that cannot be used."""

import re
from collections.abc import Sequence

from afmgraph.errors import InputError
from afmgraph.formats.files import listed
from afmgraph.formats.instruments.header import factor
from afmgraph.scan import MAX_SIDE, MIN_SIDE, stack_shape

FEEDBACK_ON = "The feedback was on. Give a constant-height scan."

_BACKWARD = {"backward", "bwd", "retrace"}
_FORWARD = {"forward", "fwd", "trace"}
_UNITS = {"hz", "a", "m", "v", "deg"}
_FREQUENCY_SHIFT = re.compile(r"freq(uency)? ?shift|\b(df|δf|delta ?f|dfreq)\b")
_TOPOGRAPHY = ("z", "topography", "height")


class Preview(str):
    """A channel that is wanted only to look at. No file is refused for what it shows.

    The topography is read if the feedback was on, and a missing channel gives way to another.
    """


def find_channels(names: Sequence[str], wanted: str | None) -> list[int]:
    """The channels that `wanted` names, or else those of the frequency shift.

    Case, punctuation and units do not count. The backward pass is taken if `wanted` says so, or if
    there is no forward one.
    """
    signal, direction = _parse(wanted or "")
    parsed = [_parse(name) for name in names]
    if not signal:
        found = [i for i, (name, _) in enumerate(parsed) if _FREQUENCY_SHIFT.search(name)]
    else:
        found = [i for i, (name, _) in enumerate(parsed) if name == signal]
        found = found or [i for i, (name, _) in enumerate(parsed) if f" {signal} " in f" {name} "]
    forward = [i for i in found if parsed[i][1] != "backward"]
    backward = [i for i in found if parsed[i][1] == "backward"]
    return {"forward": forward, "backward": backward, None: forward or backward}[direction]


def usable_channels(
    names: Sequence[str], wanted: str | None, size: tuple[float, float], feedback: bool
) -> list[int]:
    """Like `find_channels`, but raises with every reason why the file is no AFM close-up."""
    if isinstance(wanted, Preview):
        tried = (*_TOPOGRAPHY * feedback, wanted, "current")
        return next(filter(None, (find_channels(names, each) for each in tried)), [0])[:1]
    found = find_channels(names, wanted)
    causes = []
    if feedback:
        causes.append(FEEDBACK_ON)
    if not found:
        missing = f"channel {wanted!r}" if wanted else "frequency-shift channel"
        signals = listed(dict.fromkeys(name.removesuffix(" backward") for name in names), 20)
        causes.append(f"There is no {missing} among: {signals}. Name one with --channel.")
    if not all(MIN_SIDE <= round(side, 3) <= MAX_SIDE for side in size):
        unit, scale = ("µm", 1e4) if max(size) >= 1e4 else ("Å", 1)
        causes.append(
            f"The frame is {size[0] / scale:.4g} × {size[1] / scale:.4g} {unit}; the limit is "
            f"{MIN_SIDE:g} to {MAX_SIDE:g} Å a side. Give a close-up of the molecule."
        )
    if causes:
        raise InputError(" ".join(causes))
    return found


def usable_channel(
    names: Sequence[str],
    wanted: str | None,
    pixels: tuple[int, int],
    size: tuple[float, float],
    feedback: bool,
) -> int:
    """The one channel to read from a file whose channels all have these (y, x) `pixels`."""
    found = usable_channels(names, wanted, size, feedback)
    if len(found) > 1:
        raise InputError(
            f"Several channels fit: {listed(names[i] for i in found)}. Name one with --channel."
        )
    stack_shape(pixels)
    return found[0]


def exported_name(title: str, unit: str) -> str:
    """The channel name of an exported image, whose title may be as vague as "Detail 2".

    It is the frequency shift if its values are in Hz, or if nothing says what they are.
    """
    if _FREQUENCY_SHIFT.search(signal_of(title)):
        return title
    if factor(unit, "Hz") or not (title or unit):
        return f"{title} df".lstrip()
    return title or f"Image in {unit}"


def signal_of(name: str) -> str:
    """A channel's name in lower-case words, without its direction and unit."""
    return _parse(name)[0]


def direction_of(name: str) -> str | None:
    """Which of "forward" and "backward" the name states, if any."""
    return _parse(name)[1]


def is_backward(name: str) -> bool:
    return direction_of(name) == "backward"


def _parse(name: str) -> tuple[str, str | None]:
    """The signal's name in plain words, and its direction if it states one."""
    spaced = re.sub(r"(?<=[a-z])(?=Retrace|Trace|Forward|Backward|Up|Down)", " ", name)
    words = re.findall(r"[^\W_]+", spaced.casefold())
    direction = "backward" if _BACKWARD & {*words} else "forward" if _FORWARD & {*words} else None
    words = [word for word in words if word not in _BACKWARD | _FORWARD]
    if len(words) > 1 and words[-1] in _UNITS and "(" in name:
        words.pop()
    return " ".join(words), direction
