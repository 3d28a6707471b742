"""Which columns of a table are its times, trials, tags and row counters."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from rootward.data.record import Name, unknown_name
from rootward.io.options import Columns, Options, listed
from rootward.io.tables.numbers import NUMBER, OFF, ON, STATUS, text_sample
from rootward.io.timing.clock import UNIT_WORDS, UNIX_SECONDS, compact_dates
from rootward.io.timing.stamps import FINER, holds_stamps, holds_times_of_day
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError
from rootward.text.phrases import quoted

Table = Mapping[Name, pd.Series]

_NUMBERED = r"( ?(id|no|nr|num|number|index|name))?"
_FRACTION = "(dec(imal)?|frac(tion(al)?)?)"
TIME = re.compile(
    r"((elapsed|relative|local|utc|unix|sample|excel) ?)?"
    r"(t(ime)? ?stamps?|x value|date ?time|times?|time period|date|elapsed|epoch|ts|t"
    r"|zeit|datum|temps|tiempo|fecha"
    rf"|{_FRACTION} ?(year|yr|date)|(year|yr) ?{_FRACTION})"
    rf"( (utc|local|unix))?( (in )?({UNIT_WORDS}))?|seconds?|secs?|ms|minutes|hours|days|years?"
)
_PERHAPS_TIME = re.compile(
    r".*(time|stamp|clock|elapsed|epoch|\bsec|\bdat[eu]|yyyy).*|.* at|decimal"
)
_TRIAL = re.compile(rf"(trial|epoch|subject|participant|session|episode|experiment){_NUMBERED}")
_PERHAPS_TRIAL = re.compile(rf"(run|batch|segment|simulation ?run|replicate){_NUMBERED}")
_TAG = re.compile(
    r"(tag|var|variable|signal|sensor|channel|point|item|metric|parameter|field|series|name)s?"
    rf"{_NUMBERED}"
)
_VALUE = re.compile(r"((var|tag) )?(values?|val|reading|wert|valeur|valor)")
_LABEL = re.compile(
    r"(.* )?(operator|user|shift|crew|comment|remark|note|event|marker|annotation|label|condition"
    rf"|group|class|sex|gender|site|area|unit|quality|source)s?{_NUMBERED}"
)
_COUNTER = re.compile(
    rf"(unnamed \d+( level \d+)*|level \d|index|idx|id|no|nr|row|record|sample|step|scan|frame|#)"
    rf"{_NUMBERED}"
)
_READING = re.compile(f"{STATUS}|{NUMBER}")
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
_FEWEST_STEPS = 5
# Narrower tables are read whole: they may be long ones, whose tags `columns` picks.
_NARROW = 20


@dataclass(frozen=True, kw_only=True)
class Roles:
    time: list[Name]
    """One column, or the parts of one stamp: a date and a time, or a year, a month and so on."""
    parts: dict[str, Name]
    """Those of `time` that are a year, a month and so on."""
    stamps: list[Name]
    """Every column of dates or times."""
    trial: list[Name]
    tag: list[Name]
    """In a long table, the columns that name each row's variable."""


def words(name: object) -> str:
    """A column's name in lower case, with single spaces for its punctuation and camel case."""
    spaced = re.sub("(?<=[a-z]{2})(?=[A-Z])", " ", str(name))
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def has_role(name: Name) -> bool:
    """Whether a column's name alone suggests something other than a variable."""
    patterns = (TIME, _PERHAPS_TIME, _TRIAL, _PERHAPS_TRIAL, _TAG, _VALUE, _COUNTER)
    return bool(date_parts([name])) or any(each.fullmatch(words(name)) for each in patterns)


def date_parts(names: Iterable[Name]) -> dict[str, Name]:
    """The columns that are named for a part of a date, the largest part first."""
    spelt = {words(name): name for name in names}
    return {
        part: name
        for part, form in _DATE_PARTS.items()
        for word, name in spelt.items()
        if re.fullmatch(form, word)
    }


def columns_to_load(names: list[Name], stamps: list[Name], options: Options) -> list[Name]:
    """The columns of a file that `columns` picks, and those that may say when or what a row is."""
    if len(names) <= _NARROW or options.columns is None:
        return names
    picked = {names[position] for position in options.picked(names)}
    needed = {
        names[0],
        *picked,
        *stamps,
        *listed(options.time),
        *listed(options.trial),
        *listed(options.tag),
        options.value,
    }
    return [name for name in names if name in needed or has_role(name)]


