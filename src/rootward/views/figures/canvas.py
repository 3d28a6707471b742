"""Figures laid out in pixels. Fixed places draw several times faster than automatic ones."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rootward.views.layout import WIDTH
from rootward.views.palette import INK, MUTED, RULE
from rootward.views.wording import printable

DPI = 100
POINTS = 72 / DPI
"""In a pixel."""

STYLE: Any = {
    "axes.edgecolor": RULE,
    "axes.labelcolor": MUTED,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
    "font.size": 12 * POINTS,
    "legend.frameon": False,
    "text.color": INK,
    # A tag may be called $x_1$, or $ saved.
    "text.parse_math": False,
    "text.usetex": False,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
}


def resize(figure: Figure, height: float) -> None:
    figure.set_size_inches(WIDTH / DPI, height / DPI)


def panel(figure: Figure, left: float, top: float, width: float, height: float) -> Axes:
    whole = figure.get_figheight() * DPI
    box = left / WIDTH, 1 - (top + height) / whole, width / WIDTH, height / whole
    return figure.add_axes(box)


def sheet(figure: Figure, height: float) -> Axes:
    """Bare axes over the whole figure, in pixels from the top left."""
    resize(figure, height)
    axes = panel(figure, 0, 0, WIDTH, height)
    axes.set(xlim=(0, WIDTH), ylim=(height, 0))
    axes.set_axis_off()
    return axes


def write(axes: Axes, x: float, y: float, text: object, size: float = 12.5, **style: Any) -> None:
    """Text centred on the height `y`, of `size` pixels."""
    axes.text(x, y, printable(text), {"va": "center", "size": size * POINTS, **style})
