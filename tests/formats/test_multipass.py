import numpy as np
import pytest

from afmgraph import InputError, read_scan
from formats.specimens import image_of
from formats.sxm_writer import write_multipass

pytestmark = pytest.mark.usefixtures("unmerged")

IMAGE = image_of((24, 24))
TOPOGRAPHY = 5 + IMAGE


def both(number, z, offset=None, bias=None):
    return 2 * [(number * IMAGE, z, offset, bias)]


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.sxm"


@pytest.mark.parametrize("z_of", [None, [1], []])
def test_each_pass_has_its_height_from_z_or_from_its_offset(path, z_of):
    write_multipass(path, both(1, 5) + both(2, 4.8, -0.2) + both(3, 4.5, -0.5), z_of=z_of)
    for channel in (None, "backward"):
        scan = read_scan(path, channel=channel)
        assert scan.heights == pytest.approx([5, 4.8, 4.5])
        np.testing.assert_allclose(scan.df, [IMAGE, 2 * IMAGE, 3 * IMAGE], rtol=1e-6)
    assert read_scan(path, channel="[P3]_Frequency_Shift").heights == pytest.approx([4.5])


def test_a_named_pass_of_several_files_is_a_series(tmp_path):
    for z in (5, 5.2):
        write_multipass(tmp_path / f"{z}.sxm", both(1, z) + both(2, z - 1, -1), height=9)
    scan = read_scan(tmp_path, channel="[P2]_Frequency_Shift")
    assert sorted(scan.heights) == pytest.approx([4, 4.2])


def test_a_backward_pass_with_its_own_offset_is_a_further_height(path):
    write_multipass(path, [*both(1, 5), (2 * IMAGE, 4.8, -0.2, None), (3 * IMAGE, 4.6, -0.4, None)])
    scan = read_scan(path)
    assert scan.heights == pytest.approx([5, 4.8, 4.6])
    np.testing.assert_allclose(scan.closest_image, 3 * IMAGE, rtol=1e-6)
    assert read_scan(path, channel="forward").heights == pytest.approx([5, 4.8])


def test_a_pass_with_the_feedback_on_is_left_out(path):
    write_multipass(path, both(1, TOPOGRAPHY) + both(2, 4, -1), feedback=True)
    scan = read_scan(path)
    assert scan.heights == pytest.approx([4])
    assert "[P1]_Frequency_Shift: The feedback was on" in scan.warnings[0]
    with pytest.raises(InputError, match="feedback was on"):
        read_scan(path, channel="[P1]_Frequency_Shift")


@pytest.mark.parametrize("z_of", [None, [1], []])
def test_a_replayed_topography_is_not_at_constant_height(path, z_of):
    passes = both(1, TOPOGRAPHY) + both(2, TOPOGRAPHY - 1, -1)
    with pytest.raises(InputError, match=r"feedback (was )?on"):
        read_scan(write_multipass(path, passes, feedback=True, z_of=z_of))


def test_passes_at_different_voltages_are_not_stacked(path):
    write_multipass(path, both(1, 5) + both(2, 5, 0, bias=0.5))
    with pytest.raises(InputError, match=r"\[P2\].*differ in bias.*--channel"):
        read_scan(path)
    np.testing.assert_allclose(read_scan(path, channel="P2 Frequency Shift").df[0], 2 * IMAGE, 1e-6)
