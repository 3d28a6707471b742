"""Which columns of a table may be its times, by their names and by how their numbers run."""

import re
from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.timing.clock import UNIT_WORDS, UNIX_SECONDS, compact_dates
from rootward.io.timing.stamps import FINER, holds_times_of_day
from rootward.runtime.arrays import Floats

Table = Mapping[Name, pd.Series]

NUMBERED = r"( ?(id|no|nr|num|number|index|name))?"
ROW_NAME = re.compile(
    rf"(unnamed \d+( level \d+)*|level \d|index|idx|id|no|nr|row|record|sample|step|scan|frame|#)"
    rf"{NUMBERED}"
)
_FRACTION = "(dec(imal)?|frac(tion(al)?)?)"
TIME = re.compile(
    r"((elapsed|relative|local|utc|unix|sample|excel) ?)?"
    r"(t(ime)? ?stamps?|x value|date ?time|times?|time period|date|elapsed|epoch|ts|t"
    r"|zeit|datum|temps|tiempo|fecha"
    rf"|{_FRACTION} ?(year|yr|date)|(year|yr) ?{_FRACTION})"
    rf"( (utc|local|unix))?( (in )?({UNIT_WORDS}))?|seconds?|secs?|ms|minutes|hours|days|years?"
)
PERHAPS_TIME = re.compile(
    r".*(time|stamp|clock|elapsed|epoch|\bsec|\bdat[eu]|yyyy).*|.* at|decimal"
)
_DATE_PARTS = {
    "year": "year|yr|yyyy|fyear|jahr|année|año|anno|ano",
    "quarter": "quarter|qtr|quartal",
    "month": "month|mon|mo|monat|mois|mes|mese",
    "day": "day|dy|doy|day of (year|month)|jday",
    "hour": "hour|hr|hh|hhmm|hour ending|stunde|heure|hora",
    "minute": "minute",
    "second": "second",
    "milli": r"milli(tm|s|secs?|seconds?)|ms|msec",
}
_RANGES = {
    "year": (1800, 2200), "month": (1, 12), "day": (1, 31),
    "hour": (0, 24), "minute": (0, 59), "second": (0, 60),
}  # fmt: skip


def words(name: object) -> str:
    """A column's name in lower case, with single spaces for its punctuation and camel case."""
    spaced = re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def names_rows(name: Name) -> bool:
    return ROW_NAME.fullmatch(words(name)) is not None


def date_parts(names: Iterable[Name]) -> dict[str, Name]:
    """The columns that are named for a part of a date, the largest part first."""
    spelt = {words(name): name for name in names}
    return {
        part: name
        for part, form in _DATE_PARTS.items()
        for word, name in spelt.items()
        if re.fullmatch(form, word)
    }


def named_like(names: Iterable[Name], pattern: re.Pattern[str]) -> list[Name]:
    return [name for name in names if pattern.fullmatch(words(name))]


def time_columns(table: Table, stamps: list[Name], filled: list[Name]) -> list[Name]:
    """From the columns of `stamps`, and the `filled` ones whose names suggest a role."""
    numeric = _numeric_time(table, filled)
    # Beside a time in seconds, a column of dates may only say when the recording was made.
    moving = any(table[name].iloc[:50].nunique() > 1 for name in stamps)
    time = stamps if moving or not numeric else numeric
    finer = [name for part, name in _parts_in(table, filled).items() if part in FINER]
    if finer and time and not set(finer) & set(time) and _orders_ties(table, time, finer):
        time = [*time, *finer]
    elif stamps and not moving and all(table[name].nunique() == 1 for name in stamps):
        time = numeric
    if len(time) == 1 and time[0] in stamps and holds_times_of_day(table[time[0]]):
        time = [*time, *_day_columns(table, filled)]
    return time


def _numeric_time(table: Table, names: list[Name]) -> list[Name]:
    parts = _parts_in(table, names)
    if {"year", "month", "day"} <= set(parts) or {"hour", "minute", "second"} == set(parts):
        return list(parts.values())
    leading, others = list(table)[:3], [name for name in names if name not in parts.values()]
    times = [name for name in others if is_time(name, table[name], leads=name in leading)]
    if not times and "year" in parts:
        years = pd.to_numeric(table[parts["year"]], errors="coerce")
        if years.between(1000, 2999).mean() > 0.9:
            return list(parts.values())
    if not times and (days := _day_columns(table, names)):
        finest = table[parts.get("hour", days[-1])]
        if ("month" in parts or "hour" in parts) and runs_one_way(_head(finest, 20_000)):
            return [*days, *(name for part, name in parts.items() if part in FINER)]
    times = times or [name for name in parts.values() if is_time(name, table[name])]
    return (named_like(times, TIME) or times)[:1]


