import numpy as np
import pytest

from afmgraph import InputError, Scan

STACK = np.zeros((2, 32, 40))


def huge(*shape):
    return np.broadcast_to(np.float32(0), shape)


def test_one_image_is_one_height():
    scan = Scan([[1] * 24] * 16, 0.125, 3)
    assert (scan.df.shape, scan.df.dtype) == ((1, 16, 24), np.float32)
    assert scan.heights.tolist() == [3.0]


def test_closest_image_skips_one_that_was_not_measured():
    df = np.stack([np.full((32, 32), value) for value in (1, np.nan, 2)])
    assert (Scan(df, 0.125, [0.2, 0.0, 0.1]).closest_image == 2).all()


def test_scan_at_the_limits_is_accepted():
    assert Scan(np.zeros((32, 4096)), 300 / 4096, [0]).df.shape == (1, 32, 4096)
    assert len(Scan(np.zeros((512, 16, 16)), 0.125, np.arange(512) / 100).heights) == 512


def test_repeated_heights_may_differ_by_rounding():
    assert Scan(STACK, 0.125, [0.3, 0.1 + 0.2]).heights == pytest.approx([0.3, 0.3])


@pytest.mark.parametrize(
    ("df", "pixel_size", "heights", "cause"),
    [
        (np.zeros(40), 0.125, [0], r"shape \(40,\)"),
        (np.zeros((1, 2, 32, 32)), 0.125, [0], "shape"),
        (np.zeros((0, 32, 32)), 0.125, [], "shape"),
        (np.zeros((32, 32, 2)), 0.125, [0, 1], r"axes are \(heights, y, x\)"),
        ([np.zeros((32, 32)), np.zeros((32, 31))], 0.125, [0, 1], "differ in size"),
        (STACK.astype(complex), 0.125, [0, 1], "real numbers"),
        (STACK + np.nan, 0.125, [0, 1], "Every value of df is NaN"),
        (STACK - np.inf, 0.125, [0, 1], "infinite"),
        (STACK + 1e300, 0.125, [0, 1], "infinite"),
        (STACK + 3e38, 0.125, [0, 1], "as large as 3e"),
        (STACK, 1.25e-11, [0, 1], "metres"),
        (STACK, 0.0125, [0, 1], "too small to hold an atom"),
        (STACK, 12.5, [0, 1], "limit is 300 Å"),
        (STACK, 0, [0, 1], "positive"),
        (STACK, np.nan, [0, 1], "positive"),
        (STACK, [0.1, 0.2], [0, 1], "one number"),
        (STACK, 0.125, [0, 1, 2], "one height for each image"),
        (STACK, 0.125, [0, np.nan], "NaN"),
        (STACK, 0.125, [8e-10, 8.1e-10], "metres"),
        (STACK, 0.125, [70, 80], "pm"),
        (huge(1, 32, 4097), 0.05, [0], "limit is 4096"),
        (huge(513, 32, 32), 0.125, np.zeros(513), "limit is 512"),
        (huge(9, 4096, 4096), 0.05, np.zeros(9), "limit is 134,217,728"),
    ],
)
def test_refusal_names_the_cause(df, pixel_size, heights, cause):
    with pytest.raises(InputError, match=cause):
        Scan(df, pixel_size, heights)
