"""Nanonis multipass: every line is scanned several times, and a channel is named `[P2]_Z`."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from afmgraph.errors import InputError
from afmgraph.formats.instruments.channels import is_backward, signal_of
from afmgraph.formats.instruments.frame import Frame

_TAG = re.compile(r"\[P(\d+)\]")


def pass_of(name: str) -> int | None:
    """The number of a channel's pass, from 1, if its name has one."""
    found = _TAG.search(name)
    return int(found[1]) if found else None


def untagged(name: str) -> str:
    """A channel's name without its pass."""
    return _TAG.sub("", name)


def z_channels(names: Sequence[str], number: int | None, backward: bool) -> list[int]:
    """The Z channels of a pass, those of this direction first."""
    found = [
        index
        for index, name in enumerate(names)
        if pass_of(name) == number and signal_of(untagged(name)) == "z"
    ]
    return sorted(found, key=lambda index: is_backward(names[index]) != backward)


def usable_passes(
    read: Callable[[int], Frame], found: Iterable[int], names: Sequence[str]
) -> list[Frame]:
    """The frames of the channels `found`. A pass that cannot be used leaves a warning."""
    frames, causes = [], {}
    for index in found:
        try:
            frames.append(read(index))
        except InputError as error:
            causes[names[index]] = str(error)
    if not frames:
        raise InputError(" ".join(dict.fromkeys(causes.values())))
    left_out = [f"{frames[0].path.name}: Left out {name}: {why}" for name, why in causes.items()]
    return [replace(frames[0], warnings=(*frames[0].warnings, *left_out)), *frames[1:]]
