"""The client in both forms, against the real server and against ones that fail to order."""

import asyncio
import gc
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

import grpc
import numpy as np
import pytest
from grpc import StatusCode as Status
from hypothesis import given, settings
from hypothesis import strategies as st
from tritonclient.grpc import service_pb2, service_pb2_grpc
from tritonclient.utils import serialize_byte_tensor
from typer.testing import CliRunner

from afmgraph import MoleculeGraph, Scan, errors
from afmgraph.cli import app
from afmgraph.cli.demo import DEMO_SCAN
from afmgraph_client import AsyncClient, Client, Request, failover
from afmgraph_client import request as request_module
from afmgraph_client.failover import parse_addresses
from serving.launching import reserved_ports

EMPTY = Scan(np.zeros((1, 32, 32)), 0.125, [0])
OVERLOADED = Status.UNAVAILABLE, "The server is overloaded."
RESTARTING = Status.UNAVAILABLE, "The server is restarting."
BROKEN = Status.INTERNAL, "Out of memory."


class Scripted(service_pb2_grpc.GRPCInferenceServiceServicer):
    """A gRPC server that fails as told, and then answers with the request's key as the model."""

    def __init__(self, failures, port=0):
        self.failures = list(failures)
        self.ids, self.alone = [], []
        self.grpc = grpc.server(ThreadPoolExecutor(8))
        service_pb2_grpc.add_GRPCInferenceServiceServicer_to_server(self, self.grpc)
        self.port = self.grpc.add_insecure_port(f"127.0.0.1:{port}")
        self.address = f"127.0.0.1:{self.port}"
        self.grpc.start()

    def close(self):
        self.grpc.stop(None).wait()

    def ModelInfer(self, request, context):
        self.ids.append(request.id)
        self.alone.append("alone" in request.parameters)
        if self.failures:
            context.abort(*self.failures.pop(0))
        names = [tensor.name for tensor in request.inputs]
        key = dict(zip(names, request.raw_input_contents, strict=True)).get("key", b"")[4:]
        result = MoleculeGraph([], (), [], [], [], model=key.decode()).to_dict()
        content = serialize_byte_tensor(np.array([json.dumps(result)], object)).item()
        return service_pb2.ModelInferResponse(
            outputs=[{"name": "graph", "datatype": "BYTES", "shape": [1, 1]}],
            raw_output_contents=[content],
        )


@pytest.fixture
def scripted():
    with ExitStack() as stack:
        yield lambda *failures, port=0: stack.enter_context(closing(Scripted(failures, port)))


@pytest.fixture
def reserved():
    """A socket that holds a port, and its address."""
    with reserved_ports() as (holder, _):
        yield holder, f"127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(failover, "FIRST_PAUSE", 0.002)
    monkeypatch.setattr(failover, "MAX_PAUSE", 0.02)


def blocking(scans, *arguments, **options):
    with Client(*arguments, **options) as client:
        return client.predict_many(scans)


def awaiting(scans, *arguments, **options):
    async def run():
        async with AsyncClient(*arguments, **options) as client:
            return await client.predict_many(scans)

    return asyncio.run(run())


@pytest.fixture(params=[blocking, awaiting])
def predict_many(request):
    return request.param


def test_the_real_server_says_what_made_each_graph(server, predict_many, scan, local):
    graphs = predict_many(
        [scan, Request(EMPTY, "Zoë's sample", "c1ccccc1")], server.address, "y", fast=True
    )
    assert [graph.elements for graph in graphs] == [local("y").predict(scan).elements, ()]
    first, second = (graph.served for graph in graphs)
    assert first.variant == second.variant == "y"
    assert first.version == second.version != ""
    assert first.request_id != second.request_id
    assert MoleculeGraph.from_dict(graphs[0].to_dict()).served == first


def test_the_real_server_refuses_an_unknown_model_and_a_false_truth(server, client):
    with pytest.raises(errors.InputError, match="random"):
        blocking([EMPTY], server.address, "x")
    with pytest.raises(errors.InputError, match="SMILES"):
        client.predict(EMPTY, truth="benzene")


