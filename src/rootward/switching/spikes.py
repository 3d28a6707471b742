"""Sensor spikes: readings that the process never saw, as opposed to shocks that it did."""

from collections import deque
from dataclasses import replace

import numpy as np
from scipy.ndimage import median_filter

from rootward.data.panel import Panel
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.cells import update_cells
from rootward.switching.design import Design
from rootward.switching.engine import Fit, Posterior, expect
from rootward.switching.scales import Scales

_WINDOW = 21
_SUSPECT, _GROSS, _CHANCE = 4.0, 8.0, 0.01
# ln of how much wider the spread of spikes is than a reading's own uncertainty, doubled.
_BREADTH = 10.0
# A reading within this many steps of a quantised tag's estimate is never a spike.
_STEPS = 2.5
# The gain from freeing a reading over that from a shock: for a lone spike, and for one of a pair.
_ALONE, _PAIRED = 0.97, 0.3
_SHOCK_SHARE = 0.005
_MOST_PASSES = 4


def suspects(panel: Panel, scales: Scales) -> Bools:
    """(row, target): readings far from their rolling median, before there is any model."""
    found = np.zeros((len(panel.values), panel.n_targets), dtype=bool)
    for variable in range(panel.n_targets):
        column = panel.values[:, variable]
        rows = np.flatnonzero(~np.isnan(column) & ~panel.stale[:, variable])
        readings = column[rows]
        deviation = np.abs(readings - median_filter(readings, _WINDOW, mode="mirror"))
        usual = median_filter(deviation, 3 * _WINDOW, mode="mirror") / 0.6745
        usual = np.maximum(usual, max(scales.step[variable], scales.change[variable] / 4))
        # Where chance explains the count, only the gross ones need be kept from the first fit.
        many = np.count_nonzero(deviation > _SUSPECT * usual) > _CHANCE * len(rows)
        found[rows[deviation > (_SUSPECT if many else _GROSS) * usual], variable] = True
    return _with_repeats(panel, found)


def revise(fit: Fit[Posterior]) -> Fit[Posterior]:
    """Take out every reading that might be a spike, then restore those that prove not to be.

    Spikes close together hide one another, and make their neighbours look like spikes. With all
    the suspects out, each is judged against sound readings alone.
    """
    spikes = fit.design.spikes
    share = np.minimum((spikes.sum(axis=0) + 0.5) / len(spikes), 0.5)
    threshold = _BREADTH - 2 * np.log(share)
    # A variable with little memory cannot tell the two apart, so their prior odds must.
    favour = 2 * np.log1p(share / _SHOCK_SHARE)
    trial, kept = fit, spikes | _suspected(fit, threshold)
    for _ in range(_MOST_PASSES):
        if not np.array_equal(kept, trial.design.spikes):
            trial = expect(_with_spikes(trial, kept))
        kept = _confirmed(trial, threshold, favour) if kept.any() else kept
        if np.count_nonzero(kept) >= 0.95 * np.count_nonzero(trial.design.spikes):
            break
    if np.array_equal(kept, spikes):
        return fit
    changed = _near(fit.design, kept & ~spikes)[:, None]
    revised = _with_spikes(trial, kept)
    weights = np.where(
        changed, trial.weights.sum(axis=1, keepdims=True) * fit.probability, fit.weights
    )
    return replace(fit, design=revised.design, cells=revised.cells, weights=weights, bounds=())


def _near(design: Design, marks: Bools) -> Bools:
    """(row,): the windows that hold a marked reading."""
    marked = np.asarray(marks.any(axis=1))
    return np.asarray(np.any([marked[design.rows - lag] for lag in (0, *design.lags)], axis=0))


def _with_spikes(fit: Fit[Posterior], spikes: Bools) -> Fit[Posterior]:
    old = fit.design
    new = Design.build(old.panel, old.terms, old.scales, spikes, old.n_jobs)
    rows = new.cell_rows
    cells = old.panel.values[rows, new.column]
    cells[old.unknown[rows, new.column]] = fit.cells[new.unknown[old.cell_rows, old.column]]
    # Rows around a new spike were discounted for it, and now deserve their full weight.
    full = (
        fit.probability
        * fit.tails.level
        * (_near(old, spikes & ~old.spikes) / fit.volatility)[:, None]
    )
    return replace(fit, design=new, cells=cells, weights=np.maximum(fit.weights, full), bounds=())


def _suspected(fit: Fit[Posterior], threshold: Floats) -> Bools:
    panel = fit.design.panel
    found = np.zeros_like(fit.design.spikes)

    def mark(block: slice) -> None:
        seen = _Residuals(fit, fit.cells, block)
        score = seen.slope**2 / seen.bend
        row, column = np.nonzero(score[seen.mine] > threshold)
        row += seen.mine.start
        miss = seen.slope[row, column] / seen.bend[row, column]
        likely = score[row, column] > _PAIRED * seen.shock(row, column, 0.0)
        likely &= np.abs(miss) > _STEPS * fit.design.scales.step[column]
        found[row[likely] + seen.origin, column[likely]] = True

    deque(fit.design.map(mark), maxlen=0)
    return _with_repeats(panel, found & ~fit.design.unknown)


