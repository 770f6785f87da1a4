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
_SIDE_VIEW = 1.0
_FORMULA = 2.0


@dataclass(frozen=True)
class Layout:
    """The page hangs from y = 0, so its boxes are below zero."""

    images: list[Box]
    graph: Box
    formula: Box
    side: Box
    bottom: float


def arrange(frame: Box, images: int) -> Layout:
    """Room for up to four images of `frame`, the graph over it, the formula and the side view."""
    if frame.width > _WIDE_FROM * frame.height:
        tiles = _row(frame, min(images, 2), 0)
        if images > 2:
            tiles += _row(frame, 2, tiles[0].bottom)[: images - 2]
        [graph] = _row(frame, 1, tiles[-1].bottom if tiles else 0)
    elif images == 1:
        *tiles, graph = _row(frame, 2, 0)
    else:
        tiles = _row(frame, images, 0)
        return _beside(frame, tiles, tiles[0].bottom if tiles else 0)
    bottom = graph.bottom - TITLE - _FORMULA
    formula, side = (Box(left, bottom, _HALF, _FORMULA) for left in (GAP, 2 * GAP + _HALF))
    return Layout(tiles, graph, formula, side, bottom)


def _beside(frame: Box, tiles: list[Box], top: float) -> Layout:
    """The graph on the left, and the formula above the side view on the right."""
    graph = _row(frame, 2, top)[0]
    graph = Box(GAP, graph.bottom, graph.width, graph.height)
    bottom = min(graph.bottom, graph.top - _FORMULA - TITLE - _SIDE_VIEW)
    left = max(graph.right, 1.5) + GAP  # clear of the graph's title
    side = Box(left, bottom, WIDTH - GAP - left, _SIDE_VIEW)
    formula = Box(left, side.top + TITLE, side.width, graph.top - side.top - TITLE)
    return Layout(tiles, graph, formula, side, bottom)


def _row(frame: Box, count: int, top: float) -> list[Box]:
    if not count:
        return []
    pitch = (_INNER + GAP) / count
    scale = frame.scale_to_fit(Box(0, 0, pitch - GAP, _TALLEST))
    width, height = scale * frame.width, scale * frame.height
    return [Box(GAP + index * pitch, top - TITLE - height, width, height) for index in range(count)]
