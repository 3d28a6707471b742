"""Readings over time under their modes and events, for the page and for `plot` alike."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.results.diagnosis import Diagnosis
from rootward.results.switching import SwitchingResult
from rootward.results.watch import Watch
from rootward.runtime.arrays import Floats, Ints
from rootward.views import palette
from rootward.views.drawn_links import graph_of
from rootward.views.timeline import Rows, Timeline, extremes
from rootward.views.wording import mode_name

Timed = Diagnosis | SwitchingResult | Watch

_MOST_CYCLES, _FEWEST_AROUND = 30, 100
_MOST_RUNS, _MOST_MARKS, _MOST_IN_FOCUS = 2000, 150, 40


@dataclass(frozen=True)
class Shade:
    name: str
    short: str
    colour: str
    spans: Floats
    """(span, 2) on the time axis."""
    mode: int | None = None


@dataclass(frozen=True)
class Strip:
    x: Floats
    y: Floats
    """Readings as given, at their own times. NaN at a gap, a spike or a break."""
    spikes: tuple[Floats, Floats]
    gaps: Floats
    normal: list[float] | None = None
    onset: float | None = None


class Trends:
    def __init__(self, finding: Timed) -> None:
        self.finding, self.timeline = finding, Timeline(finding.data.index)
        self._buckets: dict[int, Ints] = {}

    @cached_property
    def events(self) -> list[Rows]:
        """The places of each event."""
        if isinstance(found := self.finding, Watch):
            rows = zip(found.events["start"], found.events["stop"], strict=True)
            return [self.timeline.places(*each) for each in rows]
        return [self.timeline.places(*found.event)] if isinstance(found, Diagnosis) else []

    def around(self, event: Rows) -> Rows:
        """An hour's event in a year's record is narrower than a pixel, and so is a cycle."""
        start, stop = event
        if isinstance(self.finding, Diagnosis) and self.finding.period is not None:
            return start, min(stop, start + round(_MOST_CYCLES * self.finding.period))
        margin = max(3 * (stop - start), _FEWEST_AROUND)
        return max(start - margin, 0), min(stop + margin, len(self.timeline.x))

    @cached_property
    def opening(self) -> Rows:
        """The places that are shown first."""
        if isinstance(self.finding, Diagnosis):
            return self.around(self.events[0])
        return 0, len(self.timeline.x)

    @cached_property
    def names(self) -> list[Name]:
        """Every variable, the most telling first."""
        first: list[Any]
        if isinstance(found := self.finding, Diagnosis):
            first = [*found.causes, found.target, *found.ranking["variable"]]
        elif isinstance(found, Watch):
            families = found.families
            first = [*families["cause"], *families["rose"].explode(), *families["fell"].explode()]
        else:
            first = list(found.significant_links()[["source", "target"]].to_numpy().ravel())
        return [it for it in dict.fromkeys([*first, *found.variables]) if it in found.data]

    def buckets(self, most: int) -> Ints:
        if most not in self._buckets:
            self._buckets[most] = self.timeline.buckets(most, self._focus)
        return self._buckets[most]

    @cached_property
    def _focus(self) -> list[Rows]:
        """Around each event and, closer still, around its start; or where the mode changes."""
        events, size = self.events[-_MOST_IN_FOCUS:], len(self.timeline.x)
        starts = [start for start, _ in events]
        if isinstance(self.finding, SwitchingResult):
            changes = np.flatnonzero(np.diff(self.timeline.ordered(self.finding.modes))).tolist()
            starts = changes if len(changes) <= _MOST_IN_FOCUS else []
        close = [(max(it - _FEWEST_AROUND, 0), min(it + _FEWEST_AROUND, size)) for it in starts]
        return [*map(self.around, events), *close]

    def strip(self, name: Name, most: int) -> Strip:
        """With at most about twice `most` points."""
        found, timeline = self.finding, self.timeline
        readings, outliers = timeline.ordered(found.data[name]), getattr(found, "outliers", None)
        spikes = np.flatnonzero([] if outliers is None else timeline.ordered(outliers[name]))
        marked = spikes[:: 1 + len(spikes) // _MOST_MARKS]
        marks = timeline.x[marked], readings[marked]
        ends = np.flatnonzero(np.diff(np.isnan(readings), prepend=False, append=False))
        longest = np.sort(np.argsort(ends[::2] - ends[1::2], kind="stable")[:_MOST_MARKS])
        gaps = timeline.between(ends[::2][longest], ends[1::2][longest])
        sound = readings.copy()
        sound[spikes] = np.nan
        line = timeline.line(sound, extremes(sound, self.buckets(most)))
        return Strip(*line, marks, gaps, self._normal(name), self._onset(name))

    def health(self, most: int) -> Strip:
        assert isinstance(self.finding, Watch)
        health, nothing = self.timeline.ordered(self.finding.health), np.empty(0)
        line = self.timeline.line(health, extremes(health, self.buckets(most)))
        return Strip(*line, (nothing, nothing), np.empty((0, 2)), [0.0, 1.0])

    def _normal(self, name: Name) -> list[float] | None:
        normal = getattr(self.finding, "normal", None)
        if normal is None or name not in normal.index:
            return None
        limits = normal.loc[name, ["low", "high"]].to_numpy(float)
        return list(limits.tolist()) if np.isfinite(limits).all() else None

    def _onset(self, name: Name) -> float | None:
        if not isinstance(found := self.finding, Diagnosis) or not found.causes:
            return None
        onset = found.ranking.set_index("variable")["onset"].get(name)
        return self.timeline.at(onset, self.events[0][0]) if pd.notna(onset) is True else None

    def modes(self) -> list[Shade]:
        graph = graph_of(self.finding)
        if not isinstance(graph, SwitchingResult) or graph.n_modes == 1:
            return []
        timeline = self.timeline if graph is self.finding else Timeline(graph.data.index)
        labels = timeline.ordered(graph.modes)
        few = np.count_nonzero(np.diff(labels)) < _MOST_RUNS
        buckets = np.arange(len(labels)) if few else timeline.buckets(_MOST_RUNS)
        modes, spans = timeline.runs(labels[buckets], buckets)
        return [
            Shade(mode_name(graph, it), str(it), palette.series_colour(it), spans[modes == it], it)
            for it in range(graph.n_modes)
        ]

    def upsets(self) -> list[Shade]:
        """The baseline and the event, or the events by family."""
        found, timeline = self.finding, self.timeline
        spans = timeline.between(*np.array(self.events, dtype=np.int64).reshape(-1, 2).T)
        if isinstance(found, Watch):
            family = found.events["family"].to_numpy()
            return [
                Shade(f"Family {it}", str(it), palette.series_colour(it), spans[family == it])
                for it in found.families.index
            ]
        shades = []
        if isinstance(found, Diagnosis) and found.baseline:
            span = timeline.between(*timeline.places(*found.baseline))
            shades.append(Shade("Baseline", "Baseline", palette.RULE, span[None]))
        # Where the whole record was examined, there is no event to set off from the rest.
        if (
            isinstance(found, Diagnosis)
            and not found.period
            and found.event != (0, len(found.data))
        ):
            shades.append(Shade("Event", "Event", palette.ROSE, spans))
        return shades
