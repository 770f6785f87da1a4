import json

import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import afmgraph
from afmgraph.cli import app
from afmgraph.elements import ELEMENTS
from afmgraph.formats import write_scan
from afmgraph.grid import EMPTY
from afmgraph.reconstruct.detect import Detection
from afmgraph_training.checkpoint import load_checkpoint

pytestmark = pytest.mark.slow

CONFIG = """
output = "run"
architecture = "paper"
orders = ["y"]
start_from = "scratch"
device = "cpu"
data = { frames = [64], paper_share = 1 }
stages = [{ train = "joint", minutes = 10, samples = 2, batch_size = 1, optimiser = "adam" }]
"""


def run(*arguments):
    result = CliRunner().invoke(app, arguments, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def test_it_trains_exports_predicts_and_is_evaluated_like_compact(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "paper.toml").write_text(CONFIG)
    scan = afmgraph.Scan(np.random.default_rng(0).random((10, 30, 40)), 0.125, np.arange(10) / 10)
    write_scan("scan.npz", scan, positions=[(2, 2, 0)], numbers=[6])

    run("train", "paper.toml")
    run("export", "run/weights.safetensors", "-o", "baseline")
    assert (
        json.loads(run("predict", "scan.npz", "--model", "baseline", "--json"))["model"]
        == "baseline/y"
    )
    described = json.loads(run("evaluate", ".", "--model", "baseline", "--json"))["models"][
        "baseline"
    ]
    assert (described["architecture"], described["samples_seen"]) == ("paper", 2)

    # Two samples teach the CNN no peaks, so the exported step network is handed its points.
    model = afmgraph.load_model("baseline")
    assert (model.manifest.tileable, model.manifest.neighbours) == (False, None)
    points = np.array([(1, 9, 0), (2, 3, -0.2), (12, 1, 0)], np.float32)
    features = np.full((3, model.manifest.features), 0.1, np.float32)
    (evidence,) = model.build([Detection(points, features, np.zeros(3))])
    known = np.isin([*ELEMENTS, "none"], ["H", "C", "N", "O", "Cl"])
    assert evidence.p_elements[:, known].sum(axis=1) == pytest.approx([1, 1, 1], abs=1e-3)

    step = load_checkpoint("run/weights.safetensors").networks.steps["y"]
    nothing_placed = torch.zeros(1, 1, 3), None, torch.full((1, 1), EMPTY), torch.zeros(1, 1, 1)
    logits, _ = step(torch.tensor(points[:1]), torch.tensor(features[:1]), *nothing_placed)
    likeliest = logits.softmax(dim=1).max().item()
    assert evidence.p_elements[0].max() == pytest.approx(likeliest, abs=1e-4)
