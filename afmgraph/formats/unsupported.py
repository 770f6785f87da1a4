"""Microscopes' formats that have no reader here, so that a message can name them."""

import re
from pathlib import Path

THROUGH_GWYDDION = "Open it in Gwyddion and save it as .gwy."

_FORMATS = {
    r"spm|0\d\d": "Bruker Nanoscope",
    r"ibw|ardf": "Igor or Asylum Research",
    r"jpk(-.+)?|h5-jpk": "JPK",
    r"nid|nhf": "Nanosurf",
    r"mdt": "NT-MDT",
    r"mi": "Keysight",
    r"sm[23]": "RHK SM2 or SM3",
    r"par|[ts][fb]\d": "Omicron SCALA",
    r".+_flat": "Omicron Flat",
    r"mul|flm": "SPECS Aarhus",
    r"nc": "GXSM",
    r"int": "Anfatec",
    r"gsi": "WSxM volume",
    r"asd": "high-speed AFM",
    r"ax[dz]": "Anasys",
    r"xq[dtp]x?": "Seiko",
    r"ps-ppt": "Park",
    r"bcrf?": "Image Metrology",
    r"wip": "WITec",
}


def why_unsupported(path: Path) -> str | None:
    """What to tell the user, if the name is that of a known format without a reader."""
    extension = path.suffix[1:].lower()
    if re.fullmatch(r".+\(.+\)_mtrx", extension):
        return "This is a Matrix spectrum. Give an image, such as a .Df_mtrx file."
    for pattern, name in _FORMATS.items():
        if re.fullmatch(pattern, extension):
            return f"The {name} format cannot be read as a scan. {THROUGH_GWYDDION}"
    return None
