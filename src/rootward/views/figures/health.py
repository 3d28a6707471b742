"""The health index over time, and the trends of like events laid over one another."""

import numpy as np
from matplotlib.figure import Figure

from rootward.results.phrases import number
from rootward.results.watch import Watch
from rootward.text.phrases import counted
from rootward.views import palette
from rootward.views.figures.canvas import panel, resize, sheet, write
from rootward.views.figures.timeline import LEFT, RIGHT, Timeline
from rootward.views.wording import shortened

_TOP, _BOTTOM, _LOWEST = 22, 200, 0.1
_MOST_FAMILIES, _MOST_TAGS, _MOST_MEMBERS, _MOST_POINTS = 8, 3, 30, 400
_PITCH, _GAP = 150, 60


def draw_health(watched: Watch, figure: Figure) -> None:
    timeline, axes = Timeline(watched.health.index), sheet(figure, _BOTTOM + 28)
    peaks = np.maximum(timeline.gather(np.fmax, watched.health), _LOWEST)
    highest = float(np.fmax.reduce(peaks, initial=3.0))

    def y(health: object) -> np.ndarray:
        share = np.log(np.asarray(health) / _LOWEST) / np.log(highest / _LOWEST)
        return np.asarray(_BOTTOM - (_BOTTOM - _TOP) * share)

    families = np.full(len(watched.health), -1)
    for event in watched.events.itertuples():
        families[event.start : event.stop] = event.family
    for family, left, right in timeline.runs(timeline.gather(np.maximum, families)):
        if family >= 0:
            colour = palette.series_colour(family)
            axes.fill_between([left, right], _TOP, _BOTTOM, color=colour, alpha=0.25, lw=0)
            if right - left > 9:
                write(axes, (left + right) / 2, _TOP - 10, family, 11, ha="center")
    axes.plot(timeline.middles, y(peaks), color=palette.SLATE, lw=0.8)
    axes.hlines(y(1.0), LEFT, RIGHT, palette.VERMILION, linewidth=0.9)
    write(axes, RIGHT + 6, float(y(1.0)), "limit", 11, color=palette.VERMILION)
    write(axes, RIGHT + 6, _TOP, number(highest, 2), 11, color=palette.MUTED)
    write(axes, LEFT - 12, (_TOP + _BOTTOM) / 2, "Health index", ha="right")
    timeline.draw_axis(axes, _TOP, _BOTTOM)


def draw_families(watched: Watch, figure: Figure) -> None:
    families = watched.families.sort_values("events", ascending=False, kind="stable")
    families = families.head(_MOST_FAMILIES)
    resize(figure, _PITCH * len(families) + 10)
    width = (RIGHT - LEFT - _GAP * (_MOST_TAGS - 1)) / _MOST_TAGS
    for at, family in enumerate(families.itertuples()):
        members = watched.events[watched.events["family"] == family.Index].head(_MOST_MEMBERS)
        named = [it for it in (family.cause, *family.rose, *family.fell) if it is not None]
        offsets = np.arange(-family.rows // 2 - 5, 3 * family.rows // 2 + 5)
        offsets = offsets[:: 1 + len(offsets) // _MOST_POINTS]
        for place, name in enumerate(list(dict.fromkeys(named or watched.variables))[:_MOST_TAGS]):
            left = LEFT + place * (width + _GAP)
            axes = panel(figure, left, 24 + _PITCH * at, width, _PITCH - 54)
            readings = watched.data[name].to_numpy()
            for start in members["start"]:
                seen = offsets[(start + offsets >= 0) & (start + offsets < len(readings))]
                colour = palette.series_colour(family.Index)
                axes.plot(seen, readings[start + seen], color=colour, lw=0.7, alpha=0.6)
            axes.axvline(0, color=palette.INK, lw=0.6)
            axes.set_title(shortened(name, 30), loc="left", fontsize="medium")
            axes.locator_params(nbins=4)
            if not place:
                label = f"Family {family.Index}\n{counted(family.events, 'event')}"
                axes.text(-0.25, 0.5, label, transform=axes.transAxes, ha="right", va="center")
