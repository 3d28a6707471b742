"""The charts of `views.charts`, drawn by Matplotlib."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib import dates
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rootward.views import palette
from rootward.views.charts import Chart, Line
from rootward.views.figures.canvas import panel, resize
from rootward.views.layout import WIDTH
from rootward.views.wording import printable

_ACROSS, _ROW, _ALONE = 3, 210, 340
_STROKES: dict[str, dict[str, Any]] = {
    "line": {"lw": 1.2},
    "area": {"lw": 1},
    "faint": {"lw": 0.7, "alpha": 0.7},
    "dashed": {"lw": 1, "ls": "--"},
    "heavy": {"lw": 2, "marker": ".", "ms": 3},
}


def drawing(charts_of: Callable[[Any], list[Chart]]) -> Callable[[Any, Figure], None]:
    return lambda finding, figure: draw_charts(charts_of(finding), figure)


def draw_charts(charts: list[Chart], figure: Figure) -> None:
    across, height = min(len(charts), _ACROSS), _ROW if len(charts) > 1 else _ALONE
    pitch = (WIDTH - 16) / across
    resize(figure, height * -(-len(charts) // across))
    for at, chart in enumerate(charts):
        row, column = divmod(at, across)
        axes = panel(figure, 76 + pitch * column, 28 + height * row, pitch - 84, height - 74)
        for line in chart.lines:
            _draw(axes, on_axis(line.x, chart.axis == "date"), line)
        if chart.mark is not None:
            axes.axvline(chart.mark, c=palette.INK, lw=0.7, ls=":")
        axes.set_title(printable(chart.title), {"fontsize": "medium"}, "left", y=1)
        axes.set(xlabel=printable(chart.across), ylabel=printable(chart.up), xmargin=0)
        axes.locator_params("y", nbins=4)
        if chart.axis == "date":
            label_dates(axes, 12 // across)
        elif chart.axis == "log":
            axes.set_xscale("log")
            # Matplotlib writes powers of ten as mathematics, which is turned off.
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter("")
        if any(line.name for line in chart.lines):
            axes.legend(frameon=True, edgecolor=palette.RULE)


def on_axis(x: Any, dated: bool) -> Any:
    x = np.asarray(x, dtype=float)
    return (1000 * x).astype("datetime64[us]") if dated else x


def label_dates(axes: Axes, most: int) -> None:
    locator = dates.AutoDateLocator(None, most // 2, max(most, 6))  # type: ignore[no-untyped-call]
    axes.xaxis.set_major_locator(locator)
    axes.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator))  # type: ignore[no-untyped-call]


def _draw(axes: Axes, x: Any, line: Line) -> None:
    look: dict[str, Any] = {"color": line.colour, "label": printable(line.name)}
    if line.style == "bars":
        axes.bar(x, line.y, **look)
        axes.locator_params("x", integer=True)
    elif line.style == "band":
        axes.fill_between(x, line.base, line.y, alpha=0.45, lw=0, **look)
    else:
        axes.plot(x, line.y, **_STROKES[line.style], **look)
    if line.style == "area":
        axes.fill_between(x, line.y, color=line.colour, alpha=0.15, lw=0)
