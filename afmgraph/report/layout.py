"""Where the panels of a figure go, on a page two journal columns wide."""

from dataclasses import dataclass

from afmgraph.report.shapes import Box

WIDTH = 7.08  # inches, like all lengths here: 180 mm
GAP = 0.08
TITLE = 0.24  # above each panel
_INNER = WIDTH - 2 * GAP
_HALF = (_INNER - GAP) / 2
_TALLEST = 4.2
_WIDE_FROM = 2.0  # a frame's width over its height
_SHORT_BELOW = 2.9
_SIDE_VIEW = 1.0
_FORMULA = 2.0


@dataclass(frozen=True)
class Layout:
    """The page hangs from y = 0, so its boxes are below zero."""

    images: list[Box]
    graph: Box
    formula: Box
    side: Box


def arrange(frame: Box, images: int) -> Layout:
    """Room for up to four images of `frame`, the graph over it, the formula and the side view."""
    if frame.width > _WIDE_FROM * frame.height:
        tiles = _row(frame, 2 if images == 4 else images, 0)
        if images == 4:
            tiles += _row(frame, 2, tiles[0].bottom)
        [graph] = _row(frame, 1, tiles[-1].bottom if tiles else 0)
    elif images == 1:
        *tiles, graph = _row(frame, 2, 0)
    else:
        tiles = _row(frame, images, 0)
        return _beside(frame, tiles, tiles[0].bottom if tiles else 0)
    bottom = graph.bottom - TITLE - _FORMULA
    formula, side = (Box(left, bottom, _HALF, _FORMULA) for left in (GAP, 2 * GAP + _HALF))
    return Layout(tiles, graph, formula, side)


def _beside(frame: Box, tiles: list[Box], top: float) -> Layout:
    """The graph left and the formula right, with the side view under the one that has room."""
    graph = _row(frame, 2, top)[0]
    left = max(graph.right, 1.5) + GAP  # clear of the graph's title
    width = WIDTH - GAP - left
    if graph.height < _SHORT_BELOW:
        side = Box(GAP, graph.bottom - TITLE - _SIDE_VIEW, graph.width, _SIDE_VIEW)
        floor = side.bottom
    else:
        side = Box(left, graph.bottom, width, _SIDE_VIEW)
        floor = side.top + TITLE
    return Layout(tiles, graph, Box(left, floor, width, graph.top - floor), side)


def _row(frame: Box, count: int, top: float) -> list[Box]:
    if not count:
        return []
    pitch = (_INNER + GAP) / count
    scale = frame.scale_to_fit(Box(0, 0, pitch - GAP, _TALLEST))
    width, height = scale * frame.width, scale * frame.height
    return [Box(GAP + index * pitch, top - TITLE - height, width, height) for index in range(count)]
