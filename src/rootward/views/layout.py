"""A directed graph in columns, causes to the left of their effects. Lengths are in pixels.

After Sugiyama, Tagawa and Toda, "Methods for visual understanding of hierarchical system
structures": columns from an acyclic backbone, then rows by barycentres, then the routes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from rich.cells import cell_len

from rootward.runtime.arrays import Floats, Ints
from rootward.views.routes import BOX_HEIGHT, Boxes, Edge, route

WIDTH = 1120
_MARGIN, _LEAST_GAP, _MOST_GAP, _ROW = 30, 58, 190, BOX_HEIGHT + 22
_LETTER, _PADDING = 7.0, 18
_SWEEPS, _EASY_HEIGHT = 12, 540


@dataclass(frozen=True)
class Layout:
    boxes: Boxes
    routes: list[Floats]
    """For each link, the points of a chain of cubic Bézier curves that ends at its arrowhead."""
    height: float


def lay_out(labels: Sequence[str], edges: Sequence[Edge], leading: int) -> Layout:
    """`edges` come strongest first. The `leading` ones decide the places; all get a route."""
    # Capitals and digits are wider than the average letter.
    letters = (cell_len(it) + 0.22 * sum(not c.islower() for c in it) for it in labels)
    box_width = max(_LETTER * max(letters, default=0) + _PADDING, 48)
    room = WIDTH - 2 * _MARGIN
    most_columns = int((room + _LEAST_GAP) // (box_width + _LEAST_GAP))
    backbone = _backbone(len(labels), edges, leading)
    depth = _depths(len(labels), backbone, most_columns)
    column, y = _packed(depth, backbone, most_columns)

    # A low graph has room to spread, which gives the lines more lanes between the boxes.
    crowding = min(leading / max(len(labels), 1), 1.6)
    y *= np.clip(_EASY_HEIGHT / max(y.max(initial=0), 1), 1, max(1.15 * crowding, 1))
    last = int(column.max(initial=0))
    pitch = min((room - box_width) / max(last, 1), box_width + _MOST_GAP)
    x = WIDTH / 2 + pitch * (column - last / 2)
    boxes = Boxes(x, y + _MARGIN + BOX_HEIGHT / 2, column, box_width)
    return Layout(boxes, route(boxes, edges, leading), y.max(initial=0) + BOX_HEIGHT + 2 * _MARGIN)


def _backbone(count: int, edges: Sequence[Edge], leading: int) -> list[Edge]:
    """The leading edges, and for each node that they miss, its strongest."""
    placed = np.zeros(count, dtype=bool)
    chosen = []
    for rank, edge in enumerate(edges):
        if rank < leading or not placed[list(edge)].all():
            placed[list(edge)] = True
            chosen.append(edge)
    return chosen


def _depths(count: int, edges: list[Edge], most_columns: int) -> Ints:
    """Each edge in turn points right, unless it would close a loop or make the page too wide."""
    longest = np.where(np.eye(count, dtype=bool), 0.0, -np.inf)
    for source, target in edges:
        before, after = longest[:, source], longest[target]
        if after[source] < 0 and before.max() + 1 + after.max() < most_columns:
            longest = np.maximum(longest, before[:, None] + 1 + after)
    depth: Ints = longest.max(axis=0, initial=0).astype(np.int64)
    # A node with more effects than causes moves up to them, which shortens the lines.
    for node in np.argsort(-depth, kind="stable"):
        effects = [depth[b] for a, b in edges if a == node and depth[b] > depth[a]]
        if len(effects) > sum(b == node and depth[a] < depth[b] for a, b in edges):
            depth[node] = min(effects) - 1
    return depth


def _packed(depth: Ints, edges: list[Edge], most_columns: int) -> tuple[Ints, Floats]:
    """Each connected part, the largest first, goes where it can stand highest."""
    part = np.arange(len(depth))
    joined = np.zeros((len(depth), len(depth)))
    for a, b in edges:
        part[part == part[a]] = part[b]
        joined[a, b] = joined[b, a] = 1
    parts, sizes = np.unique(part, return_counts=True)
    column, y = np.zeros_like(depth), np.zeros(len(depth))
    # Many small parts stand side by side; a few do not take width from the main one.
    spread = min((len(depth) - sizes.max(initial=0)) // 3, most_columns)
    skyline = np.zeros(max(depth.max(initial=0) + 1, spread))
    for each in parts[np.argsort(-sizes, kind="stable")]:
        nodes = np.flatnonzero(part == each)
        within = np.unique(depth[nodes], return_inverse=True)[1]
        heights = _heights(within, joined[np.ix_(nodes, nodes)])
        tops = np.array([heights[within == at].min() for at in range(within.max() + 1)])
        drops = (np.lib.stride_tricks.sliding_window_view(skyline, len(tops)) - tops).max(axis=1)
        column[nodes], y[nodes] = within + drops.argmin(), heights + max(drops.min(), 0)
        np.maximum.at(skyline, column[nodes], y[nodes] + _ROW)
    return column, y


def _heights(column: Ints, joined: Floats) -> Floats:
    """Sweep to and fro, moving each node to the mean of its neighbours, a row apart."""
    columns = [np.flatnonzero(column == at) for at in range(column.max() + 1)]
    # Fiedler's vector orders the nodes so that neighbours start close together.
    y = _ROW * np.linalg.eigh(np.diag(joined.sum(axis=1)) - joined)[1][:, :2][:, -1].round(6)
    y *= 1 if y[0] <= y[-1] else -1
    for nodes in columns:
        y[nodes] = _apart(y[nodes])
    pull = joined * (column[:, None] != column) + 0.2 * np.eye(len(column))
    pull /= pull.sum(axis=1, keepdims=True)
    for sweep in range(_SWEEPS):
        for nodes in columns[:: (-1) ** sweep]:
            y[nodes] = _apart(pull[nodes] @ y)
    return np.asarray(y - y.min())


def _apart(wanted: Floats) -> Floats:
    """Heights near `wanted`, in the same order, at least a row from each other."""
    order = np.argsort(wanted.round(6), kind="stable")
    steps = _ROW * np.arange(len(wanted))
    slack = wanted[order] - steps
    even = (np.maximum.accumulate(slack) + np.minimum.accumulate(slack[::-1])[::-1]) / 2
    return np.asarray((even + steps)[np.argsort(order)])