def find_roles(table: Table, options: Options) -> Roles:
    stamps = [name for name, column in table.items() if holds_stamps(column)]
    # A name in `columns` is a variable, but for the time and the trial, which users list there too.
    asked = {*listed(options.columns)} - {*_named(table, TIME), *_named(table, _TRIAL)}
    named = [name for name in table if has_role(name) and name not in asked]
    tag = _given("tag", options.tag, table)
    trial = _given("trial", options.trial, table)
    time = _given("time", options.time, table)
    free = [name for name in named if name not in (*time, *trial, *stamps, *tag)]
    if options.trial is None:
        trial = [name for name in free if _labels_trials(name, table[name])]
    if options.time is None:
        rest = [name for name in stamps if name not in trial]
        filled = [name for name in free if name not in trial and table[name].notna().any()]
        numeric = _numeric_time(table, filled)
        # Beside a time in seconds, a column of dates may only say when the recording was made.
        moving = any(table[name].iloc[:50].nunique() > 1 for name in rest)
        time = rest if moving or not numeric else numeric
        finer = [name for part, name in _parts_in(table, filled).items() if part in FINER]
        if finer and time and not set(finer) & set(time) and _orders_ties(table, time, finer):
            time = [*time, *finer]
        elif rest and not moving and all(table[name].nunique() == 1 for name in rest):
            time = numeric
        if len(time) == 1 and time[0] in stamps and holds_times_of_day(table[time[0]]):
            time = [*time, *_day_columns(table, filled)]
    parts = date_parts(time)
    if options.time is None and not stamps and len(unnamed := _date_by_values(table)) > len(time):
        parts, time = unnamed, list(unnamed.values())
    if options.time is None and not time and _named(table, _TAG) and _named(table, _VALUE):
        time = _named(free, _COUNTER)[-1:]
    if not tag and time:
        tag = _tag_column(table, [*time, *trial, *stamps], options.value is not None)
    if options.value is not None and not tag:
        raise DataError("value= is for a long table. Name the column of its tags too, with tag=.")
    return Roles(time=time, parts=parts, stamps=stamps, trial=trial, tag=tag)


def value_column(table: Table, roles: Roles, options: Options) -> Name:
    """The readings of a long table."""
    taken = (*roles.time, *roles.stamps, *roles.trial, *roles.tag)
    rest = [name for name in table if name not in taken]
    found = _given("value", options.value, table) or _named(rest, _VALUE)
    found = found or _readings(table, rest) or rest
    if len(found) != 1:
        raise DataError(
            f"The table has one row for each time and tag, and its readings could be in any of: "
            f"{quoted(found)}. Name one with value=. If the tags are separate records, pass trial=."
        )
    return found[0]


def is_counter(name: Name, column: Floats) -> bool:
    """Whether a column only numbers or times the rows, by its even steps or by name and trend."""
    if _is_time(name, pd.Series(column)):
        return True
    if any(1e9 < column[0] / scale < 2.2e9 for scale in (1, 1e3)):  # Unix time, under any name
        head = column[:20_000][np.isfinite(column[:20_000])]
        if len(head) > 20 and np.ptp(head) and np.corrcoef(head, range(len(head)))[0, 1] > 0.999:
            return True
    start = column[:12].tolist()
    if not names_rows(name) and len({f"{b - a:.4g}" for a, b in pairwise(start)}) > 6:
        return False
    for part in (column[:1000], column):
        numbers = part[np.isfinite(part)]
        steps = np.diff(numbers)
        whole = (numbers % 1 == 0).all()
        if names_rows(name) and whole and len(steps):
            if max(np.mean(steps > 0), np.mean(steps < 0)) < 0.75:
                return False
            continue
        step = np.median(steps) if len(steps) >= _FEWEST_STEPS else 0
        if not step or np.isclose(steps, step, rtol=1e-6, atol=0).mean() < (0.9 if whole else 1):
            return False
    return True


def names_tags(name: Name) -> bool:
    return _TAG.fullmatch(words(name)) is not None


def names_trials(name: Name) -> bool:
    return _TRIAL.fullmatch(words(name).removesuffix("s")) is not None


def names_labels(name: Name) -> bool:
    """Whether a column's words say whose or which a row is, rather than what state it shows."""
    return bool(_LABEL.fullmatch(words(name))) or names_tags(name) or names_trials(name)


