"""Tables in which a row is not one time: (time, tag, value), or a time column for each tag."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.options import Options
from rootward.io.tables.columns import Numbers, distinct_names, tidy
from rootward.io.tables.roles import Roles, Table, value_column, words
from rootward.io.timing.clock import Clock
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError
from rootward.text.phrases import counted, quoted


@dataclass(frozen=True, kw_only=True)
class Long:
    """One entry a reading."""

    rows: Ints
    clock: Clock
    tags: Ints
    values: Floats
    names: list[Name]
    units: dict[Name, str]
    notes: list[str]


def from_tags(
    table: Table, roles: Roles, clocks: dict[Name, Clock], numbers: Numbers, options: Options
) -> Long | None:
    """The readings of a table whose tag column names each row's variable."""
    if roles.tag is None:
        return None
    if not clocks:
        raise DataError("A table with a tag column needs a time column too. Name it with time=.")
    column = table[value_column(table, [*roles.time, *roles.stamps, *roles.trial, roles.tag])]
    clock = next(iter(clocks.values()))
    codes, distinct = _tag_codes(table[roles.tag], clock.ticks)
    timed = np.flatnonzero(~np.isnan(clock.ticks) & (codes >= 0))
    rows_of = pd.Series(timed).groupby(codes[timed]).indices
    names = distinct_names(distinct[list(rows_of)], [])
    rows = {name: timed[each] for name, each in zip(names, rows_of.values(), strict=True)}

    by_role = {words(name): cells for name, cells in table.items()}
    series, units, text = {}, {}, []
    for name in (names[position] for position in options.picked(names)):
        values = numbers.read(name, column.iloc[rows[name]])
        if values is None:
            text.append(name)
            continue
        series[name] = (rows[name], clock.ticks[rows[name]], values)
        for role in {"unit", "units", "uom", "engunits", "eng units"} & set(by_role):
            units[name] = next(iter(by_role[role].iloc[rows[name]].dropna().astype(str)), "")
    long = _gathered(series, clock, units, text)
    if unplaced := len(codes) - len(timed):
        long.notes.append(f"Left out {counted(unplaced, 'row')} with no time or no tag.")
    for role in {"quality", "status"} & set(by_role):
        flags = by_role[role].iloc[long.rows].astype("string")
        bad = flags.str.match("(?i)bad")
        if count := int(bad.sum()):
            long.values[bad.to_numpy(dtype=bool, na_value=False)] = np.nan
            long.notes.append(f"Read {counted(count, 'value')} with a bad {role} as gaps.")
    return long


def _tag_codes(labels: pd.Series, ticks: Floats) -> tuple[Ints, pd.Index]:
    """Number the tags. Spellings that differ only in case are one, unless they share a time."""
    codes, written = pd.factorize(labels)
    if written.dtype.kind in "iu":
        return codes, written
    names = pd.Series([tidy(label) for label in written])
    folded = names.str.normalize("NFKC").str.casefold().str.rstrip(".")
    # The commonest spelling stands for the others.
    by_count = np.argsort(-np.bincount(codes[codes >= 0]), kind="stable")
    for _, spellings in names.iloc[by_count].groupby(folded):
        if spellings.nunique() > 1:
            own = np.isin(codes, spellings.index)
            if not pd.Index(ticks[own]).has_duplicates:
                names[spellings.index] = spellings.iloc[0]
    merged, distinct = pd.factorize(names)
    return np.append(merged, -1)[codes], distinct


def from_pairs(
    table: Table, roles: Roles, clocks: dict[Name, Clock], numbers: Numbers, options: Options
) -> Long | None:
    """The readings of a table in which each time column is followed by its own tags."""
    order = [name for name in table if name not in roles.trial]
    starts = sorted(order.index(name) for name in clocks)
    sizes = set(np.diff([*starts, len(order)]))
    if len(starts) < 2 or len(sizes) > 1 or sizes == {1}:
        return None
    if any(pd.Series(each.ticks).dropna().duplicated().mean() > 0.1 for each in clocks.values()):
        return None
    first, *others = clocks.values()
    if any(
        getattr(each.origin, "tz", None) != getattr(first.origin, "tz", None) for each in others
    ):
        return None
    rest = [name for name in order[starts[0] :] if name not in roles.stamps]
    series, text = {}, []
    for name in (rest[position] for position in options.picked(rest)):
        clock = clocks[order[max(start for start in starts if start < order.index(name))]]
        values = numbers.read(name, table[name])
        if values is None:
            text.append(name)
            continue
        rows = np.flatnonzero(~np.isnan(clock.ticks))
        shift = (clock.origin - first.origin).total_seconds() / first.tick_seconds  # type: ignore[operator]
        series[name] = (rows, clock.ticks[rows] + np.rint(shift), values[rows])
    return _gathered(series, first, {}, text)


def _gathered(
    series: dict[Name, tuple[Ints, Floats, Floats]],
    clock: Clock,
    units: dict[Name, str],
    text: list[Name],
) -> Long:
    if not series:
        raise DataError("No tag has numbers for its values. Check which column tag= names.")
    rows, ticks, values = map(np.concatenate, zip(*series.values(), strict=True))
    return Long(
        rows=rows,
        clock=replace(clock, ticks=ticks),
        tags=np.repeat(np.arange(len(series)), [len(each[0]) for each in series.values()]),
        values=values,
        names=list(series),
        units=units,
        notes=[f"Left out, as text: {quoted(text)}."] if text else [],
    )
