"""Two real servers behind one client, one of which is lost under load."""

import os
import signal

import pytest

from afmgraph.serving.health import probe_scan
from afmgraph_client import Client, connection
from serving.launching import Launch


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    with Launch(tmp_path_factory.mktemp("second")) as launch:
        launch.wait_until_ready()
        yield launch


@pytest.mark.parametrize("fate", [signal.SIGSTOP, signal.SIGKILL], ids=["frozen", "killed"])
def test_no_scan_is_lost_with_a_server(server, second, local, monkeypatch, fate):
    scan, triton = probe_scan(), second.triton_id()
    for option in "keepalive_time_ms", "keepalive_timeout_ms", "http2.ping_timeout_ms":
        monkeypatch.setitem(connection._CHANNEL_OPTIONS, f"grpc.{option}", 2000)
    answers = []
    submit = connection.Connection.submit

    def watched(self, *arguments):
        answers.append((self.address, submit(self, *arguments)))
        return answers[-1][1]

    def scans():
        yield from 12 * [scan]
        os.kill(triton, fate)
        yield from 12 * [scan]

    monkeypatch.setattr(connection.Connection, "submit", watched)
    try:
        with Client([server.address, second.address], "y", fast=True) as client:
            graphs = client.predict_many(scans())
    finally:
        if fate == signal.SIGSTOP:
            os.kill(triton, signal.SIGCONT)

    assert [graph.elements for graph in graphs] == 24 * [local("y").predict(scan).elements]
    assert len({(graph.served.variant, graph.served.version) for graph in graphs}) == 1
    outcomes = {(address, reply.exception() is None) for address, reply in answers}
    assert outcomes >= {(server.address, True), (second.address, True), (second.address, False)}