def are_years(names: Iterable[Name]) -> bool:
    years = [int(name) for name in names if re.fullmatch(r"(19|20)\d\d", str(name))]
    return len(years) > 7 and bool((np.diff(years) == 1).all())


def names_rows(name: Name) -> bool:
    return _COUNTER.fullmatch(words(name)) is not None


def _given(option: str, names: Columns | None, table: Table) -> list[Name]:
    by_text = {str(name): name for name in table}
    for name in listed(names):
        if str(name) not in by_text:
            raise unknown_name(option, name, table, "a column")
    return [by_text[str(name)] for name in listed(names)]


def _named(names: Iterable[Name], pattern: re.Pattern[str]) -> list[Name]:
    return [name for name in names if pattern.fullmatch(words(name))]


def _labels_trials(name: Name, column: pd.Series) -> bool:
    certain = _TRIAL.fullmatch(words(name))
    if not (certain or _PERHAPS_TRIAL.fullmatch(words(name))):
        return False
    codes, labels = pd.factorize(column.ffill())
    if 2 * len(labels) > len(codes) or (labels.dtype.kind == "f" and (labels % 1 != 0).any()):
        return False
    # A "run" that comes back is a motor's state, not a label.
    return bool(certain or np.count_nonzero(np.diff(codes)) < len(labels))


def _numeric_time(table: Table, names: list[Name]) -> list[Name]:
    parts = _parts_in(table, names)
    if {"year", "month", "day"} <= set(parts) or {"hour", "minute", "second"} == set(parts):
        return list(parts.values())
    leading, others = list(table)[:3], [name for name in names if name not in parts.values()]
    times = [name for name in others if _is_time(name, table[name], leads=name in leading)]
    if not times and "year" in parts:
        years = pd.to_numeric(table[parts["year"]], errors="coerce")
        if years.between(1000, 2999).mean() > 0.9:
            return list(parts.values())
    if not times and (days := _day_columns(table, names)):
        finest = table[parts.get("hour", days[-1])]
        if ("month" in parts or "hour" in parts) and runs_one_way(_head(finest, 20_000)):
            return [*days, *(name for part, name in parts.items() if part in FINER)]
    times = times or [name for name in parts.values() if _is_time(name, table[name])]
    return (_named(times, TIME) or times)[:1]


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


def _date_by_values(table: Table) -> dict[str, Name]:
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


def _is_time(name: Name, column: pd.Series, *, leads: bool = False) -> bool:
    """A column's name is not enough: "T" may be a temperature, and "hours" the day's sunshine."""
    plain = TIME.fullmatch(words(name))
    perhaps = plain or _PERHAPS_TIME.fullmatch(words(name))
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


def _tag_column(table: Table, taken: list[Name], is_long: bool) -> list[Name]:
    """`taken` starts with the time."""
    rest = [name for name in table if name not in taken]
    named = [name for name in _named(rest, _TAG) if table[name].dtype.kind != "f"]
    floats = [name for name in rest if table[name].dtype.kind == "f"]
    if named and (is_long or len(rest) == 2):
        return named[:1]
    if named and _named(rest, _VALUE):
        repeated = table[taken[0]].iloc[:100_000].duplicated().mean() > 0.3
        if len(floats) <= 1 or repeated:
            return named[:1]
    # Whatever its name, a column of repeated words beside the only readings is a column of tags.
    if is_long or len(rest) == 2 or (len(floats) <= 1 and len(_readings(table, rest)) == 1):
        for name in [*named, *rest]:
            tags = _labels(table[name])
            if 1 < len(set(tags)) <= len(tags) / 2 and not _is_state(table[name], table[taken[0]]):
                return [name]
    return []


def _is_state(column: pd.Series, times: pd.Series) -> bool:
    """Whether words come back again and again, for a spell each time, on rows of their own."""
    codes, labels = pd.factorize(column)
    changes = np.count_nonzero(np.diff(codes))
    return bool(len(labels) <= changes < len(codes) / 4 and times.duplicated().mean() < 0.1)


def _readings(table: Table, names: list[Name]) -> list[Name]:
    return [name for name in names if not (names_rows(name) or _labels(table[name]))]


def _labels(column: pd.Series) -> list[str]:
    """A sample of a column's words, if it holds words rather than readings."""
    cells = text_sample(column, 5000)
    labels = [cell for cell in cells if not _READING.fullmatch(cell)]
    states = all(re.fullmatch(ON, word) or re.fullmatch(OFF, word) for word in set(labels))
    return labels if 2 * len(labels) > len(cells) and not states else []
