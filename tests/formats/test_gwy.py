import numpy as np
import pytest

from afmgraph import InputError, read_scan
from formats.specimens import image_of, write_gwy

pytestmark = pytest.mark.usefixtures("unmerged")

IMAGE = image_of((48, 36), (16, 12))
SIZE = (16, 12)
FORWARD, BACKWARD = "Frequency_Shift (Forward)", "Frequency_Shift (Backward)"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.GWY"


def test_forward_image_has_y_up_and_its_unscanned_rows(path):
    image = IMAGE.copy()
    image[30:] = np.nan
    write_gwy(path, [("Z (Forward)", -IMAGE), (BACKWARD, IMAGE + 1), (FORWARD, image)], SIZE)
    scan = read_scan(path)
    np.testing.assert_allclose(scan.df, [image], rtol=1e-6)
    assert (scan.pixel_size, scan.placement) == (pytest.approx(1 / 3), None)
    np.testing.assert_allclose(read_scan(path, channel="backward").df, [IMAGE + 1], rtol=1e-6)


def test_heights_come_from_the_metadata(path):
    write_gwy(path, [(FORWARD, IMAGE), (FORWARD, 2 * IMAGE)], SIZE, heights=[-15.6, -16.0])
    scan = read_scan(path)
    assert scan.heights == pytest.approx([-15.6, -16.0])
    np.testing.assert_allclose(scan.closest_image, 2 * IMAGE, rtol=1e-6)


def test_images_without_heights_are_a_series_only_with_step(path):
    write_gwy(path, [("df 1", IMAGE), ("df 2", 2 * IMAGE)], SIZE)
    with pytest.raises(InputError, match=r"df 1, df 2\. .*--channel.*--step"):
        read_scan(path)
    assert read_scan(path, step=0.2, first="farthest").heights == pytest.approx([0.2, 0])
    np.testing.assert_allclose(read_scan(path, channel="df 2").df, [2 * IMAGE], rtol=1e-6)


def test_files_without_heights_sort_by_their_numbers(tmp_path):
    for number in (70, 100, 130):
        write_gwy(tmp_path / f"{number}pm.gwy", [("Δf", number * IMAGE)], SIZE)
    scan = read_scan(tmp_path, step=0.3, first="closest")
    assert scan.heights == pytest.approx([0, 0.3, 0.6])
    np.testing.assert_allclose(scan.df[:, 0, 0] / IMAGE[0, 0], [70, 100, 130], rtol=1e-6)

    (tmp_path / "100pm.gwy").write_bytes(b"GWYP")
    with pytest.raises(InputError, match=r"100pm\.gwy: .*heights after it are unknown"):
        read_scan(tmp_path, first="closest")
    write_gwy(tmp_path / "100pm.gwy", [("df", IMAGE)], SIZE).rename(tmp_path / "near.gwy")
    with pytest.raises(InputError, match="differ in more than a number"):
        read_scan(tmp_path, first="closest")
    write_gwy(tmp_path / "near.gwy", [("df", IMAGE)], SIZE, left=40)
    with pytest.raises(InputError, match="2 different series"):
        read_scan(tmp_path, first="closest")


def test_two_counters_in_the_names_are_two_series(tmp_path):
    for name in ("m1_1", "m1_2", "m2_1", "m2_2"):
        write_gwy(tmp_path / f"{name}.gwy", [("df", IMAGE)], SIZE)
    with pytest.raises(InputError, match="differ in more than a number"):
        read_scan(tmp_path, first="closest")


@pytest.mark.parametrize(
    ("titles", "written", "cause"),
    [
        ([], {}, "no images"),
        (["Height"], {}, "no frequency-shift channel among: Height"),
        ([FORWARD], {"heights": [0], "feedback": True}, "feedback was on"),
        ([FORWARD], {"size": (2e4, 2e4)}, "µm"),
        ([FORWARD, f"{FORWARD} filtered"], {"heights": [0, 0]}, "Several channels fit"),
    ],
)
def test_refusal_names_file_and_cause(path, titles, written, cause):
    write_gwy(path, [(title, IMAGE) for title in titles], **written)
    with pytest.raises(InputError, match=rf"a\.GWY: .*{cause}"):
        read_scan(path)
