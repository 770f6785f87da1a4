"""The probe's relaxation on a CUDA device: one thread for each pixel of each scene."""

from typing import Any

import numpy as np
from numba import cuda, float32

from afmgraph.simulate import physics
from afmgraph.simulate.physics import LENGTH, MAX_STEPS, SPACING, TOLERANCE, ZERO

# A warp then covers a compact patch, whose probes settle after about as many steps.
_BLOCK = (8, 8, 1)

_site_force = cuda.jit(device=True, fastmath=True)(physics.site_force)
_continued = cuda.jit(device=True, fastmath=True)(physics.continued)
_relax_step = cuda.jit(device=True, fastmath=True)(physics.relax_step)


def fill_vertical_forces(sites: Any, counts: Any, tips: Any, pixel_size: float, out: Any) -> None:
    """Write what `cpu.vertical_forces` returns, for many scenes, into `out` (scenes, levels, y, x).

    The arguments are device arrays, such as CUDA tensors: `sites` (scenes, most sites, 6), of
    which scene s uses the first `counts[s]`, and `tips` (scenes, 10).
    """
    scenes, _, rows, columns = out.shape
    blocks = (-(-columns // _BLOCK[0]), -(-rows // _BLOCK[1]), scenes)
    _approach[blocks, _BLOCK](sites, counts, tips, np.float32(pixel_size), out)


@cuda.jit(fastmath=True)
def _approach(sites: Any, counts: Any, tips: Any, pixel_size: float, forces: Any) -> None:
    column, row, scene = cuda.grid(3)
    if row >= forces.shape[2] or column >= forces.shape[3]:
        return
    own, tip = sites[scene], tips[scene]
    springs = tip[0], tip[1], tip[2], tip[3]
    quadrupole, dipole, centre = tip[4], tip[5], (tip[7], tip[8], tip[9])
    x, y, drop = tip[2], tip[3], LENGTH
    x_above, y_above, drop_above = x, y, drop
    for level in range(forces.shape[1]):
        x, x_above = _continued(x, x_above), x
        y, y_above = _continued(y, y_above), y
        drop, drop_above = _continued(drop, drop_above), drop
        for _ in range(MAX_STEPS):
            px, py = float32(column) * pixel_size + x, float32(row) * pixel_size + y
            pz = tip[6] - float32(level) * SPACING - drop
            fx = fy = fz = sideways = vertical = ZERO
            for s in range(counts[scene]):
                dx, dy, dz, charge = px - own[s, 0], py - own[s, 1], pz - own[s, 2], own[s, 5]
                a, b, c, d, e = _site_force(
                    dx, dy, dz, own[s, 3], own[s, 4], quadrupole * charge, dipole * charge, centre
                )
                fx, fy, fz, sideways, vertical = fx + a, fy + b, fz + c, sideways + d, vertical + e
            x, y, drop, moved, fz = _relax_step(
                x, y, drop, (fx, fy, fz, sideways, vertical), springs
            )
            if moved <= TOLERANCE:
                break
        forces[scene, level, row, column] = fz
