"""Trends and random walks, which make unrelated variables seem to predict one another."""

import numpy as np

from rootward.runtime.arrays import Floats
from rootward.switching.conjugate import Conjugate
from rootward.switching.engine import Fit

# The t-ratio of time, given a variable's own past, beyond what a random walk shows by chance.
_TRENDING = 4.5
# Rows times the rate of return to the mean, below which a variable is like a random walk.
_WANDERING = 22.0
# Between random walks, the variance of a t-ratio is this much above one.
_EXTRA_VARIANCE = 1.5


def without_drift(fit: Fit[Conjugate]) -> tuple[Floats, Floats]:
    """Each mode's moments about its mean, or about its trend line if any variable has one.

    Also (mode, target, source): the factor by which wandering widens the error of a link.
    """
    design, grams, counts = fit.design, fit.regression.grams, fit.regression.counts
    totals = np.maximum(grams[:, -1:, -1:], 1e-9)
    centred = grams - grams[:, :, -1:] * grams[:, -1:, :] / totals
    # Centring leaves rounding errors in proportion to the sums before it.
    centred += (1e-13 * grams + 1e-30) * np.eye(design.width)

    time = design.rows[:, None] - design.rows @ fit.weights / totals[:, 0, 0]
    time /= np.sqrt((fit.weights * time**2).sum(axis=0) + 1e-30)
    weighted = fit.weights * time
    slopes = sum(design.map(lambda block: weighted[block].T @ design.windows(block, fit.cells)))
    slopes = np.asarray(slopes) * (1 - 1e-9)
    detrended = centred - slopes[:, :, None] * slopes[:, None, :]

    size, n_targets = design.n_variables, design.series.n_targets
    level_error, line_error = (_own_past(each, size)[1] for each in (centred, detrended))
    t_squared = counts[:, None] * (level_error - line_error) / line_error
    trending = t_squared[:, :n_targets].max(axis=1) > _TRENDING**2
    chosen = np.where(trending[:, None, None], detrended, centred)
    memory, _ = _own_past(chosen, size)
    wandering = 1 / (1 + (np.maximum(counts[:, None] * (1 - memory), 0) / _WANDERING) ** 4)
    return chosen, 1 + _EXTRA_VARIANCE * wandering[:, :n_targets, None] * wandering[:, None, :]


def _own_past(moments: Floats, size: int) -> tuple[Floats, Floats]:
    """(mode, variable): the sum of coefficients, and of squared errors, on its own lags alone."""
    places = np.arange(moments.shape[1] - 1).reshape(-1, size).T
    own = moments[:, places[:, :, None], places[:, None, :]]
    coefs = np.linalg.solve(own[..., 1:, 1:], own[..., 1:, :1])[..., 0]
    errors = own[..., 0, 0] - (coefs * own[..., 0, 1:]).sum(axis=-1)
    return coefs.sum(axis=-1), np.maximum(errors, 1e-12 * own[..., 0, 0])
