"""Rows of any source into a monitor, all at once or batch after batch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.faults.alarms import Open, Watcher
from rootward.faults.baseline import breaks
from rootward.faults.track import OUTAGE
from rootward.faults.upsets import Families, Upset
from rootward.io.intake import Data
from rootward.results.monitor import Monitor, record_with
from rootward.results.ranking import input_numbers
from rootward.results.watch import Watch, event_table, watch_fields
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.progress import stage

_ROWS_A_STEP = 50_000
# So many equal steps of another length are another interval, and no run of gaps.
_STEADY_STEPS = 10


@dataclass(frozen=True, eq=False)
class Update:
    """What a monitor makes of one batch of rows."""

    health: pd.Series
    alarm: pd.Series
    _names: tuple[Name, ...]
    _ended: list[Upset]
    _open: Open | None
    _families: Families

    @cached_property
    def events(self) -> pd.DataFrame:
        """Those that ended in this batch, and one that goes on, by the stream's row numbers."""
        upsets = self._open.after(self._ended, self._families) if self._open else self._ended
        return event_table(upsets, self._names)


class Stream:
    """Its memory does not grow with the rows that it has seen."""

    def __init__(self, monitor: Monitor) -> None:
        self.monitor, self.rows = monitor, 0
        self.watcher = Watcher(monitor.baseline, monitor.limits)
        self._longest_skip = monitor.baseline.equations.depth + OUTAGE
        self._recent = np.zeros(0, dtype=np.int64)
        self._columns, self._places = pd.Index([]), np.full(len(monitor.variables), -1)

    def update(self, rows: Data) -> Update:
        """The next rows: a frame, one row as a Series or dict, or anything that `watch` takes."""
        if isinstance(rows, pd.Series | dict):
            rows = pd.DataFrame([rows], index=[getattr(rows, "name", None) or self.rows])
        if (readings := self._numbers(rows)) is not None:
            index, times = rows.index, _times(rows)
            skipped = self._skipped(times) if times is not None else np.zeros(len(rows), np.int64)
            numbers, labels = self.rows + np.arange(len(rows)), index if times is None else times
            health, ended = self.watcher.feed(readings, skipped, numbers, labels)
        else:
            record = record_with(rows, self.monitor.variables, None)
            health, ended = self.feed(record)
            frame = record.labelled(health[:, None], ["health"])
            index, health = frame.index, frame["health"].to_numpy()
        self.rows += len(index)
        return Update(
            pd.Series(health, index, name="health", copy=False),
            pd.Series(health > 1, index, name="alarm", copy=False),
            self.monitor.variables,
            ended,
            self.watcher.open,
            self.watcher.families.copy(),
        )

    def feed(self, record: Record) -> tuple[Floats, list[Upset]]:
        """The health of each of the record's own rows, and the upsets that ended."""
        values, times = self.monitor.aligned(record).values, record.index.get_level_values(-1)
        skipped = breaks(record.bounds, self.monitor.baseline.equations.depth)
        if isinstance(record.index, pd.DatetimeIndex):
            skipped[0] = self._skipped(record.index[:1])[0]
            self._recent = record.index[-1:].as_unit("ns").asi8
        numbers, health, ended = self.rows + input_numbers(record), np.empty(len(values)), []
        starts = range(0, len(values), _ROWS_A_STEP)
        with stage("Watching", len(starts)) as advance:
            for rows in (slice(it, it + _ROWS_A_STEP) for it in starts):
                parts = values[rows], skipped[rows], numbers[rows], times[rows]
                health[rows], more = self.watcher.feed(*parts)
                ended += more
                advance()
        return health, ended

    def _numbers(self, rows: Data) -> Floats | None:
        """A frame that already holds the variables as numbers needs none of the reader's work."""
        if not isinstance(rows, pd.DataFrame) or rows.index.nlevels > 1:
            return None
        if not rows.columns.equals(self._columns) and rows.columns.is_unique:
            self._columns = rows.columns
            self._places = rows.columns.get_indexer(self.monitor.variables)
        if (self._places < 0).any() or not rows.columns.is_unique:
            return None
        try:
            readings = rows.to_numpy().take(self._places, axis=1).astype(float)
        except (TypeError, ValueError):
            return None
        readings[np.isinf(readings)] = np.nan
        return np.asarray(readings)

    def _skipped(self, times: pd.DatetimeIndex) -> Ints:
        """(row,): how many rows the clock says are missing before it."""
        if not (self.monitor.interval and len(times)) or times.hasnans:
            return np.zeros(len(times), dtype=np.int64)
        scale = {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[times.unit]
        ticks = np.concatenate([self._recent, times.asi8 * scale])
        steps = np.diff(ticks) / 1e9
        if (steps <= 0).any():
            row = int(np.argmax(steps <= 0)) + 1 - len(self._recent)
            raise DataError(
                f"The row at {times[row]} is no later than the one before. Give a stream each row "
                "once and in order, or start a new one."
            )
        if len(steps) >= _STEADY_STEPS:
            shortest, usual = np.sort(steps)[[0, len(steps) // 2]]
            self.monitor.check_interval(usual if usual < 0.75 * self.monitor.interval else None)
            self.monitor.check_interval(
                shortest if shortest > 1.5 * self.monitor.interval else None
            )
        self._recent = ticks[-_STEADY_STEPS:]
        missing = np.rint(steps / self.monitor.interval).astype(np.int64) - 1
        return np.append(0, missing)[-len(times) :].clip(0, self._longest_skip)


def watch(monitor: Monitor, data: Data, rate: float | None) -> Watch:
    record, stream = record_with(data, monitor.variables, rate), Stream(monitor)
    health, ended = stream.feed(record)
    return Watch(
        method="watch",
        settings={"false_alarms": monitor.settings["false_alarms"]},
        **watch_fields(monitor, record, health, stream.watcher.so_far(ended)),
    )


def _times(frame: pd.DataFrame) -> pd.DatetimeIndex | None:
    """From the index, or else from a first column of dates."""
    if isinstance(frame.index, pd.DatetimeIndex):
        return frame.index
    first = frame.iloc[:, 0]
    if first.dtype.kind in "biuf":
        return None
    times = pd.DatetimeIndex(pd.to_datetime(first.array, format="ISO8601", errors="coerce"))
    return None if times.hasnans else times
