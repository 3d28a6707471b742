"""A column of times as plain numbers that only move forward with real time, and back again."""

import re
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rootward.runtime.arrays import Bools, Floats, Ints

# One zone for each rule of daylight saving in wide use. Only the local hour of the change matters.
_ZONES = (
    "Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "Australia/Sydney",
    "Pacific/Auckland", "America/Santiago", "America/Sao_Paulo", "America/Mexico_City",
    "Asia/Jerusalem", "Africa/Cairo",
)  # fmt: skip
DAY = 86_400.0
YEAR = 365.25 * DAY
_SECONDS = {
    "ns": 1e-9, "us|µs|μs": 1e-6, "ms|msec|millis|milliseconds?": 1e-3, "s|secs?|seconds?": 1.0,
    "mins?|minutes?": 60.0, "h|hrs?|hours?": 3600.0, "d|days?": DAY, "years?": YEAR,
}  # fmt: skip
UNIT_WORDS = "|".join(_SECONDS)
_SERIAL_DAYS = (25_569, 73_051)
"""1970 to 2100, as a spreadsheet counts days."""
_COMPACT_DATES = {"%Y%m": 6, "%Y%m%d": 8, "%Y%m%d%H": 10, "%Y%m%d%H%M": 12, "%Y%m%d%H%M%S": 14}
UNIX_SECONDS = (3e8, 4.2e9)


@dataclass(frozen=True, kw_only=True)
class Clock:
    ticks: Floats
    """The time of each row, in the column's own unit. NaN where it has none."""
    name: str | None = None
    tick_seconds: float | None = None
    """The length of a tick, where it is known."""
    origin: pd.Timestamp | pd.Timedelta | None = None
    """Tick 0, where the column holds stamps."""
    wall: bool = False
    """The stamps had no zone. The origin has one, to follow their daylight saving."""
    calendar: pd.DatetimeIndex | None = None
    """The date of each whole tick, where ticks count months or business days."""

    @classmethod
    def of_stamps(cls, stamps: pd.Index, name: str | None) -> Self:
        origin = stamps.min()
        if isinstance(origin, pd.Timestamp):
            origin -= since_midnight(origin)
        tick = pd.Timedelta(np.timedelta64(1, stamps.unit))
        ticks = np.asarray((stamps - origin) / tick, dtype=float)
        return cls(ticks=ticks, name=name, tick_seconds=tick.value / 1e9, origin=origin)

    def take(self, rows: Ints) -> Self:
        return replace(self, ticks=self.ticks[rows])

    def labels(self, ticks: Floats) -> pd.Index:
        """Ticks as the user would write them."""
        if self.calendar is not None:
            return self.calendar[np.floor(ticks + 1e-9).astype(int)].rename(self.name)
        if self.origin is None:
            whole = np.rint(ticks)
            counts = self.tick_seconds is None and (whole == ticks).all()
            return pd.Index(whole.astype(np.int64) if counts else ticks, name=self.name)
        elapsed = np.rint(ticks).astype(np.int64).view(f"m8[{self.origin.unit}]")
        stamps = (self.origin + pd.TimedeltaIndex(elapsed)).rename(self.name)
        return stamps.tz_localize(None) if self.wall else stamps


def since_midnight(stamps: pd.Timestamp | pd.DatetimeIndex) -> Any:
    """By the wall clock, as some zones skip midnight itself for daylight saving."""
    wall = stamps.tz_localize(None)
    return wall - wall.normalize()


def clock_of_numbers(numbers: Floats, name: str, wording: str, notes: list[str]) -> Clock:
    """A time column that holds numbers: elapsed time, Unix time, or dates as numbers.

    `wording` is the words of its name and its unit. The last of them that is a unit of time counts.
    """
    numbers = np.where(np.isfinite(numbers), numbers, np.nan)
    known = np.unique(numbers[~np.isnan(numbers)])
    if len(known) < 2:
        return Clock(ticks=numbers, name=name)
    words = re.findall(r"[^\W\d_]+", wording.lower())
    stated = [size for word in words for form, size in _SECONDS.items() if re.fullmatch(form, word)]
    tick_seconds = stated[-1] if stated else None

    def within(low: float, high: float) -> bool:
        return bool(low <= known[0] and known[-1] <= high)

    if (dates := compact_dates(numbers)) is not None:
        return Clock.of_stamps(dates, name)
    for size in (1.0, 1e-3, 1e-6, 1e-9):
        if tick_seconds in (None, size) and within(*np.divide(UNIX_SECONDS, size)):
            notes.append(f"Read {name!r} as Unix time, in UTC.")
            stamps = pd.to_datetime(np.rint(numbers * (size * 1e6)), unit="us", utc=True)
            return Clock.of_stamps(stamps, name)
    if tick_seconds is None and within(*_SERIAL_DAYS) and _steps_like_days(known, name):
        notes.append(f"Read {name!r} as a spreadsheet's day numbers.")
        # Day numbers are often cut to five decimals, which is just under a second.
        grain = 1000 if np.median(np.diff(known)) * 86_400 > 4 else 1
        elapsed = np.rint((numbers - _SERIAL_DAYS[0]) * 86_400_000 / grain) * grain
        return Clock.of_stamps(pd.to_datetime(elapsed, unit="ms"), name)
    yearly = re.search("year|yr|decimal|dat[eu]", wording)
    if tick_seconds is None and yearly and within(1800, 2200) and (known % 1 > 0).any():
        tick_seconds = YEAR
    if tick_seconds is None and "stamp" in wording and (known % 1 > 0).any():
        notes.append(f"Read {name!r} as seconds. rate= corrects that.")
        tick_seconds = 1.0
    return Clock(ticks=numbers, name=name, tick_seconds=tick_seconds)


