"""How often a series saved as people save pictures gives the answer of its plain grey copy.

python benchmarks/pictures.py DATA [--every 1] [--form TEXT]

DATA/density holds simulated stacks.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import numpy as np

import afmgraph

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from formats.renderings import coloured, cropped, figure, jpeg, labelled, slide, with_bar

MATPLOTLIB = ("afmhot", "viridis", "inferno", "hot", "jet", "copper", "RdBu_r", "cividis", "bone")
GWYDDION = ("Gwyddion.net", "Gold", "Sky", "Warm", "Rust", "Olive", "Spectral", "NT-MDT")
REVERSED = ("gray_r", "afmhot_r", "viridis_r", "Greys", "Blues")
COMMON = ("afmhot", "gray", "viridis")


def pick(names, number):
    return names[number % len(names)]


# From the values, the molecule's number and a random generator, to a picture.
FORMS = {
    "Matplotlib's maps": lambda v, n, _: coloured(v, pick(MATPLOTLIB, n)),
    "Gwyddion's gradients": lambda v, n, _: coloured(v, f"gwy:{pick(GWYDDION, n)}"),
    "Reversed maps": lambda v, n, _: coloured(v, pick(REVERSED, n)),
    "Colour bar": lambda v, n, _: with_bar(v, pick(COMMON, n)),
    "Figure with axes": lambda v, n, _: figure(v, pick(COMMON, n)),
    "Figure without axes": lambda v, n, _: figure(v, pick(COMMON, n), axes=False, bar=False),
    "Slide": lambda v, n, _: slide(coloured(v, pick(COMMON, n)), 420 / max(v.shape)),
    "Scale bar and label": lambda v, n, _: labelled(
        coloured(v, pick(COMMON, n)), pick(("white", "black"), n)
    ),
    "Cropped by hand": lambda v, _, random: cropped(coloured(v), random),
    "JPEG in colour": lambda v, n, _: jpeg(coloured(v, pick(MATPLOTLIB, n))),
    "JPEG in grey (control)": lambda v, *_: jpeg(coloured(v)),
}


def answer(model, pictures, pixel_size, columns):
    """The molecules found, or None for a refusal. The pictures' data has `columns` at most."""
    with tempfile.TemporaryDirectory() as folder:
        for index, picture in enumerate(pictures):
            picture.save(Path(folder, f"{index}.png"), compress_level=0)
        try:
            scan = afmgraph.read_scan(folder, width=pixel_size * columns, first="closest")
        except afmgraph.InputError:
            return None
    return sorted(each.smiles or each.formula for each in model.predict(scan).molecules)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--every", type=int, default=1, help="take every nth molecule")
    parser.add_argument("--form", action="append", help="only forms with this in their name")
    options = parser.parse_args()
    model = afmgraph.load_model(threads=1)
    stacks = {}
    for path in sorted((options.data / "density").glob("*.npz"))[:: options.every]:
        with np.load(path) as file:
            images, pixel_size = file["counts"][:, ::-1].astype(float), float(file["pixel_size"])
        images = [(image - image.min()) / np.ptp(image) for image in images]
        grey = answer(model, map(coloured, images), pixel_size, images[0].shape[1])
        stacks[path.stem] = images, pixel_size, grey

    print("| Form | Same answer | Refused | Another answer |\n| --- | --- | --- | --- |")
    for form, render in FORMS.items():
        if options.form and not any(text in form for text in options.form):
            continue
        refused, others = 0, []
        for number, (name, (images, pixel_size, grey)) in enumerate(stacks.items()):
            random = np.random.default_rng(number)
            pictures = [render(image, number, random) for image in images]
            columns = min(images[0].shape[1], max(picture.width for picture in pictures))
            found = answer(model, pictures, pixel_size, columns)
            refused += found is None
            others += [name] * (found not in (None, grey))
        same = len(stacks) - refused - len(others)
        print(f"| {form} | {same} of {len(stacks)} | {refused} | {', '.join(others)} |", flush=True)


if __name__ == "__main__":
    main()
