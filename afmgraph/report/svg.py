"""Drawings and pictures as inline SVG for the viewer, in their own units with y flipped.

Matplotlib's SVG back end would take over a hundred times as long for each drawing, which the
workbench would pay at every correction, and its settings cannot be shared between threads.
"""

import base64

from markupsafe import Markup, escape
from PIL import Image

from afmgraph.report.drawing import DASHES, Box, Drawing, Label, Lines, Marks
from afmgraph.report.images import png_bytes

_ANCHORS = {"left": "start", "center": "middle", "right": "end"}
_TEXT_ZOOM = 20  # browsers round tiny font sizes, or raise them to the user's minimum


def view_box(view: Box) -> str:
    return f"{view.left:.3f} {-view.top:.3f} {view.width:.3f} {view.height:.3f}"


def svg_picture(picture: Image.Image | str, frame: Box) -> Markup:
    """A picture, or the one at an address, that fills `frame`."""
    if not isinstance(picture, str):
        picture = f"data:image/png;base64,{base64.b64encode(png_bytes(picture)).decode()}"
    return Markup(
        f'<image x="{frame.left:.3f}" y="{-frame.top:.3f}" width="{frame.width:.3f}" '
        f'height="{frame.height:.3f}" preserveAspectRatio="none" href="{escape(picture)}"/>'
    )


def svg_drawing(drawing: Drawing) -> Markup:
    return Markup("".join(map(_shape, drawing)))


def _shape(shape: Lines | Marks | Label) -> str:
    match shape:
        case Lines():
            ends = shape.segments.reshape(-1, 4).tolist()
            path = "".join(f"M{a:.2f} {-b:.2f}L{c:.2f} {-d:.2f}" for a, b, c, d in ends)
            dashes = f'stroke-dasharray="{DASHES[0]} {DASHES[1]}"'
            style = dashes if shape.dashed else 'stroke-linecap="round"'
            return (
                f'<path d="{path}" stroke="{shape.colour}" stroke-width="{shape.width}" {style}/>'
            )
        case Marks():
            marks = "".join(_mark(x, -y, shape) for x, y in shape.centres.tolist())
            style = f'fill="{shape.fill}" stroke="{shape.edge}" stroke-width="{shape.width:.3f}"'
            return f"<g {style}>{marks}</g>"
        case Label():
            x, y = (_TEXT_ZOOM * value for value in shape.baseline)
            return (
                f'<text transform="scale({1 / _TEXT_ZOOM})" x="{x:.1f}" y="{-y:.1f}" '
                f'font-size="{_TEXT_ZOOM * shape.size:g}" fill="{shape.colour}" '
                f'text-anchor="{_ANCHORS[shape.align]}">{escape(shape.text)}</text>'
            )


def _mark(x: float, y: float, marks: Marks) -> str:
    radius = marks.radius
    left, top, side = x - radius, y - radius, 2 * radius
    match marks.form:
        case "circle":
            return f'<circle cx="{x:.2f}" cy="{y:.2f}" r="{radius:.2f}"/>'
        case "square":
            return f'<path d="M{left:.2f} {top:.2f}h{side:.2f}v{side:.2f}h{-side:.2f}z"/>'
        case "triangle":
            return f'<path d="M{x:.2f} {top:.2f}l{radius:.2f} {side:.2f}h{-side:.2f}z"/>'
