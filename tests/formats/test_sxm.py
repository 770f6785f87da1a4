import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afmgraph import InputError, Scan, load_model, read_scan
from afmgraph.cli.demo import DEMO_SCAN
from formats.specimens import CENTRE, assert_shows_surface, image_of
from formats.sxm_writer import write_sxm, write_sxm_series

IMAGE = image_of()
PIXEL = 16 / 48


@pytest.fixture
def path(tmp_path):
    return tmp_path / "Molécule 1.SXM"


@given(
    direction=st.sampled_from(["up", "down"]),
    passes=st.sampled_from(["both", "forward", "backward"]),
    angle=st.integers(-180, 180),
    pixels=st.tuples(st.integers(40, 64), st.integers(40, 64)),
    size=st.tuples(st.integers(14, 20), st.integers(14, 20)),
)
def test_any_frame_lands_at_its_place(tmp_path_factory, direction, passes, angle, pixels, size):
    path = tmp_path_factory.mktemp("frame") / "a.sxm"
    image = image_of(pixels, size, anticlockwise=-angle)
    pitch = np.divide(size, pixels)
    write_sxm(path, image, pitch, direction=direction, passes=passes, angle=angle, centre=CENTRE)
    scan = read_scan(path)
    assert scan.pixel_size == pytest.approx(pitch.min())
    assert_shows_surface(scan)


def test_frames_of_a_series_land_on_the_closest(tmp_path):
    frames = [(64, 20, 0, 0, 0.2), (48, 16, 1, 30, 0.0), (96, 14, -2, -75, 0.1)]
    for index, (pixels, side, shift, angle, z) in enumerate(frames):
        centre = (CENTRE[0] + shift, CENTRE[1] - shift / 2)
        image = image_of((pixels, pixels), (side, side), centre, -angle)
        image[:3] = np.nan
        write_sxm(tmp_path / f"{index}.sxm", image, side / pixels, z, angle=angle, centre=centre)
    scan = read_scan(tmp_path)
    assert (scan.df.shape, scan.placement.angle) == ((3, 48, 48), -30)
    assert sorted(scan.heights) == pytest.approx([0, 0.1, 0.2])
    assert_shows_surface(scan, least_measured=0.5)
    assert np.isnan(scan.df[np.argsort(scan.heights)[1]]).mean() > 0.25  # the smaller frame


@pytest.mark.slow
def test_molecule_gives_one_graph_however_it_was_scanned(tmp_path):
    demo = read_scan(DEMO_SCAN)
    order = np.argsort(demo.heights)[:3]
    scan = Scan(demo.df[order], demo.pixel_size, demo.heights[order])
    assert np.abs(scan.df - scan.df[:, ::-1]).max() > scan.df.std()
    assert np.abs(scan.df - scan.df[:, :, ::-1]).max() > scan.df.std()
    model = load_model()
    expected = model.predict(scan)
    assert len(expected.positions) > 3
    middle = (np.array(scan.df.shape[:0:-1]) - 1) / 2 * scan.pixel_size
    x, y = (expected.positions[:, :2] - middle).T

    for direction, channel, angle, offsets in [
        ("up", None, 0, (x, y)),
        ("down", None, 90, (y, -x)),
        ("up", "backward", -90, (-y, x)),
        ("down", "backward", 180, (-x, -y)),
    ]:
        write_sxm_series(tmp_path, scan, direction=direction, angle=angle, centre=CENTRE)
        read = read_scan(tmp_path, channel=channel)
        np.testing.assert_array_equal(read.df, scan.df)
        graph = model.predict(read)
        assert list(graph.groups) == list(expected.groups)
        np.testing.assert_array_equal(graph.bonds, expected.bonds)
        places = read.placement.to_instrument(graph.positions)
        np.testing.assert_allclose(places, np.transpose(offsets) + CENTRE, atol=0.02)


@pytest.mark.parametrize("direction", ["up", "down"])
def test_unscanned_rows_height_and_amplitude(path, direction):
    image = IMAGE.copy()
    image[30:] = np.nan
    scan = read_scan(write_sxm(path, image, PIXEL, -32.1, direction=direction, amplitude=0.4))
    np.testing.assert_allclose(scan.df[0], image, rtol=1e-6)
    assert (*scan.heights, scan.amplitude) == pytest.approx((-32.1, 0.8))


def test_rows_at_another_height_are_masked(path):
    z = np.zeros(IMAGE.shape)
    z[:5] = 0.5
    scan = read_scan(write_sxm(path, IMAGE, PIXEL, z))
    assert np.flatnonzero(np.isnan(scan.df[0]).any(axis=1)).tolist() == [0, 1, 2, 3, 4]
    assert scan.heights == [0]
    assert "5 row(s)" in scan.warnings[0]


def test_version_1_counts_rows_first(path):
    image = image_of((40, 60), (12, 18))
    content = write_sxm(path, image, 0.3).read_bytes().replace(b"VERSION:\n2", b"VERSION:\n1")
    path.write_bytes(content.replace(b"40        60", b"60        40"))
    np.testing.assert_allclose(read_scan(path).df[0], image, rtol=1e-6)


@pytest.mark.parametrize(
    ("stored", "wanted"),
    [
        ("OC_M1_Freq._Shift", None),
        ("df", None),
        ("Frequency_Shift", "frequency shift (Hz)"),
        ("Frequency_Shift", "Frequency_Shift bwd"),
        ("Input_4", "input 4"),
    ],
)
def test_channel_is_found(path, stored, wanted):
    scan = read_scan(write_sxm(path, IMAGE, PIXEL, channel=stored), channel=wanted)
    np.testing.assert_allclose(scan.df[0], IMAGE, rtol=1e-6)


@pytest.mark.parametrize(
    ("written", "options", "cause"),
    [
        ({"feedback": True}, {}, "feedback was on"),
        ({"z": 3 * IMAGE + np.linspace(0, 2, 48)}, {}, "feedback on"),
        ({"channel": "Current"}, {}, "no frequency-shift channel among: Z, Current"),
        ({"passes": "forward"}, {"channel": "backward"}, "no channel 'backward'"),
        ({"image": 0 * IMAGE - 2}, {}, "constant"),
        ({"image": np.nan * IMAGE}, {}, "NaN"),
        ({"pixel_size": 500}, {}, r"2\.4 × 2\.4 µm"),
        ({"image": np.ones((4, 5000)), "pixel_size": (0.01, 1)}, {}, "limit is 4096"),
        ({}, {"width": 16}, "does not take --width"),
        ({}, {"step": 0.1}, "Leave out --step"),
        ({}, {"first": "closest"}, "Leave out --first"),
    ],
)
def test_refusal_names_file_and_cause(path, written, options, cause):
    write_sxm(path, **({"image": IMAGE, "pixel_size": PIXEL} | written))
    with pytest.raises(InputError, match=rf"Molécule 1\.SXM: .*{cause}"):
        read_scan(path, **options)
