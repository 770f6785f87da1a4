"""A whole run: frame after frame, each saved and predicted while the feedback holds the tip."""

import logging
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats.files import PathLike, make_folder
from afmgraph_client.instruments.adviser import Adviser
from afmgraph_client.instruments.instrument import Instrument
from afmgraph_client.instruments.pilot import Pilot
from afmgraph_client.instruments.plan import Plan, Timing
from afmgraph_client.instruments.preflight import checked_home, describe
from afmgraph_client.instruments.sxm import write_frame
from afmgraph_client.live import Action, Session, Update

_log = logging.getLogger(__name__)
# Ctrl-Z is among them, since it would freeze the run with the feedback off.
_ENDING_SIGNALS = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT", "SIGTSTP", "SIGBREAK")


@dataclass(frozen=True)
class Outcome:
    """A run that ended with the recorded state restored."""

    frames: list[Path]
    ending: str  # "complete", "interrupted", or the advice: "enough" or "tip_changed"
    update: Update | None  # the last prediction that succeeded


def acquire(
    instrument: Instrument,
    plan: Plan,
    folder: PathLike,
    session: Session | None = None,
    *,
    all_heights: bool = False,
    stop: threading.Event | None = None,
    timing: Timing | None = None,
) -> Outcome:
    """Move the tip, and record the plan's series into `folder`, which is new or empty.

    The `session`'s advice ends the run early, unless `all_heights` is set. So do Ctrl-C and `stop`.
    An `InputError` means that nothing was moved. An `InstrumentError` says where the tip is.
    """
    folder, stop, timing = Path(folder), stop or threading.Event(), timing or Timing()
    check_folder(folder)
    home = checked_home(instrument, plan)
    make_folder(folder)
    # This also shows that the folder can be written, before the tip moves.
    (folder / "plan.txt").write_text(describe(home, plan) + "\n", encoding="utf-8")
    _log.info(describe(home, plan))

    pilot = Pilot(instrument, plan, home, timing, stop)
    adviser = Adviser(session, timing.prediction, stop)
    frames: list[Path] = []
    with _signals_setting(stop):
        for number, height in enumerate(plan.heights, start=1):
            if stop.is_set():
                break
            _log.info("Frame %d of %d, at %+.2f Å", number, len(plan.heights), height)
            path, recorded = folder / f"frame_{number:03}.sxm", None
            try:
                with pilot.aloft() as flying:
                    recorded = pilot.scan(height) if flying else None
            finally:
                if recorded is not None and not np.isnan(recorded.image).all():
                    write_frame(path, recorded)
                    frames.append(path)
            # Rows are missing if the operator stopped the scan at the controller.
            if recorded is None or np.isnan(recorded.image).all(axis=1).any():
                break
            action = adviser.consult(path)
            if action != Action.closer and not all_heights:
                return Outcome(frames, action, adviser.update)
        else:
            return Outcome(frames, "complete", adviser.update)
    return Outcome(frames, "interrupted", adviser.update)


def check_folder(folder: Path) -> None:
    """Refuse a folder in use: another run's heights have another reference."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder}: This is not an empty folder. Give a new one for each run.")


@contextmanager
def _signals_setting(stop: threading.Event) -> Iterator[None]:
    """A signal only asks for the end, so that no command and no restoring is cut short."""
    names = _ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # What is ignored stays so, as under nohup.
    heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in heeded}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