def _day_columns(table: Table, names: list[Name]) -> list[Name]:
    """The column that numbers the days, after their year and month. One of 0 and 1 is a flag."""
    day, parts = date_parts(names).get("day"), _parts_in(table, names)
    if day is None or table[day].dtype.kind not in "iuf":
        return []
    days = table[day].dropna()
    if not days.max() > 1 or (days % 1).any():
        return []
    larger = ("year", "month") if days.max() <= 31 else ("year",)
    return [*(parts[part] for part in larger if part in parts), day]


def runs_one_way(numbers: Floats) -> bool:
    """Whether numbers move as the parts of a date do: onward, but for each fresh start."""
    moves = np.sign(np.diff(numbers[np.isfinite(numbers)]))
    return bool(moves.any() and 3 * abs(moves.sum()) >= np.count_nonzero(moves))


def fits_part(part: str, numbers: Floats) -> bool:
    """Whether numbers could be that part of a date: "HR" may be a heart rate."""
    numbers = numbers[np.isfinite(numbers)]
    if part == "hour" and (numbers > 1000).any():  # 1430
        return bool((numbers <= 2400).all() and (numbers % 100 < 60).all())
    most = {"day": 366, "quarter": 4, "milli": 999}.get(part) or _RANGES[part][1]
    return bool(((numbers >= 0) & (numbers <= most)).all())


def _parts_in(table: Table, names: list[Name]) -> dict[str, Name]:
    return {
        part: name
        for part, name in date_parts(names).items()
        if fits_part(part, _head(table[name], 20_000))
    }


def _head(column: pd.Series, rows: int) -> Floats:
    head = pd.to_numeric(column.iloc[:rows], errors="coerce")
    numbers: Floats = head.to_numpy(float, na_value=np.nan)
    return numbers


def _orders_ties(table: Table, time: list[Name], finer: list[Name]) -> bool:
    """Whether rows share their stamps, and these columns run one way among those that do."""
    tied = pd.DataFrame({name: table[name].iloc[:2000] for name in time}).duplicated().to_numpy()
    moments = sum(_head(table[name], 2000) / 1000**place for place, name in enumerate(finer))
    steps = np.diff(moments, prepend=np.nan)[tied]
    return bool(len(steps)) and min(np.mean(steps < 0), np.mean(steps > 0)) < 0.1


def date_by_values(table: Table) -> dict[str, Name]:
    """Early columns that run like a year, a month, a day and so on, whatever their names."""
    names = list(table)[:10]
    for start in range(4):
        parts: dict[str, Name] = {}
        stamps = np.zeros(1)
        for (part, (low, high)), name in zip(_RANGES.items(), names[start:], strict=False):
            head = table[name].iloc[:2000]
            if head.dtype.kind not in "iuf" or not head.isin(range(low, high + 1)).all():
                break
            finer = 100 * stamps + head.to_numpy(float)
            # A reading in the same range would put the rows out of order, or add nothing.
            if (np.diff(finer) < 0).any() or (
                len(parts) > 2 and np.diff(stamps).all() and head.any()
            ):
                break
            parts[part], stamps = name, finer
        if len(parts) > 2 and np.diff(stamps).any():
            return parts
    return {}


def is_time(name: Name, column: pd.Series, *, leads: bool = False) -> bool:
    """A column's name is not enough: "T" may be a temperature, and "hours" the day's sunshine."""
    plain = TIME.fullmatch(words(name))
    perhaps = plain or PERHAPS_TIME.fullmatch(words(name))
    dated = (perhaps or names_rows(name)) and column.dtype.kind in "iuf"
    if dated and compact_dates(_head(column, 2000)) is not None:
        return True
    if not perhaps:
        return False
    doubtful = not plain or len(words(name).split()[0]) <= 2
    if column.dtype.kind not in "iuf" and not doubtful:
        return True
    numbers = _head(column, 20_000)
    numbers = numbers[np.isfinite(numbers)]
    steps = np.diff(numbers)
    moving = steps[steps != 0]
    # Packets' stamps rise in bursts. So does a machine's cycle time, but it does not lead the row.
    if (
        len(moving) > 20
        and (leads or "stamp" in words(name))
        and not plain
        and np.corrcoef(numbers, range(len(numbers)))[0, 1] > 0.9999
    ):
        return True
    one_way = len(moving) > 0 and max(np.mean(moving > 0), np.mean(moving < 0)) > 0.8
    if one_way and numbers.min() > UNIX_SECONDS[0]:
        return True
    if not len(moving) or not (plain or (steps > 0).all()):
        return False
    if doubtful:
        tolerance = 1e-3 if plain and str(name).startswith("T") else 0.3
        return bool(np.isclose(moving, np.median(moving), tolerance, 0).mean() > 0.8)
    gaps = np.diff(np.sort(numbers))
    shuffled = gaps.all() and np.isclose(gaps, np.median(gaps)).mean() > 0.9
    return bool(shuffled or one_way)
