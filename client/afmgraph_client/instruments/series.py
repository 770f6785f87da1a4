"""A whole run: frame after frame, each saved and predicted while the feedback holds the tip."""

import logging
import queue
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from afmgraph.errors import InputError
from afmgraph.formats import read_scan
from afmgraph.formats.files import PathLike, make_folder
from afmgraph.report.results import write_results
from afmgraph.report.summary import summarise
from afmgraph_client.instruments.instrument import Instrument
from afmgraph_client.instruments.plan import Plan, Timing, checked_state, describe
from afmgraph_client.instruments.recorder import FrameRecorder, write_frame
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
    initial = checked_state(instrument, plan)
    make_folder(folder)
    # This also shows that the folder can be written, before the tip moves.
    (folder / "plan.txt").write_text(describe(initial, plan) + "\n", encoding="utf-8")
    _log.info(describe(initial, plan))

    recorder = FrameRecorder(instrument, plan, initial, timing, stop)
    adviser = Adviser(session, timing.prediction, stop)
    frames: list[Path] = []
    with _stop_on_signals(stop):
        for number, height in enumerate(plan.heights, start=1):
            if stop.is_set():
                break
            _log.info("Frame %d of %d, at %+.2f Å", number, len(plan.heights), height)
            path, recorded = folder / f"frame_{number:03}.sxm", None
            try:
                with recorder.feedback_off() as is_open:
                    recorded = recorder.scan(height) if is_open else None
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
def _stop_on_signals(stop: threading.Event) -> Iterator[None]:
    """Turn ending signals into `stop`, so that no command or restoring step is interrupted."""
    names = _ENDING_SIGNALS if threading.current_thread() is threading.main_thread() else ()
    numbers = [getattr(signal, name) for name in names if hasattr(signal, name)]
    # What is ignored stays so, as under nohup.
    handled = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: stop.set()) for number in handled}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


class Adviser:
    """Predicts on a thread, from saved files, so that it can neither stall nor move the tip."""

    def __init__(self, session: Session | None, timeout: float, stop: threading.Event) -> None:
        self.update: Update | None = None
        self._session, self._timeout, self._stop = session, timeout, stop
        self._answers: queue.SimpleQueue[tuple[Path, Update | Exception]] = queue.SimpleQueue()
        self._worker: threading.Thread | None = None

    def consult(self, path: Path) -> Action:
        """The advice after this frame, or `closer` if none comes in time."""
        if self._session is None:
            return Action.closer
        arguments = (self._session, path, self._worker)
        self._worker = threading.Thread(target=self._predict, args=arguments, daemon=True)
        self._worker.start()
        deadline = time.monotonic() + self._timeout
        while self._worker.is_alive() and time.monotonic() < deadline and not self._stop.is_set():
            self._worker.join(0.05)

        action, answered = Action.closer, None
        while not self._answers.empty():
            answered, answer = self._answers.get()
            if isinstance(answer, Exception):
                _log.warning("%s is saved, but its prediction failed: %s", answered.name, answer)
                continue
            self.update, action = answer, answer.advice.action
            _log.info(summarise(answer.graph, answer.scan))
            _log.info("Advice: %s. %s", action.replace("_", " "), answer.advice.reason)
        if answered != path:
            _log.warning("%s is saved, but its prediction has not come yet.", path.name)
        return action

    def _predict(self, session: Session, path: Path, earlier: threading.Thread | None) -> None:
        if earlier is not None:
            earlier.join()  # a session takes its frames one at a time, and in order
        try:
            scan = read_scan(path)
            update = session.add(
                scan.df[0], scan.heights[0], scan.pixel_size, scan.placement, scan.amplitude
            )
            write_results([path.with_name("result.json")], update.graph, update.scan)
            self._answers.put((path, update))
        except Exception as error:
            self._answers.put((path, error))
