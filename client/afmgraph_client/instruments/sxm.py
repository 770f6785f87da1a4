"""Saving a frame as a Nanonis scan, so that a lab's own readers open it too."""

import os
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import numpy as np

from afmgraph.atomic import atomic_path
from afmgraph_client.instruments.instrument import Setup

FORMAT_VERSION = 1


@dataclass(frozen=True, eq=False)
class Recorded:
    """One frame."""

    image: np.ndarray  # (y, x) Hz, y up
    setup: Setup
    height: float  # Å above the reference
    reference: float  # Å, the controller's z
    bias: float  # V
    started: datetime


def write_frame(path: Path, recorded: Recorded) -> None:
    """The file's Z is the height above the reference, which is free of vertical drift."""
    setup, frame = recorded.setup, recorded.setup.frame
    rows, columns = frame.shape
    header = {
        "NANONIS_VERSION": "2",
        "SCANIT_TYPE": "              FLOAT            MSBFIRST",
        "REC_DATE": f"{recorded.started:%d.%m.%Y}",
        "REC_TIME": f"{recorded.started:%H:%M:%S}",
        "ACQ_TIME": f"{setup.seconds:.1f}",
        "SCAN_PIXELS": f"{columns} {rows}",
        "SCAN_TIME": " ".join(2 * [f"{setup.seconds / rows / 2:.3E}"]),
        "SCAN_RANGE": _metres(*frame.size),
        "SCAN_OFFSET": _metres(*frame.centre),
        "SCAN_ANGLE": f"{0.0 - frame.angle:.6E}",  # Nanonis counts clockwise
        "SCAN_DIR": "up",
        "BIAS": f"{recorded.bias:.6E}",
        "Z-Controller>Z (m)": _metres(recorded.height),
        "Z-Controller>Controller status": "OFF",
        "Oscillation Control>Amplitude Setpoint (m)": _metres(setup.amplitude / 2),
        "afmgraph>Format version": str(FORMAT_VERSION),
        "afmgraph>Reference Z (m)": _metres(recorded.reference),
        "DATA_INFO": "\tChannel\tName\tUnit\tDirection\tCalibration\tOffset\n"
        "\t0\tFrequency_Shift\tHz\tboth\t1.000E+0\t0.000E+0\n",
    }
    text = "".join(f":{key}:\n{value}\n" for key, value in header.items()) + ":SCANIT_END:\n\n\n"
    # Common readers expect two passes, so the backward one is there, as not scanned.
    passes = np.array([recorded.image, np.full(frame.shape, np.nan)], ">f4")
    # Nanonis's NaN has every bit set, and Gwyddion takes no other as not scanned.
    passes.view(">u4")[np.isnan(passes)] = 0xFFFFFFFF
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        file.write(text.encode("ascii") + b"\x1a\x04" + passes.tobytes())
        file.flush()
        os.fsync(file.fileno())


def _metres(*lengths: float) -> str:
    return " ".join(f"{length * 1e-10:.8E}" for length in lengths)
