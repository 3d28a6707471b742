"""A record made ready for the switching engine, and the way back to the user's rows and units."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.data.screening import Screened, screen
from rootward.data.spans import rows_of
from rootward.linear.moments import bounds_within
from rootward.linear.regression import oversampled_error
from rootward.linear.system import LinearSystem
from rootward.linear.var import MOST_RICCATI_WORK, Var
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.progress import announce
from rootward.switching.engine import Fit
from rootward.switching.series import Series
from rootward.text.phrases import in_brief

# A tag with new readings on a smaller share of its rows is an input: it can drive, not be driven.
_LEAST_FRESH = 0.04
_DWARFED = 1e-3
_OPERATIONS_A_SECOND, _LONGEST_SECONDS, _MOST_BYTES = 3e10, 3600, 8e9


@dataclass(frozen=True, eq=False)
class ModeStudy:
    record: Record
    """The whole input."""
    rows: Ints
    """The record's rows that are analysed."""
    screened: Screened
    """Those rows, with the variables that are only inputs moved to the end."""
    series: Series

    @classmethod
    def prepare(cls, record: Record, exclude_rows: Iterable[tuple[Any, Any]] = ()) -> Self:
        used = np.ones(len(record.values), dtype=bool)
        for span in exclude_rows:
            used[rows_of(record, span, "exclude_rows")] = False
        rows = np.flatnonzero(used)
        screened, n_targets = _inputs_last(screen(record if used.all() else _only(record, rows)))
        _rescale_past_wild_readings(screened)
        series = Series.measure(screened.values, screened.record.bounds, screened.stale, n_targets)
        return cls(record, rows, screened, series)

    def check_size(self, lags: tuple[int, ...], n_modes: int) -> None:
        """Refuse lags that the rows cannot support, or a fit that would take hours."""
        size = len(self.screened.columns)
        rows, regressors = len(self.series.modelled_rows(max(lags))), size * len(lags)
        if rows < regressors + 10:
            raise DataError(
                f"{rows:,} rows have {max(lags)} earlier rows in their own trial, and {size:,} "
                f"variables at {len(lags)} lags need {regressors + 10:,}. Use fewer lags or "
                "variables, or a longer record. If time runs along the columns, transpose the data."
            )
        work = n_modes * (6 * size * regressors**3 + 30 * rows * (regressors + size) ** 2)
        seconds, memory = work / _OPERATIONS_A_SECOND, 64 * n_modes * (regressors + size) ** 2
        cost = f"{size:,} variables at {len(lags)} lags over {rows:,} rows"
        if size * max(lags) ** 3 > MOST_RICCATI_WORK:
            raise DataError(
                f"A lag of {max(lags):,} rows would take hours with {size:,} variables. "
                "Average rows with resample=, so that the delay is fewer rows."
            )
        if seconds > _LONGEST_SECONDS or memory > _MOST_BYTES:
            raise DataError(
                f"{cost} would take about {seconds / 3600:.0f} hours. Pick variables with "
                "columns=, average rows with resample=, or give lags such as [1, 2, 60]."
            )
        if seconds > 120:
            announce(f"{cost} will take {seconds / 60:.0f} minutes or more.")

    def check_bandwidth(self) -> None:
        if (filtered := self.series.filtered()).mean() > 0.5:
            raise oversampled_error(self.named(filtered))

    def named(self, marks: Bools) -> str:
        """The marked variables in brief, in the input's order."""
        columns = np.sort(self.screened.columns[np.flatnonzero(marks)])
        return in_brief(self.record.names[column] for column in columns)

    def positions(self, names: Iterable[Name], option: str) -> list[int]:
        """Where the named variables stand in the series; those set aside are left out."""
        wanted = [self.record.position(name, option) for name in names]
        return [int(at) for each in wanted for at in np.flatnonzero(self.screened.columns == each)]

    def system(self, coefs: Floats, noise: Floats, lags: tuple[int, ...]) -> LinearSystem:
        """(target, source, lag) coefficients as a VAR in the user's units and column order."""
        return self.var(coefs, noise, lags).system(self.screened)

    def var(self, coefs: Floats, noise: Floats, lags: tuple[int, ...]) -> Var:
        """The standardised VAR over every variable: an input follows its own last value."""
        n_targets, size, _ = coefs.shape
        full, covariance = np.zeros((max(lags), size, size)), np.zeros((size, size))
        full[np.array(lags) - 1, :n_targets] = coefs.transpose(2, 0, 1)
        covariance[:n_targets, :n_targets] = noise
        for at in range(n_targets, size):
            readings = self.series.values[:, at]
            memory = np.clip(1 - np.mean(np.diff(readings) ** 2) / 2, -0.999, 0.9999)
            full[0, at, at], covariance[at, at] = memory, 1 - memory**2
        return Var(full, covariance)

    def per_row(self, fit: Fit[Any]) -> dict[str, Any]:
        """The fields of a result that have a value on each of the input's rows."""
        design, record, screened = fit.design, self.record, self.screened
        following = np.searchsorted(design.rows, np.arange(len(self.rows)))
        probability = np.full((len(record.values), fit.n_modes), np.nan)
        probability[self.rows] = fit.probability[np.minimum(following, len(design.rows) - 1)]
        cleaned, hidden = record.values.copy(), ~design.held
        rows, columns = self.rows[design.cell_rows[hidden]], design.column[hidden]
        estimates = fit.cells[hidden] * screened.scale[columns] + screened.centre[columns]
        cleaned[rows, screened.columns[columns]] = estimates
        for at in range(self.series.n_targets, len(screened.columns)):
            gaps = np.isnan(cleaned[self.rows, screened.columns[at]])
            carried = self.series.values[gaps, at] * screened.scale[at] + screened.centre[at]
            cleaned[self.rows[gaps], screened.columns[at]] = carried
        return {
            "mode_probability": record.labelled(probability, range(fit.n_modes)).rename_axis(
                columns="mode"
            ),
            "data": record.labelled(record.values.copy(), record.names),
            "cleaned": record.labelled(cleaned, record.names),
        }

    def outliers(self, spikes: Bools) -> pd.DataFrame:
        marks = np.zeros(self.record.values.shape, dtype=bool)
        rows, columns = np.nonzero(spikes)
        marks[self.rows[rows], self.screened.columns[columns]] = True
        return self.record.labelled(marks, self.record.names)


