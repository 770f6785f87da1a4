import numpy as np
import pytest

from afmgraph import Scan
from afmgraph.report import images


def test_pictures_have_y_up_and_show_what_was_not_measured():
    image = np.zeros((60, 60))
    image[:10], image[50:], image[30, 30] = 1, np.nan, 1e6
    pixels = np.asarray(images.picture(image).convert("RGB"))
    assert pixels[[59, 20, 0], 0].tolist() == [[255] * 3, [0] * 3, [158, 190, 222]]
    assert images.have_gaps([images.picture(image)])
    assert not images.have_gaps([images.picture(image[:50])])


def test_a_constant_image_is_grey():
    assert images.picture(np.ones((8, 8))).convert("L").getextrema() == (128, 128)


def test_heights_start_at_the_closest_measured_and_repeats_are_one(scan):
    df = np.stack([*scan.df[[2, 0, 1, 0]], np.full(scan.df.shape[1:], np.nan)])
    series = images.height_series(Scan(df, scan.pixel_size, [7.5, 7, 7.25, 7, 6]), 4)
    assert list(series) == [0, 0.25, 0.5]


def test_a_series_is_levelled(scan):
    slope = scan.df.max() * np.linspace(0, 3, scan.df.shape[2])
    sloped = Scan(scan.df + slope, scan.pixel_size, scan.heights)
    background = np.asarray(images.height_series(sloped, 1)[0])[5].astype(int)
    assert abs(background[-5] - background[5]) < 25


@pytest.mark.parametrize(
    ("shape", "pixel_size", "size"),
    [((1, 300, 4096), 0.05, (1024, 75)), ((9, 28, 4096), 300 / 4096, (512, 4))],
)
def test_large_frames_shrink(shape, pixel_size, size):
    df = np.random.default_rng(0).normal(size=shape)
    df[:, :, ::2] = np.nan
    closest = images.height_series(Scan(df, pixel_size, 0.1 * np.arange(shape[0])), 1)[0]
    assert closest.size == size
    assert np.asarray(closest).max() < 255  # every pixel holds a measurement