def test_a_web_proxy_is_not_used(scripted, reserved, monkeypatch):
    monkeypatch.setenv("grpc_proxy", f"http://{reserved[1]}")
    monkeypatch.setenv("no_grpc_proxy", "")
    assert len(blocking([EMPTY], scripted().address)) == 1


def test_graphs_keep_their_order_through_retries(scripted, predict_many):
    keys = [str(number) for number in range(30)]
    servers = scripted(*3 * [OVERLOADED]), scripted(RESTARTING)
    graphs = predict_many((Request(EMPTY, key) for key in keys), [s.address for s in servers])
    assert [graph.model for graph in graphs] == keys


def test_threads_get_their_own_replies(scripted):
    keys = [f"Zoë {number}" for number in range(200)]
    with Client(scripted().address) as client, ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda key: client.predict(EMPTY, key=key).model, keys)) == keys


def test_both_forms_work_inside_a_running_loop(scripted):
    address = scripted().address

    async def arriving():
        for key in "abc":
            yield Request(EMPTY, key)

    async def run():
        async with AsyncClient(address) as client:
            return [
                *await client.predict_many(arriving()),
                await client.predict(EMPTY, key="d"),
                *blocking([Request(EMPTY, "e")], address),
            ]

    assert "".join(graph.model for graph in asyncio.run(run())) == "abcde"


@pytest.mark.parametrize(
    "failure",
    [
        OVERLOADED,
        RESTARTING,
        (Status.CANCELLED, ""),
        (Status.NOT_FOUND, "Request for unknown model: 'afmgraph' is not found"),
        (Status.INTERNAL, "Stub process 'afmgraph_0_0' is not healthy."),
    ],
)
def test_a_passing_failure_is_waited_out_under_one_request_id(scripted, failure):
    server = scripted(*10 * [failure])
    assert len(blocking([EMPTY], server.address)) == 1
    assert server.ids == 11 * server.ids[:1]


@pytest.mark.parametrize(
    ("failure", "limit", "error", "calls"),
    [
        ((Status.INVALID_ARGUMENT, "No such variant."), None, errors.InputError, 1),
        (BROKEN, None, errors.ServerError, 4),
        (OVERLOADED, 0, errors.OverloadedError, 1),
        (RESTARTING, 6, errors.UnavailableError, 7),
    ],
)
def test_a_lasting_failure_has_its_type(scripted, predict_many, failure, limit, error, calls):
    server = scripted(*100 * [failure])
    with pytest.raises(error, match=failure[1]) as raised:
        predict_many([EMPTY], server.address, retries=limit)
    assert (raised.type, len(server.ids)) == (error, calls)


def test_a_scan_that_lost_a_server_goes_to_the_next_as_a_suspect(scripted):
    first, second = scripted(OVERLOADED, RESTARTING), scripted(OVERLOADED)
    blocking([EMPTY], [first.address, second.address])
    assert (first.alone, second.alone) == ([False, False], [False, True])


def test_knowledge_that_cannot_be_read_is_refused_unsent(scripted):
    server = scripted()
    with Client(server.address) as client, pytest.raises(errors.InputError, match="'C6h6'"):
        client.predict(EMPTY, formula="C6h6")
    assert server.ids == []


def test_pauses_double_up_to_a_limit(scripted, monkeypatch):
    pauses = []

    async def note(seconds):
        pauses.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", note)
    blocking([EMPTY], scripted(*6 * [OVERLOADED]).address)
    shares = np.divide(pauses, [0.002, 0.004, 0.008, 0.016, 0.02, 0.02])
    assert ((shares >= 0.5) & (shares <= 1)).all()


def test_the_deadline_ends_the_retries_and_gives_their_cause(scripted):
    server = scripted(*10_000 * [OVERLOADED])
    with pytest.raises(errors.DeadlineError, match=r"within 2 s\.\n.*overloaded"):
        blocking([EMPTY], server.address, timeout=2)


