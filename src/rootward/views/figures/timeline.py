"""The rows of a record across the page, however many they are."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import dates, ticker
from matplotlib.axes import Axes

from rootward.runtime.arrays import Floats, Ints
from rootward.views.figures.canvas import write
from rootward.views.palette import MUTED, RULE

LEFT, RIGHT = 190, 1056
_ROOM_FOR_TICK = 44


class Timeline:
    """Rows are gathered in buckets a pixel wide. Drawing each one's extremes loses no excursion."""

    def __init__(self, index: pd.Index) -> None:
        # An export may list its newest row first.
        backwards = isinstance(index, pd.DatetimeIndex) and not index.is_monotonic_increasing
        self.order = index.argsort(kind="stable") if backwards else slice(None)
        self.index = index[self.order]
        self.starts: Ints = np.unique(np.linspace(0, len(index), RIGHT - LEFT, False, dtype=int))
        self.edges = self.x(np.append(self.starts, len(index)))
        self.middles = (self.edges[1:] + self.edges[:-1]) / 2

    def x(self, position: Any) -> Floats:
        """The left edge of the row at this place in time order."""
        return np.asarray(LEFT + (RIGHT - LEFT) * np.asarray(position) / len(self.index))

    def between(self, start: int, stop: int) -> Floats:
        """The left and right edges of these rows of the input."""
        places = np.argsort(np.arange(len(self.index))[self.order])[start:stop]
        return self.x([places.min(), places.max() + 1])

    def at(self, time: Any, near: int) -> Floats:
        """The left edge of the row at this time, if any; in trials, that nearest `near`."""
        places = np.flatnonzero(self.index.get_level_values(-1).isin([time]))
        return self.x(places[np.argsort(np.abs(places - near))[:1]])

    def gather(self, reduce: np.ufunc, per_row: Any) -> Any:
        return reduce.reduceat(np.asarray(per_row)[self.order], self.starts, axis=0)

    def runs(self, per_bucket: Any) -> Iterator[tuple[Any, float, float]]:
        """(value, left, right) for each run of equal values."""
        opens = np.flatnonzero(np.append(True, per_bucket[1:] != per_bucket[:-1]))
        closes = np.append(opens[1:], len(per_bucket))
        return zip(per_bucket[opens], self.edges[opens], self.edges[closes], strict=True)

    def draw_axis(self, axes: Axes, top: float, bottom: float) -> None:
        """Faint upright lines from `top` to `bottom`, with their labels beneath."""
        positions, labels, name = self._ticks()
        x = self.x(positions)
        # Ticks that fall in a break of the record would land on one another.
        kept = np.diff(x, append=np.inf) > _ROOM_FOR_TICK
        axes.vlines(x[kept], top, bottom + 4, RULE, linewidth=0.6, zorder=0.5)
        for at in np.flatnonzero(kept):
            write(axes, x[at], bottom + 14, labels[at], 11.5, ha="center", color=MUTED)
        write(axes, LEFT - 30, bottom + 14, name, 11.5, ha="right", color=MUTED)

    def _ticks(self) -> tuple[Any, list[str], str]:
        index = self.index
        if isinstance(index, pd.DatetimeIndex) and index.min() < index.max():
            index = index.dropna()
            locator: Any = dates.AutoDateLocator(index.tz, 5, 11)  # type: ignore[no-untyped-call]
            days = locator.tick_values(index[0], index[-1])
            start, stop = dates.date2num([index[0], index[-1]])  # type: ignore[no-untyped-call]
            days = days[(days >= start) & (days <= stop)]
            formatter: Any = dates.ConciseDateFormatter(locator, index.tz)  # type: ignore[no-untyped-call]
            seconds = (index - index[0]).total_seconds()
            positions = np.searchsorted(seconds, (days - start) * 86400 - 1e-4)
            return positions, formatter.format_ticks(days), f"from {index[0]:%Y-%m-%d}"
        if isinstance(index, pd.TimedeltaIndex):
            index = index.total_seconds().rename("seconds")
        if index.dtype.kind not in "iuf" or not index.is_monotonic_increasing:
            index = pd.RangeIndex(len(index))
        values = np.array(
            ticker.MaxNLocator(11, steps=[1, 2, 5, 10]).tick_values(index[0], index[-1])
        )
        values = values[(values >= index[0]) & (values <= index[-1])]
        labels = [f"{value:,.10g}" for value in values]
        return np.searchsorted(index, values), labels, str(index.name or "row")
