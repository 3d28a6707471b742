"""Tables with one row a time, and one column a variable."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.options import Options, listed
from rootward.io.tables.columns import Numbers
from rootward.io.tables.numbers import OFF
from rootward.io.tables.roles import Roles, are_years, is_counter
from rootward.io.tables.times import Table, date_parts, fits_part, names_rows, runs_one_way
from rootward.io.timing.clock import Clock
from rootward.io.timing.grid import unevenness
from rootward.io.timing.stamps import is_stamp
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.errors import DataError
from rootward.text.phrases import quoted

TEXT, COUNTER = "text or dates", "row numbers or clocks"
_FIELDS = (
    "year",
    "quarter",
    "month",
    "day",
    "day_of_year",
    "day_of_week",
    "hour",
    "minute",
    "second",
)


@dataclass(frozen=True, kw_only=True)
class Wide:
    columns: dict[Name, Floats]
    left_out: dict[Name, str]
    """The other columns that were picked, and what each is instead."""
    counter: Clock | None
    """The clock of its row numbers, if it has them."""


def variables(
    table: Table, roles: Roles, clock: Clock | None, numbers: Numbers, options: Options
) -> Wide:
    names = list(table)
    picked = {names[position] for position in options.picked(names)}
    columns, left_out, counter = {}, {}, None
    for name in names:
        if name in (*roles.time, *roles.trial) or not (name in picked or names_rows(name)):
            continue
        asked = name in listed(options.columns)
        values = None if name in roles.stamps else numbers.read(name, table[name], labels=not asked)
        if values is None:
            left_out[name] = TEXT
        elif not asked and _is_date_part(name, values, clock):
            left_out[name] = "parts of the date"
        elif not asked and is_counter(name, values):
            left_out[name] = COUNTER
            if counter is None and names_rows(name) and counts_rows(values):
                counter = Clock(ticks=values, name=None if "Unnamed" in str(name) else str(name))
        elif name in picked:
            columns[name] = values
    for name in _event_columns(columns, numbers):
        del columns[name]
        left_out[name] = TEXT
    if (
        not clock
        and options.time is None
        and TEXT in left_out.values()
        and (are_years(names) or sum(map(is_stamp, names)) > 4)
    ):
        raise DataError(
            f"Its columns are named for times, such as {names[-1]!r}. Transpose it, so that each "
            "row is a time and each column a variable. If they are variables, pass time=False."
        )
    if not columns:
        raise DataError(
            f"No column holds readings: {quoted(left_out or table)} are text, times or "
            "row numbers. Give each variable a column of numbers, or name the tag column of a "
            "long table with tag=."
        )
    return Wide(
        columns=columns, left_out=left_out, counter=None if options.time is False else counter
    )


def _event_columns(columns: dict[Name, Floats], numbers: Numbers) -> list[Name]:
    """Two words that come only on rows of their own name events, unless one of them means off."""
    readings = [column for name, column in columns.items() if name not in numbers.switches]
    return [
        name
        for name, words in numbers.switches.items()
        if readings
        and name in columns
        and not any(re.fullmatch(OFF, word) for word in words)
        and all((np.isnan(column) | np.isnan(columns[name])).all() for column in readings)
    ]


def _is_date_part(name: Name, values: Floats, clock: Clock | None) -> bool:
    """Whether whole numbers are named for a part of a date, or repeat one of the stamps."""
    if (values[:20] > np.floor(values[:20])).any():
        return False
    if clock is None or not isinstance(clock.origin, pd.Timestamp):
        return any(fits_part(part, values) for part in date_parts([name])) and runs_one_way(values)
    some = np.arange(0, len(values), len(values) // 500 + 1)
    some = some[np.isfinite(values[some] + clock.ticks[some])]
    own, stamps = values[some], clock.labels(clock.ticks[some])
    if not len(own) or (own % 1 > 0).any():
        return False
    # By name, as they may be in another zone than the stamps. But "ms" may be a response time.
    named = (part for part in date_parts([name]) if part != "milli" or np.ptp(own) == 0)
    if any(fits_part(part, own) for part in named) or (own == stamps.year).all():
        return True
    offsets = (np.unique(own - getattr(stamps, field)) for field in _FIELDS)
    return len(set(own)) > 2 and any(list(each) in ([0], [1]) for each in offsets)


def counts_rows(numbers: Floats) -> bool:
    """Whether numbers step evenly enough that a hole in them means missing rows."""
    steps = np.diff(numbers[~np.isnan(numbers)])
    step = np.median(steps) if len(steps) else 0
    thinned = len(steps) and (steps >= 1).all() and np.mean(steps == 1) >= 0.2
    even = step and np.isclose(steps, step, atol=0).mean() >= 0.6
    return bool((even or thinned) and np.isnan(numbers).mean() < 0.1)


def event_rows(columns: list[Floats], ticks: Floats) -> Bools | None:
    """The rows with no reading, if they fall between the times of the others."""
    blank = np.ones(len(ticks), dtype=bool)
    for column in columns:
        blank &= np.isnan(column)
        if not blank.any():
            return None

    return blank if unevenness(ticks[~blank]) < unevenness(ticks) else None
