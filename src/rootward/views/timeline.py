"""The rows of a record on an axis of true time, and which of them to draw when they are many."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rootward.runtime.arrays import Floats, Ints

Rows = tuple[int, int]

# A weekend among working days is no break.
_STEPS_IN_A_BREAK = 4.5
_MOST_BREAKS = 1000


class Timeline:
    """A place is a row's number in time order. Dates are milliseconds on the record's own clock."""

    def __init__(self, index: pd.Index) -> None:
        self.dated = isinstance(index, pd.DatetimeIndex) and index.min() < index.max()
        self.index, self.name = index, str(index.name or "row")
        self.order: Any = slice(None)
        """The input's row at each place."""
        if self.dated:
            # An export may list its newest row first, and a row may lack its time.
            if not index.is_monotonic_increasing:
                known = np.flatnonzero(index.notna())
                self.order = known[index[known].argsort(kind="stable")]
            times = index[self.order]
            elapsed = milliseconds(times.tz_convert(None) if times.tz else times)
            self.x, self.name = _ever_rising(milliseconds(times), elapsed), str(times.tz or "")
        else:
            if isinstance(index, pd.TimedeltaIndex):
                index, self.name = index.total_seconds(), "seconds"
            if index.dtype.kind not in "iuf" or not index.is_monotonic_increasing:
                index, self.name = pd.RangeIndex(len(index)), "row"
            self.x = elapsed = index.to_numpy(float)
        steps = np.diff(elapsed)
        self.step = float(np.median(steps[steps > 0])) if steps.any() else 1.0
        broken = steps > _STEPS_IN_A_BREAK * self.step
        if isinstance(self.index, pd.MultiIndex):
            broken = np.diff(self.index.codes[:-1], axis=1).any(axis=0)
        longest = np.argsort(-steps[broken], kind="stable")[:_MOST_BREAKS]
        self.breaks: Ints = np.sort(np.flatnonzero(broken)[longest]) + 1
        """The places that open a new stretch or trial."""

    def ordered(self, per_row: Any) -> Any:
        return np.ascontiguousarray(np.asarray(per_row)[self.order])

    def places(self, start: int, stop: int) -> Rows:
        """The first and, excluded, the last place of these rows of the input."""
        if isinstance(self.order, slice):
            return start, stop
        inside = np.flatnonzero((self.order >= start) & (self.order < stop))
        return int(inside[0]), int(inside[-1]) + 1

    def between(self, start: Any, stop: Any) -> Floats:
        """(..., 2): where runs of places begin and end on the axis."""
        return np.stack([self.x[start], self.x[np.asarray(stop) - 1] + self.step], axis=-1)

    def at(self, time: Any, near: int) -> float | None:
        """Where the row of this time lies, if any; in trials, that nearest the place `near`."""
        places = np.flatnonzero(self.ordered(self.index.get_level_values(-1).isin([time])))
        return float(self.x[places[np.abs(places - near).argmin()]]) if len(places) else None

    def buckets(self, most: int, focus: Sequence[Rows] = ()) -> Ints:
        """The first places of about `most` buckets, half of them spent on the runs in `focus`."""
        if len(self.x) <= 2 * most:
            return np.arange(len(self.x))
        even, each = (most // 2, most // 2 // len(focus)) if focus else (most, 0)
        parts = [np.linspace(0, len(self.x), even, endpoint=False), self.breaks[:most]]
        parts += [np.linspace(*run, min(each, run[1] - run[0]), endpoint=False) for run in focus]
        return np.unique(np.concatenate(parts).astype(np.int64))

    def line(self, values: Floats, places: Ints) -> tuple[Floats, Floats]:
        """The points at these places, with a NaN wherever a break parts two of them."""
        cuts = np.unique(np.searchsorted(places, self.breaks))
        cuts = cuts[(cuts > 0) & (cuts < len(places))]
        x = self.x[places]
        return np.insert(x, cuts, x[cuts]), np.insert(values[places], cuts, np.nan)

    def runs(self, labels: Any, buckets: Ints) -> tuple[Any, Floats]:
        """For one label a bucket: each run's label, and its ends. No run crosses a break."""
        opens = np.append(True, labels[1:] != labels[:-1]) | np.isin(buckets, self.breaks)
        starts = buckets[opens]
        return labels[opens], self.between(starts, np.append(starts[1:], len(self.x)))


def extremes(values: Floats, buckets: Ints) -> Ints:
    """The places of each bucket's lowest and highest value, so that no excursion is lost."""
    if len(buckets) == len(values):
        return buckets
    sizes, found = np.diff(buckets, append=len(values)), [np.array([0, len(values) - 1])]
    for extreme in (np.fmin, np.fmax):
        peaks = extreme.reduceat(values, buckets)
        hits = np.flatnonzero(values == peaks.repeat(sizes))
        found += [hits[np.searchsorted(hits, buckets[~np.isnan(peaks)])], buckets[np.isnan(peaks)]]
    return np.unique(np.concatenate(found))


def milliseconds(times: Any) -> Floats:
    clock = pd.DatetimeIndex(times).tz_localize(None)
    return np.asarray((clock - pd.Timestamp(0)) / pd.Timedelta(1, "ms"), dtype=float)


def _ever_rising(clock: Floats, elapsed: Floats) -> Floats:
    """The two passes through the hour that autumn repeats share that hour's width."""
    once = (clock >= np.maximum.accumulate(clock)) & (
        clock <= np.minimum.accumulate(clock[::-1])[::-1]
    )
    if once.all():
        return clock
    if not (once[0] and once[-1]):
        return np.asarray(elapsed + (clock[0] - elapsed[0]))
    return np.asarray(np.interp(elapsed, elapsed[once], clock[once]))
