"""Tags that were sampled at different times, brought onto one grid without using the future."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.limits import check_size
from rootward.io.timing.grid import (
    Grid,
    lay_out,
    next_tick,
    rounded,
    spread,
    unevenness,
    usual_step,
)
from rootward.runtime.arrays import Floats, Ints
from rootward.text.phrases import counted, quoted

_FILLED = 0.75
# The grid follows the fastest tag, but not one that is this much faster than the typical tag.
_FASTEST = 10


@dataclass(frozen=True, kw_only=True)
class Readings:
    """One entry a reading."""

    values: Floats
    ticks: Floats
    trials: Ints
    tags: Ints


def on_own_clocks(values: Floats, ticks: Floats) -> bool:
    """Whether a wide table gives its tags rows of their own, rather than sharing each row."""
    filled = ~np.isnan(values[:2000])
    fullest = filled[:, filled.sum(axis=0).argmax()]
    if fullest.mean() > _FILLED:
        # A few rows between the others, with a laboratory's reading or an event's code.
        some, rows = ticks[:2000], filled.any(axis=1)
        return bool((rows & ~fullest).any()) and 2 * unevenness(some[fullest]) < unevenness(
            some[rows]
        )
    filled = ~np.isnan(values)
    own = min(_own_step(ticks[column]) for column in filled.T)
    return np.isfinite(own) and own > 1.2 * _own_step(ticks[filled.any(axis=1)])


def align_wide(
    values: Floats, ticks: Floats, trials: Ints, names: Sequence[Name], notes: list[str]
) -> Grid:
    row, tag = np.nonzero(~np.isnan(values))
    readings = Readings(values=values[row, tag], ticks=ticks[row], trials=trials[row], tags=tag)
    grid = align(readings, names, notes)
    rows = np.full(len(values), -1)
    rows[row] = grid.rows
    return replace(grid, rows=rows)


def align(readings: Readings, names: Sequence[Name], notes: list[str]) -> Grid:
    """Give each row the latest reading of each tag. `rows` says where each reading went."""
    own, ticks = np.full(len(names), np.inf), readings.ticks.copy()
    for tag, rows in pd.Series(ticks).groupby(readings.tags).indices.items():
        ticks[rows] = spread(readings.values[rows, None], ticks[rows], readings.trials[rows], notes)
        own[tag] = _own_step(ticks[rows])
    readings = replace(readings, ticks=ticks)
    times = len(pd.unique(readings.ticks + 1j * readings.trials))
    shared = np.isinf(own).all() or (
        len(readings.ticks) > _FILLED * times * len(names)
        or own.max() < 1.2 * _own_step(readings.ticks)
    )
    if shared:
        return _pivoted(readings, readings.ticks, len(names), None, notes)

    typical = np.quantile(own[np.isfinite(own)], 0.5, method="lower")
    fastest = int(np.where(own >= typical / _FASTEST, own, np.inf).argmin())
    steps = np.diff(np.unique(readings.ticks[readings.tags == fastest]))
    step = own[fastest] if np.isclose(steps, own[fastest]).mean() > 0.5 else rounded(own[fastest])
    grid = _pivoted(readings, next_tick(readings.ticks, step), len(names), step, notes)
    notes.append("The tags have different clocks. Each row holds their latest readings by then.")
    if slow := _hold(grid, readings, own / step):
        notes.append(f"Held between their slower readings: {quoted(names[tag] for tag in slow)}.")
    return grid


def _own_step(ticks: Floats) -> float:
    steps = np.diff(np.unique(ticks))
    return usual_step(steps) if len(steps) else np.inf


def _pivoted(
    readings: Readings,
    ticks: Floats,
    width: int,
    step: float | None,
    notes: list[str],
) -> Grid:
    order = np.lexsort((readings.ticks, readings.trials))
    ticks, trials = ticks[order], readings.trials[order]
    opens = np.r_[True, (np.diff(ticks) != 0) | (np.diff(trials) != 0)]
    row = np.cumsum(opens) - 1
    check_size(int(row[-1]) + 1, width)
    values = np.full((row[-1] + 1, width), np.nan)
    cell = row * width + readings.tags[order]
    latest = ~pd.Index(cell).duplicated(keep="last")
    values.flat[cell[latest]] = readings.values[order][latest]
    if passed := len(cell) - int(latest.sum()):
        notes.append(f"Left out {counted(passed, 'reading')} with a later one in the same row.")
    grid = lay_out(values, ticks[opens], trials[opens], notes, step)
    rows = np.empty_like(row)
    rows[order] = grid.rows[row]
    return replace(grid, rows=rows)


def _hold(grid: Grid, readings: Readings, periods: Floats) -> list[int]:
    """Carry each slow tag's readings forward until its next is overdue. Returns those tags."""
    slow = np.flatnonzero(np.isfinite(periods) & (periods > 1.1))
    rows = np.arange(len(grid.values))
    start = np.repeat(grid.bounds[:-1], np.diff(grid.bounds))
    taken = np.zeros(grid.values.shape, dtype=bool)
    taken[grid.rows, readings.tags] = True
    for tag in slow:
        last = np.maximum.accumulate(np.where(taken[:, tag], rows, -1))
        fresh = (last >= start) & (rows - last < 1.5 * periods[tag])
        grid.values[fresh, tag] = grid.values[last[fresh], tag]
    return list(slow)
