"""The one prepared form of the data, which every estimator receives."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from rootward.data.clock import true_time
from rootward.data.passband import Passband
from rootward.data.preparation import Preparation
from rootward.data.record import Name, Record
from rootward.data.stretches import bounds_within, rows_with_history, trials_within
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.notes import Note

# So many rows without any reading are a break.
_OUTAGE = 20


@dataclass(frozen=True, kw_only=True, eq=False)
class Panel:
    """Some rows of a record, under a Preparation. Variables are in its order."""

    record: Record
    preparation: Preparation
    rows: Ints
    """Where each row stands in the record."""
    values: Floats
    """(row, variable), C-contiguous and standardised. NaN is a gap; inputs have none."""
    stale: Bools
    """(row, variable): the reading only repeats the one before (held, flat, clipped, on/off).

    It can drive other variables, but says nothing of what drives its own.
    """
    bounds: Ints
    """Of the unbroken stretches. No lag crosses from one into the next."""
    trials: Ints
    """The bounds of the trials, each of one or more stretches."""
    notes: tuple[Note, ...] = ()
    pattern: Floats | None = None
    """(row, variable): the cycles and hum that were subtracted."""
    trend_degree: int | None = None
    """Of the polynomial in time that was subtracted. None where drift was not looked into."""
    free_share: float = 1.0
    """The share of the degrees of freedom that is left after patterns are taken out."""
    band: Passband | None = None
    """What a filter left, where the rest was filled."""

    @classmethod
    def plain(cls, values: Floats, bounds: Ints | None = None, stale: Bools | None = None) -> Self:
        """Numbers that need no preparing, every variable a target."""
        length, size = values.shape
        names, bounds = tuple(range(size)), np.array([0, length]) if bounds is None else bounds
        preparation = Preparation(
            variables=names,
            columns=np.arange(size),
            centre=np.zeros(size),
            scale=np.ones(size),
            roles=("reading",) * size,
            n_targets=size,
        )
        return cls(
            record=Record(values=values, names=names, index=pd.RangeIndex(length), bounds=bounds),
            preparation=preparation,
            rows=np.arange(length),
            values=values,
            stale=np.zeros(values.shape, dtype=bool) if stale is None else stale,
            bounds=bounds,
            trials=bounds,
        )

    @property
    def n_variables(self) -> int:
        return int(self.values.shape[1])

    @property
    def n_targets(self) -> int:
        return self.preparation.n_targets

    @property
    def names(self) -> tuple[Name, ...]:
        return self.preparation.names

    @property
    def step(self) -> int:
        """The record's rows from one row to the next. Users count lags and delays in those."""
        return self.band.step if self.band else 1

    @property
    def rate(self) -> float | None:
        """Rows a second or, with no clock, rows to each of the record's, where that is not 1."""
        return self.record.rate if self.step == 1 else (self.record.rate or 1) / self.step

    @cached_property
    def time(self) -> Floats:
        """(row,): true time, in rows. It runs on through breaks and rows that are left out."""
        return true_time(self.record)[self.rows]

    @cached_property
    def complete(self) -> Bools:
        """The rows without a gap."""
        return np.asarray(~np.isnan(self.values @ np.ones(self.n_variables)))

    @cached_property
    def filled(self) -> Floats:
        """The values, with 0 for a gap."""
        return self.values if self.complete.all() else np.nan_to_num(self.values)

    @cached_property
    def history(self) -> Ints:
        """How many complete rows of its stretch come just before each row; −1 if it has a gap."""
        rows = np.arange(len(self.values))
        first = np.where(self.complete, 0, rows + 1)
        starts = self.bounds[self.bounds < len(rows)]
        first[starts] = np.maximum(first[starts], starts)
        return rows - np.maximum.accumulate(first)

    def complete_windows(self, lags: tuple[int, ...] | range) -> Bools:
        """The rows whose window has no gap and lies within one stretch."""
        depth = max(lags)
        if len(lags) == depth or self.complete.all():
            return self.history >= depth
        rows = rows_with_history(self.bounds, depth)
        for lag in (0, *lags):
            rows = rows[self.complete[rows - lag]]
        whole = np.zeros(len(self.values), dtype=bool)
        whole[rows] = True
        return whole

    def modelled_rows(self, depth: int) -> Ints:
        """The rows that have `depth` earlier rows in their own stretch, and lie in no outage."""
        outages = self._outages
        rows = rows_with_history(np.union1d(self.bounds, outages), depth)
        return np.asarray(rows[np.searchsorted(outages, rows, side="right") % 2 == 0])

    @cached_property
    def _outages(self) -> Ints:
        """The starts and stops, in turn, of long runs of rows without any reading."""
        silent = np.isnan(self.values[:, 0])
        silent[silent] = np.isnan(self.values[silent, : self.n_targets]).all(axis=1)
        edges = np.flatnonzero(np.diff(silent, prepend=False, append=False)).reshape(-1, 2)
        return np.asarray(edges[edges[:, 1] - edges[:, 0] >= _OUTAGE].ravel())

    def select(self, rows: Ints) -> Self:
        """These rows alone, in rising order, with a new stretch wherever they skip."""
        return replace(
            self,
            rows=self.rows[rows],
            values=self.values.take(rows, axis=0),
            stale=self.stale.take(rows, axis=0),
            pattern=None if self.pattern is None else self.pattern.take(rows, axis=0),
            bounds=bounds_within(rows, self.bounds),
            trials=trials_within(rows, self.trials),
        )

    def among(self, variables: Ints) -> "Panel":
        """Some variables, in rising order, as plain numbers."""
        values, stale = self.values.take(variables, axis=1), self.stale.take(variables, axis=1)
        plain = Panel.plain(values, self.bounds, stale)
        n_targets = int(np.count_nonzero(variables < self.n_targets))
        return replace(plain, preparation=replace(plain.preparation, n_targets=n_targets))

    def less(self, pattern: Floats, spent: float, *notes: Note) -> Self:
        """Without a pattern that took `spent` numbers a variable to estimate. It is overwritten."""
        return replace(
            self,
            values=np.subtract(self.values, pattern, out=pattern),
            free_share=self.free_share * (1 - spent / len(pattern)),
            notes=(*self.notes, *notes),
        )

    def readings(self, values: Floats, rows: Ints, variables: Ints) -> Floats:
        """Prepared `values` of some cells, as the instruments would have read them."""
        preparation = self.preparation
        values = values if self.pattern is None else values + self.pattern[rows, variables]
        readings = values * preparation.scale[variables] + preparation.centre[variables]
        for each in preparation.transforms:
            mine = np.array([name == each.variable for name in self.names])[variables]
            readings[mine] = each.undone(readings[mine])
        return np.asarray(readings)

    def marked(self, cells: Bools) -> pd.DataFrame:
        """(row, variable) marks, as a frame on the input's rows and columns."""
        marks = np.zeros(self.record.values.shape, dtype=bool)
        rows, variables = np.nonzero(cells)
        marks[self.rows[rows], self.preparation.columns[variables]] = True
        return self.record.labelled(marks, self.record.names)
