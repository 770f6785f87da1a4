"""Batching, overload, crashes and stopping, on a real server whose CNN stage a test can hold."""

import os
import re
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing, contextmanager

import pytest
from tritonclient.grpc import InferenceServerClient

import afmgraph
from afmgraph.errors import InputError, OverloadedError, UnavailableError
from afmgraph.serving.repository import TEMPLATES
from afmgraph.serving.request_log import read_log
from afmgraph.serving.routing import HEALTH_KEY
from afmgraph_client import Client
from afmgraph_client.connection import ROUTER, Connection, reply_graph
from afmgraph_client.request import request_tensors
from serving.launching import Launch, eventually
from serving.toys import spots, toy_bundle, without_served

ROOM = 12
GATE = """
import os, time

def detect(self, jobs, detect=TritonPythonModel.detect):
    gate = {folder!r} + ("/large" if jobs[0]["large"].any() else "/small")
    if any(job["frames"].tolist() == [[35, 37]] for job in jobs):
        os._exit(1)
    while os.path.exists(gate):
        open(gate + ".reached", "w").close()
        time.sleep(0.02)
    return detect(self, jobs)

TritonPythonModel.detect = detect
"""


class Gated(Launch):
    def __init__(self, folder, prelude="supervisor.CHECK_INTERVAL = 10**6"):
        self.folder, self.version = folder, toy_bundle(folder / "toy")
        self.local = afmgraph.load_model(folder / "toy", thorough=False)
        shutil.copytree(TEMPLATES, folder / "templates")
        with (folder / "templates" / "detect" / "1" / "model.py").open("a") as adapter:
            adapter.write(GATE.format(folder=str(folder)))
        prelude = (
            "import pathlib; from afmgraph.serving import repository, server, supervisor\n"
            f"repository.TEMPLATES = pathlib.Path('templates'); {prelude}"
        )
        super().__init__(folder, "--model", "toy", "--max-requests", str(ROOM), prelude=prelude)

    @contextmanager
    def holding(self, size):
        """Yields a function that tells whether a frame of this size has been caught."""
        (self.folder / f"{size}.reached").unlink(missing_ok=True)
        (self.folder / size).touch()
        try:
            yield (self.folder / f"{size}.reached").exists
        finally:
            (self.folder / size).unlink()

    def waiting_for_cnn(self):
        pattern = rf'pending_request_count{{model="detect-{self.version}".*}} (\d+)'
        return int(re.search(pattern, self.metrics())[1])


@pytest.fixture(scope="module")
def gated(tmp_path_factory):
    with Gated(tmp_path_factory.mktemp("gated")) as launch:
        launch.wait_until_ready()
        yield launch
    assert launch.leftovers() == []


@pytest.fixture
def send(gated):
    with closing(Connection(gated.address, 120)) as connection:
        yield lambda scan, **options: connection.submit(
            ROUTER, request_tensors(scan, fast=True, **options)
        )


def test_frames_of_mixed_sizes_share_a_batch(gated, send):
    def runs(model):
        (statistics,) = raw.get_inference_statistics(f"{model}-{gated.version}").model_stats
        return statistics.execution_count

    scans = [spots(32 + 16 * (number % 2), 40 + 5 * number) for number in range(7)]
    scans[3] = spots(336, 336)  # answered later than the rest of its batch
    with InferenceServerClient(gated.address) as raw:
        before = runs("detect")
        with gated.holding("small") as reached:
            send(spots())
            eventually(reached)
            replies = [send(scan) for scan in scans]
            eventually(lambda: gated.waiting_for_cnn() == 7)
        for scan, reply in zip(scans, replies, strict=True):
            served = reply_graph(reply.result())
            assert without_served(served) == without_served(gated.local.predict(scan))
        assert eventually(lambda: runs("detect") - before > 1 and runs("detect") - before) == 2


def test_small_frames_pass_large_ones(gated, send):
    with gated.holding("large") as reached:
        large = [send(spots(336, 336)) for _ in range(3)]
        eventually(reached)
        for _ in range(3):
            assert reply_graph(send(spots()).result()).elements
        assert not any(reply.done() for reply in large)
    expected = without_served(gated.local.predict(spots(336, 336)))
    assert [without_served(reply_graph(reply.result())) for reply in large] == 3 * [expected]


def test_overload_is_refused_while_the_queue_stands_still(gated, send):
    with gated.holding("small"):
        replies = [send(spots()) for _ in range(ROOM + 5)]
        finished = as_completed(replies)
        assert [type(next(finished).exception()) for _ in range(5)] == 5 * [OverloadedError]
        health = send(spots(), key=HEALTH_KEY)
    assert sum(reply.exception() is None for reply in replies) == ROOM
    assert health.exception() is None
    assert [reply.exception() for reply in [send(spots()) for _ in range(ROOM)]] == ROOM * [None]


@pytest.mark.parametrize("victim", ["detect", "afmgraph", "Triton"])
def test_service_returns_after_a_kill_and_no_request_is_lost(gated, victim):
    earlier = read_log(gated.state)
    with Client(gated.address, fast=True) as client, ThreadPoolExecutor(1) as pool:
        with gated.holding("small") as reached:
            graphs = pool.submit(client.predict_many, 20 * [spots()])
            eventually(reached)
            pid = gated.triton_id() if victim == "Triton" else gated.stub_id(victim)
            os.kill(pid, signal.SIGKILL)
            said = gated.wait_for("Restarting")
        gated.wait_until_ready()
        expected = without_served(gated.local.predict(spots()))
        assert list(map(without_served, graphs.result())) == 20 * [expected]
    assert victim == "Triton" or f"process of {victim}" in said
    assert all(gated.scratch.name in region.name for region in gated.shared_memory())
    assert read_log(gated.state)[: len(earlier)] == earlier


def test_a_scan_that_crashes_a_model_fails_alone(gated):
    scans = [spots(), spots(), spots(35, 37), spots(), spots()]
    with Client(gated.address, fast=True) as client:
        replies = list(map(client.submit, scans))
        for _ in range(2):  # with the others, and then alone
            gated.wait_for("Restarting")
            gated.wait_until_ready()
        with pytest.raises(InputError, match="crashed the server"):
            replies.pop(2).result()
        expected = without_served(gated.local.predict(spots()))
        assert [without_served(reply.result()) for reply in replies] == 4 * [expected]


def test_a_hung_model_fails_its_health_check_and_a_stop_finishes_requests(tmp_path):
    # The short timeout is for the periodic check only: a start may be slow.
    prelude = """supervisor.CHECK_INTERVAL = 0.5
def check(self, check=server.Server.check):
    if pathlib.Path("small").exists():
        self._connection.timeout = 1
        check(self)
server.Server.check = check"""
    with Gated(tmp_path, prelude) as gated:
        gated.wait_until_ready()
        with gated.holding("small"):
            assert "health check failed" in gated.wait_for("Restarting")
        gated.wait_until_ready()

        with closing(Connection(gated.address, 120)) as connection:
            with gated.holding("large") as reached:
                held = connection.submit(ROUTER, request_tensors(spots(336, 336), fast=True))
                eventually(reached)
                gated.process.terminate()
                late = request_tensors(spots())
                refusal = eventually(lambda: connection.submit(ROUTER, late).exception())
            assert isinstance(refusal, UnavailableError)
            assert "stopping" in str(refusal)
            assert reply_graph(held.result()).elements
        assert gated.finish()[0] == 0
    assert gated.leftovers() == []
