"""Trends, cycles, offsets and random walks, which make unrelated variables seem to be linked."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from rootward.runtime.arrays import Floats, Ints
from rootward.switching.banded import NEGLIGIBLE
from rootward.switching.conjugate import Conjugate
from rootward.switching.engine import Fit
from rootward.switching.lines import shared_lines

# The t-ratio of time, given a variable's own past, beyond what a random walk shows by chance.
_TRENDING = 4.5
# Trials get levels of their own if they have this many rows, and their F-ratio is this large.
_LONG_TRIAL, _OFFSET = 40, 4.0
# Rows times the rate of return to the mean, below which a variable is like a random walk.
_WANDERING = 22.0
# Between random walks, the variance of a t-ratio is this much above one.
_EXTRA_VARIANCE = 1.5


@dataclass(frozen=True, eq=False)
class Steadied:
    moments: Floats
    """(mode, width, width), about whatever levels, trend and cycles each mode has."""
    widening: Floats
    """(mode, target, source): the factor by which wandering widens the variance of a link."""
    periods: Floats
    """Of the cycles taken out, in rows."""


def without_drift(fit: Fit[Conjugate]) -> Steadied:
    """Take out what time alone explains, or one variable would serve as another's clock."""
    design, counts, width = fit.design, fit.regression.counts, fit.design.width
    size, n_targets = design.n_variables, design.series.n_targets
    frequencies = shared_lines(design.series)
    phase = 2 * np.pi * design.rows[:, None] * frequencies
    clock = np.column_stack([np.cos(phase), np.sin(phase), design.rows / design.rows[-1]])
    trial = np.searchsorted(design.series.bounds, design.rows, side="right") - 1
    if len(trial) < _LONG_TRIAL * (trial[-1] + 1):
        trial[:] = 0
    whole, by_trial = _joint_moments(fit, clock, trial)

    def error(moments: Floats) -> Floats:
        return _own_past(moments[:, :width, :width], size)[1][:, :n_targets]

    def better(plain: Floats, rich: Floats, needed: Floats | float) -> Floats:
        """In each mode, the richer moments if they add a χ² of `needed` for some variable."""
        gain = counts * (error(plain) / error(rich) - 1).max(axis=1)
        return np.where((gain > needed)[:, None, None], rich, plain)

    moments = _less_means(whole, by_trial.sum(axis=1, keepdims=True), width - 1)
    if trial[-1]:
        visited = (by_trial[:, :, width - 1] > 0.1 * fit.weights.max(axis=0)[:, None]).sum(axis=1)
        moments = better(moments, _less_means(whole, by_trial, width - 1), _OFFSET * visited + 20)
    for place in range(width, moments.shape[1] - 1):
        moments = _less_column(moments, place)
    moments = better(moments, _less_column(moments, -1), _TRENDING**2)[:, :width, :width]
    memory, _ = _own_past(moments, size)
    wandering = 1 / (1 + (np.maximum(counts[:, None] * (1 - memory), 0) / _WANDERING) ** 4)
    widening = 1 + _EXTRA_VARIANCE * wandering[:, :n_targets, None] * wandering[:, None, :]
    return Steadied(moments, widening, 1 / frequencies)


def _joint_moments(fit: Fit[Conjugate], clock: Floats, trial: Ints) -> tuple[Floats, Floats]:
    """Each mode's weighted moments of (window, clock), and their sums in each trial."""
    design, n_trials = fit.design, int(trial[-1]) + 1

    def sums(block: slice) -> tuple[Floats, Floats]:
        z, weights = np.hstack([design.windows(block, fit.cells), clock[block]]), fit.weights[block]
        # As in the grams, or the two would not be moments of the same rows.
        weights = weights * (weights >= NEGLIGIBLE)
        places = trial[block], np.arange(len(z))
        members = sparse.csr_array((np.ones(len(z)), places), (n_trials, len(z)))
        by_trial = [(members * weight) @ z for weight in weights.T]
        return (weights.T[:, None, :] * clock[block].T) @ z, np.array(by_trial)

    # Running totals, as every block's sums by trial would be too many to keep.
    timed, by_trial = np.zeros((2, 1, 1, 1))
    for part, by_trial_part in design.map(sums):
        timed, by_trial = timed + part, by_trial + by_trial_part
    left = np.concatenate([fit.regression.grams, timed[:, :, : design.width]], axis=1)
    return np.concatenate([left, timed.mT], axis=2), by_trial


def _less_means(moments: Floats, sums: Floats, ones: int) -> Floats:
    centred = moments - sums.mT @ (sums / np.maximum(sums[:, :, ones, None], 1e-9))
    # Centring leaves rounding errors in proportion to the sums before it.
    return np.asarray(centred + (1e-13 * moments + 1e-30) * np.eye(len(moments[0])))


def _less_column(moments: Floats, place: int) -> Floats:
    column = moments[:, :, place, None]
    return np.asarray(moments - (1 - 1e-9) * column * column.mT / column[:, place, None])


def _own_past(moments: Floats, size: int) -> tuple[Floats, Floats]:
    """(mode, variable): the sum of coefficients, and of squared errors, on its own lags alone."""
    places = np.arange(moments.shape[1] - 1).reshape(-1, size).T
    own = moments[:, places[:, :, None], places[:, None, :]]
    coefs = np.linalg.solve(own[..., 1:, 1:], own[..., 1:, :1])[..., 0]
    errors = own[..., 0, 0] - (coefs * own[..., 0, 1:]).sum(axis=-1)
    return coefs.sum(axis=-1), np.maximum(errors, 1e-12 * own[..., 0, 0])
