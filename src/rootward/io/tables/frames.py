"""A pandas frame, from a file or from memory, turned into a Record."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.io.limits import check_size
from rootward.io.options import Options, listed
from rootward.io.tables.accounts import column_notes, refuse_second_table, row_notes
from rootward.io.tables.axis import Axis, find_axis, read_clocks
from rootward.io.tables.columns import (
    Numbers,
    distinct_names,
    stacked,
    units_in,
)
from rootward.io.tables.long import Long, from_pairs, from_tags
from rootward.io.tables.panels import (
    in_blocks,
    in_spells,
    is_whole,
    panel_key,
    staggered_key,
    varying_within,
)
from rootward.io.tables.roles import Roles, find_roles, names_tags
from rootward.io.tables.times import Table, date_parts, names_rows, words
from rootward.io.tables.wide import COUNTER, TEXT, Wide, counts_rows, event_rows, variables
from rootward.io.timing.alignment import Readings, align, align_wide, on_own_clocks
from rootward.io.timing.clock import Clock
from rootward.io.timing.grid import Grid, lay_out
from rootward.io.timing.stamps import holds_stamps
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError
from rootward.text.phrases import counted, duration, quoted


def from_frame(
    frame: pd.DataFrame,
    options: Options,
    units: Mapping[Name, str] | None = None,
    interval: float | None = None,
) -> Record:
    """`units` and `interval` are those that a file states above its table."""
    if frame.empty:
        raise DataError("The data is empty. Give at least two variables, with one row a time.")
    check_size(len(frame), 1)
    check_size(1, frame.shape[1])
    notes: list[str] = []
    units = dict(units or {})
    table, options = _table_of(frame, options, notes)
    roles = find_roles(table, options)
    clocks = read_clocks(table, roles, units, options, notes)
    numbers = Numbers(table, options.decimal)
    rows = np.full(len(frame), -1)
    if roles.tag and clocks and not options.tag and not names_tags(roles.tag[0]):
        ticks = next(iter(clocks.values())).ticks
        roles = replace(roles, tag=[]) if in_spells(table[roles.tag[0]], ticks) else roles

    long = from_tags(table, roles, clocks, numbers, options)
    long = long or from_pairs(table, roles, clocks, numbers, options)
    if long:
        names, units = long.names, units | long.units
        axis, grid = _long_grid(long, [table[name] for name in roles.trial], notes)
        rows[axis.rows] = grid.rows
        used = [*roles.time, *roles.trial, *roles.tag, *long.columns, *long.consulted]
        notes += column_notes(table, used, {})
        notes += row_notes(
            table, roles, long.columns, rows < 0 if long.placed is None else ~long.placed
        )
    else:
        if len(clocks) > 1:
            notes.append(f"Took the time from {next(iter(clocks))!r}. time= picks another column.")
        clock = next(iter(clocks.values()), None)
        wide = variables(table, roles, clock, numbers, options)
        clock = clock or wide.counter or _row_labels(frame.index)
        key = [] if options.trial is False else _panel(table, roles, clock, wide, notes)
        names = [name for name in wide.columns if name not in key]
        columns = [wide.columns[name] for name in names]
        untimed = np.isnan(clock.ticks)
        if (events := event_rows(columns, clock.ticks)) is not None:
            notes.append(f"Left out {counted((events & ~untimed).sum(), 'row')} with no readings.")
            clock = replace(clock, ticks=np.where(events, np.nan, clock.ticks))
        labels = [table[name] for name in [*key, *roles.trial]]
        axis = find_axis(clock, labels, None, options.rate, notes)
        grid = _wide_grid(stacked(columns), names, axis, notes)
        rows[axis.rows] = grid.rows
        notes += column_notes(table, {*table} - {*wide.left_out} | {*key}, wide.left_out)
        notes += row_notes(table, roles, names, untimed)
        worded = [name for name in names if name in numbers.gaps]
        if not roles.time and len(worded) > max(1, len(names) / 2):
            refuse_second_table(table, worded, np.flatnonzero(np.isnan(columns).all(axis=0)))

    moved = len(grid.values) != len(frame) or (rows != np.arange(len(frame))).any()
    units = units_in(names) | numbers.units | {name: unit for name, unit in units.items() if unit}
    if grid.step and axis.clock.tick_seconds:
        measured = float(f"{grid.step * axis.clock.tick_seconds:.12g}")
        interval = interval if interval and abs(interval / measured - 1) < 0.01 else measured
    elif interval:
        notes.append(f"The titles say that rows are {duration(interval)} apart.")
    elif clocks and axis.clock.tick_seconds is None and options.rate is None:
        notes.append(f"{axis.clock.name!r} has no unit, so delays are in rows. rate= gives it one.")
    return Record(
        values=grid.values,
        names=tuple(names),
        index=_index(axis, grid),
        bounds=grid.bounds,
        interval=interval,
        units={name: units[name] for name in names if name in units},
        descriptions={name: it for name, it in long.descriptions.items() if it} if long else {},
        notes=(*numbers.notes(names), *dict.fromkeys(notes)),
        input_rows=rows if moved else None,
        input_index=frame.index,
    )


def _table_of(frame: pd.DataFrame, options: Options, notes: list[str]) -> tuple[Table, Options]:
    """The columns, and the levels of the index that say something about the rows."""
    index = frame.index
    levels = [pd.Series(index.get_level_values(level)) for level in range(index.nlevels)]
    if index.nlevels == 1 and not (index.name is not None or holds_stamps(levels[0])):
        levels = []
    levels = [level for level in levels if level.name is None or level.name not in frame.columns]
    labels = [
        level.name
        if level.name is not None
        else "time"
        if holds_stamps(level)
        else f"level {place}"
        for place, level in enumerate(levels)
    ]
    names = distinct_names([*frame.columns, *labels], notes if frame.columns.has_duplicates else [])
    columns = [_flat(column) for _, column in frame.reset_index(drop=True).items()]
    own, outer = names[: len(columns)], names[len(columns) :]
    table = dict(zip([*outer, *own], [*levels, *columns], strict=True))
    if not outer:
        return table, options

    # The index is never a variable. Its outer levels are trials; its last is time or a row number.
    roles = find_roles(table, options)
    unused = [name for name in outer if name not in (*roles.time, *roles.trial, *roles.tag)]
    counts = [name for name in unused if table[name].dtype.kind in "iuf"]
    if counts and counts[-1] != outer[-1] and not roles.time and options.time is None:
        # Under (period, country) it is the outer level that counts the rows.
        options, roles = replace(options, time=counts[-1]), replace(roles, time=counts[-1:])
        unused.remove(counts[-1])
    inner = unused.pop() if outer[-1] in unused and not set(outer) & set(roles.time) else None
    if len(outer) > 1 and options.trial is None:
        options = replace(options, trial=[*unused, *roles.trial])
    if inner and roles.time and options.trial is None and index.has_duplicates:
        times = read_clocks(table, roles, {}, options, [])
        if key := panel_key(table, [inner], next(iter(times.values())).ticks, roles.trial):
            options = replace(options, trial=[*key, *roles.trial])
    idle = {inner, *unused} - set(listed(options.trial))
    return {name: column for name, column in table.items() if name not in idle}, options


def _flat(column: pd.Series) -> pd.Series:
    """Cells that are lists or mappings, as in Parquet, are text to the reader."""
    if column.dtype.kind != "O" or isinstance(column.dtype, pd.StringDtype):
        return column
    nested = any(not pd.api.types.is_scalar(cell) for cell in column.dropna().iloc[:10])
    return pd.Series("nested", column.index) if nested else column


def _row_labels(index: pd.Index) -> Clock:
    """A frame's own rising row labels, whose holes show where rows were filtered out."""
    labels = index.get_level_values(-1)
    if labels.dtype.kind in "iuf":
        ticks = labels.to_numpy(dtype=float, na_value=np.nan)
        if counts_rows(ticks) and np.median(np.diff(ticks)) > 0:
            return Clock(ticks=ticks, name=labels.name)
    return Clock(ticks=np.arange(len(index), dtype=float))


