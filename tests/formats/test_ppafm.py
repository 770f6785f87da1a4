import numpy as np
import pytest

from afmgraph import InputError, read_scan
from formats.specimens import image_of
from formats.writers import write_xsf

DF = np.array([image_of((16, 12)) / number for number in (1, 2, 3)])
LVEC = np.array([[1, 2, 4], [7.5, 0, 0], [0, 5.5, 0], [0, 0, 0.2]])


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("df.npz", lambda path: np.savez(path, data=DF.T, lvec=LVEC)),
        ("older.npz", lambda path: np.savez(path, data=DF, lvec=LVEC)),
        ("df.xsf", lambda path: write_xsf(path, DF, 0.5)),
        ("general.XSF", lambda path: write_xsf(path, DF, 0.5, wrapped=False)),
    ],
)
def test_values_and_coordinates(tmp_path, name, write):
    write(tmp_path / name)
    scan = read_scan(tmp_path / name)
    np.testing.assert_allclose(scan.df, DF, rtol=1e-5)
    assert scan.heights == pytest.approx([4, 4.1, 4.2])
    assert (scan.pixel_size, scan.placement.origin) == (pytest.approx(0.5), (1, 2))


@pytest.mark.parametrize(
    ("name", "lvec", "cause"),
    [
        ("OutFz.npz", LVEC, "another of ppafm's fields"),
        ("df.npz", LVEC + np.eye(4, 3, -2), "not along x, y and z"),
        ("df.npz", LVEC * [1, 2, 1], "not square"),
        ("df.npz", LVEC * [1, 1, 0], "no extent in z"),
        ("df.npz", LVEC[1:], r"lvec of shape \(4, 3\)"),
    ],
)
def test_refusals(tmp_path, name, lvec, cause):
    np.savez(tmp_path / name, data=DF.T, lvec=lvec)
    with pytest.raises(InputError, match=cause):
        read_scan(tmp_path / name)
