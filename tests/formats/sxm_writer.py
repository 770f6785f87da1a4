"""Writes Nanonis .sxm files, laid out as the controller does."""

import numpy as np


def write_sxm(
    path,
    image,
    pixel_size,
    z=0.0,
    *,
    direction="up",
    angle=0.0,
    centre=(0.0, 0.0),
    passes="both",
    feedback=False,
    channel="Frequency_Shift",
    amplitude=0.5,
    bias=0.0,
    date="01.02.2024",
):
    """Write `image` (y, x), with y up, as the frequency shift. Lengths are in Å.

    `pixel_size` is one number or (x, y). `z` is a number or an image. `angle` is Nanonis's own:
    degrees clockwise. `passes` is "both", "forward" or "backward". `amplitude` is the peak's.
    """
    rows, columns = image.shape
    width, depth = np.multiply(pixel_size, (columns, rows))
    header = {
        "NANONIS_VERSION": "2",
        "SCANIT_TYPE": "              FLOAT            MSBFIRST",
        "REC_DATE": f" {date}",
        "REC_TIME": "22:00:00",
        "ACQ_TIME": "      600.0",
        "SCAN_PIXELS": f"{columns:10}{rows:10}",
        "SCAN_TIME": "             1.000E+0             1.000E+0",
        "SCAN_RANGE": f"{width * 1e-10:22.6E}{depth * 1e-10:22.6E}",
        "SCAN_OFFSET": f"{centre[0] * 1e-10:22.6E}{centre[1] * 1e-10:22.6E}",
        "SCAN_ANGLE": f"{angle:20.3E}",
        "SCAN_DIR": direction,
        "BIAS": f"{bias:20.3E}",
        "Z-CONTROLLER": f"\tName\ton\tSetpoint\n\tlog Current\t{int(feedback)}\t1.000E-11 A",
        "COMMENT": "CO tip\n20 Å frame, 4.8 °K",
        "Z-Controller>Z (m)": f"{np.median(z) * 1e-10:.5E}",
        "Z-Controller>Controller status": "ON" if feedback else "OFF",
        "Oscillation Control>Amplitude Setpoint (m)": f"{amplitude * 1e-10:.5E}",
        "DATA_INFO": "\tChannel\tName\tUnit\tDirection\tCalibration\tOffset\n"
        f"\t14\tZ\tm\t{passes}\t1.000E-8\t0.000E+0\n"
        f"\t18\t{channel}\tHz\t{passes}\t1.000E+0\t0.000E+0\n",
    }
    text = "".join(f":{key}:\n{value}\n" for key, value in header.items()) + ":SCANIT_END:\n\n\n"
    planes = []
    for plane in (np.where(np.isnan(image), np.nan, z * 1e-10), image):
        scanned = plane if direction == "up" else plane[::-1]
        planes += [scanned] if passes != "backward" else []
        planes += [scanned[:, ::-1]] if passes != "forward" else []
    path.write_bytes(text.encode("cp1252") + b"\x1a\x04" + np.array(planes, ">f4").tobytes())
    return path


def write_multipass(path, passes, *, feedback=False, z_of=None, height=5.0):
    """A 16 Å frame. Each direction of each pass, in order, is (image, z, offset, bias).

    `offset` is None unless the pass replays the first one's Z. `z_of` are the passes with a Z.
    """
    write_sxm(path, passes[0][0], 16 / passes[0][0].shape[1], height, feedback=feedback)
    head = path.read_bytes().partition(b":DATA_INFO:")[0].decode("cp1252")
    config = ["\tRecord-Ch\tPlayback\tPlayback-Offset\tBias_override\tBias_override_value"]
    for _, _, offset, bias in passes:
        replay = "30\tFALSE\t0" if offset is None else f"-1\tTRUE\t{offset * 1e-10:E}"
        config.append(f"\t{replay}\t{str(bias is not None).upper()}\t{bias or 0:E}")
    info, planes = ["\tChannel\tName\tUnit\tDirection"], []
    for number, pair in enumerate(zip(passes[::2], passes[1::2], strict=True), start=1):
        channels = {"Frequency_Shift": [image for image, *_ in pair]}
        if z_of is None or number in z_of:
            channels["Z"] = [0 * image + 1e-10 * z for image, z, *_ in pair]
        for name, (forward, backward) in channels.items():
            info.append(f"\t0\t[P{number}]_{name}\t-\tboth")
            planes += [forward, backward[:, ::-1]]
    lines = [":Multipass-Config:", *config, ":DATA_INFO:", *info, "", ":SCANIT_END:\n\n\x1a\x04"]
    path.write_bytes((head + "\n".join(lines)).encode("cp1252") + np.array(planes, ">f4").tobytes())
    return path


def write_sxm_series(folder, scan, **options):
    """One file for each image of a `Scan`. The options are those of `write_sxm`."""
    folder.mkdir(exist_ok=True)
    return [
        write_sxm(folder / f"scan_{index:03}.sxm", image, scan.pixel_size, height, **options)
        for index, (image, height) in enumerate(zip(scan.df, scan.heights, strict=True))
    ]
