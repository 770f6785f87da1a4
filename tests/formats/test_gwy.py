import gwyfile
import numpy as np
import pytest
from gwyfile.objects import GwyContainer, GwySIUnit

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


def edit(path, change):
    root = gwyfile.load(str(path))
    change(root)
    root.tofile(str(path))
    return path


def masked(path, values, mask):
    """`values` and `mask` have y up."""
    write_gwy(path, [(FORWARD, values)], SIZE)
    return edit(path, lambda root: root["/0/mask"].update(data=mask[::-1].astype(float).ravel()))


@pytest.mark.parametrize("rows", [slice(0, 20), slice(20, None)])
def test_a_stopped_scan_is_unmeasured_however_it_was_filled(path, rows):
    mask = np.zeros(IMAGE.shape, bool)
    mask[rows] = mask[19:21, :7] = True
    np.testing.assert_array_equal(np.isnan(read_scan(masked(path, IMAGE, mask)).df[0]), mask)


def test_interpolated_rows_are_unmeasured_and_a_users_marks_are_not(path):
    values, filled = IMAGE.copy(), np.zeros(IMAGE.shape, bool)
    filled[15:19] = True
    for _ in range(200):
        around = np.pad(values, 1, "edge")
        means = (around[2:, 1:-1] + around[:-2, 1:-1] + around[1:-1, 2:] + around[1:-1, :-2]) / 4
        values[filled] = means[filled]
    marks = IMAGE > -2
    marks[13:21] = False
    marks[:3] = marks[24] = True
    scan = read_scan(masked(path, values, filled | marks))
    np.testing.assert_array_equal(np.isnan(scan.df[0]), filled)


@pytest.mark.parametrize(("unit", "angstroms"), [("nm", 10), ("Å", 1), ("pm", 0.01), ("µm", 1e4)])
def test_prefixed_units(path, unit, angstroms):
    sides = {"xreal": 16 / angstroms, "yreal": 12 / angstroms}
    units = {"si_unit_xy": GwySIUnit(unitstr=unit), "si_unit_z": GwySIUnit(unitstr="mHz")}
    write_gwy(path, [("df", 1000 * IMAGE)], SIZE)
    scan = read_scan(edit(path, lambda root: root["/0/data"].update(sides | units)))
    assert scan.pixel_size == pytest.approx(1 / 3)
    np.testing.assert_allclose(scan.df, [IMAGE], rtol=1e-6)


def with_meta(path, images, entries):
    metas = {f"/{number}/meta": GwyContainer(entries) for number in range(len(images))}
    return edit(write_gwy(path, images, SIZE), lambda root: root.update(metas))


def test_gwyddions_own_keys_for_feedback_and_bias(tmp_path, path):
    with pytest.raises(InputError, match="feedback was on"):
        read_scan(with_meta(path, [(FORWARD, IMAGE)], {"Z controller on": "1"}))
    paths = [
        with_meta(tmp_path / f"{number}.gwy", [(FORWARD, IMAGE)], {"Bias": bias})
        for number, bias in enumerate(["0.005 V", "10 mV", "0.5 V"])
    ]
    assert len(read_scan(paths[:2], first="closest").df) == 2
    with pytest.raises(InputError, match="differ in bias"):
        read_scan(paths)


@pytest.mark.parametrize(("z", "height"), [(7.5, 7.5), (0, 9)])
def test_the_z_channel_gives_the_height_unless_it_was_levelled(path, z, height):
    images = [("Z (Forward)", 0 * IMAGE + 1e-10 * z), (FORWARD, IMAGE)]
    with_meta(path, images, {"Z-Controller::Z (m)": "9E-10"})
    assert read_scan(path).heights == pytest.approx([height])


def test_multipass_keeps_its_heights(path):
    images = [
        (f"[P{number}]_{name} (Forward)", values)
        for number, z in enumerate([5 + IMAGE, 4.5, 4.2], start=1)
        for name, values in (("Z", 0 * IMAGE + 1e-10 * z), ("Frequency_Shift", number * IMAGE))
    ]
    scan = read_scan(with_meta(path, images, {"Z controller on": "1"}))
    assert scan.heights == pytest.approx([4.5, 4.2])
    assert "[P1]" in scan.warnings[0]
