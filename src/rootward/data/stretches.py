"""Unbroken runs of rows. Run i is rows bounds[i]:bounds[i + 1]."""

from dataclasses import replace

import numpy as np

from rootward.data.record import Record
from rootward.runtime.arrays import Bools, Ints


def places(bounds: Ints) -> Ints:
    """How far each row is from the start of its stretch."""
    return np.arange(bounds[-1]) - np.repeat(bounds[:-1], np.diff(bounds))


def rows_with_history(bounds: Ints, depth: int) -> Ints:
    """The rows that have `depth` earlier rows in their own stretch."""
    return np.flatnonzero(places(bounds) >= depth)


def bounds_within(rows: Ints, bounds: Ints) -> Ints:
    """The bounds of the stretches that are left when only `rows` are kept."""
    skips = np.flatnonzero(np.diff(rows) != 1) + 1
    return np.union1d(skips, trials_within(rows, bounds))


def trials_within(rows: Ints, trials: Ints) -> Ints:
    """The bounds of the trials that are left when only `rows` are kept. A skip splits none."""
    first, last = (
        np.searchsorted(trials, [rows[0], rows[-1]], side="right") if len(rows) else (0, 0)
    )
    return np.unique([0, *np.searchsorted(rows, trials[first:last]), len(rows)])


def trial_bounds(record: Record) -> Ints:
    """One trial may hold several stretches."""
    opens = np.zeros(len(record.values) + 1, dtype=bool)
    opens[[0, -1]] = True
    for level in range(record.index.nlevels - 1):
        opens[1:-1] |= np.diff(record.index.codes[level]) != 0
    return np.flatnonzero(opens)


def runs(marks: Bools) -> Ints:
    """(run, 2): the start and the stop of each run of marked rows."""
    return np.flatnonzero(np.diff(marks, prepend=False, append=False)).reshape(-1, 2)


def part_of(record: Record, rows: slice | Ints) -> Record:
    """These rows alone, with a new stretch wherever they skip."""
    return replace(
        record,
        values=record.values[rows],
        index=record.index[rows],
        bounds=bounds_within(np.arange(len(record.values))[rows], record.bounds),
        input_rows=None,
        input_index=None,
    )
