"""Readings over time, one strip a variable, under their modes or their events."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from rootward.data.record import Name
from rootward.results.diagnosis import Diagnosis
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.views import palette
from rootward.views.figures.canvas import panel, resize
from rootward.views.figures.curves import label_dates, on_axis
from rootward.views.trends import Shade, Strip, Trends
from rootward.views.wording import labels_of, printable, shortened

LEFT, RIGHT = 190, 1056
_MOST_STRIPS, _MOST_SUSPECTS, _BUCKETS = 60, 13, 3000
_RIBBON, _FOOT, _LETTER = 24, 46, 7.5


def draw_by_mode(result: SwitchingResult, figure: Figure) -> None:
    trends = Trends(result)
    chosen = set(trends.names[:_MOST_STRIPS])
    _draw_variables(trends, [it for it in result.variables if it in chosen], trends.modes(), figure)


def draw_by_event(found: Diagnosis, figure: Figure) -> None:
    trends = Trends(found)
    _draw_variables(trends, trends.names[:_MOST_SUSPECTS], trends.upsets(), figure)


def draw_health(watched: Watch, figure: Figure) -> None:
    trends = Trends(watched)
    (axes,) = _frame(trends, 1, 180, trends.upsets(), figure)
    _draw_strip(axes, trends, trends.health(_BUCKETS), "Health index", palette.SLATE)
    top = axes.get_ylim()[1]
    axes.set_yscale("symlog", linthresh=1)
    axes.set_ylim(0, top)
    axes.yaxis.set_major_formatter("{x:g}")


def _draw_variables(trends: Trends, names: list[Name], shades: list[Shade], figure: Figure) -> None:
    finding = trends.finding
    strips = _frame(trends, len(names), 54 if len(names) <= 14 else 40, shades, figure)
    for axes, name, label in zip(strips, names, labels_of(names, 23), strict=True):
        about = filter(None, [finding.descriptions.get(name), finding.units.get(name)])
        label = "\n".join([label, *(shortened(it, 26) for it in about)])
        colour = palette.VERMILION if name in getattr(finding, "causes", ()) else palette.SLATE
        _draw_strip(axes, trends, trends.strip(name, _BUCKETS), label, colour)


def _frame(
    trends: Trends, count: int, pitch: int, shades: list[Shade], figure: Figure
) -> list[Axes]:
    """Empty strips, tinted, under a ribbon that names the tints so that colour is not all."""
    timeline = trends.timeline
    left, right = timeline.between(*trends.opening)
    resize(figure, _RIBBON + pitch * count + _FOOT)
    strips = [
        panel(figure, LEFT, _RIBBON + pitch * at, RIGHT - LEFT, pitch - 5) for at in range(count)
    ]
    for axes in strips:
        axes.set_xlim(*on_axis([left, right], timeline.dated))
        axes.tick_params(bottom=False, labelbottom=axes is strips[-1], labelsize="small")
        axes.yaxis.tick_right()
        axes.locator_params("y", nbins=2)
        axes.ticklabel_format(axis="y", useOffset=False)
        if timeline.dated:
            label_dates(axes, 11)
        for shade in shades:
            x = on_axis(shade.spans.repeat(2), timeline.dated)
            y, across = np.tile([0, 1, 1, 0], len(shade.spans)), axes.get_xaxis_transform()
            axes.fill_between(x, y, color=shade.colour, alpha=0.2, lw=0, transform=across)
    strips[-1].set_xlabel(printable(timeline.name))
    for shade in shades:
        for start, stop in (shade.spans.clip(left, right) - left) / (right - left):
            room = (stop - start) * (RIGHT - LEFT) / _LETTER
            if fitting := [it for it in (shade.name, shade.short) if len(it) < room]:
                middle, text = (start + stop) / 2, printable(fitting[0])
                strips[0].text(
                    middle, 1 + 5 / pitch, text, ha="center", transform=strips[0].transAxes
                )
    return strips


def _draw_strip(axes: Axes, trends: Trends, strip: Strip, label: str, colour: str) -> None:
    """Scaled to the readings in view, without the spikes."""
    dated, (left, right) = trends.timeline.dated, trends.timeline.between(*trends.opening)
    seen = (strip.x >= left) & (strip.x <= right)
    axes.plot(on_axis(strip.x[seen], dated), strip.y[seen], color=colour, lw=0.7)
    if strip.normal:
        axes.axhspan(*strip.normal, color=palette.BLUE, alpha=0.13, lw=0)
    axes.margins(y=0.12)
    low, high = axes.set_ylim(axes.get_ylim())
    x, y = strip.spikes
    axes.plot(on_axis(x, dated), y.clip(low, high), "x", color=palette.VERMILION, ms=3, mew=0.8)
    across = axes.get_xaxis_transform()
    if len(strip.gaps):
        x = on_axis(strip.gaps[:, [0, 1, 1]].ravel(), dated)
        axes.plot(x, np.tile([0.04, 0.04, np.nan], len(strip.gaps)), "k", lw=2, transform=across)
    if strip.onset is not None:
        axes.plot(on_axis([strip.onset], dated), [0.9], "kv", ms=5, transform=across)
    axes.set_ylabel(label, rotation=0, ha="right", va="center", color=palette.INK)
