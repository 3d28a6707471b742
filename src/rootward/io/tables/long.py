"""Tables in which a row is not one time: (time, tag, value), or a time column for each tag."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.options import Options, listed
from rootward.io.tables.columns import Numbers, distinct_names, joined_labels, respelt
from rootward.io.tables.panels import panel_key
from rootward.io.tables.roles import Roles, value_column
from rootward.io.tables.times import Table, words
from rootward.io.timing.clock import Clock
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.text.phrases import counted, quoted

_UNIT = {"unit", "units", "uom", "engunits", "eng units"}
_DESCRIPTION = {"description", "descriptor", "desc", "tag description"}
_QUALITY = {"quality", "status"}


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
    columns: list[Name]
    """The table's columns of readings."""
    descriptions: dict[Name, str] = field(default_factory=dict)
    consulted: list[Name] = field(default_factory=list)
    """Its other columns that were used, or that the user left out."""
    placed: Bools | None = None
    """Its rows that have both a time and a tag, picked or not."""


def from_tags(
    table: Table, roles: Roles, clocks: dict[Name, Clock], numbers: Numbers, options: Options
) -> Long | None:
    """The readings of a table whose tag column names each row's variable."""
    if not roles.tag:
        return None
    if not clocks:
        raise DataError("A table with a tag column needs a time column too. Name it with time=.")
    value = value_column(table, roles, options)
    column, clock = table[value], next(iter(clocks.values()))
    taken = [*roles.trial, *roles.tag]
    others = [name for name in table if name not in (*taken, *roles.time, *roles.stamps, value)]
    if key := panel_key(table, others, clock.ticks, taken):
        raise DataError(
            f"Each time and tag comes once for each value of {quoted(key)}. If that is part of a "
            f"variable's name, pass tag={[*roles.tag, *key]!r} and value={value!r}. "
            f"If those are separate records, pass trial={[*roles.trial, *key]!r}."
        )
    labels = joined_labels([table[name] for name in roles.tag], " ")
    codes, distinct = pd.factorize(respelt(labels, clock.ticks))
    placed = ~np.isnan(clock.ticks) & (codes >= 0)
    timed = np.flatnonzero(placed)
    rows_of = pd.Series(timed).groupby(codes[timed]).indices
    names = distinct_names(distinct[list(rows_of)], [])
    rows = {name: timed[each] for name, each in zip(names, rows_of.values(), strict=True)}

    by_role = {words(name): cells for name, cells in table.items()}
    series, text = {}, []
    units: dict[Name, str] = {}
    descriptions: dict[Name, str] = {}
    picked = [names[position] for position in options.picked(names)]
    # A logger's own marks, such as that it was switched off, come as tags too.
    lone = [name for name in picked if len(rows[name]) == 1 and name not in listed(options.columns)]
    lone = lone if len(timed) > 10 * len(names) and lone != picked else []
    for name in (name for name in picked if name not in lone):
        values = numbers.read(name, column.iloc[rows[name]])
        if values is None:
            text.append(name)
            continue
        series[name] = (rows[name], clock.ticks[rows[name]], values)
        for said, headings in ((units, _UNIT), (descriptions, _DESCRIPTION)):
            for role in headings & set(by_role):
                said[name] = next(iter(by_role[role].iloc[rows[name]].dropna().astype(str)), "")
    long = _gathered(series, clock, units, text, [value])
    if lone:
        long.notes.append(f"Left out, as tags with one reading: {quoted(lone)}.")
    for role in _QUALITY & set(by_role):
        flags = by_role[role].iloc[long.rows].astype("string")
        bad = flags.str.match("(?i)bad")
        if count := int(bad.sum()):
            long.values[bad.to_numpy(dtype=bool, na_value=False)] = np.nan
            long.notes.append(f"Read {counted(count, 'value')} with a bad {role} as gaps.")
    consulted = [name for name in others if words(name) in _UNIT | _QUALITY | _DESCRIPTION]
    return replace(long, descriptions=descriptions, consulted=consulted, placed=placed)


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
    return replace(_gathered(series, first, {}, text, list(series)), consulted=rest)


def _gathered(
    series: dict[Name, tuple[Ints, Floats, Floats]],
    clock: Clock,
    units: dict[Name, str],
    text: list[Name],
    columns: list[Name],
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
        columns=columns,
        notes=[f"Left out, as text: {quoted(text)}."] if text else [],
    )
