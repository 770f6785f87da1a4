import numpy as np
import pytest

from afmgraph import InputError, read_scan
from formats.specimens import assert_shows_surface, image_of, write_grid

pytestmark = pytest.mark.usefixtures("unmerged")

IMAGE = image_of((20, 20))[..., None]
SWEEP = np.linspace(-40, -42, 81)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "grid.3DS"


def test_turned_grid_lands_at_its_place(path):
    df = image_of((20, 20), anticlockwise=-30)[..., None] + np.zeros(5)
    scan = read_scan(write_grid(path, df, np.linspace(-40, -40.4, 5), angle=30))
    assert scan.heights == pytest.approx([-40.4, -40.3, -40.2, -40.1, -40], abs=1e-4)
    assert scan.amplitude == pytest.approx(1.2)
    assert_shows_surface(scan)


@pytest.mark.parametrize("z_channel", [True, False])
def test_sweeps_with_their_own_starts_give_constant_heights(path, z_channel):
    z = SWEEP + (IMAGE + 3) / 2  # as after feedback over a molecule 1 Å high
    scan = read_scan(write_grid(path, IMAGE + 2 * z, z, z_channel=z_channel))
    assert np.diff(scan.heights) == pytest.approx(0.1, abs=1e-3)
    assert len(scan.heights) >= 10
    expected = IMAGE[..., 0] + 2 * scan.heights[:, None, None]
    measured = ~np.isnan(scan.df)
    assert measured.mean(axis=(1, 2)).min() >= 0.95
    np.testing.assert_allclose(scan.df[measured], expected[measured], atol=0.01)


def test_unfinished_grid_and_sweeps_that_stop_early(path):
    df = IMAGE + np.where(SWEEP > -41.01, 0, np.nan)
    scan = read_scan(write_grid(path, df, SWEEP, done=230))
    assert scan.heights.min() == pytest.approx(-41, abs=0.05)
    assert np.isnan(scan.df).reshape(len(scan.df), -1).argmax(axis=1).tolist() == [230] * 10
    assert scan.warnings == ("grid.3DS: The grid ends after 230 of its 400 points.",)


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ({"sweep": "Bias (V)"}, r"sweeps Bias \(V\)"),
        ({"z": SWEEP + np.linspace(0, 8, 20)[:, None]}, "no range of heights in common"),
        ({"df": IMAGE + SWEEP * np.nan}, "NaN"),
        ({"df": 0 * IMAGE + SWEEP}, "constant"),
    ],
)
def test_refusal_names_file_and_cause(path, written, cause):
    write_grid(path, **({"df": IMAGE + SWEEP, "z": SWEEP} | written))
    with pytest.raises(InputError, match=rf"grid\.3DS: .*{cause}"):
        read_scan(path)