def _with_repeats(panel: Panel, marks: Bools) -> Bools:
    """The marked readings, and the stale ones that repeat them."""
    rows, columns = np.nonzero(marks)
    for _ in range(_WINDOW // 2):
        inside = rows + 1 < len(marks)
        rows, columns = rows[inside] + 1, columns[inside]
        repeats = panel.stale[rows, columns]
        rows, columns = rows[repeats], columns[repeats]
        marks[rows, columns] = True
    return marks


def _confirmed(fit: Fit[Posterior], threshold: Floats, favour: Floats) -> Bools:
    """The spikes that are far from their estimate, unlike their neighbours, and no shock."""
    design, panel = fit.design, fit.design.panel
    cells = update_cells(design, fit.cells, fit.regression.emission.forms, fit.weights)
    cell_rows, kept = design.cell_rows, np.zeros_like(design.spikes)

    def mark(block: slice) -> None:
        seen = _Residuals(fit, cells.mean, block)
        cell = np.arange(design.first[seen.origin], design.first[seen.origin + len(seen.slope)])
        cell = cell[design.spikes[cell_rows[cell], design.column[cell]]]
        row, column = cell_rows[cell] - seen.origin, design.column[cell]
        miss = panel.values[cell_rows[cell], column] - cells.mean[cell]
        score = seen.slope**2 / seen.bend
        score[row, column] = miss**2 * np.minimum(seen.bend[row, column], 1 / cells.variance[cell])
        middle = np.clip(row, _WINDOW, len(score) - 1 - _WINDOW)
        around = np.clip(middle[:, None] + np.arange(-_WINDOW, _WINDOW + 1), 0, len(score) - 1)
        # A squared normal has a median of 0.45; up to twice that is not yet unrest.
        unrest = np.maximum(np.median(score[around, column[:, None]], axis=1) / 0.9, 1.0)
        spike = miss**2 > threshold[column] * unrest * cells.variance[cell]
        gain = miss**2 * seen.bend[row, column] + favour[column]
        spike &= gain > _ALONE * seen.shock(row, column, miss)
        spike &= np.abs(miss) > _STEPS * fit.design.scales.step[column]
        spike &= (row >= seen.mine.start) & (row < seen.mine.stop)
        kept[row[spike] + seen.origin, column[spike]] = True

    deque(design.map(mark), maxlen=0)
    return kept


class _Residuals:
    """How the Gaussian log likelihood of a block of rows depends on each reading.

    Freeing a reading lowers the squared residuals of every window that holds it by slope² / bend.
    Freeing an innovation lowers a single residual. A spike is where the first does as well.
    Arrays are (row - origin, target), and run a little past the block, which is rows `mine`.
    """

    def __init__(self, fit: Fit[Posterior], cells: Floats, block: slice) -> None:
        design, size = fit.design, fit.design.panel.n_targets
        self.offsets, self.stride = design.terms.offsets, design.n_variables
        margin = self.offsets[-1] + _WINDOW
        wide = slice(max(block.start - margin, 0), block.stop + margin)
        self.origin = design.rows[wide.start] - self.offsets[-1]
        rows, z = design.rows[wide] - self.origin, design.windows(wide, cells)
        span, length = design.span(block), rows[-1] + 1
        self.mine = slice(max(span.start - self.origin, 0), span.stop - self.origin)
        whitener = fit.regression.emission.whitener * np.sqrt(fit.tails.level)[:, None, None]
        places = (self.stride * np.arange(len(self.offsets)))[:, None] + np.arange(size)
        present, lagged = whitener[:, :, :size], whitener[:, :, places]
        # (mode, slot, target): the curvature in a reading, and its coupling to that innovation.
        bends, self.couplings = (lagged**2).sum(axis=1), np.einsum("sij,silj->slj", present, lagged)
        self.modes, self.precision = np.zeros(length, dtype=np.int64), np.zeros(length)
        self.modes[rows], self.precision[rows] = (
            fit.probability[wide].argmax(axis=1),
            1 / fit.volatility[wide],
        )
        self.slope, self.innovation = np.zeros((2, length, size))
        self.bend = np.full((length, size), 1e-12)
        for mode in np.unique(self.modes[rows]):
            members = self.modes[rows] == mode
            at = rows[members]
            precision = self.precision[at, None]
            white = z[members] @ whitener[mode].T
            self.innovation[at] = white @ present[mode]
            white *= precision
            for slot, offset in enumerate(self.offsets):
                self.slope[at - offset] += white @ lagged[mode, :, slot]
                self.bend[at - offset] += precision * bends[mode, slot]

    def shock(self, row: Ints, column: Ints, miss: Floats | float) -> Floats:
        """The most that freeing one of the variable's innovations gains, were `miss` added here."""
        later = np.minimum(row + self.offsets[:, None], len(self.modes) - 1)
        modes, slots = self.modes[later], np.arange(len(self.offsets))[:, None]
        innovation = self.innovation[later, column] + miss * self.couplings[modes, slots, column]
        gains = innovation**2 * self.precision[later] / self.couplings[modes, 0, column]
        return np.asarray((gains * (row + self.offsets[:, None] == later)).max(axis=0))
