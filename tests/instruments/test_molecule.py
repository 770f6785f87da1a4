"""From the simulated microscope to its molecule."""

import numpy as np

import afmgraph
from afmgraph_client import Client
from afmgraph_client.instruments import Plan
from afmgraph_client.live import Session
from serving.launching import Launch

PLAN = Plan(start=1.8, lowest=1.0, step=0.2)
SMILES = ["c1ccc2ccccc2c1"]


def microscope(make_bench, specimen):
    return make_bench(specimen, pixels=128, frame_seconds=10, noise=0.02)


def test_a_series_through_triton_gives_the_molecule(make_bench, naphthalene, tmp_path):
    bench = microscope(make_bench, naphthalene)
    with Launch(tmp_path) as server:
        server.wait_until_ready()
        with Client(server.address, fast=True) as client:
            outcome = bench.run(tmp_path / "run", PLAN, Session(client, formula="C10H8"))
    assert outcome.ending in ("complete", "enough")
    assert [molecule.smiles for molecule in outcome.update.graph.molecules] == SMILES
    assert bench.state() == "restored"


def test_the_saved_frames_give_the_molecule_in_its_place(make_bench, naphthalene, tmp_path):
    bench = microscope(make_bench, naphthalene)
    bench.run(tmp_path, PLAN)
    scan = afmgraph.read_scan(tmp_path)
    graph = afmgraph.load_model().predict(scan, formula="C10H8")
    assert [molecule.smiles for molecule in graph.molecules] == SMILES
    found = scan.placement.to_instrument(graph.positions)
    true = naphthalene.atoms + bench.scope.sample[:2]
    assert np.linalg.norm(found[:, None] - true, axis=2).min(axis=1).max() < 0.5
