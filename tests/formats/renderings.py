"""Images as people save them: in colour, in figures, on slides, labelled and cropped.

Each function takes values (y, x) from 0 to 1, top row first, and returns a picture.
"""

import io

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from PIL import Image, ImageDraw, ImageFont

from afmgraph.formats.pictures.colours import gradient


def coloured(values, name="grey"):
    """In plain grey, a map of Matplotlib's, or one of Gwyddion's after "gwy:"."""
    levels = np.rint(255 * values).astype(np.uint8)
    if name.startswith("gwy:"):
        return Image.fromarray(np.rint(gradient(name[4:])).astype(np.uint8)[levels])
    if name == "grey":
        return Image.fromarray(levels).convert("RGB")
    return Image.fromarray(colormaps[name](values, bytes=True)[..., :3])


def jpeg(picture, quality=85):
    file = io.BytesIO()
    picture.convert("RGB").save(file, "JPEG", quality=quality)
    return Image.open(file)


def figure(values, name, *, axes=True, bar=True, layout=None, gain=1.0, **saving):
    page = Figure(layout=layout)
    panel = page.subplots()
    image = panel.imshow(
        gain * values, cmap=name, extent=(0, 16, 0, 16 / np.divide(*values.shape[::-1]))
    )
    if axes:
        panel.set(title="Constant height", xlabel="x (Å)", ylabel="y (Å)")
    else:
        panel.set_axis_off()
    if bar:
        page.colorbar(image, label="Δf (Hz)")
    file = io.BytesIO()
    page.savefig(file, format="png", pil_kwargs={"compress_level": 0}, **saving)
    return Image.open(file)


def with_bar(values, name="grey", gap=5):
    """A bare colour bar to the right."""
    rows, columns = values.shape
    picture = Image.new("RGB", (columns + gap + 10, rows), "white")
    picture.paste(coloured(values, name))
    picture.paste(
        coloured(np.linspace(1, 0, rows)[:, None].repeat(10, 1), name), (columns + gap, 0)
    )
    return picture


def labelled(picture, ink="white", box=None):
    """A letter at the top left, and a scale bar with its length at the bottom right."""
    picture = picture.copy()
    width, height = picture.size
    pen, font = ImageDraw.Draw(picture), ImageFont.load_default(height // 11)
    if box:
        pen.rectangle((0, 0, 0.13 * width, 0.13 * height), fill=box)
    pen.text((0.03 * width, 0.01 * height), "a)", fill=ink, font=font)
    pen.rectangle((0.7 * width, 0.94 * height, 0.95 * width, 0.96 * height), fill=ink)
    pen.text((0.73 * width, 0.83 * height), "1 nm", fill=ink, font=font)
    return picture


def slide(picture, zoom=3):
    """On a gradient, with a title band and text."""
    shades = np.linspace((225, 235, 250), (150, 175, 215), 540).astype(np.uint8)
    page = Image.fromarray(shades[:, None].repeat(960, axis=1))
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(28)
    pen.rectangle((0, 0, 960, 64), fill="navy")
    pen.text((30, 16), "Bond-resolved AFM", fill="white", font=font)
    pen.multiline_text((600, 150), "CO tip\n5 K\nConstant height", fill="black", font=font)
    size = (round(zoom * picture.width), round(zoom * picture.height))
    page.paste(picture.resize(size, Image.Resampling.BICUBIC), (50, 84))
    return page


def cropped(picture, random, most=4):
    left, top, right, bottom = random.integers(0, most + 1, 4)
    return picture.crop((left, top, picture.width - right, picture.height - bottom))
