"""Times that follow the calendar rather than the clock: months, business days, opening hours."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rootward.io.timing.clock import DAY, YEAR, Clock
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.text.phrases import counted

# A time of day or of the week is closed if it comes round this often and never has a row.
_PASSES = 3
_LONGEST_HOLIDAY = 5
_MOST_HOLIDAYS = 0.1
_SHORTEST_NIGHT = 4 * 3600


def on_calendar(clock: Clock, notes: list[str]) -> Clock:
    """A clock that counts months or business days, if its stamps do."""
    if not isinstance(clock.origin, pd.Timestamp) or not clock.tick_seconds:
        return clock
    first = np.diff(np.unique(clock.ticks[:100])) * clock.tick_seconds
    if (first < DAY / 2).any():
        return clock
    ticks, places = np.unique(clock.ticks, return_inverse=True)
    stamps = clock.labels(ticks)
    days = stamps.tz_localize(None).to_numpy().astype("M8[D]")
    steps = np.diff(days).astype(int)
    if len(steps) < 2 or steps.min() == 0 or steps.max() == steps.min() < 365:
        return clock
    if steps.min() > 20 and np.ptp(stamps.day) < 7:
        months = days.astype("M8[M]")
        period = np.gcd.reduce(np.diff(months).astype(int))
        periods = np.arange(months[0], months[-1] + 1, period)
        slots, seconds = np.searchsorted(periods, months), YEAR * period / 12
        dates = periods.astype("M8[D]") + (stamps.day.min() - 1)
        if stamps.is_month_end.all():
            dates = (periods + 1).astype("M8[D]") - 1
    elif (dates := _business_days(days, notes)) is not None:
        slots, seconds = np.searchsorted(dates, days), DAY
    else:
        return clock
    wall = pd.DatetimeIndex(dates).as_unit(stamps.unit)
    labels = pd.Series(wall.tz_localize(stamps.tz, ambiguous=True, nonexistent="shift_forward"))
    labels.iloc[slots] = stamps
    ticks = slots[places].astype(float)
    return replace(clock, ticks=ticks, tick_seconds=seconds, calendar=pd.DatetimeIndex(labels))


def _business_days(days: np.ndarray, notes: list[str]) -> np.ndarray | None:
    """The days on which a daily record is open, if it is closed on some days of every week."""
    span = np.arange(days[0], days[-1] + 1)
    closed = _closed(days.astype(int), 7)
    if not 0 < closed.sum() <= 3:
        return None
    dates: np.ndarray = span[~closed[span.astype(int) % 7]]
    absent = ~np.isin(dates, days)
    run = np.cumsum(~absent)
    holidays = absent & (np.bincount(run, absent)[run] <= _LONGEST_HOLIDAY)
    if holidays.sum() > _MOST_HOLIDAYS * len(days):
        holidays[:] = False
    skipped = f", or for {counted(holidays.sum(), 'holiday')}" if holidays.any() else ""
    notes.append(
        f"The rows are business days, {7 - closed.sum()} a week. "
        f"No gap stands for the closed days{skipped}."
    )
    return dates[~holidays]


def sessions(clock: Clock, notes: list[str]) -> Ints | None:
    """For each row, how many closed nights or weekends came before it. None if there are none."""
    if not isinstance(clock.origin, pd.Timestamp) or not clock.tick_seconds:
        return None
    night = _SHORTEST_NIGHT / clock.tick_seconds
    if clock.calendar is not None or not (np.abs(np.diff(clock.ticks)) > night).any():
        return None
    ticks: Floats = np.unique(clock.ticks)
    steps = np.diff(ticks)
    usual = np.quantile(steps, 0.5, method="lower")
    holes = np.flatnonzero(steps > max(night, 3.5 * usual))
    if not len(holes) or usual * clock.tick_seconds > DAY / 2:
        return None
    hours = clock.labels(ticks).tz_localize(None).to_numpy().astype("M8[h]").astype(int)
    # Rows that are hours apart stand for the hours between them too.
    reach = np.arange(max(round(usual * clock.tick_seconds / 3600), 1))
    covered = (np.unique(hours)[:, None] + reach).ravel()
    nightly, weekly = _closed(covered, 24), _closed(covered, 168)
    closed = np.flatnonzero(weekly | np.tile(nightly, 7))
    if not len(closed):
        return None
    wait = (closed - hours[holes, None]) % 168
    holes = holes[wait.min(axis=1) < hours[holes + 1] - hours[holes]]
    if len(holes) < _PASSES:
        return None
    notes.append(
        "The rows keep to opening hours or business days. Started a new stretch, with no gap, "
        f"after {counted(len(holes), 'closed spell')}."
    )
    return np.searchsorted(ticks[holes], clock.ticks)


def _closed(times: Ints, cycle: int) -> Bools:
    """The phases of a cycle that keep coming round with no row."""
    phases = np.arange(cycle)
    passes = (times.max() - phases) // cycle - (times.min() - 1 - phases) // cycle
    return np.asarray((passes >= _PASSES) & (np.bincount(times % cycle, minlength=cycle) == 0))