def test_servers_take_turns_and_one_that_fails_is_spared(scripted, monkeypatch):
    monkeypatch.setattr("afmgraph_client.failover.COOLDOWN", 600)
    servers = scripted(BROKEN), scripted(), scripted()
    blocking(10 * [EMPTY], ", ".join(s.address for s in servers), in_flight=1, retries=0)
    assert [len(server.ids) for server in servers] == [1, 5, 5]


def test_a_server_that_has_answered_is_waited_for(scripted):
    server = scripted()
    with Client(server.address) as client:
        client.predict(EMPTY)
        server.close()
        reply = client.submit(Request(EMPTY, "late"))
        with pytest.raises(TimeoutError):
            reply.result(1)  # many times the pauses after which a wrong address is given up
        scripted(port=server.port)
        assert reply.result().model == "late"


def test_an_unreachable_server_is_named(reserved):
    _, address = reserved
    with pytest.raises(errors.UnreachableError, match=f"{address} cannot be reached"):
        blocking([EMPTY], address)
    result = CliRunner().invoke(app, ["predict", str(DEMO_SCAN), "--server", address])
    assert result.exit_code == 1
    assert "afmgraph serve" in result.stderr


@pytest.mark.parametrize(("byte_limit", "sent"), [(2**28, 5), (3 * EMPTY.df.nbytes, 3), (1, 1)])
def test_a_silent_server_gets_few_scans_and_a_deadline(
    reserved, monkeypatch, predict_many, byte_limit, sent
):
    holder, address = reserved
    holder.listen()
    monkeypatch.setattr(request_module, "MAX_BYTES_IN_FLIGHT", byte_limit)
    scans = iter(100 * [EMPTY])
    with pytest.raises(errors.DeadlineError, match=r"within 0\.2 s"):
        predict_many(scans, address, timeout=0.2, in_flight=5)
    assert len(list(scans)) == 100 - sent - 1  # one more was read, and waited for room


def test_no_scans_give_no_graphs(reserved, predict_many):
    assert predict_many([], reserved[1]) == []


def test_closing_ends_the_requests_under_way(reserved):
    holder, address = reserved
    holder.listen()
    with Client(address) as client:
        reply = client.submit(EMPTY)
        accepted, _ = holder.accept()
    with accepted, pytest.raises(errors.ServerError, match="closed"):
        reply.result(0)
    with pytest.raises(errors.ServerError, match="closed"):
        client.predict(EMPTY)


def test_a_forgotten_client_answers_and_then_leaves_no_thread(scripted):
    address = scripted(*3 * [RESTARTING]).address
    before = set(threading.enumerate())
    client = Client(address)
    (thread,) = set(threading.enumerate()) - before
    reply = client.submit(Request(EMPTY, "kept"))
    del client
    assert reply.result().model == "kept"
    for _ in range(300):
        gc.collect()
        thread.join(0.1)
        if not thread.is_alive():
            break
    assert not thread.is_alive()


@pytest.mark.parametrize(
    "address",
    ["", [], "localhost", ":1", "localhost:0", "localhost:65536", "http://localhost:1", "a:1,"],
)
def test_an_address_needs_a_host_and_a_port(address):
    with pytest.raises(errors.InputError, match="HOST:PORT"):
        parse_addresses(address)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.from_regex(r"([a-z0-9.-]+|\[::1\]):[1-9][0-9]{0,3}", fullmatch=True), min_size=1)
)
def test_addresses_are_the_same_in_a_list_and_in_a_text(addresses):
    parsed = parse_addresses(" , ".join(addresses))
    assert parsed == parse_addresses(addresses) == sorted(set(addresses), key=addresses.index)


@pytest.mark.parametrize(
    ("name", "value"),
    [*(("timeout", x) for x in (None, 0, -1, np.inf, np.nan)), ("retries", -1), ("in_flight", 0)],
)
def test_limits_are_checked(reserved, name, value):
    with pytest.raises(errors.InputError, match=name):
        Client(reserved[1], **{name: value})
