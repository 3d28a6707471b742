"""Readings over time, one strip a variable, under their modes or their event."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from rootward.data.record import Name
from rootward.results.diagnosis import Diagnosis
from rootward.results.phrases import number
from rootward.results.switching import SwitchingResult
from rootward.runtime.arrays import Floats
from rootward.views import palette
from rootward.views.figures.canvas import sheet, write
from rootward.views.figures.timeline import LEFT, RIGHT, Timeline
from rootward.views.layout import WIDTH
from rootward.views.wording import labels_of, mode_name, percent, shortened

MOST_STRIPS, MOST_SUSPECTS = 60, 12
_TOP, _RIBBON, _FOOT, _INSET = 28, 20, 28, 5
_PIXELS_A_SPIKE = 4
_MOST_CYCLES, _FEWEST_AROUND = 30, 100

Box = tuple[float, float, float, float]
"""Left, right, top, bottom."""


def draw_modes(result: SwitchingResult, figure: Figure) -> None:
    timeline, pitch = Timeline(result.data.index), 38
    axes = sheet(figure, 4 + pitch * result.n_modes + _FOOT)
    shares = _mode_shares(result, timeline)
    for mode, share in enumerate(shares.T):
        floor = 4 + pitch * (mode + 1)
        height = floor - (pitch - 7) * np.nan_to_num(share)
        colour = palette.series_colour(mode)
        axes.fill_between(
            timeline.edges.repeat(2)[1:-1], floor, height.repeat(2), color=colour, lw=0
        )
        axes.plot([LEFT, RIGHT], [floor, floor], color=palette.RULE, lw=0.6)
        write(axes, LEFT - 12, floor - 16, shortened(mode_name(result, mode), 24), ha="right")
        write(axes, RIGHT + 8, floor - 16, percent(result.mode_summary["share"][mode]), 11.5)
    timeline.draw_axis(axes, 4, 4 + pitch * result.n_modes)


def draw_by_mode(result: SwitchingResult, figure: Figure) -> None:
    links = result.significant_links()
    ranked = dict.fromkeys([*links[["source", "target"]].to_numpy().ravel(), *result.variables])
    chosen = set(list(ranked)[:MOST_STRIPS])
    strips = _Strips(result, [it for it in result.variables if it in chosen], figure)
    if result.n_modes == 1:
        return
    shares = _mode_shares(result, strips.timeline)
    likeliest = np.where(np.isnan(shares[:, 0]), -1, np.nan_to_num(shares).argmax(axis=1))
    runs = list(strips.timeline.runs(likeliest))
    for mode in range(result.n_modes):
        spans = [(left, right) for each, left, right in runs if each == mode]
        strips.shade(spans, palette.series_colour(mode), mode_name(result, mode), str(mode))


def draw_by_event(found: Diagnosis, figure: Figure) -> None:
    names = list(found.ranking["variable"][:MOST_SUSPECTS])
    if found.target is not None and found.target not in names:
        names.append(found.target)
    window = _around_the_event(found)
    marks = None if found.outliers is None else found.outliers.iloc[window]
    strips = _Strips(
        replace(found, data=found.data.iloc[window], outliers=marks), names, figure, found.causes
    )
    timeline = strips.timeline
    for rows, colour, label in (
        (found.baseline, palette.RULE, "Baseline"),
        (found.event if _is_part(found) else None, palette.AMBER, "Event"),
    ):
        start, stop = np.clip(rows or (0, 0), window.start, window.stop) - window.start
        if start < stop:
            strips.shade([tuple(timeline.between(start, stop))], colour, label, label)
    onsets = found.ranking.set_index("variable")["onset"]
    for at, name in enumerate(names):
        if found.normal is not None and name in found.normal.index:
            low, high = strips.y(at, found.normal.loc[name, ["low", "high"]].to_numpy(float))
            _fill(strips.axes, [(LEFT, RIGHT, high, low)], palette.BLUE, 0.13)
        if found.causes and pd.notna(onset := onsets.get(name)) is True:
            x = timeline.at(onset, found.event[0] - window.start)
            strips.axes.plot(x, 0 * x + strips.tops[at] + 4, "v", color=palette.INK, ms=5)


def _is_part(found: Diagnosis) -> bool:
    """Where the whole record was examined, there is no event to set off from the rest."""
    return found.period is None and found.event != (0, len(found.data))


def _around_the_event(found: Diagnosis) -> slice:
    """An hour's event in a year's record would be narrower than a pixel, and so would a cycle."""
    start, stop = found.event
    if found.period is not None:
        return slice(start, min(stop, start + round(_MOST_CYCLES * found.period)))
    margin = max(3 * (stop - start), _FEWEST_AROUND)
    return slice(max(start - margin, 0), min(stop + margin, len(found.data)))


class _Strips:
    """Each variable fills its strip, scaled to its range without the spikes."""

    def __init__(
        self,
        finding: Diagnosis | SwitchingResult,
        names: list[Name],
        figure: Figure,
        bold: Iterable[Name] = (),
    ) -> None:
        self.timeline = timeline = Timeline(finding.data.index)
        self.pitch = 54 if len(names) <= 14 else 42 if len(names) <= 30 else 36
        self.tops = _TOP + self.pitch * np.arange(len(names))
        self.bottom = _TOP + self.pitch * len(names)
        self.axes = axes = sheet(figure, self.bottom + _FOOT)
        self.ranges: list[tuple[float, float]] = []
        axes.hlines([*self.tops, self.bottom], 0, WIDTH, palette.INK, linewidth=0.5, alpha=0.2)
        timeline.draw_axis(axes, _TOP, self.bottom)
        labels = labels_of(names, 23)
        for at, name in enumerate(names):
            readings = finding.data[name].to_numpy()
            spikes = np.zeros(len(readings), bool)
            if finding.outliers is not None:
                spikes = finding.outliers[name].to_numpy()
            self._trace(at, np.where(spikes, np.nan, readings), name in bold)
            self._mark_spikes(at, np.where(spikes, readings, np.nan))
            self._mark_gaps(at, np.isnan(readings))
            self._label(at, labels[at], finding.units.get(name, ""), name in bold)

    def y(self, at: int, readings: Floats) -> Floats:
        low, high = self.ranges[at]
        share = (readings - low) / (high - low) if high > low else 0 * readings + 0.5
        within = (_INSET + (1 - share) * (self.pitch - 2 * _INSET)).clip(2, self.pitch - 2)
        return np.asarray(self.tops[at] + within)

    def shade(self, spans: list[tuple[float, float]], colour: str, name: str, short: str) -> None:
        """Tint the spans, and name them on a ribbon above, so that colour is not the only sign."""
        _fill(self.axes, [(*span, _TOP, self.bottom) for span in spans], colour, 0.16)
        _fill(self.axes, [(*span, _TOP - _RIBBON, _TOP) for span in spans], colour, 0.75)
        for left, right in spans:
            if fitting := [it for it in (name, short) if 7.5 * len(it) + 4 < right - left]:
                middle = (left + right) / 2, _TOP - _RIBBON / 2 + 1
                write(self.axes, *middle, fitting[0], 11.5, ha="center")

    def _trace(self, at: int, readings: Floats, bold: bool) -> None:
        extremes = np.column_stack(
            [self.timeline.gather(it, readings) for it in (np.fmin, np.fmax)]
        )
        self.ranges.append((np.fmin.reduce(extremes[:, 0]), np.fmax.reduce(extremes[:, 1])))
        # On a fall the high comes first, or the line would saw back and forth.
        falling = np.diff(extremes.sum(axis=1), prepend=0) < 0
        extremes[falling] = extremes[falling, ::-1]
        colour = palette.VERMILION if bold else palette.SLATE
        x = self.timeline.middles.repeat(2)
        self.axes.plot(x, self.y(at, extremes.ravel()), color=colour, lw=0.9 if bold else 0.65)

    def _mark_spikes(self, at: int, spikes: Floats) -> None:
        heights = self.y(at, self.timeline.gather(np.fmax, spikes))
        x = self.timeline.middles[np.isfinite(heights)]
        shown = np.unique(x // _PIXELS_A_SPIKE, return_index=True)[1]
        if len(shown):
            y = heights[np.isfinite(heights)][shown]
            self.axes.plot(x[shown], y, "x", color=palette.VERMILION, ms=3, mew=0.8)

    def _mark_gaps(self, at: int, missing: Floats) -> None:
        floor = self.tops[at] + self.pitch
        runs = self.timeline.runs(self.timeline.gather(np.logical_or, missing))
        x = np.ravel([(left, max(right, left + 1.5), np.nan) for gap, left, right in runs if gap])
        if len(x):
            self.axes.plot(x, np.full(len(x), floor - 2), "k", lw=2.5, solid_capstyle="butt")

    def _label(self, at: int, label: str, unit: str, bold: bool) -> None:
        top, (low, high) = self.tops[at], self.ranges[at]
        middle, weight = top + self.pitch / 2, "bold" if bold else "normal"

        write(self.axes, LEFT - 12, middle - 6 * bool(unit), label, ha="right", weight=weight)
        if unit:
            write(
                self.axes,
                LEFT - 12,
                middle + 8,
                shortened(unit, 23),
                11,
                ha="right",
                color=palette.MUTED,
            )
        # Enough digits to tell the two ends apart.
        places = 1 - int(np.floor(np.log10(high - low))) if high > low else 6
        for y, value in ((top + 11, high), (top + self.pitch - 10, low)):
            text = number(round(value, places) + 0.0, 6)
            write(self.axes, RIGHT + 6, y, text, 10.5, color=palette.MUTED)


def _mode_shares(result: SwitchingResult, timeline: Timeline) -> Floats:
    """(bucket, mode): the mean probability; NaN where every row was excluded."""
    sums = timeline.gather(np.add, np.nan_to_num(result.mode_probability.to_numpy()))
    total = sums.sum(axis=1, keepdims=True)
    return np.asarray(sums / np.where(total > 0, total, np.nan))


def _fill(axes: Axes, boxes: list[Box], colour: str, alpha: float) -> None:
    corners = [[(a, c), (b, c), (b, d), (a, d)] for a, b, c, d in boxes]
    shapes = PolyCollection(corners, facecolor=colour, alpha=alpha, linewidth=0, zorder=0)
    axes.add_collection(shapes, autolim=False)
