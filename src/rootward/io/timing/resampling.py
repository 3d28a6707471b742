"""Averages over a coarser grid."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.io.timing.clock import since_midnight
from rootward.runtime.errors import DataError, check_count
from rootward.text.phrases import counted, duration

Period = int | str | dt.timedelta


def resampled(record: Record, period: Period) -> Record:
    """The mean of each variable's readings over each period, within each stretch."""
    rows = _rows_in(period, record.interval)
    sizes = np.diff(record.bounds)
    times = record.index.get_level_values(-1)
    # Periods of clock time start on the round minute or hour, as people expect.
    lead = np.zeros(len(sizes))
    by_clock = isinstance(times, pd.DatetimeIndex) and not str(period).isdigit()
    if by_clock and record.interval:
        starts = times[record.bounds[:-1]]
        lead = np.asarray(since_midnight(starts).total_seconds()) / record.interval % rows
    place = np.arange(len(times)) - np.repeat(record.bounds[:-1] - lead, sizes)
    block = np.floor(place / rows + 1e-9)
    opens = np.r_[True, np.diff(block) != 0]
    opens[record.bounds[:-1]] = True
    first, new_row = np.flatnonzero(opens), np.cumsum(opens) - 1

    index = record.index[first]
    if by_clock and record.interval:
        late = pd.to_timedelta((place - block * rows)[first] * record.interval, "s").round("us")
        levels = [*map(index.get_level_values, range(index.nlevels - 1)), times[first] - late]
        index = pd.MultiIndex.from_arrays(levels) if index.nlevels > 1 else levels[0]
    moved = None
    if record.input_index is not None:
        old = np.arange(len(times)) if record.input_rows is None else record.input_rows
        moved = np.where(old < 0, -1, new_row[old])
    interval = record.interval and record.interval * rows
    length = duration(interval) if interval else counted(int(rows), "row")
    return replace(
        record,
        values=pd.DataFrame(record.values, copy=False).groupby(new_row).mean().to_numpy(copy=True),
        index=index.set_names(record.index.names),
        bounds=np.r_[new_row[record.bounds[:-1]], len(first)],
        interval=interval,
        input_rows=moved,
        notes=(*record.notes, f"Averaged {len(times):,} rows to {len(first):,}, each of {length}."),
    )


def _rows_in(period: Period, interval: float | None) -> float:
    if not isinstance(period, str | dt.timedelta | np.timedelta64):
        return check_count("resample", period)
    if str(period).isdigit():
        return check_count("resample", int(str(period)))
    try:
        seconds = pd.Timedelta(period).value / 1e9
    except ValueError as error:
        raise DataError(
            f"resample is {period!r}. Use a duration such as '30s' or '5min', or a number of rows."
        ) from error
    if interval is None:
        raise DataError(
            f"resample is {period!r}, but the data has no times. "
            "Give rate=, or give resample as a number of rows."
        )
    if seconds < interval * (1 - 1e-6):
        raise DataError(
            f"resample is {period!r}, but rows are {duration(interval)} apart. "
            "Use a longer period: finer rows would have to be invented."
        )
    rows: float = seconds / interval
    return round(rows) if abs(rows - round(rows)) < 1e-6 else rows
