"""A span of rows or times, as a user gives it, turned into rows of a Record."""

import datetime as dt
import re
from numbers import Integral, Real
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.runtime.arrays import Bools
from rootward.runtime.errors import DataError

Span = tuple[Any, Any]
"""(start, stop), the stop excluded: row numbers or times. None leaves an end open."""


def rows_of(record: Record, span: Span, option: str) -> slice:
    """The record's rows in `span`, which the user gave for `option`.

    Whole numbers count the input's rows from 0. Anything else is a time.
    """
    if not isinstance(span, tuple | list | np.ndarray) or len(span) != 2:
        raise DataError(f"{option} is {span!r}. Give (start, stop), as row numbers or times.")
    start, stop = (_unquoted(end) for end in span)
    if all(end is None or isinstance(end, Integral) for end in (start, stop)):
        return _by_number(record, start, stop, option)
    times = record.index.get_level_values(-1)
    inside: Bools = np.ones(len(times), dtype=bool)
    if start is not None:
        inside &= times >= _as_time(start, times, option)
    if stop is not None:
        inside &= times < _as_time(stop, times, option)
    rows = np.flatnonzero(inside)
    if not len(rows):
        raise DataError(
            f"{option} runs from {start} to {stop}, which holds no rows. "
            f"The data runs from {times.min()} to {times.max()}."
        )
    if record.index.nlevels > 1 and rows[-1] - rows[0] >= len(rows):
        raise DataError(f"{option} gives times that several trials have. Give row numbers.")
    return slice(int(rows[0]), int(rows[-1]) + 1)


def _unquoted(end: Any) -> Any:
    """Numbers arrive from the command line as text."""
    if isinstance(end, str) and re.fullmatch(r"-?\d+(\.\d*)?", end):
        return float(end) if "." in end else int(end)
    return end


def _by_number(record: Record, start: int | None, stop: int | None, option: str) -> slice:
    count = len(record.values if record.input_rows is None else record.input_rows)
    first, last = int(start or 0), count if stop is None else int(stop)
    if not 0 <= first < min(last, count):
        raise DataError(
            f"{option} runs from row {first} to row {last}, and the data has {count:,} rows. "
            "Count from 0, and give a stop after the start."
        )
    if record.input_rows is None:
        return slice(first, min(last, count))
    rows = record.input_rows[first:last]
    rows = rows[rows >= 0]
    if not len(rows):
        raise DataError(f"{option} holds only rows that have no time. Widen it.")
    return slice(int(rows.min()), int(rows.max()) + 1)


def _as_time(end: Any, times: pd.Index, option: str) -> Any:
    if isinstance(times, pd.DatetimeIndex):
        form = "row numbers, or times in the form '2024-01-31 08:00'"
        moment = None if isinstance(end, Real) else _on_calendar(end, times)
    elif isinstance(times, pd.TimedeltaIndex):
        form = "row numbers, or times such as '90s' or '08:00:00'"
        text = re.sub(r"^\d+:\d\d$", r"\g<0>:00", f"{end}s" if isinstance(end, Real) else str(end))
        moment = pd.to_timedelta(text, errors="coerce")
    else:
        form = "row numbers, as the data has no dates"
        numeric = isinstance(end, Real) and times.dtype.kind in "iuf"
        moment = end if numeric else None
    if pd.isna(moment):
        raise DataError(f"{option} has {end!r} for one end. Give both ends as {form}.")
    return moment


def _on_calendar(end: Any, times: pd.DatetimeIndex) -> Any:
    if isinstance(end, str | dt.time) and re.fullmatch(r"\d\d?:\d\d(:[\d.]+)?", str(end)):
        day = times.min().date()
        if day != times.max().date():
            return None
        end = f"{day} {end}"
    # Only ISO dates: 01/02/2024 would be a guess.
    moment = pd.to_datetime(end, format="ISO8601", errors="coerce")
    if pd.isna(moment):
        return None
    if moment.tz is None:
        return moment.tz_localize(times.tz, ambiguous=True, nonexistent="shift_forward")
    return moment if times.tz else moment.tz_localize(None)
