"""The server as plain tritonclient sees it."""

import json
import re
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from tritonclient import grpc as triton

from afmgraph.cli.demo import DEMO_SCAN
from afmgraph.errors import InputError, ServerError
from afmgraph.serving.routing_file import single_bundle
from afmgraph_client.connection import ROUTER, Connection, reply_graph
from afmgraph_client.tensors import request_tensors
from serving.toys import without_served

(VERSION,) = single_bundle(None).bundles
GOOD = {
    "df": np.zeros((1, 2, 32, 32), np.float32),
    "pixel_size": np.array([[0.125]]),
    "heights": np.array([[0, 0.1]]),
}


@pytest.fixture
def raw(server):
    with triton.InferenceServerClient(server.address) as client:
        yield client


@pytest.fixture
def connection(server):
    with closing(Connection(server.address, timeout=120)) as connection:
        yield connection


def infer(raw, tensors):
    inputs = [
        triton.InferInput(name, a.shape, triton.np_to_triton_dtype(a.dtype)).set_data_from_numpy(a)
        for name, a in tensors.items()
        if a is not None
    ]
    return json.loads(raw.infer("afmgraph", inputs, client_timeout=120).as_numpy("graph").item())


def test_the_documented_example_runs(server, local, scan):
    manual = (Path(__file__).parents[2] / "docs" / "serving.md").read_text("utf-8")
    (code,) = (c for c in re.findall(r"```python\n(.*?)```", manual, re.S) if "tritonclient" in c)
    names = {}
    exec(code.replace("localhost:8001", server.address).replace("scan.npz", str(DEMO_SCAN)), names)
    assert names["result"] | {"served": None} == without_served(local().predict(scan))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"df": np.full((1, 2, 32, 32), np.nan, np.float32)}, "^Every value of df is NaN"),
        ({"df": np.full((1, 2, 32, 32), np.inf, np.float32)}, "^df holds infinite"),
        ({"df": np.zeros((1, 2, 4, 4097), np.float32)}, "the limit is 4096"),
        ({"df": np.zeros((1, 513, 32, 32), np.float32)}, "the limit is 512"),
        ({"df": np.zeros((1, 2, 0, 32), np.float32)}, r"^df has shape \(2, 0, 32\)"),
        ({"df": np.zeros((1, 32, 32), np.float32)}, "unexpected shape for input 'df'"),
        ({"df": np.zeros((1, 2, 32, 32))}, "'df' data-type is 'FP64'.* expects 'FP32'"),
        ({"pixel_size": np.array([[1.25e-11]])}, "in metres"),
        ({"pixel_size": np.array([[10.0]])}, "320 × 320 Å; the limit is 300 Å"),
        ({"heights": np.zeros((1, 3))}, "one height for each image"),
        ({"heights": np.zeros((1, 0))}, "one height for each image"),
        ({"heights": None}, "heights"),
        ({"model": np.array([["x"]], object)}, "no model 'x'. It offers: random, y, z"),
        ({"model": np.array([[b"\xff" * 10**5]], object)}, "no model"),
        ({name: np.concatenate([a, a]) for name, a in GOOD.items()}, "batch-size must be <= 1"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(raw, change, message):
    with pytest.raises(triton.InferenceServerException) as refusal:
        infer(raw, GOOD | change)
    assert refusal.value.status() == "StatusCode.INVALID_ARGUMENT"
    assert re.search(message, refusal.value.message())
    assert infer(raw, GOOD)["atoms"] == []


def test_a_bad_request_fails_alone(connection, local, scan):
    good = request_tensors(scan)
    bad = good | {"pixel_size": np.array([-1.0])}
    replies = [connection.submit(ROUTER, tensors) for tensors in 4 * [good, bad]]
    expected = local().predict(scan).elements
    assert [reply_graph(reply.result()).elements for reply in replies[::2]] == 4 * [expected]
    assert [type(reply.exception()) for reply in replies[1::2]] == 4 * [InputError]


@pytest.fixture
def build_job(local, scan):
    found = local().detect(scan)
    return {name: getattr(found, name) for name in ("points", "features", "at_edge")} | {
        "warnings": np.array(["[]"], object),
        "order": np.array(["random"], object),
        "large": np.array([False]),
    }


def test_the_requests_of_a_batch_are_stepped_together(raw, connection, build_job):
    def steps_for(count):
        before = (
            raw.get_inference_statistics(f"step-random-{VERSION}").model_stats[0].execution_count
        )
        for reply in [connection.submit(f"build-{VERSION}", build_job) for _ in range(count)]:
            reply.result()
        return (
            raw.get_inference_statistics(f"step-random-{VERSION}").model_stats[0].execution_count
            - before
        )

    assert steps_for(32) < 24 * steps_for(1)


def test_a_request_that_breaks_the_build_spares_its_batch(connection, build_job):
    broken = build_job | {"features": build_job["features"][:, :-1]}
    replies = [
        connection.submit(f"build-{VERSION}", job) for job in 3 * [build_job, build_job, broken]
    ]
    errors = [type(reply.exception()) for reply in replies]
    assert errors == 3 * [type(None), type(None), ServerError]


@pytest.mark.parametrize(
    "call",
    [
        lambda raw, **options: raw.load_model("echo", **options),
        lambda raw, **options: raw.unload_model("echo", **options),
        lambda raw, **options: raw.get_system_shared_memory_status(**options),
        lambda raw, **options: raw.get_trace_settings(**options),
        lambda raw, **options: raw.get_log_settings(**options),
    ],
)
def test_control_calls_are_closed_even_with_the_key_from_the_command_line(server, raw, call):
    command = " ".join(server.processes()[server.triton_id()])
    key, value = re.search(r"logging:(\w+)=(\w+)", command).groups()
    for headers in None, {f"triton-grpc-protocol-{key}".lower(): value}:
        with pytest.raises(triton.InferenceServerException, match="restricted"):
            call(raw, headers=headers, client_timeout=60)


def test_it_listens_on_two_loopback_ports_only(server):
    process = Path("/proc", str(server.triton_id()))
    sockets = {str(link.resolve()).rpartition("/")[2] for link in (process / "fd").iterdir()}
    rows = [line.split() for t in process.glob("net/tcp*") for line in t.read_text().splitlines()]
    listening = [row[1] for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in sockets]
    loopback = [f"0100007F:{port:04X}" for port in (server.port, server.port + 1)]
    assert sorted(address[-13:] for address in listening) == loopback


def test_other_users_cannot_read_its_shared_memory(server):
    assert {region.stat().st_mode & 0o777 for region in server.shared_memory()} == {0o600}


def test_metrics_are_on_the_next_port(server):
    assert 'nv_inference_request_success{model="afmgraph"' in server.metrics()
