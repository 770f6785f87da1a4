"""A frame's height, from the Z channel that was recorded with it."""

from dataclasses import replace

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.instruments.frame import Frame

_LEVEL_WITHIN = 0.2  # Å by which Z may stray in a constant-height image


def at_height(frame: Frame, z: np.ndarray | None, feedback: bool = False) -> Frame:
    """The frame at the height of most of `z` (y, x) Å, without the rows scanned at another.

    If `feedback` may have shaped Z, such rows are the molecule's, and the frame is refused.
    """
    if z is None or not np.isfinite(z).any():
        return frame
    measured = z[np.isfinite(z)]
    height = float(np.median(measured))
    moved = (np.abs(z - height) > _LEVEL_WITHIN).any(axis=1)
    if moved.sum() > (0 if feedback else np.isfinite(z).any(axis=1).sum() / 2):
        raise InputError(
            f"Z varies by {np.ptp(measured):.2g} Å, as with the feedback on. "
            "Give a constant-height scan."
        )
    if not moved.any():
        return replace(frame, height=height)
    warning = f"{frame.path.name}: Left out {moved.sum()} row(s) scanned at another height."
    image = np.where(moved[:, None], np.float32("nan"), frame.image)
    return replace(frame, image=image, height=height, warnings=(*frame.warnings, warning))
