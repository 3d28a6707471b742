"""Lines between boxes that stand in columns. They pass between the boxes, never behind one."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from rootward.runtime.arrays import Floats, Ints

Edge = tuple[int, int]
Point = tuple[float, float]

BOX_HEIGHT, ARROW = 28, 9
_CLEARANCE, _LANE, _BULGE = 6, 5, 26


@dataclass(frozen=True)
class Boxes:
    x: Floats
    y: Floats
    """The centres, with y running down."""
    column: Ints
    width: float


def route(boxes: Boxes, edges: Sequence[Edge], leading: int) -> list[Floats]:
    """For each edge, 3k + 1 Bézier points. It stops an arrowhead short of its target."""
    crossings = _crossings(boxes, edges)
    ports = _ports(boxes, edges, crossings, leading)
    half, curves = boxes.width / 2, []
    for rank, (source, target) in enumerate(edges):
        leaves, enters = _side(boxes, source, target), _side(boxes, target, source)
        start = boxes.x[source] + leaves * half, ports[rank, source]
        end = boxes.x[target] + enters * (half + ARROW), ports[rank, target]
        if leaves == enters:
            out = end[0] + _BULGE * (1 - np.exp(-abs(end[1] - start[1]) / 90)) + 6
            curves.append(np.array([start, (out, start[1]), (out, end[1]), end]))
            continue
        passes = [(x + side * leaves * half, y) for x, y in crossings[rank] for side in (-1, 1)]
        points = [start]
        for (x0, y0), (x1, y1) in pairwise([start, *passes, end]):
            points += [((x0 + x1) / 2, y0), ((x0 + x1) / 2, y1), (x1, y1)]
        curves.append(np.array(points))
    return curves


def arrowhead(curve: Floats, line_width: float) -> Floats:
    """The three corners of the head that carries `curve` on to its box."""
    heading, half = np.sign(curve[-1, 0] - curve[-2, 0]), 2.8 + 0.6 * line_width
    return np.asarray(curve[-1] + [(0, -half), (heading * ARROW, 0), (0, half)])


def _side(boxes: Boxes, node: int, other: int) -> int:
    return 1 if boxes.column[other] >= boxes.column[node] else -1


def _crossings(boxes: Boxes, edges: Sequence[Edge]) -> list[list[Point]]:
    """Where each edge passes the columns between its ends: in the free lane nearest its way."""
    lanes, load = {}, {}
    for column in np.unique(boxes.column):
        standing = boxes.y[boxes.column == column]
        heights = np.arange(_LANE, boxes.y.max() + BOX_HEIGHT + 2 * _LANE, _LANE, dtype=float)
        clear = np.abs(heights[:, None] - standing).min(axis=1) >= BOX_HEIGHT / 2 + _CLEARANCE
        lanes[column], load[column] = heights[clear], np.zeros(clear.sum())
    x_of = dict(zip(boxes.column, boxes.x, strict=True))
    found = []
    for source, target in edges:
        first, last, y = boxes.column[source], boxes.column[target], boxes.y[source]
        passed: list[Point] = []
        for column in range(first, last, _side(boxes, source, target))[1:]:
            if column in lanes:
                ideal = y + (boxes.y[target] - y) / (abs(last - column) + 1)
                cost = np.abs(lanes[column] - ideal) + 0.6 * np.abs(lanes[column] - y) * bool(
                    passed
                )
                lane = (cost + BOX_HEIGHT * load[column]).argmin()
                load[column][lane] += 1
                y = lanes[column][lane]
                passed.append((x_of[column], y))
        found.append(passed)
    return found


def _ports(
    boxes: Boxes, edges: Sequence[Edge], crossings: list[list[Point]], leading: int
) -> dict[tuple[int, int], float]:
    """The height at which each (edge, node) meets its box, spread so that lines do not cross.

    The leading edges are spread by themselves, as the others are hidden at first.
    """
    sides = defaultdict(list)
    for rank, (source, target) in enumerate(edges):
        heights = [boxes.y[source], *(y for _, y in crossings[rank]), boxes.y[target]]
        sides[source, _side(boxes, source, target), rank < leading].append((heights[1], rank))
        sides[target, _side(boxes, target, source), rank < leading].append((heights[-2], rank))
    ports = {}
    for (node, *_), lines in sides.items():
        step = min(12, (BOX_HEIGHT - 8) / max(len(lines) - 1, 1))
        for at, (_, rank) in enumerate(sorted(lines)):
            ports[rank, node] = boxes.y[node] + step * (at - (len(lines) - 1) / 2)
    return ports
