"""Predicting beside the recording, so that neither a failure nor a hang can stop it."""

import logging
import queue
import threading
import time
from pathlib import Path

from afmgraph.formats import read_scan
from afmgraph.report.results import write_results
from afmgraph.report.summary import summarise
from afmgraph_client.live import Action, Session, Update

_log = logging.getLogger(__name__)


class Adviser:
    """It is given saved files and never the instrument, so a prediction cannot move the tip."""

    def __init__(self, session: Session | None, timeout: float, stop: threading.Event) -> None:
        self.update: Update | None = None
        self._session, self._timeout, self._stop = session, timeout, stop
        self._answers: queue.SimpleQueue[tuple[Path, Update | Exception]] = queue.SimpleQueue()
        self._worker: threading.Thread | None = None

    def consult(self, path: Path) -> Action:
        """The advice after this frame. Without one in time, it is to go on."""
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
