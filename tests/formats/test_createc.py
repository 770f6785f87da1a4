import tracemalloc
import zlib

import numpy as np
import pytest

from afmgraph import InputError, read_scan
from formats.specimens import assert_shows_surface, image_of, ring_at, write_createc

pytestmark = pytest.mark.usefixtures("unmerged")

IMAGE = image_of()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "A240201.220000.DAT"


@pytest.mark.parametrize(("angle", "compressed"), [(0, True), (55, False), (-90, True)])
def test_frame_lands_at_its_place(path, angle, compressed):
    image = image_of((48, 40), (16, 18), anticlockwise=angle)
    image[:4] = np.nan
    scan = read_scan(write_createc(path, image, (16, 18), angle=angle, compressed=compressed))
    assert np.isnan(scan.df[0, :5]).all()
    assert_shows_surface(scan, least_measured=0.88)


def test_backward_pass_and_decimal_commas(path):
    write_createc(path, IMAGE, **{"Length x[A]": "16,0000"})
    np.testing.assert_allclose(read_scan(path, channel="backward").df[0], IMAGE + 1, atol=1e-6)


@pytest.mark.parametrize("sign", [1, -1])
def test_contrast_or_first_gives_the_sign_of_the_heights(tmp_path, sign):
    expected = [0.8, 0.4, 0.0, 0.2]  # in, and a step back out
    for name, z in enumerate(expected):
        write_createc(tmp_path / f"{name}.dat", ring_at(2 - z / 0.4), (12, 12), z=sign * z)
    for first in (None, "farthest"):
        scan = read_scan(tmp_path, first=first)
        assert scan.heights - scan.heights.min() == pytest.approx(expected, abs=1e-3)
        assert len(scan.warnings) == (first is None)
    assert read_scan(tmp_path, first="closest").heights.argmin() == 0


def test_unclear_sign_is_asked_for(tmp_path):
    for name in range(2):
        write_createc(tmp_path / f"{name}.dat", IMAGE, z=name / 10)
    with pytest.raises(InputError, match="--first"):
        read_scan(tmp_path)


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        ({"CHMode / CHMode": 0}, "feedback was on"),
        ({"Channelselectval / Channelselectval": 6}, "among: Current, Signal 2"),
        ({"Channels / Channels": 40}, "several voltages"),
        ({"Num.X / Num.X": 5000}, "limit is 4096"),
        ({"Num.X / Num.X": 60}, "truncated"),
    ],
)
def test_refusal_names_file_and_cause(path, entries, cause):
    with pytest.raises(InputError, match=rf"\.DAT: .*{cause}"):
        read_scan(write_createc(path, IMAGE, **entries))


def test_no_more_is_unpacked_than_the_header_says(path):
    header = write_createc(path, IMAGE).read_bytes()[:16384]
    read_scan(path)
    path.write_bytes(header + zlib.compress(bytes(30_000_000), 1))
    tracemalloc.start()
    with pytest.raises(InputError, match="do not end"):
        read_scan(path)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3e6
