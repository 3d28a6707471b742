"""A VAR whose errors are measured in the Lp norm, which heavy tails sway less than squares.

The source is Li and others, "Robust Granger analysis in Lp norm space for directed EEG network
analysis". The test is the Wald test of an M-estimator.
"""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.gram import Gram
from rootward.linear.moments import windows
from rootward.linear.regression import FLOOR, LEAST_NOISE
from rootward.runtime.arrays import Floats
from rootward.runtime.cost import OPERATIONS_A_SECOND, check_cost
from rootward.runtime.progress import stage

_MOST_STEPS = 200
# A step that moves the fit by less than this many standard errors, in all, is the last.
_SETTLED = 0.05


def norm_gram(panel: Panel, terms: Terms, power: float) -> Gram:
    """The Gram matrix whose least-squares fit and F-tests are those of the Lp fit.

    The loss (e² + ε²)^(p/2) rounds the corner at zero, over a width that shrinks with the rows.
    With ψ its slope, the pseudo-values X β + ψ(e) / mean ψ'(e) have β as their regression and the
    estimator's own variance as their residual one. Refitting them is also the step towards β.
    """
    rows, n = np.flatnonzero(panel.complete_windows(terms.lags)), panel.n_variables
    check_cost(
        f"An Lp fit of {n:,} variables over {len(rows):,} rows",
        "To cut it, use fewer lags or variables.",
        seconds=100 * len(rows) * terms.width * n / OPERATIONS_A_SECOND,
        memory=16 * len(rows) * terms.width,
    )
    z = windows(panel.values, rows, terms.lags)
    present, past = z[:, :n].copy(), np.ascontiguousarray(z[:, n:])
    sums = past.T @ past
    factor = cho_factor(sums + FLOOR * len(rows) * np.eye(len(sums)))
    errors = present - past @ cho_solve(factor, past.T @ present)
    # Rounding less would leave too few errors in the corner to tell its sharpness.
    share = min(3 * (terms.width / len(rows)) ** 0.5 + len(rows) ** (-1 / 3), 1)
    with stage("Lp fit") as advance:
        # The first passes free the scale of the least-squares fit's outliers.
        for passes in (3, _MOST_STEPS):
            corner = (share * 1.48 * np.median(np.abs(errors), axis=0)) ** 2 + LEAST_NOISE
            for _ in range(passes):
                pull = _pull(errors, corner, power)
                move = past @ cho_solve(factor, past.T @ pull)
                errors -= (move := _shortened(errors, move, corner, power))
                advance()
                if ((move**2).sum(axis=0) <= _SETTLED**2 * pull.var(axis=0)).all():
                    break
    pseudo = present - errors + _pull(errors, corner, power)
    cross = past.T @ pseudo
    whole = np.block([[pseudo.T @ pseudo, cross.T], [cross, sums]])
    centred = whole[:-1, :-1] - np.outer(whole[-1, :-1], whole[-1, :-1]) / len(rows)
    return Gram(centred, n, len(rows) * panel.free_share)


def _pull(errors: Floats, corner: Floats, power: float) -> Floats:
    """ψ / mean ψ'."""
    size = errors**2 + corner
    weight = size ** (power / 2 - 1)
    bend = (weight * (1 + (power - 2) * errors**2 / size)).mean(axis=0)
    return np.asarray(errors * weight / np.maximum(bend, 0.02 * weight.mean(axis=0)))


def _shortened(errors: Floats, move: Floats, corner: Floats, power: float) -> Floats:
    """The move, halved in each equation until it lowers the loss."""

    def loss(errors: Floats, corner: Floats) -> Floats:
        return np.asarray(((errors**2 + corner) ** (power / 2)).sum(axis=0))

    before, worse = loss(errors, corner), np.arange(len(corner))
    for _ in range(20):
        worse = worse[loss(errors[:, worse] - move[:, worse], corner[worse]) > before[worse]]
        if not len(worse):
            break
        move[:, worse] /= 2
    return move
