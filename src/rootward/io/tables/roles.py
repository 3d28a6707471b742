"""Which columns of a table are its times, trials, tags and row counters."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from rootward.data.record import Name, unknown_name
from rootward.io.options import Columns, Options, listed
from rootward.io.tables.numbers import NUMBER, OFF, ON, STATUS, text_sample
from rootward.io.tables.times import (
    NUMBERED,
    PERHAPS_TIME,
    ROW_NAME,
    TIME,
    Table,
    date_by_values,
    date_parts,
    is_time,
    named_like,
    names_rows,
    time_columns,
    words,
)
from rootward.io.timing.stamps import holds_stamps
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError
from rootward.text.phrases import quoted

_TRIAL = re.compile(rf"(trial|epoch|subject|participant|session|episode|experiment){NUMBERED}")
_PERHAPS_TRIAL = re.compile(rf"(run|batch|segment|simulation ?run|replicate){NUMBERED}")
_TAG = re.compile(
    r"(tag|var|variable|signal|sensor|channel|point|item|metric|parameter|field|series|name)s?"
    rf"{NUMBERED}"
)
_VALUE = re.compile(r"((var|tag) )?(values?|val|reading|wert|valeur|valor)")
_LABEL = re.compile(
    r"(.* )?(operator|user|shift|crew|comment|remark|note|event|marker|annotation|label|condition"
    rf"|group|class|sex|gender|site|area|unit|quality|source)s?{NUMBERED}"
)
_READING = re.compile(f"{STATUS}|{NUMBER}")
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


def has_role(name: Name) -> bool:
    """Whether a column's name alone suggests something other than a variable."""
    patterns = (TIME, PERHAPS_TIME, _TRIAL, _PERHAPS_TRIAL, _TAG, _VALUE, ROW_NAME)
    return bool(date_parts([name])) or any(each.fullmatch(words(name)) for each in patterns)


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
    asked = {*listed(options.columns)} - {*named_like(table, TIME), *named_like(table, _TRIAL)}
    named = [name for name in table if has_role(name) and name not in asked]
    tag = _given("tag", options.tag, table)
    trial = _given("trial", options.trial, table)
    time = _given("time", options.time, table)
    free = [name for name in named if name not in (*time, *trial, *stamps, *tag)]
    if options.trial is None:
        trial = [name for name in free if _labels_trials(name, table[name])]
    if options.time is None:
        filled = [name for name in free if name not in trial and table[name].notna().any()]
        time = time_columns(table, [name for name in stamps if name not in trial], filled)
    parts = date_parts(time)
    if options.time is None and not stamps and len(unnamed := date_by_values(table)) > len(time):
        parts, time = unnamed, list(unnamed.values())
    if options.time is None and not time and named_like(table, _TAG) and named_like(table, _VALUE):
        time = named_like(free, ROW_NAME)[-1:]
    if not tag and time:
        tag = _tag_column(table, [*time, *trial, *stamps], options.value is not None)
    if options.value is not None and not tag:
        raise DataError("value= is for a long table. Name the column of its tags too, with tag=.")
    return Roles(time=time, parts=parts, stamps=stamps, trial=trial, tag=tag)


def value_column(table: Table, roles: Roles, options: Options) -> Name:
    """The readings of a long table."""
    taken = (*roles.time, *roles.stamps, *roles.trial, *roles.tag)
    rest = [name for name in table if name not in taken]
    found = _given("value", options.value, table) or named_like(rest, _VALUE)
    found = found or _readings(table, rest) or rest
    if len(found) != 1:
        raise DataError(
            f"The table has one row for each time and tag, and its readings could be in any of: "
            f"{quoted(found)}. Name one with value=. If the tags are separate records, pass trial=."
        )
    return found[0]


def is_counter(name: Name, column: Floats) -> bool:
    """Whether a column only numbers or times the rows, by its even steps or by name and trend."""
    if is_time(name, pd.Series(column)):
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


def _given(option: str, names: Columns | None, table: Table) -> list[Name]:
    by_text = {str(name): name for name in table}
    for name in listed(names):
        if str(name) not in by_text:
            raise unknown_name(option, name, table, "a column")
    return [by_text[str(name)] for name in listed(names)]


def _labels_trials(name: Name, column: pd.Series) -> bool:
    certain = _TRIAL.fullmatch(words(name))
    if not (certain or _PERHAPS_TRIAL.fullmatch(words(name))):
        return False
    codes, labels = pd.factorize(column.ffill())
    if 2 * len(labels) > len(codes) or (labels.dtype.kind == "f" and (labels % 1 != 0).any()):
        return False
    # A "run" that comes back is a motor's state, not a label.
    return bool(certain or np.count_nonzero(np.diff(codes)) < len(labels))


def _tag_column(table: Table, taken: list[Name], is_long: bool) -> list[Name]:
    """`taken` starts with the time."""
    rest = [name for name in table if name not in taken]
    named = [name for name in named_like(rest, _TAG) if table[name].dtype.kind != "f"]
    floats = [name for name in rest if table[name].dtype.kind == "f"]
    if named and (is_long or len(rest) == 2):
        return named[:1]
    if named and named_like(rest, _VALUE):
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
