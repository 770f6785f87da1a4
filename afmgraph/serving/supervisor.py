"""Keeping a server in service: following its routing file, checking it, and restarting it."""

import logging
import time
from contextlib import closing
from pathlib import Path
from typing import NoReturn

from afmgraph.errors import AfmgraphError, ServerError
from afmgraph.serving.engines import Engines
from afmgraph.serving.request_log import RequestLog
from afmgraph.serving.routing_file import fingerprint, read_routing, single_bundle
from afmgraph.serving.server import Server, Settings

TICK = 0.25  # s
CHECK_INTERVAL = 20  # s
LONGEST_PAUSE = 30  # s, between attempts to restart

logger = logging.getLogger(__name__)


class Supervisor:
    """Serves the variants of `routing_file` or, without one, the orders of `model`."""

    def __init__(self, settings: Settings, routing_file: Path | None, model: str | None) -> None:
        engines = Engines(settings.state / "engines") if settings.gpu else None
        self._settings = settings._replace(engines=engines)
        self._file = routing_file
        self._seen = self._tried = fingerprint(routing_file) if routing_file else []
        # The last good routing holds its bundles' bytes, so a restart needs none of their files.
        self._routing = read_routing(routing_file) if routing_file else single_bundle(model)
        settings.listening.check()
        RequestLog(settings.state).close()

    def run(self) -> NoReturn:
        """Serve until `KeyboardInterrupt`. Only a failure of the first start is raised."""
        server = Server(self._settings, self._routing)
        while True:
            listening = self._settings.listening
            with closing(server):
                try:
                    logger.info("Ready at %s with %s.", listening.address, self._routing)
                    logger.info("Metrics: %s", listening.metrics_url)
                    self._tend(server)
                except (AfmgraphError, OSError) as error:
                    logger.warning("Restarting: %s", error)
                    server.process.kill(str(error))
                except KeyboardInterrupt:
                    logger.info("Finishing the requests in flight. Interrupt again to drop them.")
                    server.drain()
                    raise
            server = self._restart()

    def _tend(self, server: Server) -> NoReturn:
        next_check = time.monotonic() + CHECK_INTERVAL
        while not (why := server.process.why_ended()):
            self._follow_file(server)
            server.unload_unused()
            if time.monotonic() > next_check:
                server.check()
                next_check = time.monotonic() + CHECK_INTERVAL
            time.sleep(TICK)
        raise ServerError(why)

    def _follow_file(self, server: Server) -> None:
        if self._file is None:
            return
        before, self._seen = self._seen, fingerprint(self._file)
        # What changed within the last tick may still be half written.
        if self._seen != before or self._seen == self._tried:
            return
        self._tried = self._seen
        try:
            routing = read_routing(self._file)
            server.apply(routing)
        except (AfmgraphError, OSError) as error:
            logger.warning("Routing rejected, and the old one stays: %s", error)
        else:
            self._routing = routing
            logger.info("Routing applied: %s.", routing)

    def _restart(self) -> Server:
        pause = 1
        while True:
            try:
                return Server(self._settings, self._routing)
            except (AfmgraphError, OSError) as error:
                logger.warning("The restart failed; trying again in %d s: %s", pause, error)
            time.sleep(pause)
            pause = min(2 * pause, LONGEST_PAUSE)
