"""Files from real microscopes, against their manifest and against other readers."""

import csv
import re

import gwyfile
import nanonispy2
import numpy as np
import pytest

from afmgraph import InputError, read_scan
from afmgraph.formats import split_series

pytestmark = pytest.mark.usefixtures("unmerged")

# The first that a file's line in the manifest contains is why it must be refused.
CAUSES = {
    "DAMAGED": "truncated",
    "GWYO": "GWYO",
    "all NaN": "NaN",
    "feedback ON": "feedback was on",
    "CHMode=0": "feedback was on",
    "no df": "no frequency-shift channel",
    "PFM": "no frequency-shift channel.*µm",
}


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "instruments"


def test_every_file_is_read_or_refused_as_its_manifest_says(folder):
    with (folder / "MANIFEST.tsv").open() as file:
        lines = list(csv.DictReader(file, delimiter="\t"))
    assert len(lines) == sum(path.is_file() for path in folder.glob("*/**/*"))
    for line in lines:
        path, notes = folder / line["file"], f"{line['what']} {line['direction_angle']}"
        if cause := next((CAUSES[words] for words in CAUSES if words in notes), None):
            with pytest.raises(InputError, match=rf"{re.escape(path.name)}: .*{cause}"):
                read_scan(path)
            continue
        scan = read_scan(path)
        pixels, size = (list(map(float, line[key].split("x"))) for key in ("pixels", "size_nm"))
        assert list(scan.df.shape[:0:-1]) == pixels[:2]
        assert np.multiply(pixels[:2], scan.pixel_size / 10) == pytest.approx(size, rel=1e-4)
        assert scan.placement.angle == -float(re.search(r"(-?\d+)deg", notes)[1])
        if z := re.search(r"Z=(\S+) m", notes):
            assert scan.heights[0] == pytest.approx(float(z[1]) * 1e10, abs=0.03)


def correlation(one, other):
    both = ~np.isnan(one + other)
    return np.corrcoef(one[both], other[both])[0, 1]


def test_up_down_and_backward_scans_of_one_object_agree(folder):
    series = folder / "sxm" / "stm_series"
    scan = read_scan(series, channel="Current")
    assert np.diff(scan.heights) == pytest.approx([-0.15] * 3, abs=1e-3)
    up, down = scan.df[1:3]
    np.testing.assert_array_equal(np.isnan(up), np.isnan(down))
    assert correlation(up, down) > 0.9
    assert correlation(down, read_scan(series, channel="Current backward").df[2]) > 0.9
    # The tunnelling current grows as the tip comes closer.
    assert (np.diff(np.nanstd(scan.df, axis=(1, 2))) > 0).all()


def test_folder_of_measurements(folder):
    scan = read_scan(folder / "sxm" / "hBN_series")
    assert (len(scan.df), len(set(scan.heights.round(2))), scan.warnings) == (31, 16, ())
    assert scan.amplitude == pytest.approx(1.6)
    names = [[path.stem[-5:] for path in paths] for paths in split_series(folder / "sxm")]
    assert names == [["01514", "01516"], ["02602"], ["e_177"], ["e_445"]]


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_nanonis_values_are_those_of_nanonispy2(folder):
    path = folder / "sxm" / "Image_445.sxm"  # scanned upwards
    passes = nanonispy2.read.Scan(str(path)).signals["Frequency_Shift"]
    np.testing.assert_array_equal(read_scan(path).df[0], passes["forward"])
    backward = read_scan(path, channel="backward").df[0]
    np.testing.assert_array_equal(backward, passes["backward"][:, ::-1])


def test_grid_has_its_points_where_they_were_recorded(folder):
    path = folder / "3ds" / "Z_spectroscopy.3ds"
    scan, signals = read_scan(path), nanonispy2.read.Grid(str(path)).signals
    assert "88 of its 1024" in scan.warnings[0]
    place = scan.placement.to_instrument(scan.pixel_size * np.array([[7, 2]]))[0]
    assert place == pytest.approx(signals["params"][2, 7, 2:4] * 1e10, abs=0.01)
    z, df = (signals[name][2, 7, 140::-1] for name in ("Z (m)", "Frequency Shift (Hz)"))
    assert scan.df[:, 2, 7] == pytest.approx(np.interp(scan.heights, z * 1e10, df), abs=0.2)


def opened_loop(folder, name, tmp_path):
    """A copy of a Createc scan whose header claims constant height."""
    content = (folder / "createc" / name).read_bytes()
    (tmp_path / name).write_bytes(content.replace(b"CHMode=0", b"CHMode=1"))
    return tmp_path / name


def test_createc_channel_and_unscanned_rows(folder, tmp_path):
    path = opened_loop(folder, "createc_afm.dat", tmp_path)  # with a set point of −7 Hz
    for channel in (None, "backward"):
        assert np.median(read_scan(path, channel=channel).df) == pytest.approx(-7, abs=0.01)

    path = opened_loop(folder, "A200810.000357.dat", tmp_path)  # from the bottom, for 71 rows
    forward, backward = (read_scan(path, channel=f"Topography {to}").df[0] for to in ("", "bwd"))
    assert np.flatnonzero(~np.isnan(forward).any(axis=1)).tolist() == list(range(71))
    assert correlation(forward[1:], backward[1:]) > 0.9

    path = opened_loop(folder, "A211021.201245.specgrid.dat", tmp_path)
    assert read_scan(path, channel="Topography").df[0, -1, 0] == pytest.approx(-98025.36)


def test_gwyddion_values_are_those_of_gwyfile(folder, tmp_path):
    root = gwyfile.load(str(folder / "gwy" / "PTO_110_Virgin0001.gwy"))
    field = root["/3/data"]
    micrometres, nanometres = (np.float64(side).tobytes() for side in (field.xreal, 5e-9))
    content = (folder / "gwy" / "PTO_110_Virgin0001.gwy").read_bytes()
    (tmp_path / "a.gwy").write_bytes(content.replace(micrometres, nanometres))
    scan = read_scan(tmp_path / "a.gwy", channel="Phase")
    np.testing.assert_array_equal(scan.df[0], field.data[::-1].astype(np.float32))
