import numpy as np
import pytest
from PIL import Image

from afmgraph import InputError, Scan, read_scan, write_scan
from afmgraph.formats import options_for, split_series
from formats.specimens import image_of, write_createc, write_gwy
from formats.sxm_writer import write_sxm

IMAGE = image_of()
PIXEL = 16 / 48
OPTIONS = {"width": 16, "step": 0.2, "first": "closest", "channel": None}


def write_series(folder, name, z=0.0, **options):
    return [
        write_sxm(folder / f"{name}{index}.sxm", IMAGE + height, PIXEL, z + height, **options)
        for index, height in enumerate([0.2, 0.0, 0.1])
    ]


def write_picture(path):
    Image.fromarray((80 * (IMAGE + 3)).astype(np.uint8)).save(path)


@pytest.mark.parametrize("by_name", [False, True])
def test_a_nights_other_files_are_left_out_by_name(tmp_path, by_name):
    series = write_series(tmp_path, "é ")
    write_sxm(tmp_path / "overview.sxm", IMAGE, 4, feedback=True)
    write_sxm(tmp_path / "empty.sxm", IMAGE * np.nan, PIXEL)
    write_sxm(
        tmp_path / "crash.sxm", np.where(np.arange(48)[:, None] < 3, IMAGE, np.nan), PIXEL, -1
    )
    (tmp_path / "cut.sxm").write_bytes(series[0].read_bytes()[:-5])
    (tmp_path / "Z-Spectroscopy001.dat").write_text("Experiment\tZ spectroscopy\n[DATA]\n")
    write_picture(tmp_path / "Screenshot 1.png")
    write_picture(tmp_path / "Screenshot 2.png")
    others = {path.name for path in tmp_path.iterdir()} - {path.name for path in series}
    (tmp_path / "._é 0.sxm").touch()
    (tmp_path / "notes.txt").touch()

    scan = read_scan(tmp_path.glob("[!.]*") if by_name else tmp_path)
    np.testing.assert_array_equal(scan.df, read_scan(series).df)
    assert sorted(scan.heights) == pytest.approx([0, 0.1, 0.2])
    assert all(name in " ".join(scan.warnings) for name in others)
    assert split_series(tmp_path) == [series]


@pytest.mark.parametrize(
    ("other", "cause"),
    [
        ({"centre": (12, 0)}, "place"),
        ({"z": 30}, "range of heights"),
        ({"bias": 0.5}, "bias"),
        ({"amplitude": 1.0}, "amplitude"),
        ({"date": "03.02.2024"}, "day"),
    ],
)
def test_different_series_are_split_or_refused(tmp_path, other, cause):
    series = [write_series(tmp_path, "a"), write_series(tmp_path, "b", **other)]
    names = r"a0\.sxm to a2\.sxm, b0\.sxm to b2\.sxm"
    for paths in (tmp_path, series[0] + series[1]):
        with pytest.raises(InputError, match=rf"2 different series \({names}\).*{cause}"):
            read_scan(paths)
    assert split_series(tmp_path) == series


def test_a_frame_that_follows_drift_stays_in_its_series(tmp_path):
    paths = [
        write_sxm(tmp_path / f"{name}.sxm", IMAGE, PIXEL, shift / 40, centre=(shift, 0))
        for name, shift in zip("abc", (0, 8, 4), strict=True)
    ]
    assert split_series(tmp_path) == [paths]


def test_pictures_are_read_beside_a_useless_scan(tmp_path):
    write_picture(tmp_path / "1.png")
    write_sxm(tmp_path / "overview.sxm", IMAGE, 4, feedback=True)
    assert "overview.sxm" in read_scan(tmp_path, width=16).warnings[0]
    with pytest.raises(InputError, match=r"overview\.sxm: The feedback was on"):
        read_scan(tmp_path)
    assert split_series(tmp_path) == [[tmp_path]]


def test_each_kind_of_scan_takes_its_own_options(tmp_path):
    write_scan(tmp_path / "a.npz", Scan(IMAGE, PIXEL, [0]))
    assert split_series(tmp_path) == [[tmp_path / "a.npz"]]
    write_picture(tmp_path / "a.png")
    write_sxm(tmp_path / "a.sxm", IMAGE, PIXEL)
    write_createc(tmp_path / "a.dat", IMAGE)
    write_gwy(tmp_path / "a.gwy", [("df", IMAGE)])
    for suffix, taken in {
        "npz": set(),
        "png": {"width", "step", "first"},
        "sxm": {"channel"},
        "dat": {"channel", "first"},
        "gwy": {"channel", "step", "first"},
    }.items():
        options = options_for(tmp_path / f"a.{suffix}", **OPTIONS)
        assert set(options) == taken
        assert read_scan(tmp_path / f"a.{suffix}", **options).pixel_size == pytest.approx(PIXEL)


def test_a_stray_first_file_does_not_decide_the_options(tmp_path):
    write_sxm(tmp_path / "a overview.sxm", IMAGE, 4, feedback=True)
    write_series(tmp_path, "b")
    assert set(options_for(tmp_path, **OPTIONS)) == {"channel"}
