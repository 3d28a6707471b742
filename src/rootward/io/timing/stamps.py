"""Dates and times from the cells of a column. pandas and Arrow do the parsing."""

import datetime as dt
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.tseries.api import guess_datetime_format

from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError

_DAYS = r"(\d+) ?(?:days?,? |d |\.(?=\d\d:\d\d:)|:(?=\d\d:\d\d:\d\d))"
_CLOCK = rf"(?:{_DAYS})?(\d{{1,6}}):(\d\d|\d(?=:))(?::(\d\d?(?:[.,]\d+)?))?( ?[AaPp][Mm])?"
_MONTH = r"[^\W\d_]{3,9}\.?"
_DATE = (
    rf"([A-Za-z]{{3,9}},? )?(\d{{4}}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/.]\d\d?[-/.](\d\d){{1,2}}"
    r"|\d{4}[年년] ?\d\d?[月월] ?\d\d?[日일]"
    r"|[0-3]?\d [0-3]\d (19|20)\d\d|(19|20)\d\d [01]\d [0-3]\d"
    rf"|(\d\d?\.?|\d{{4}})[-/ ]?{_MONTH}[-/ ,]*\d{{1,4}}|{_MONTH}[- ]\d\d?[-, ]+\d{{2,4}})"
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_PERIOD = (
    r"[12]\d{3}[- :]?[Qq][1-4]|[Qq][1-4][- /]?[12]\d{3}|[12]\d{3}[M/][01]?\d|[01]?\d/[12]\d{3}"
    rf"|(?i:{'|'.join(_MONTHS)})[a-z]*[- ][12]\d{{3}}"
)
"""A quarter or a month."""
STAMP = re.compile(
    rf"{_DATE}([T_ ,:-]+\d\d?[:.]\d\d.*|[T_ ]\d\d-\d\d-\d\d)?|{_CLOCK}( {_DATE})?|\d{{4}}-\d\d"
    rf"|\d{{8}}[T_ :]\d\d:?\d\d.*|{_PERIOD}"
)
"""What a date, a time of day or both look like."""

_OFFSET = re.compile(r":\d\d(\.\d+)? ?(Z|[-+]\d\d(:?\d\d)?)$")
_ISO = re.compile(r"\d{4}-\d\d(-\d\d([T ][\d:.]+ ?(Z|[-+][\d:]+)?)?)?")
_SHORT_YEAR = re.compile(r"^(\d\d?[-/. ]\w{1,9}[-/. ])(\d\d)\b")
# Spellings that pandas does not know, and the ones that it does.
_RESPELLINGS = {
    r"(:\d\d) - \d.*:.*": r"\1",
    r"[年년] ?(\d+)[月월] ?(\d+)[日일]": r"-\1-\2",
    r"^(\d\d?:[\d:.]+(?: ?[AP]M)?) (\d.*)$": r"\2 \1",
    r"^(\d+) (\d\d) (\d+)\b": r"\1/\2/\3",
    r"(\d)_(\d)": r"\1 \2",
    r"^(\d{8}):": r"\1T",
    r"[T ](\d\d?)[.-](\d\d)[.-](\d\d)\b": r" \1:\2:\3",
    r"(\d{4}):(\d\d:\d\d:\d\d)": r"\1 \2",
    r"(\d:\d\d:\d\d)[,:](\d)": r"\1.\2",
    # The abbreviation of a zone is not unique. The stamps show its daylight saving anyway.
    r"(\d|[AP]M) [A-Z]{1,3}[A-LN-Z]T$": r"\1",
}
_END_OF_DAY = "[T ]24:00"
FINER = {"hour": (3600, "D"), "minute": (60, "h"), "second": (1, "min"), "milli": (1e-3, "s")}
"""Each part of a time of day: its seconds, and the period of which it is a part."""
_SAMPLE = 100
_DAY = pd.Timedelta(days=1)


def is_stamp(cell: object) -> bool:
    if isinstance(cell, str):
        return STAMP.fullmatch(cell.strip()) is not None
    return isinstance(cell, dt.date | dt.time | dt.timedelta | np.datetime64 | pd.Period)


def holds_stamps(column: pd.Series) -> bool:
    if column.dtype.kind in "biufcmM":
        return column.dtype.kind in "mM"
    cells = [cell for cell in _sample(column) if cell != ""]
    return 2 * sum(map(is_stamp, cells)) > len(cells)


def holds_times_of_day(column: pd.Series) -> bool:
    """Whether stamps have no date, and no day of their own."""
    cells = [cell for cell in _sample(column) if is_stamp(cell)]
    if column.dtype.kind == "m" or not cells:
        return column.dtype.kind == "m" and bool(column.max() <= _DAY)
    return all(re.fullmatch(_CLOCK, str(cell).strip()) for cell in cells) and bool(
        _times_of_day(pd.Series(cells, dtype="string").str.strip()).max() <= _DAY
    )


def parse_stamps(column: pd.Series, dayfirst: bool | None, notes: list[str]) -> pd.Index:
    """A DatetimeIndex, or a TimedeltaIndex for times of day. NaT where a cell holds neither."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return pd.PeriodIndex(column).to_timestamp()
    if column.dtype.kind in "mM":
        return (pd.DatetimeIndex if column.dtype.kind == "M" else pd.TimedeltaIndex)(column)
    text = column.astype("string").str.strip()
    example = str(next(filter(is_stamp, _sample(text)), ""))
    # 18.00.00 can be no date.
    if any(re.fullmatch(r"\d\d?\.(00|3[2-9]|[45]\d)\.\d\d", str(it)) for it in _sample(text)):
        return _times_of_day(text.str.replace(".", ":"))
    if not example or re.fullmatch(_CLOCK, example):
        return _times_of_day(text)
    if re.fullmatch(_PERIOD, example):
        year = text.str.extract(r"(\d{4})")[0]
        rest = text.str.replace(r"\d{4}M?|\W", "", regex=True)
        return of_parts({"year": year, "quarter" if "q" in example.lower() else "month": rest})
    for odd, usual in _RESPELLINGS.items():
        if re.search(odd, example):
            text, example = text.str.replace(odd, usual, regex=True), re.sub(odd, usual, example)
    if _has_short_year_first(text, example):
        text, example = "20" + text, "20" + example
    if re.match(r"\d\d?[-/.]\d\d?[-/.]", example):
        stamps = _in_either_order(text, example, dayfirst, notes)
    else:
        stamps = _parsed(text, example, dayfirst=False)
    unread = text[stamps.isna()].dropna()
    unread = unread[unread.map(is_stamp).astype(bool)]
    if unread.str.contains(_END_OF_DAY).any():
        late = text.str.contains(_END_OF_DAY, na=False).to_numpy(dtype=int)
        midnights = text.str.replace(_END_OF_DAY, " 00:00", regex=True)
        return parse_stamps(midnights, dayfirst, []) + pd.to_timedelta(late, "D")
    names = unread.str.extract(r"([^\W\d_]{3,})\.?[-/ ,]*\d")[0].dropna()
    if len(foreign := names[~names.str.lower().str.fullmatch(f"({'|'.join(_MONTHS)})")]):
        raise DataError(
            f"{column.name!r} holds {unread[foreign.index[0]]!r}, and month names are read only in "
            "English. Export the months as numbers, or pass time=False and rate= to take the rows "
            "as they come."
        )
    if len(unread) > max(1, len(text) // 100):
        raise DataError(
            f"{column.name!r} holds {unread.iloc[0]!r}, which cannot be read as a date like its "
            "others. Check dayfirst=, export the dates in the form 2024-01-31 08:00:00, "
            "or pass time=False to take the rows as they come."
        )
    return stamps


def of_parts(parts: Mapping[str, pd.Series]) -> pd.DatetimeIndex | None:
    """The dates in columns for the year, month and day. None if the years are not whole."""

    def number(part: str) -> pd.Series:
        column = parts[part]
        if column.dtype.kind not in "iuf":
            text = column.astype("string").str.strip().str.lower().str.lstrip("q")
            names = {name: str(place) for place, name in enumerate(_MONTHS, 1)}
            column = text.str[:3].map(names).fillna(text)
        return _small_numbers(column)

    year = number("year")
    if not (year.dropna().between(1000, 2999) & (year.dropna() % 1 == 0)).all():
        return None
    months = 12 * (year - 1970)
    if "month" in parts:
        months += number("month") - 1
    elif "quarter" in parts:
        months += 3 * (number("quarter") - 1)
    days = number("day") - 1 if "day" in parts else 0 * year
    starts = months.fillna(0).to_numpy(np.int64).view("M8[M]").astype("M8[us]")
    elapsed = (days.fillna(0) * 86_400e6).round().to_numpy(np.int64).view("m8[us]")
    return pd.DatetimeIndex(starts + elapsed).where((months + days).notna())


def refined(stamps: pd.DatetimeIndex, parts: Mapping[str, pd.Series]) -> pd.DatetimeIndex:
    """Stamps with the hour, minute and so on that they lack, from columns of their own."""
    for part, (seconds, whole) in FINER.items():
        wall = stamps.tz_localize(None).dropna()
        if part in parts and (wall == wall.floor(whole)).all():
            numbers = _small_numbers(parts[part]).to_numpy()
            if part == "hour" and (numbers >= 100).any():  # 1430
                numbers = numbers // 100 + numbers % 100 / 60
            stamps = stamps + pd.to_timedelta(np.rint(numbers * seconds * 1e6), "us")
    return stamps


def _small_numbers(column: pd.Series) -> pd.Series:
    numbers = pd.to_numeric(column, errors="coerce").astype(float)
    return numbers.where(numbers.abs() < 10_000)


def past_midnight(times: pd.TimedeltaIndex) -> pd.TimedeltaIndex:
    """Times of day, counted on through each midnight that they pass."""
    if times.max() > _DAY:
        return times
    steps = pd.Series(times).ffill().diff().fillna(pd.Timedelta(0))
    return times + _DAY * np.cumsum(-np.rint(steps.to_numpy() / _DAY / 1.5))


def by_unit(times: pd.TimedeltaIndex, labels: Iterable[pd.Series]) -> pd.TimedeltaIndex:
    """The same, but counted afresh for each label, where all of them start at one time of day."""
    counted = past_midnight(times)
    days = np.asarray((counted - counted[0]) / _DAY)
    step = np.abs(np.nanmedian(np.diff(days))) if len(days) > 1 else 0
    for label in labels if times.max() <= _DAY else ():
        codes, names = pd.factorize(label.ffill())
        opens = np.flatnonzero(np.diff(codes, prepend=-2))
        whole = np.rint(days[opens])
        if 1 < len(opens) == len(names) and (np.abs(days[opens] - whole) < step / 2).all():
            return counted - pd.to_timedelta(whole[codes], "D")
    return counted


def on_days(times: pd.TimedeltaIndex, days: Floats) -> pd.TimedeltaIndex:
    """Times of day on numbered days, unless those begin at another hour than midnight."""
    steps = np.diff(times / _DAY)
    onward = steps * np.sign(np.nanmedian(steps)) > 0
    if 2 * (onward & (turns := np.abs(np.diff(days)) > 0)).sum() > turns.sum() and not onward.all():
        return past_midnight(times)
    return times + pd.to_timedelta(days, "D")


def day_numbers(parts: Mapping[str, pd.Series], labels: Iterable[pd.Series]) -> Floats:
    """Days with no year, counted on through the end of each week, month or year.

    They do not run on where one of the `labels` changes just as they go back: that is a new unit.
    """
    days = pd.to_numeric(parts["day"], errors="coerce").ffill().to_numpy(float, na_value=np.nan)
    if "month" in parts:
        leap = of_parts({**parts, "year": pd.Series(2000, parts["day"].index)})
        assert leap is not None
        days = leap.day_of_year.to_numpy(float, na_value=np.nan)
        days = days - (days > 60) * (60 not in days)
    last, steps = np.nanmax(days, initial=0), np.nan_to_num(np.diff(days))
    cycle = 365 if "month" in parts or 355 < last <= 366 else 28 if 28 <= last <= 31 else 7
    wraps = (np.abs(steps) > cycle / 2) & (steps * np.sign(steps).sum() <= 0)
    changes = (np.diff(pd.factorize(label.ffill())[0]) != 0 for label in labels)
    if (cycle == 7 and last != 7) or any(it.any() and wraps[it].all() for it in changes):
        return np.asarray(days)
    lengths = np.fmax(np.fmax(days[1:], days[:-1]), cycle)
    return np.asarray(days - np.r_[0, np.cumsum(wraps * np.sign(steps) * lengths)])


def _sample(column: pd.Series) -> Iterable[object]:
    filled = column.dropna() if column.hasnans else column
    return list(filled.take(range(0, len(filled), len(filled) // _SAMPLE + 1)))


def _times_of_day(text: pd.Series) -> pd.Index:
    """Times of day, or elapsed times of any length."""
    codes, distinct = pd.factorize(text)
    # A spreadsheet shows an elapsed time of over a day as a date in January 1900.
    distinct = pd.Series(distinct).str.replace(r"^1900-01-(\d\d) ", r"\1 days ", regex=True)
    parts = distinct.str.replace(r",(\d)", r".\1", regex=True).str.extract(f"^{_CLOCK}$")
    days, hours, minutes, seconds = (parts[place].astype(float) for place in range(4))
    if distinct.str.count(":").eq(3).any() and (frames := _frames(hours, minutes, seconds)):
        days, hours, minutes, seconds = 0 * days, days, hours, minutes + seconds / frames
    half = parts[4].str.strip().str.lower().map({"am": 0, "pm": 12}).astype(float)
    hours = (hours % 12 + half).fillna(hours) + 24 * days.fillna(0)
    micro = np.rint(1e6 * (3600 * hours + 60 * minutes + seconds.fillna(0)))
    times = pd.TimedeltaIndex(pd.to_timedelta(micro, unit="us"))
    return times.take(codes, allow_fill=True, fill_value=pd.NaT)


def _frames(second: pd.Series, third: pd.Series, last: pd.Series) -> float | None:
    """The frames a second, if four fields are hh:mm:ss:ff and not d:hh:mm:ss."""
    base = 100 if last.max() > 59 else last.max() + last.drop_duplicates().nsmallest(2).max()
    timecode = second.max() > 23 or (base in (24, 25, 30, 50, 100) and third.nunique() > 1)
    return max(float(base), 1) if timecode else None


def _has_short_year_first(text: pd.Series, example: str) -> bool:
    """Whether in stamps like 24-03-14 08:00 it is the last field that moves from day to day."""
    if not re.match(r"\d\d[-/.]\d\d[-/.]\d\d \d", example):
        return False
    return bool(text.str[6:8].nunique() > max(text.str[:2].nunique(), text.str[3:5].nunique()))


def _in_either_order(
    text: pd.Series, example: str, dayfirst: bool | None, notes: list[str]
) -> pd.DatetimeIndex:
    """Of day-first and month-first, the order that reads more dates, then steps more evenly."""
    if dayfirst is not None:
        return _parsed(text, example, dayfirst)
    dates = text.str.replace(r"^(\d+\D\d+\D\d+).*", r"\1", regex=True).dropna()
    dates = dates[dates.str.match(r"\d\d?\D\d\d?\D\d")].drop_duplicates()
    fields = dates.str.extract(r"(\d+)\D(\d+)").astype(int)
    day_leads, month_leads = (fields > 12).sum()
    if day_leads or month_leads:
        return _parsed(text, example, bool(day_leads > month_leads))

    def unevenness(order: bool) -> tuple[int, float]:
        days = _parsed(dates, dates.iloc[0], order).dropna()
        steps = np.abs(np.diff(days) / _DAY)
        usual = np.median(steps) if len(steps) else 0
        return int((np.abs(steps - usual) > 0.2 * usual).sum()), steps.sum()

    custom = "." in dates.iloc[0]
    customary, other = unevenness(custom), unevenness(not custom)
    order = custom if customary <= other else not custom
    stamps = _parsed(text, example, order)
    consecutive = 0 < min(customary, other)[1] == len(dates) - 1
    doubtful = customary[0] == other[0] and not (custom or consecutive)
    if doubtful and (fields[0] != fields[1]).any():
        notes.append(
            f"The dates could be day-first or month-first. Read {example!r} as "
            f"{stamps[(text == example).fillna(False).argmax()]:%d %B %Y}; "
            f"dayfirst={not order} reads them the other way."
        )
    return stamps


def _parsed(text: pd.Series, example: str, dayfirst: bool) -> pd.DatetimeIndex:
    zoned = _OFFSET.search(example) is not None
    if _ISO.fullmatch(example) and not zoned:
        with suppress(pa.ArrowInvalid):  # the usual case, in which Arrow is five times as fast
            return pd.DatetimeIndex(pa.array(text).cast(pa.timestamp("us")).to_pandas())
    stamps = pd.Series(pd.NaT, index=text.index, dtype="M8[ns, UTC]")
    # One format reads nearly every cell quickly. Spreadsheets leave the time off at midnight
    # and fractions off whole seconds, and those few cells are read one by one.
    for form in (_format_of(example, dayfirst), "mixed"):
        todo = text[stamps.isna()].dropna()
        if form == "mixed":
            todo = todo[todo.map(is_stamp).astype(bool)]
        if form and len(todo):
            read = pd.to_datetime(todo, format=form, dayfirst=dayfirst, errors="coerce", utc=True)
            stamps = read.reindex(text.index) if stamps.isna().all() else stamps.fillna(read)
    # Offsets may change with daylight saving. The first one stands for all, so no hour repeats.
    zone = pd.to_datetime(example, format="mixed", errors="coerce").tzinfo if zoned else None
    return pd.DatetimeIndex(stamps).tz_convert(zone)


def _format_of(example: str, dayfirst: bool) -> str | None:
    if _ISO.fullmatch(example):
        return "ISO8601"
    full = _SHORT_YEAR.sub(r"\g<1>20\2", example)
    # pandas guesses the other order where the asked one cannot fit, so it is shown 1 February.
    full = re.sub(r"^\d\d?([-/.])\d\d?(?=[-/.]\d{4})", r"01\g<1>02", full)
    form: str | None = guess_datetime_format(full, dayfirst=dayfirst)
    return form.replace("%Y", "%y") if form and _SHORT_YEAR.match(example) else form
