"""Whatever happens to a file's bytes, reading it gives a scan or an `InputError`."""

import re

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from afmgraph import InputError, read_scan
from formats.specimens import image_of, write_createc, write_grid, write_gwy
from formats.sxm_writer import write_multipass, write_sxm
from formats.writers import write_field, write_matrix, write_sm4, write_wsxm, write_xsf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

IMAGE = image_of((8, 6))
PAGE = Image.fromarray(IMAGE.astype(np.float32))
SWEEP = np.array([0.2, 0.1, 0])
WRITERS = {
    "a.sxm": lambda path: write_sxm(path, IMAGE, 2),
    "a.3ds": lambda path: write_grid(path, IMAGE[..., None] + SWEEP, SWEEP),
    "packed.dat": lambda path: write_createc(path, IMAGE),
    "plain.dat": lambda path: write_createc(path, IMAGE, compressed=False),
    "a.gwy": lambda path: write_gwy(path, [("df", IMAGE)], heights=[0]),
    "multipass.sxm": lambda path: write_multipass(
        path, 2 * [(IMAGE, 5, None, None)] + 2 * [(IMAGE, 4.5, -0.5, 0.0)]
    ),
    "a.gsf": lambda path: write_field(path, IMAGE),
    "a.stp": lambda path: write_wsxm(path, IMAGE),
    "a.sm4": lambda path: write_sm4(path, IMAGE),
    "s--1_1.Df_mtrx": lambda path: write_matrix(path, IMAGE),
    "a.xsf": lambda path: write_xsf(path, IMAGE[None], 2),
    "a.npy": lambda path: np.save(path, [IMAGE, IMAGE]),
    "a.tif": lambda path: PAGE.save(path, save_all=True, append_images=[PAGE]),
}
NUMBERS = [
    b"",
    b"0",
    b"-1",
    b"1",
    b"nan",
    b"inf",
    b"1e300",
    b"1e-300",
    b"99999999999",
    b"1 2",
    b"x",
]


@pytest.fixture(scope="module", params=WRITERS)
def specimen(request, tmp_path_factory):
    """A function that reads any bytes as this type of file, and the bytes of a sound one."""
    path = tmp_path_factory.mktemp("damage") / request.param
    WRITERS[request.param](path)
    options = {"width": 16, "first": "closest"} if path.suffix in (".npy", ".tif") else {}

    def read(content):
        path.write_bytes(content)
        try:
            return read_scan(path, **options)
        except InputError as error:
            message = str(error)
        assert path.name in message
        return None

    content = re.sub(rb"\0+\nDATA", b"\nDATA", path.read_bytes())  # the padding is not read
    assert read(content) is not None
    return read, content


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(st.data())
def test_cut_file_never_gives_other_values(specimen, data):
    read, content = specimen
    scan = read(content[: data.draw(st.integers(0, len(content) - 1))])
    if scan is not None:  # only unused bytes were lost, or a grid's last points
        measured = ~np.isnan(scan.df)
        np.testing.assert_allclose(scan.df[measured], read(content).df[measured], atol=0.5)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=80)
@given(st.data())
def test_changed_bytes(specimen, data):
    read, content = specimen
    damaged = bytearray(content)
    for _ in range(data.draw(st.integers(1, 3))):
        place = data.draw(st.integers(0, len(content) - 1))
        patch = data.draw(st.binary(max_size=4))
        damaged[place : place + data.draw(st.sampled_from([len(patch), 1]))] = patch
    scan = read(damaged)
    assert scan is None or np.isfinite(scan.heights).all()


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_any_number_in_a_header_may_be_absurd(specimen):
    read, content = specimen
    for found in re.finditer(rb"(?<=[ =;\n\"(])-?\d[-+\d.E]*", content[:1200]):
        for number in NUMBERS:
            scan = read(content[: found.start()] + number + content[found.end() :])
            if scan is not None and scan.placement is not None:
                assert np.isfinite([*scan.placement.origin, scan.placement.angle]).all()
