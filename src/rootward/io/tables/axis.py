"""The axis along which a table's rows lie: their times, or failing that their numbers."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.options import Options
from rootward.io.tables.columns import Numbers, joined_labels, respelt
from rootward.io.tables.roles import Roles
from rootward.io.tables.times import Table, words
from rootward.io.timing.calendars import on_calendar, sessions
from rootward.io.timing.clock import Clock, clock_of_numbers, follow_daylight_saving, since_midnight
from rootward.io.timing.packets import steadied
from rootward.io.timing.stamps import (
    FINER,
    by_unit,
    day_numbers,
    holds_times_of_day,
    of_parts,
    on_days,
    parse_stamps,
    refined,
)
from rootward.runtime.arrays import Ints
from rootward.runtime.errors import DataError


@dataclass(frozen=True, kw_only=True)
class Axis:
    """The usable rows of a table in the order of logging, each with its time and trial."""

    rows: Ints
    clock: Clock
    trials: Ints
    """A number for each trial, or for each part of one between its closed nights or weekends."""
    trial_labels: pd.Index


def read_clocks(
    table: Table, roles: Roles, units: Mapping[Name, str], options: Options, notes: list[str]
) -> dict[Name, Clock]:
    """The clock of each time column, with a date and a time of day joined into one."""
    if not roles.time:
        return {}
    parts = {part: table[name] for part, name in roles.parts.items() if name not in roles.stamps}
    daily = _time_of_day(table, roles, parts)
    if "year" in parts and (stamps := of_parts(parts)) is not None:
        if daily is not None:
            return {roles.time[0]: _of_stamps(stamps + daily, "time")}
        clocks = {roles.time[0]: _of_stamps(stamps, roles.time[0] if len(parts) == 1 else "time")}
    elif daily is not None:
        labels = _labels(table, roles)
        times = (
            on_days(daily, day_numbers(parts, labels)) if "day" in parts else by_unit(daily, labels)
        )
        return {roles.time[0]: _of_stamps(times, "time")}
    else:
        clocks = _written_clocks(table, roles, units, options, notes)
    name, clock = next(iter(clocks.items()))
    if set(parts) & set(FINER) and isinstance(clock.origin, pd.Timestamp):
        stamps = clock.labels(np.nan_to_num(clock.ticks)).where(~np.isnan(clock.ticks))
        return {name: _of_stamps(refined(stamps, parts), "time")}
    return clocks


def _labels(table: Table, roles: Roles) -> Iterator[pd.Series]:
    """The columns that may say which unit a row is from. A day's name does not."""
    for name, column in table.items():
        if name not in roles.time and column.dtype.kind != "f" and not words(name).endswith("day"):
            yield column


def _time_of_day(
    table: Table, roles: Roles, parts: Mapping[str, pd.Series]
) -> pd.TimedeltaIndex | None:
    """The time since midnight, where the time columns are parts of a date and nothing more."""
    written = [name for name in roles.time if name not in [roles.parts[it] for it in parts]]
    if not written and {"day", "hour"} & set(parts) and len(parts) > 1:
        midnight = pd.DatetimeIndex(np.zeros(len(table[roles.time[0]]), "M8[us]"))
        return refined(midnight, parts) - midnight
    if len(written) == 1 and "day" in parts and holds_times_of_day(table[written[0]]):
        return parse_stamps(table[written[0]], None, [])
    return None


def _written_clocks(
    table: Table, roles: Roles, units: Mapping[Name, str], options: Options, notes: list[str]
) -> dict[Name, Clock]:
    first = roles.time[0]
    if first not in roles.stamps:
        reader = Numbers(table, options.decimal)
        numbers = reader.read(first, table[first])
        if numbers is None:
            example = table[first].dropna().iloc[0]
            raise DataError(
                f"The time column {first!r} holds {example!r}, which is not a time. Export times "
                "in the form 2024-01-31 08:00:00, or pass time=False to take the rows as they come."
            )
        unit = units.get(first) or reader.units.get(first, "")
        return {first: clock_of_numbers(numbers, str(first), f"{words(first)} {unit}", notes)}

    read = {
        name: parse_stamps(table[name].rename(name), options.dayfirst, notes)
        for name in roles.time
        if name in roles.stamps
    }
    dated = {name: each for name, each in read.items() if isinstance(each, pd.DatetimeIndex)}
    daily = [each for name, each in read.items() if name not in dated]
    if not daily and len(dated) > 1:
        # The column that tells most rows apart is the record's own time.
        dated = dict(sorted(dated.items(), key=lambda item: -item[1][:5000].nunique()))
    if not dated:
        return {first: _of_stamps(by_unit(daily[0], _labels(table, roles)), first)}
    name, dates = next(iter(dated.items()))
    if daily and (since_midnight(dates.dropna()) == pd.Timedelta(0)).all():
        # Reports often give the date only on the first row of each day.
        return {name: _of_stamps(pd.DatetimeIndex(pd.Series(dates).ffill()) + daily[0], "time")}
    unit = max((each.unit for each in dated.values()), key=["s", "ms", "us", "ns"].index)
    return {name: _of_stamps(each.as_unit(unit), name) for name, each in dated.items()}


