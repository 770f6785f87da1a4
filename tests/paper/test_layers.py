"""The fast forms of the image network against the operations and equations that they stand for."""

import pytest
import torch
from torch.nn import functional
from torch.testing import assert_close

from afmgraph_training.networks.paper import volumes
from afmgraph_training.networks.paper.detector import PaperDetector, standardise
from afmgraph_training.networks.paper.readout import QUERY_SIZE, Readout, read, voxel_count
from afmgraph_training.networks.paper.unet import STAGES


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)


def with_biases(module):
    for name, parameter in module.named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter, std=0.3)
    return module


def conv3d(layer, volume):
    return functional.conv3d(volume, layer.kernel, layer.bias, padding="same")


def trilinear(volume, size):
    return functional.interpolate(volume, size, mode="trilinear")


@pytest.mark.parametrize(("size", "levels_in"), [(3, 5), (1, 5), (3, 2)])
def test_a_volume_convolution_is_trilinear_interpolation_and_a_3d_convolution(size, levels_in):
    layer = with_biases(volumes.VolumeConv(3, 4, 5, size, levels_in))
    volume = torch.randn(2, 3, levels_in, 3, 4)
    expected = conv3d(layer, trilinear(volume, (5, 12, 16)))
    assert_close(layer(volumes.enlarge(volume.flatten(1, 2), 4)), expected.flatten(1, 2))


@pytest.mark.parametrize("stride", [1, 2])
def test_pooling_is_3d_average_pooling(stride):
    volume = torch.randn(2, 3, 5, 4, 6)
    pool = volumes.MixLevels(3, volumes.pooling(5, stride))
    expected = functional.avg_pool3d(volume, 2, (stride, 2, 2))
    assert_close(pool(functional.avg_pool2d(volume.flatten(1, 2), 2)), expected.flatten(1, 2))


def test_the_once_per_image_readout_equals_equations_13_to_16():
    readout = with_biases(Readout()).double()
    stages = [
        torch.randn(2, channels * levels, 16 >> k, 24 >> k).double()
        for k, (channels, levels) in enumerate(STAGES)
    ]
    query = 3 * torch.randn(2, QUERY_SIZE)

    maps = [
        block(stage).unflatten(1, shape)
        for block, stage, shape in zip(readout.blocks, stages, STAGES, strict=True)
    ]
    expected = []
    for k, x in enumerate(maps):
        a = conv3d(readout.f_a[k], x + conv3d(readout.f_g[k], trilinear(maps[-1], x.shape[2:])))
        gate = query.exp() / query.exp().sum(dim=1, keepdim=True)
        attention = (gate[:, :, None, None, None] * a).sum(dim=1, keepdim=True)
        expected.append((attention * x).sum(dim=(2, 3, 4)) / voxel_count(k))

    assert_close(read(readout(stages), query), torch.cat(expected, 1).float(), rtol=1e-4, atol=1e-7)


def test_each_image_is_standardised_over_its_measured_pixels():
    images = torch.randn(1, 3, 8, 8) * torch.tensor([0.1, 5, 0])[:, None, None]
    images[:, :2] += 2
    result = standardise(functional.pad(images, (0, 8)))
    variance, mean = torch.var_mean(result[0, :2, :, :8], dim=(1, 2), correction=0)
    assert_close((mean, variance), (torch.zeros(2), torch.ones(2)))
    assert not result[..., 8:].any()
    assert not result[:, 2].any()


def test_the_detector_gives_a_grid_and_a_single_cell_of_features():
    grid, features = PaperDetector()(torch.randn(2, 10, 16, 32))
    assert (grid.shape, features.shape) == ((2, 20, 16, 32), (2, 64 * 60, 1, 1))
