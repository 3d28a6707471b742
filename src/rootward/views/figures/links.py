"""The links as a graph and as a matrix."""

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import FancyBboxPatch, PathPatch, Polygon, Rectangle
from matplotlib.path import Path

from rootward.results.finding import Finding
from rootward.results.graph import Result
from rootward.runtime.arrays import Floats
from rootward.text.quantities import number
from rootward.views import palette
from rootward.views.drawn_links import Network, drawn_links, legend
from rootward.views.figures.canvas import POINTS, sheet, write
from rootward.views.layout import WIDTH
from rootward.views.routes import BOX_HEIGHT, arrowhead
from rootward.views.wording import direction, labels_of, shortened

_FILLS = {"": (palette.WASH, palette.INK), "cause": (palette.VERMILION, "white")}
_FILLS["target"] = palette.INK, "white"
_LARGEST_CELL, _SMALLEST_LETTER, _MOST_SIDE, _MOST_SIGNS = 26, 8, 820, 3000


def draw_graph(finding: Finding, figure: Figure) -> None:
    network = Network.of(finding)
    layout, boxes = network.layout, network.layout.boxes
    axes = sheet(figure, layout.height + 24)
    for link, curve in zip(network.links[: network.at_first], layout.routes, strict=False):
        width, colour = network.line_width(link), palette.BY_DIRECTION[direction(link)]
        path = Path(curve, [Path.MOVETO] + [Path.CURVE4] * (len(curve) - 1))
        dashes = "--" if direction(link) < 0 else "-"
        axes.add_artist(PathPatch(path, fill=False, ec=colour, lw=width * POINTS, ls=dashes))
        axes.add_artist(Polygon(arrowhead(curve, width), fc=colour))
    nodes = zip(network.labels, network.captions, network.roles, boxes.x, boxes.y, strict=True)
    for label, caption, role, x, y in nodes:
        fill, ink = _FILLS[role]
        corner, rounded = (x - boxes.width / 2, y - BOX_HEIGHT / 2), "round,pad=0,rounding_size=6"
        axes.add_artist(
            FancyBboxPatch(corner, boxes.width, BOX_HEIGHT, rounded, fc=fill, ec=palette.RULE)
        )
        write(axes, x, y - 5 * bool(caption), label, 12, ha="center", color=ink)
        if caption:
            write(axes, x, y + 7, caption, 9.5, ha="center", color=ink)
    keys = [f"{('grey', 'blue', 'dashed')[way]}: {it}" for way, it in legend(finding).items()]
    shown = f"{network.at_first:,} of {len(drawn_links(finding)):,} links, strongest first"
    footer = "; ".join([shown, *keys]) if network.links else "No link was found."
    write(axes, WIDTH / 2, layout.height + 6, footer, 11.5, ha="center", color=palette.MUTED)


def draw_matrix(result: Result, figure: Figure) -> None:
    names, links = pd.Index(result.variables), drawn_links(result)
    cell = min(_LARGEST_CELL, _MOST_SIDE / len(names))
    letter, side = float(np.clip(cell - 2, _SMALLEST_LETTER, 12.5)), cell * len(names)
    labels = labels_of(names, 24)
    margin = 0.64 * letter * max(map(len, labels)) + 12
    left, top = (WIDTH - side + margin - 120) / 2, margin + 26
    axes = sheet(figure, top + max(side, 190) + 8)

    rows, columns = names.get_indexer(links["target"]), names.get_indexer(links["source"])
    ways = np.array([direction(link) for link in links.to_dict("records")])
    strongest = links["strength"].max() or 1.0
    image = np.full((len(names), len(names), 3), to_rgb(palette.WASH))
    image[np.diag_indices(len(names))] = 1
    image[rows, columns] = _shades(ways, links["strength"].to_numpy() / strongest)
    extent = left, left + side, top + side, top
    axes.imshow(image, extent=extent, interpolation="none", aspect="auto")
    if cell >= _SMALLEST_LETTER:
        lines = cell * np.arange(len(names) + 1)
        axes.hlines(top + lines, left, left + side, "white", linewidth=0.8)
        axes.vlines(left + lines, top, top + side, "white", linewidth=0.8)
        # A minus sign, for those who print in grey.
        falls = np.column_stack([left + cell * columns, top + cell * rows])[ways < 0][:_MOST_SIGNS]
        minus = cell * np.array([(0.3, 0.45), (0.7, 0.45), (0.7, 0.55), (0.3, 0.55)])
        axes.add_collection(
            PolyCollection(list(falls[:, None] + minus), facecolor="white", zorder=3), False
        )

    for at in range(0, len(names), int(np.ceil(letter / cell))):
        middle = cell * (at + 0.5)
        write(axes, left - 7, top + middle, labels[at], letter, ha="right")
        write(axes, left + middle, top - 7, labels[at], letter, rotation=90, rotation_mode="anchor")
    title = {"ha": "center", "color": palette.MUTED, "weight": "bold", "rotation_mode": "anchor"}
    write(axes, left + side / 2, 10, "Source (cause)", 12, **title)
    write(axes, left - margin - 14, top + side / 2, "Target (effect)", 12, rotation=90, **title)

    x, shares = left + side + 34, np.array([1, 0.3, 0.1, 0.01])
    write(axes, x, top + 8, "Strength, nats", 11.5, color=palette.MUTED)
    meanings = legend(result) or {0: ""}
    for column, (way, meaning) in enumerate(meanings.items()):
        for row, shade in enumerate(_shades(np.full(len(shares), way), shares)):
            axes.add_artist(Rectangle((x + 20 * column, top + 24 + 20 * row), 18, 18, fc=shade))
        turned = {"rotation": 90, "rotation_mode": "anchor", "ha": "right"}
        write(axes, x + 20 * column + 9, top + 110, shortened(meaning, 14), 11.5, **turned)
    for row, share in enumerate(shares):
        y, value = top + 34 + 20 * row, number(share * strongest, 2)
        write(axes, x + 20 * len(meanings) + 4, y, value, 11.5, color=palette.MUTED)


def _shades(ways: Floats, shares: Floats) -> Floats:
    """RGB. The weakest link keeps enough colour to be seen."""
    colours = np.array([to_rgb(palette.BY_DIRECTION[way]) for way in (0, 1, -1)])[ways.astype(int)]
    return np.asarray(1 - (0.2 + 0.8 * np.cbrt(shares.clip(0, 1)))[:, None] * (1 - colours))