def _of_stamps(stamps: pd.Index, name: Name) -> Clock:
    if stamps.isna().all():
        raise DataError(f"The time column {name!r} holds no times. Name another with time=.")
    return Clock.of_stamps(stamps, str(name))


def find_axis(
    clock: Clock, labels: list[pd.Series], tags: Ints | None, rate: float | None, notes: list[str]
) -> Axis:
    """Leave out rows with no time, turn newest-first rows round, and number the trials."""
    rows = np.flatnonzero(~np.isnan(clock.ticks))
    if not len(rows):
        raise DataError(f"The time column {clock.name!r} is empty. Pass time=False to ignore it.")
    steps = np.diff(clock.ticks[rows])
    if (steps < 0).sum() > 3 * (steps > 0).sum():
        rows = rows[::-1]
        notes.append("The newest row came first. Reversed the order.")
    clock = clock.take(rows)
    _refuse_twelve_hours(clock)

    if labels:
        filled = joined_labels([respelt(column.ffill().iloc[rows]) for column in labels], "/")
        trials, trial_labels = pd.factorize(filled, use_na_sentinel=False)
        trial_labels = pd.Index(trial_labels.tolist())
    else:
        trials, trial_labels = np.zeros(len(rows), dtype=np.int64), pd.RangeIndex(1)
    axis = Axis(rows=rows, clock=clock, trials=trials, trial_labels=trial_labels)
    if tags is None:
        axis = _split_at_restarts(axis, notes)
        clock = steadied(clock, axis.trials, rate, notes)
    groups = axis.trials if tags is None else axis.trials * (tags.max() + 1) + tags[rows]
    clock = on_calendar(follow_daylight_saving(clock, groups, notes), notes)
    if (session := sessions(clock, notes)) is None:
        return replace(axis, clock=clock)
    count = session.max() + 1
    parts, trials = np.unique(axis.trials * count + session, return_inverse=True)
    return replace(axis, clock=clock, trials=trials, trial_labels=axis.trial_labels[parts // count])


def _refuse_twelve_hours(clock: Clock) -> None:
    """Sorting a 12-hour clock that has lost its AM and PM would shuffle the day."""
    back = np.flatnonzero(np.diff(clock.ticks) < 0)
    if not len(back) or not isinstance(clock.origin, pd.Timestamp):
        return
    hours = clock.labels(clock.ticks).hour
    if hours.min() == 1 and hours.max() == 12 and (hours[back] - hours[back + 1] == 11).all():
        raise DataError(
            f"{clock.name!r} goes from 12 o'clock back to 1 with no AM or PM. Export it on a "
            "24-hour clock, or pass time=False and rate= to take the rows as they come."
        )


def _split_at_restarts(axis: Axis, notes: list[str]) -> Axis:
    """Time that keeps going back to its start marks trials that have no label of their own."""
    ticks = axis.clock.ticks
    same = np.diff(axis.trials) == 0
    back = np.flatnonzero(same & (np.diff(ticks) < 0)) + 1
    if not len(back) or len(back) > len(ticks) / 4 or (ticks[back] != ticks[0]).any():
        return axis
    if axis.clock.origin is not None and len(back) == 1 and back[0] < 0.1 * len(ticks):
        return axis
    opens = np.r_[False, ~same]
    opens[back] = True
    trials = np.cumsum(opens)
    count = int(trials[-1]) + 1
    notes.append(f"{axis.clock.name or 'index'!r} starts again, so it marks {count:,} trials.")
    return replace(axis, trials=trials, trial_labels=pd.RangeIndex(count))
