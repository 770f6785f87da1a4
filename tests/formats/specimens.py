"""A surface with no mirror symmetry, and writers of .3ds, .dat and .gwy files."""

import zlib

import numpy as np
from gwyfile.objects import GwyContainer, GwyDataField

CENTRE = (-2700.0, 950.0)  # Å
_BLOBS = {(-3, -2): 1.0, (0, -2): 0.7, (3, -2): 0.5, (3, 1.5): 2.0}  # an L, around CENTRE


def surface(x, y):
    """The frequency shift at the instrument's coordinates."""
    x, y = x - CENTRE[0], y - CENTRE[1]
    return sum(a * np.exp(-((x - u) ** 2 + (y - v) ** 2) / 3) for (u, v), a in _BLOBS.items()) - 3


def image_of(pixels=(48, 48), size=(16, 16), centre=CENTRE, anticlockwise=0):
    """(y, x), y up: what a frame sees of the surface. `pixels` and `size` are (x, y)."""
    u, v = (((np.arange(n) + 0.5) / n - 0.5) * side for n, side in zip(pixels, size, strict=True))
    places = complex(*centre) + (u + 1j * v[:, None]) * np.exp(1j * np.radians(anticlockwise))
    return surface(places.real, places.imag)


def ring_at(repulsion):
    """A dark hollow with a bright ring in it, 12 Å wide."""
    radius = np.hypot(*np.mgrid[-48:48, -48:48]) * 0.125
    return repulsion * np.exp(-((radius - 1.4) ** 2) / 0.3) - np.exp(-(radius**2) / 12)


def assert_shows_surface(scan, least_measured=1.0):
    """Every measured pixel has the value of the place in the instrument that the scan claims."""
    rows, columns = scan.df.shape[1:]
    pixels = np.indices((rows, columns)).reshape(2, -1)[::-1].T
    expected = surface(*scan.placement.to_instrument(pixels * scan.pixel_size).T)
    for image in scan.df.reshape(len(scan.df), -1):
        measured = ~np.isnan(image)
        assert measured.mean() >= least_measured
        np.testing.assert_allclose(image[measured], expected[measured], atol=0.05)


def write_grid(path, df, z, *, angle=0, z_channel=True, sweep="Z (m)", done=None):
    """A 16 Å grid of sweeps `df` at heights `z`, both (y, x, points). `angle` is clockwise."""
    rows, columns, points = df.shape
    z = np.broadcast_to(z, df.shape) * 1e-10
    channels = {"Current (A)": 0 * df, "Frequency Shift (Hz)": df}
    channels |= {"Z (m)": z} if z_channel else {}
    header = [
        f'Grid dim="{columns} x {rows}"',
        f"Grid settings={CENTRE[0] * 1e-10:E};{CENTRE[1] * 1e-10:E};1.6E-9;1.6E-9;{angle:E}",
        f'Sweep Signal="{sweep}"',
        'Fixed parameters="Sweep Start;Sweep End"',
        'Experiment parameters="Z (m)"',
        "# Parameters (4 byte)=3",
        f"Points={points}",
        f'Channels="{";".join(channels)}"',
        "Oscillation Control>Amplitude Setpoint (m)=60E-12",
        ":HEADER_END:\r\n",
    ]
    reference = z[..., :1] - 2e-10
    parameters = [z[..., :1] - reference, z[..., -1:] - reference, reference]
    records = np.concatenate([*parameters, *channels.values()], axis=2).reshape(rows * columns, -1)
    path.write_bytes("\r\n".join(header).encode() + records[:done].astype(">f4").tobytes())
    return path


def write_createc(path, image, size=(16, 16), *, angle=0, z=0.0, compressed=True, **entries):
    """A constant-height scan around CENTRE, with current and df. `angle` is anticlockwise."""
    rows, columns = image.shape
    top = complex(*CENTRE) + 0.5j * size[1] * np.exp(1j * np.radians(angle))
    header = {
        "Delta X / Delta X [Dac]": 32,
        "Delta Y / Delta Y [Dac]": 32,
        "Num.X / Num.X": columns,
        "Num.Y / Num.Y": rows,
        "Rotation / Rotation": f"{angle:.2f}",
        "Scanrotoffx / OffsetX": f"{-top.real * 32 * columns / size[0]:.1f}",
        "Scanrotoffy / OffsetY": f"{top.imag * 32 * rows / size[1]:.1f}",
        "CHMode / CHMode": 1,
        "Channels / Channels": 4,
        "CHModeZoff / CHModeZoff": f"{z * 1000 / 8.79:.2f}",
        "Channelselectval / Channelselectval": 130,
        "Drift_X / Drift_X[Å/sec]": 0,
        "Length x[A]": size[0],
        "Length y[A]": size[1],
        "ZPiezoconst": "  8.79",
    } | entries
    lines = [f"{key}={value}" for key, value in header.items()]
    text = "\r\n".join(["[Paramco32]" if compressed else "[Paramet32]", *lines, ""])
    shown = image[::-1]
    planes = np.nan_to_num([0 * shown + 50, shown, 0 * shown + 50, shown + 1]).ravel()
    data = np.concatenate([[0], planes, np.zeros(4 * columns)]).astype("<f4").tobytes()
    start = text.encode("cp1252").ljust(16379, b"\0") + b"\nDATA"
    path.write_bytes(start + (zlib.compress(data) if compressed else data))
    return path


def write_gwy(path, images, size=(16, 16), *, heights=None, feedback=False, left=0.0):
    """`images` is a list of (title, image). Heights and NaN are kept as from a Nanonis file."""
    root = GwyContainer()
    for number, (title, image) in enumerate(images):
        missing = np.isnan(image[::-1])
        values = np.where(missing, np.nanmean(image), image[::-1]).astype(float)
        sides = {"xreal": size[0] * 1e-10, "yreal": size[1] * 1e-10, "xoff": left * 1e-10}
        root[f"/{number}/data"] = GwyDataField(values, **sides, si_unit_xy="m")
        root[f"/{number}/data/title"] = title
        root[f"/{number}/mask"] = GwyDataField(missing.astype(float), **sides)
        if heights is not None:
            root[f"/{number}/meta"] = GwyContainer(
                {
                    "Z-Controller::Z (m)": f"{heights[number] * 1e-10:E}",
                    "Z-Controller::Controller status": "ON" if feedback else "OFF",
                }
            )
    root.tofile(str(path))
    return path
