"""The model `properties`, on the real server."""

import asyncio
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from typer.testing import CliRunner

from afmgraph import MoleculeGraph, predict_properties
from afmgraph.cli import app
from afmgraph.errors import InputError, OverloadedError, ServerError
from afmgraph.formats.chemical_files import from_rdkit
from afmgraph.properties.manifest import SHIPPED_MODELS
from afmgraph.serving.request_log import read_log
from afmgraph_client import AsyncClient
from afmgraph_client.connection import PROPERTIES, Connection, explain
from afmgraph_client.request import property_tensors
from properties.specimens import PHENOL, embedded, scanned, written


@pytest.fixture
def connection(server):
    with closing(Connection(server.address, timeout=120)) as connection:
        yield connection


def test_a_scan_goes_to_the_same_properties_as_in_process(client, scan, local):
    served = client.properties(client.predict(scan))
    assert served == predict_properties(local().predict(scan))
    assert served.molecules


@pytest.mark.parametrize("model", [None, "qm9", "xtb"])
@pytest.mark.parametrize("as_given", [False, True])
def test_both_clients_give_the_local_answer(server, client, tmp_path, model, as_given):
    async def awaited():
        async with AsyncClient(server.address) as own:
            return await own.properties(path, model, as_given=as_given)

    path = written(tmp_path / "a.sdf", *map(embedded, [PHENOL, "Clc1ccccn1", "[c]1ccccc1"]))
    expected = predict_properties(path, model, as_given=as_given)
    assert any(each.values for molecule in expected.molecules for each in molecule.models.values())
    assert client.properties(path, model, as_given=as_given) == expected == asyncio.run(awaited())


def test_threads_get_their_own_answers(client):
    graphs = [scanned(smiles) for smiles in 3 * [PHENOL, "Brc1ccccc1", "c1ccncc1"]]
    with ThreadPoolExecutor(9) as pool:
        assert list(pool.map(client.properties, graphs)) == list(map(predict_properties, graphs))


def test_the_command_prints_the_same_with_a_server(server, tmp_path):
    scanned(PHENOL).save(tmp_path / "a.json")
    here, there = (
        CliRunner().invoke(app, ["properties", str(tmp_path / "a.json"), *options])
        for options in ([], ["--server", server.address])
    )
    assert (there.exit_code, there.stdout, there.stderr) == (0, here.stdout, here.stderr)


def test_the_documented_example_runs(server, tmp_path, monkeypatch):
    manual = (Path(__file__).parents[2] / "docs" / "client.md").read_text("utf-8")
    (code,) = (
        c for c in re.findall(r"```python\n(.*?)```", manual, re.S) if "= client.properties(" in c
    )
    monkeypatch.chdir(tmp_path)
    scanned(PHENOL).save("result.json")
    names = {}
    exec(
        "from afmgraph_client import Client\n" + code.replace("localhost:8001", server.address),
        names,
    )
    assert names["result"] == predict_properties("result.json", "xtb")


def as_json(**changes):
    return json.dumps(scanned(PHENOL).to_dict() | changes).encode()


ATOM = {"position": [0, 0, 0], "element": "C", "confidence": 1}


@pytest.mark.parametrize(
    ("tensor", "content", "message"),
    [
        ("graph", lambda: b"", "not a JSON result"),
        ("graph", lambda: b"\xff" * 100, "not a JSON result"),
        ("graph", lambda: b"[" * 10**5, "not a JSON result"),
        ("graph", lambda: b"[]", "not an afmgraph result"),
        ("graph", lambda: b" " * (2**23 + 1), "the limit is 8,388,608"),
        ("graph", lambda: as_json(format_version=2), "Upgrade"),
        ("graph", lambda: as_json(atoms=[ATOM]), "two different atoms"),
        ("graph", lambda: as_json(atoms=10_001 * [ATOM]), "the limit is 10,000"),
        ("graph", lambda: as_json(atoms=13 * [ATOM | {"element": "Xe"}]), "unknown elements Xe"),
        ("graph", lambda: as_json(atoms=13 * [ATOM | {"position": [np.nan] * 3}]), "out of range"),
        ("model", lambda: b"dft", "no property model 'dft'. It offers: qm9, xtb"),
        ("model", lambda: bytes(SHIPPED_MODELS["qm9"]), "no property model"),
    ],
)
def test_a_bad_request_is_refused_and_fails_alone(connection, tensor, content, message):
    good = property_tensors(scanned(PHENOL), "qm9")
    bad = good | {tensor: np.array([content()], object)}
    replies = [connection.submit(PROPERTIES, tensors) for tensors in (bad, good)]
    with pytest.raises(InputError, match=message):
        replies[0].result()
    assert b"B3LYP" in replies[1].result().as_numpy("properties").item()


def test_a_tangle_of_bonds_gets_a_reason(client):
    bonds = np.argwhere(np.triu(np.ones((60, 60)), 1))
    ones = np.ones(len(bonds))
    tangle = MoleculeGraph(np.zeros((60, 3)), "C" * 60, ones[:60], bonds, ones, bond_orders=ones)
    assert "fragment" in client.properties(tangle).molecules[0].models["xtb"].reason


def test_large_requests_fill_only_their_own_queue(connection):
    large = property_tensors(from_rdkit(12 * [embedded("CCc1ccccc1")]), "qm9")
    large["graph"][0] += b" " * 2**16
    replies = [connection.submit(PROPERTIES, large) for _ in range(40)]
    assert connection.submit(PROPERTIES, property_tensors(scanned(PHENOL))).result()
    assert {type(reply.exception()) for reply in replies} == {type(None), OverloadedError}


def test_the_log_and_the_metrics_of_scans_leave_it_out(server, client):
    def counted():
        lines = server.metrics().splitlines()
        return read_log(server.state), sorted(x for x in lines if x.startswith("afmgraph_"))

    client.properties(scanned(PHENOL))  # the record of an earlier test's scan may be under way
    before = counted()
    client.properties(scanned(PHENOL))
    assert counted() == before
    assert 'nv_inference_request_success{model="properties"' in server.metrics()


def test_a_server_without_the_model_says_so_and_is_not_waited_for(connection):
    """With what this Triton says of a model that it lacks."""
    with pytest.raises(ServerError) as lacking:
        connection.submit("lacking", property_tensors(scanned(PHENOL))).result()
    cause = str(lacking.value).partition(": ")[2].replace("lacking", PROPERTIES)
    for status in "NOT_FOUND", "UNAVAILABLE":
        error = explain(connection.address, status, cause, 1)
        assert type(error) is ServerError
        assert "has no property models. Upgrade afmgraph there" in str(error)
