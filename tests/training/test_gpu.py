"""These need a CUDA device, and nothing beyond the training extra."""

import pytest
import torch
from numpy.random import default_rng

from afmgraph_training.config import Config
from afmgraph_training.data import imaging
from afmgraph_training.data.ranges import Ranges
from afmgraph_training.data.sampler import MoleculeSampler
from afmgraph_training.data.scenes import wide_scene
from afmgraph_training.library import Library
from afmgraph_training.trainer import train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def test_cuda_simulator_equals_the_cpu_simulator():
    sampler, rng = MoleculeSampler(Library.load(), "validation"), default_rng(0)
    scenes = imaging.stack_scenes([wide_scene(rng, sampler, 12.5, Ranges()) for _ in range(32)])
    expected = imaging.simulate_forces(scenes, 100).flatten(1)
    forces = imaging.simulate_forces({k: v.cuda() for k, v in scenes.items()}, 100).cpu().flatten(1)
    # Low over a ridge the probe may fall to either side, so a few values differ outright.
    differs = (forces - expected).abs() > 0.01 * expected.abs().amax(dim=1, keepdim=True)
    assert (differs.float().mean(dim=1) < 0.03).all()


def test_a_run_pauses_and_resumes_on_cuda(tmp_path):
    stages = [{"train": name, "minutes": 5, "samples": 48} for name in ("detector", "steps")]
    config = Config(output=tmp_path, start_from="scratch", device="cuda", stages=stages)
    assert train(config, minutes=0).samples_seen == 16
    finished = train(config)
    assert finished.samples_seen == 96
    assert all(
        weight.is_cuda and weight.isfinite().all() for weight in finished.networks.parameters()
    )
