"""The directions of an atom's bonds. Tuples, since NumPy takes longer over three numbers."""

import math
from collections.abc import Sequence
from enum import IntEnum

Vector = tuple[float, float, float]

DOWN: Vector = (0.0, 0.0, -1.0)


class Shape(IntEnum):
    """How an atom's bonds and lone pairs are arranged. The value is their number."""

    LINEAR = 2
    TRIGONAL = 3
    TETRAHEDRAL = 4


def direction(start: Vector, end: Vector) -> Vector:
    """The unit vector from one point to another."""
    return _unit(mix(1, end, -1, start))


def mix(a: float, u: Vector, b: float, v: Vector) -> Vector:
    """a·u + b·v."""
    return a * u[0] + b * v[0], a * u[1] + b * v[1], a * u[2] + b * v[2]


def angle(u: Vector, v: Vector) -> float:
    """Degrees between two unit vectors."""
    return math.degrees(math.acos(max(-1.0, min(1.0, _dot(u, v)))))


def pucker(u: Vector, v: Vector, w: Vector) -> float:
    """The volume that three unit vectors span: 0 in a plane, 0.77 in a tetrahedron."""
    return abs(_dot(u, _cross(v, w)))


def open_sites(bonds: Sequence[Vector], shape: Shape, towards: Vector = DOWN) -> list[Vector]:
    """The directions that one or more `bonds` leave open in a shape.

    Around a single bond they are free to turn, and the first leans `towards` a direction.
    """
    match bonds, shape - len(bonds):
        case [u], count:
            x = _across(u, towards)
            y = _cross(u, x)
            turns = [2 * math.pi * site / count for site in range(count)]
            # In a regular arrangement of n directions, any two have the cosine -1 / (n - 1).
            along, out = -1 / count, math.sqrt(1 - 1 / count**2)
            return [mix(along, u, out, mix(math.cos(t), x, math.sin(t), y)) for t in turns]
        case [u, v], 1:
            return [_unit(mix(-1, u, -1, v))]
        case [u, v], 2:
            away, normal = _unit(mix(-1, u, -1, v)), _across(u, _cross(u, v))
            return [_unit(mix(1, away, side * math.sqrt(2), normal)) for side in (1, -1)]
        case [u, v, w], 1:
            normal = _unit(_cross(mix(1, v, -1, u), mix(1, w, -1, u)))
            return [mix(-math.copysign(1, _dot(normal, u)), normal, 0, normal)]
    return []


def _across(u: Vector, towards: Vector) -> Vector:
    """The unit vector at right angles to `u` that is nearest `towards`, or any if there is none."""
    for guide in (towards, (1.0, 0.0, 0.0), (0.0, 1.0, 0.0)):
        rest = mix(1, guide, -_dot(u, guide), u)
        if math.hypot(*rest) > 0.1:
            break
    return _unit(rest)


def _unit(u: Vector) -> Vector:
    length = math.hypot(*u)
    return (u[0] / length, u[1] / length, u[2] / length) if length > 1e-9 else DOWN


def _dot(u: Vector, v: Vector) -> float:
    return u[0] * v[0] + u[1] * v[1] + u[2] * v[2]


def _cross(u: Vector, v: Vector) -> Vector:
    return u[1] * v[2] - u[2] * v[1], u[2] * v[0] - u[0] * v[2], u[0] * v[1] - u[1] * v[0]
