"""What a switching model of normal operation fails to predict, on its own rows or on others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter

from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.design import Design
from rootward.switching.engine import expect
from rootward.switching.search import DenseFit
from rootward.switching.series import Series
from rootward.switching.spikes import suspects

WINDOW = 32
"""Rows that are summed to show a shift too small for any one of them."""
_ROWS_AT_ONCE = 64 * WINDOW
_PACE_ROWS, _PACES = 21, 5.0
_LONGEST_SPIKE = 10


@dataclass(frozen=True, kw_only=True, eq=False)
class Residuals:
    """Arrays by row are over `rows`."""

    rows: Ints
    """The rows of the series that have an equation."""
    values: Floats
    """(row, variable): the readings, with gaps and spikes replaced by estimates."""
    errors: Floats
    """(row, target): the value less its one-step prediction."""
    read: Bools
    """(row, target): the value is a new reading."""
    spikes: Bools
    mode: Ints
    leverage: Floats
    """(row,): x' V x, the variance of the prediction itself, as a share of the noise's."""
    window_leverage: Floats
    """(window,): the same for the sum of each WINDOW rows."""
    fitted: bool
    """The model was fitted to these rows, so leverage takes from their errors rather than adds."""

    @classmethod
    def under(cls, model: DenseFit, series: Series, *, fitted: bool, first: int = 0) -> Self:
        """The rows of `series` from `first`, each under the mode that suits it best."""
        fit = _applied(model, series)
        design, regression = fit.design, model.regression
        places = np.flatnonzero(design.rows >= first)
        mode = fit.probability[places].argmax(axis=1)
        size, n_targets = design.n_variables, series.n_targets
        values, errors = np.empty((len(places), size)), np.empty((len(places), n_targets))
        leverage, window_leverage = np.zeros(len(places)), []
        for at in range(0, len(places), _ROWS_AT_ONCE):
            chunk = slice(at, at + _ROWS_AT_ONCE)
            z = design.windows(places[chunk], fit.cells)
            values[chunk], summed = z[:, :size], np.zeros(-(-len(z) // WINDOW))
            for each in np.unique(mode[chunk]):
                mine = mode[chunk] == each
                x = z[:, size:] * mine[:, None]
                errors[chunk][mine] = z[mine, :n_targets] - x[mine] @ regression.coefs[each].T
                doubt = x @ regression.root[each].T
                leverage[chunk] += (doubt**2).sum(axis=1)
                summed += (window_sums(doubt) ** 2).sum(axis=1)
            window_leverage.append(summed)
        rows = design.rows[places]
        return cls(
            rows=rows,
            values=values,
            errors=errors,
            read=design.read(rows),
            spikes=design.spikes[rows],
            mode=mode,
            leverage=leverage,
            window_leverage=np.concatenate(window_leverage),
            fitted=fitted,
        )

    def by_mode(self, values: Floats, matrices: Floats) -> Floats:
        """Each row of `values` times its mode's matrix."""
        out = np.empty((len(values), matrices.shape[2]))
        for mode, matrix in enumerate(matrices):
            out[self.mode == mode] = values[self.mode == mode] @ matrix
        return out


def window_sums(values: Floats, length: int = WINDOW) -> Floats:
    return np.add.reduceat(values, np.arange(0, len(values), length), axis=0)


def _applied(model: DenseFit, series: Series) -> DenseFit:
    design = Design.build(series, model.design.lags, lone_spikes(series), model.design.n_jobs)
    even = np.full((len(design.rows), model.n_modes), 1 / model.n_modes)
    fit = replace(
        model,
        design=design,
        volatility=np.ones(len(design.rows)),
        cells=design.interpolated(),
        probability=even,
        weights=even,
        bounds=(),
    )
    return expect(expect(fit))


def lone_spikes(series: Series) -> Bools:
    """(row, target): suspect readings that the tag jumps to and back from, far above its pace.

    The model cannot judge these, as a fault breaks it too. The jumps spare the peak of a swing.
    """
    found = suspects(series)
    for variable in np.flatnonzero(found.any(axis=0)):
        rows = np.flatnonzero(~np.isnan(series.values[:, variable]) & ~series.stale[:, variable])
        readings, suspect = series.values[rows, variable], found[rows, variable]
        marked, sound = np.flatnonzero(suspect), np.flatnonzero(~suspect)
        miss = np.abs(readings[marked] - np.interp(marked, sound, readings[sound]))
        pace = median_filter(np.abs(np.diff(readings[sound])), _PACE_ROWS, mode="mirror")
        pace = np.maximum(np.interp(marked, sound[1:], pace), 0.8 * series.change[variable])
        jumps = np.pad(np.abs(np.diff(readings)), _LONGEST_SPIKE, constant_values=np.inf)
        largest = sliding_window_view(jumps, _LONGEST_SPIKE)
        there, back = (largest[marked + at].max(axis=1) for at in (0, _LONGEST_SPIKE))
        found[rows[marked], variable] = (miss > _PACES * pace) & (miss < 2 * np.fmin(there, back))
    return found
