"""Sensor spikes: readings that the process never saw, as opposed to shocks that it did."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter, uniform_filter1d

from rootward.runtime.arrays import Bools, Floats
from rootward.switching.cells import update_cells
from rootward.switching.design import Design
from rootward.switching.engine import Fit, Posterior
from rootward.switching.series import Series

_WINDOW = 21
_SUSPECT = 4.0
# ln of how much wider the spread of spikes is than a reading's own uncertainty, doubled.
_BREADTH = 10.0
# A reading within this many steps of a quantised tag's estimate is never a spike.
_STEPS = 2.5


def suspects(series: Series) -> Bools:
    """(row, target): readings far from their rolling median, before there is any model."""
    found = np.zeros((len(series.values), series.n_targets), dtype=bool)
    for variable in range(series.n_targets):
        column = series.values[:, variable]
        rows = np.flatnonzero(~np.isnan(column) & ~series.stale[:, variable])
        readings = column[rows]
        deviation = np.abs(readings - median_filter(readings, _WINDOW, mode="mirror"))
        usual = median_filter(deviation, 3 * _WINDOW, mode="mirror") / 0.6745
        usual = np.maximum(usual, max(series.step[variable], series.change[variable] / 4))
        found[rows[deviation > _SUSPECT * usual], variable] = True
    return found


def revise(fit: Fit[Posterior], *, add: bool) -> Fit[Posterior]:
    """Restore spikes that the model can explain after all and, if `add`, look for new ones.

    Returns `fit` itself if nothing changes.
    """
    design, size = fit.design, fit.design.series.n_targets
    series, rows = design.series, design.cell_rows
    cells = update_cells(design, fit.cells, fit.regression.emission.forms, fit.weights)
    share = (design.spikes.sum(axis=0) + 0.5) / len(design.spikes)
    threshold = _BREADTH - 2 * np.log(np.minimum(share, 0.5))
    spikes, unrest = _survey(fit, cells.mean, threshold)
    spikes &= add

    marked = np.flatnonzero(design.spikes[rows, design.column])
    where = rows[marked], design.column[marked]
    miss = series.values[where] - cells.mean[marked]
    spikes[where] = (miss**2 > threshold[where[1]] * unrest[where] * cells.variance[marked]) & (
        np.abs(miss) > _STEPS * series.step[where[1]]
    )
    if np.array_equal(spikes, design.spikes):
        return fit
    revised = Design.build(series, design.lags, spikes, design.n_jobs)
    old, new = (each.cell_rows * size + each.column for each in (design, revised))
    guess = series.values[revised.cell_rows, revised.column]
    guess[np.isin(new, old, assume_unique=True)] = cells.mean[np.isin(old, new, assume_unique=True)]
    weights = fit.probability / fit.volatility[:, None]
    return replace(fit, design=revised, cells=guess, weights=weights, bounds=())


def _survey(fit: Fit[Posterior], cells: Floats, threshold: Floats) -> tuple[Bools, Floats]:
    """Known readings that look like spikes, and how restless each variable is around each row.

    Freeing a reading lowers the squared residuals of all the windows that hold it; freeing one
    innovation lowers a single residual. A spike is where the first does at least as well.
    """
    design, size = fit.design, fit.design.series.n_targets
    series, offsets = design.series, np.array([0, *design.lags])
    whitener = fit.regression.emission.whitener
    curvatures = (whitener**2).sum(axis=1)
    modes = fit.probability.argmax(axis=1)
    found = np.zeros_like(design.spikes)
    unrest = np.ones(found.shape, dtype=np.float32)
    margin = offsets[-1] + _WINDOW

    def survey(block: slice) -> None:
        wide = slice(max(block.start - margin, 0), block.stop + margin)
        rows, z = design.rows[wide], design.windows(wide, cells)
        slopes = np.empty_like(z)
        for mode, matrix in enumerate(whitener):
            slopes[modes[wide] == mode] = z[modes[wide] == mode] @ matrix.T @ matrix
        slopes /= fit.volatility[wide, None]
        curvature = curvatures[modes[wide]] / fit.volatility[wide, None]
        origin = rows[0] - offsets[-1]
        slope, bend, shock = np.zeros((3, rows[-1] + 1 - origin, size))
        innovation = slopes[:, :size] ** 2 / curvature[:, :size]
        for slot, offset in enumerate(offsets):
            at, places = rows - origin - offset, slice(slot * design.n_variables, None)
            slope[at] += slopes[:, places][:, :size]
            bend[at] += curvature[:, places][:, :size]
            shock[at] = np.maximum(shock[at], innovation)
        bend = np.maximum(bend, 1e-12)
        score = slope**2 / bend
        around = uniform_filter1d(np.minimum(score, 16.0), 2 * _WINDOW + 1, axis=0, mode="mirror")
        around = np.maximum(around / 1.5, 1.0)
        spike = (score > threshold * around) & (score > 0.95 * shock)
        spike &= np.abs(slope / bend) > _STEPS * series.step[:size]
        span = design.span(block)
        mine = np.arange(max(span.start, origin), min(span.stop, rows[-1] + 1))
        found[mine], unrest[mine] = spike[mine - origin], around[mine - origin]

    for _ in design.map(survey):
        pass
    found[design.cell_rows, design.column] = False
    return found, unrest