def _panel(table: Table, roles: Roles, clock: Clock, wide: Wide, notes: list[str]) -> list[Name]:
    """The columns that label records which share their times, and would pass for one record."""
    rest = [name for name in table if name not in (*roles.time, *roles.trial, *roles.stamps)]
    others = [name for name in rest if name != clock.name]
    key = panel_key(table, others, clock.ticks, roles.trial)
    if not key and roles.time and not roles.trial:
        key = staggered_key(table, others, clock.ticks)
    if not key and not roles.time:
        # A count that starts again for each country is their time, whatever its name.
        labels = [name for name in rest if words(name) == "id" or not names_rows(name)]
        labels = [name for name in labels if not date_parts([name])]
        for count in (name for name in rest if wide.left_out.get(name) == COUNTER):
            ticks = pd.to_numeric(table[count], errors="coerce").to_numpy(float, na_value=np.nan)
            key = key or panel_key(table, labels, ticks, roles.trial)
        text = [name for name in rest if wide.left_out.get(name) == TEXT]
        for count in (name for name in wide.columns if text and is_whole(table[name])):
            key = key or panel_key(table, text, wide.columns[count], roles.trial)
    if not key:
        return []
    # With one column of readings, the labels must name the variables.
    several = varying_within(table, key, wide.columns) > 1
    if several and in_blocks(table, [*key, *roles.trial]) and not any(map(names_tags, key)):
        notes.append(f"Each {quoted(key)} has times of its own. Read those as trials.")
        return key
    shown = key[0] if len(key) == 1 else key
    raise DataError(
        f"Each value of {quoted(key)} has times of its own. If those are separate records, "
        f"pass trial={shown!r}. If they name the variables, pass tag={shown!r}, "
        "and value= for their readings."
    )


def _wide_grid(values: Floats, names: list[Name], axis: Axis, notes: list[str]) -> Grid:
    if len(axis.rows) != len(values) or axis.rows[0] != 0:
        values = values[axis.rows]
    ticks = axis.clock.ticks
    if (axis.clock.tick_seconds or (ticks % 1).any()) and on_own_clocks(values, ticks):
        return align_wide(values, ticks, axis.trials, names, notes)
    return lay_out(values, ticks, axis.trials, notes)


def _long_grid(long: Long, trial_columns: list[pd.Series], notes: list[str]) -> tuple[Axis, Grid]:
    notes += long.notes
    axis = find_axis(
        long.clock, [each.iloc[long.rows] for each in trial_columns], long.tags, None, notes
    )
    values = long.values[axis.rows]
    tags: Ints = long.tags[axis.rows]
    readings = Readings(values=values, ticks=axis.clock.ticks, trials=axis.trials, tags=tags)
    return replace(axis, rows=long.rows[axis.rows]), align(readings, long.names, notes)


def _index(axis: Axis, grid: Grid) -> pd.Index:
    times = axis.clock.labels(grid.ticks)
    if len(axis.trial_labels.unique()) == 1:
        return times
    trials = axis.trial_labels.take(grid.trials)
    return pd.MultiIndex.from_arrays([trials, times], names=["trial", times.name])