def compact_dates(numbers: Floats) -> pd.DatetimeIndex | None:
    """The dates of numbers like 20240131, if all of them are."""
    known = numbers[~np.isnan(numbers)]
    for form, digits in _COMPACT_DATES.items():
        century = 10 ** (digits - 2)
        if len(known) and 18 * century <= known.min() < known.max() <= 22 * century:
            # Months alone show that they are dates only at the turn of a year.
            if (known % 1).any() or (digits == 6 and np.ptp(known) < 100):
                return None
            text = pd.Index(numbers).astype("Int64").astype("string")
            dates = pd.to_datetime(text, format=form, errors="coerce")
            return dates if (dates.isna() == np.isnan(numbers)).all() else None
    return None


def _steps_like_days(known: Floats, name: str) -> bool:
    """Seconds since midnight have the same range, but step by round decimals."""
    step = float(np.median(np.diff(known)))
    return bool(re.search("(?i)dat[eu]|stamp$", name)) or abs(step * 1e3 - round(step * 1e3)) > 1e-3


def follow_daylight_saving(clock: Clock, groups: Ints, notes: list[str]) -> Clock:
    """Undo the hour that a wall clock skips in spring and repeats in autumn.

    Rows are in the order of logging within each group. A jump counts only if it falls on the very
    date and hour at which some zone changed its clocks.
    """
    if not isinstance(clock.origin, pd.Timestamp) or clock.origin.tz or not clock.tick_seconds:
        return clock
    hour = round(3600 / clock.tick_seconds)
    order = np.argsort(groups, kind="stable")
    ticks, same = clock.ticks[order], np.diff(groups[order]) == 0
    steps = np.where(same, np.diff(ticks), np.nan)
    usual = np.median(steps[steps > 0]) if (steps > 0).any() else np.inf
    back = (steps <= 0) & (steps >= -hour)
    ahead = np.abs(steps - hour - usual) < usual / 2
    if usual > hour or not (back | ahead).any():
        return clock
    probes = clock.labels(np.unique(np.r_[ticks[1:][back], ticks[1:][ahead] - hour]))

    def changes(stamps: pd.Index, zone: str) -> Bools:
        return np.asarray(stamps.tz_localize(zone, ambiguous="NaT", nonexistent="NaT").isna())

    wall = clock.labels(ticks)
    for misses, zone in sorted((-changes(probes, zone).sum(), zone) for zone in _ZONES):
        if not misses:
            break
        twice = np.flatnonzero(changes(wall, zone))
        summer = np.ones(len(ticks), dtype=bool)
        summer[twice] = _first_pass(wall[twice], groups[order][twice])
        aware = wall.tz_localize(zone, ambiguous=summer, nonexistent="NaT")
        skipped = changes(clock.labels(ticks[1:][ahead] - hour), zone).any()
        if not aware.hasnans and (skipped or not summer.all()):
            notes.append("The clock changes for daylight saving. Rows follow the time that passed.")
            return replace(Clock.of_stamps(aware[np.argsort(order)], clock.name), wall=True)
    return clock


def _first_pass(stamps: pd.DatetimeIndex, groups: Ints) -> Bools:
    """Which stamps of a repeated hour belong to its first pass."""
    first = np.ones(len(stamps), dtype=bool)
    for rows in pd.Series(first).groupby([groups, stamps.normalize()]).indices.values():
        turned = np.r_[False, np.diff(stamps.asi8[rows]) < 0]
        if turned.any():
            first[rows] = np.cumsum(turned) == 0
        elif stamps[rows].value_counts().max() == 2:  # hourly rows, or sorted by the wall clock
            first[rows] = ~stamps[rows].duplicated()
    return first
