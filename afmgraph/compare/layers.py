"""A structure sliced into layers, and each layer as a colour image of dots."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from afmgraph.elements import METAL, METALS

THICKNESS = 0.7  # Å
SIDE = 800  # pixels
THRESHOLD = 5  # pixels
# No channel is dark, so that every atom shows in each of the three colour planes.
COLOURS = {
    "H": (255, 255, 255), "C": (144, 144, 144), "Si": (240, 200, 160),
    "N": (64, 96, 248), "P": (255, 154, 48), "O": (240, 48, 48), "S": (245, 220, 40),
    "F": (160, 232, 208), "Cl": (80, 216, 80), "Br": (190, 90, 40), "I": (170, 60, 210),
    "B": (255, 181, 181), **dict.fromkeys([METAL, *METALS], (48, 170, 180)),
}  # fmt: skip
_DOT = 0.3  # Å, a dot's radius, within these limits:
_RADII = (2.5, 6)  # pixels
_MARGIN = 8  # pixels that a dot's centre keeps from an image's edge
_PATCH = np.mgrid[-7:8, -7:8].reshape(2, -1).T


class Slicing(NamedTuple):
    """The grid of pixels and layers that two structures share."""

    origin: np.ndarray  # (3,) Å: the centre of pixel [0, 0], at the bottom of layer 0
    pixel_size: float  # Å

    @classmethod
    def around(cls, positions: np.ndarray, tolerance: float) -> "Slicing":
        """The grid on which `tolerance` Å is THRESHOLD pixels, centred on the median z."""
        pixel_size = tolerance / THRESHOLD
        x, y, z = (positions if len(positions) else np.zeros((1, 3))).T
        return cls(np.array([x.min(), y.min(), np.median(z) - THICKNESS / 2]), pixel_size)

    @property
    def radius(self) -> float:
        """The radius of an atom's dot, in pixels."""
        return float(np.clip(_DOT / self.pixel_size, *_RADII))

    def layers(self, positions: np.ndarray) -> np.ndarray:
        return np.floor((positions[:, 2] - self.origin[2]) / THICKNESS).astype(int)


class Snapshot(NamedTuple):
    """One image of a layer, with its rows of the table from pixels to atoms."""

    image: np.ndarray  # (SIDE, SIDE, 3) bytes, as (y, x, colour); the background is black
    layer: int
    corner: np.ndarray  # (2,): x and y of its pixel [0, 0] in the slicing's pixels
    pixels: np.ndarray  # (k, 2): x and y in this image
    atoms: np.ndarray  # (k,)


def snapshots(
    positions: np.ndarray, elements: Sequence[str], slicing: Slicing
) -> Iterator[Snapshot]:
    """Images that show every atom once. A layer is tiled, or split where dots would touch."""
    pixels = (positions[:, :2] - slicing.origin[:2]) / slicing.pixel_size
    stride = SIDE - 2 * _MARGIN
    corners = np.floor(pixels / stride).astype(int) * stride - _MARGIN
    layers = slicing.layers(positions)
    members = defaultdict(list)
    for atom, sheet in enumerate(_image_indices(pixels, layers, 2 * slicing.radius + 2)):
        members[layers[atom], *corners[atom], sheet].append(atom)
    for atoms in members.values():
        corner = corners[atoms[0]]
        places = pixels[atoms] - corner
        colours = np.array([COLOURS[elements[atom]] for atom in atoms])
        image = _image(places, colours, slicing.radius)
        yield Snapshot(image, layers[atoms[0]], corner, places, np.array(atoms))


def _image_indices(pixels: np.ndarray, layers: np.ndarray, apart: float) -> list[int]:
    """Greedy colouring: each atom's first image in which no other is within `apart` pixels."""
    tree = KDTree(np.column_stack([pixels, 2 * apart * layers]))
    indices: list[int] = []
    for atom, near in enumerate(tree.query_ball_tree(tree, apart)):
        taken = {indices[other] for other in near if other < atom}
        indices.append(min(set(range(len(taken) + 1)) - taken))
    return indices


def _image(centres: np.ndarray, colours: np.ndarray, radius: float) -> np.ndarray:
    """Each dot has its full colour in its middle pixel, and three quarters of it around."""
    image = np.zeros((SIDE, SIDE, 3), np.uint8)
    middles = np.rint(centres).astype(int)
    patches = middles[:, None] + _PATCH
    dots, inside = np.nonzero(np.linalg.norm(patches - centres[:, None], axis=2) <= radius)
    x, y = patches[dots, inside].T
    image[y, x] = 0.75 * colours[dots]
    image[middles[:, 1], middles[:, 0]] = colours
    return image
