"""The probe's relaxation on the CPU: vectorised over the pixels of a tile, threaded over tiles."""

import os
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from afmgraph.simulate import physics
from afmgraph.simulate.physics import LENGTH, MAX_STEPS, SPACING, TOLERANCE, ZERO

_TILE = 8  # pixels a side
_LANES = _TILE * _TILE
# Farther sites add under 0.01 Hz. Leaving them out keeps the time linear in the frame's area.
_REACH = 14.0  # Å

_OPTIONS = {"fastmath": True, "error_model": "numpy"}
_site_force = numba.njit(inline="always", **_OPTIONS)(physics.site_force)
_continued = numba.njit(inline="always", **_OPTIONS)(physics.continued)
_relax_step = numba.njit(inline="always", **_OPTIONS)(physics.relax_step)


def vertical_forces(
    sites: np.ndarray,
    tip: np.ndarray,
    shape: tuple[int, int, int],
    pixel_size: float,
    threads: int | None = None,
) -> np.ndarray:
    """(levels, y, x) in eV/Å: the vertical force on the relaxed probe as the apex comes down.

    `sites` is from `pack_sites` and `tip` from `Tip.packed`.
    """
    levels, rows, columns = shape
    forces = np.empty((levels, rows + -rows % _TILE, columns + -columns % _TILE), np.float32)

    def fill(row: int) -> None:
        _fill_tile_row(sites, tip, row, np.float32(pixel_size), forces)

    with ThreadPoolExecutor(threads or os.cpu_count()) as pool:
        list(pool.map(fill, range(0, rows, _TILE)))
    return forces[:, :rows, :columns]


@numba.njit(nogil=True, cache=True, **_OPTIONS)
def _fill_tile_row(
    sites: np.ndarray, tip: np.ndarray, row: int, pixel_size: float, forces: np.ndarray
) -> None:
    near = np.empty_like(sites)
    apex = np.empty((2, _LANES), np.float32)
    for column in range(0, forces.shape[2], _TILE):
        for lane in range(_LANES):
            apex[0, lane] = (column + lane % _TILE) * pixel_size
            apex[1, lane] = (row + lane // _TILE) * pixel_size
        x, y = (column + _TILE // 2) * pixel_size, (row + _TILE // 2) * pixel_size
        count = 0
        for site in range(len(sites)):
            if np.hypot(sites[site, 0] - x, sites[site, 1] - y) < _REACH + _TILE * pixel_size:
                for field in range(6):
                    near[count, field] = sites[site, field]
                count += 1
        _approach(near[:count], tip, apex, forces[:, row:, column:])


@numba.njit(**_OPTIONS)
def _approach(sites: np.ndarray, tip: np.ndarray, apex: np.ndarray, forces: np.ndarray) -> None:
    """Bring one tile's probes down through the levels, from the highest."""
    springs = tip[0], tip[1], tip[2], tip[3]
    centre = tip[7], tip[8], tip[9]
    x, y = np.full(_LANES, tip[2]), np.full(_LANES, tip[3])
    drop = np.full(_LANES, LENGTH)
    x_above, y_above, drop_above = x.copy(), y.copy(), drop.copy()
    vertical = np.empty(_LANES, np.float32)
    total = np.empty((5, _LANES), np.float32)
    for level in range(forces.shape[0]):
        height = tip[6] - np.float32(level) * SPACING
        for i in range(_LANES):
            x[i], x_above[i] = _continued(x[i], x_above[i]), x[i]
            y[i], y_above[i] = _continued(y[i], y_above[i]), y[i]
            drop[i], drop_above[i] = _continued(drop[i], drop_above[i]), drop[i]
        for _ in range(MAX_STEPS):
            total[:] = ZERO
            for site in range(len(sites)):
                sx, sy, sz = sites[site, 0], sites[site, 1], height - sites[site, 2]
                c12, c6 = sites[site, 3], sites[site, 4]
                quadrupole, dipole = tip[4] * sites[site, 5], tip[5] * sites[site, 5]
                for i in range(_LANES):
                    dx, dy = apex[0, i] + x[i] - sx, apex[1, i] + y[i] - sy
                    force = _site_force(dx, dy, sz - drop[i], c12, c6, quadrupole, dipole, centre)
                    for part in range(5):
                        total[part, i] += force[part]
            unsettled = 0
            for i in range(_LANES):
                force = total[0, i], total[1, i], total[2, i], total[3, i], total[4, i]
                step = _relax_step(x[i], y[i], drop[i], force, springs)
                x[i], y[i], drop[i], moved, vertical[i] = step
                unsettled += moved > TOLERANCE
            if not unsettled:
                break
        for i in range(_LANES):
            forces[level, i // _TILE, i % _TILE] = vertical[i]