def _only(record: Record, rows: Ints) -> Record:
    if not len(rows):
        raise DataError("exclude_rows leaves no rows. Exclude less.")
    left_out = f"{len(record.values) - len(rows):,} rows are left out by exclude_rows."
    return replace(
        record,
        values=record.values[rows],
        index=record.index[rows],
        bounds=bounds_within(rows, record.bounds),
        notes=(*record.notes, left_out),
        input_rows=None,
        input_index=None,
    )


def _rescale_past_wild_readings(screened: Screened) -> None:
    """Where a few readings make nearly all of a variable's variance, scale it by the others."""
    sample = screened.values[:: 1 + len(screened.values) // 500]
    for at, column in enumerate(np.sort(sample, axis=0).T):
        count = np.count_nonzero(~np.isnan(column))
        low, high = column[count // 20], column[count - 1 - count // 20]
        if 0 < high - low < _DWARFED:
            screened.values[:, at] = (screened.values[:, at] - low) / (high - low)
            screened.centre[at] += low * screened.scale[at]
            screened.scale[at] *= high - low


def _inputs_last(screened: Screened) -> tuple[Screened, int]:
    """Move on/off tags and set points to the end, their gaps filled with the last reading."""
    size = len(screened.columns)
    inputs = np.zeros(size, dtype=bool)
    for at in np.flatnonzero(screened.stale.any(axis=0)):
        readings = screened.values[:, at]
        known = ~np.isnan(readings)
        fresh = readings[known & ~screened.stale[:, at]]
        inputs[at] = len(fresh) < max(_LEAST_FRESH * known.sum(), 20) or len(np.unique(fresh)) <= 3
    if not inputs.any():
        return screened, size
    names = in_brief(
        name for name, is_input in zip(screened.names, inputs, strict=True) if is_input
    )
    if inputs.all():
        raise DataError(
            f"Every variable ({names}) stays on one value for most rows, so none can be predicted. "
            "If the record is stored more often than it is measured, use resample=."
        )
    order = np.argsort(inputs, kind="stable")
    values, n_targets = screened.values.take(order, axis=1), size - int(inputs.sum())
    values[:, n_targets:] = pd.DataFrame(values[:, n_targets:]).ffill().bfill()
    note = f"Taken as inputs, which can drive other variables but are not explained: {names}."
    place = np.argsort(order).tolist()
    moved = replace(
        screened,
        columns=screened.columns[order],
        values=values,
        centre=screened.centre[order],
        scale=screened.scale[order],
        stale=screened.stale.take(order, axis=1),
        notes=(*screened.notes, note),
        echoes=tuple((place[echo], place[source], lag) for echo, source, lag in screened.echoes),
    )
    return moved, n_targets
