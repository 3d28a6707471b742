"""Spells in which everything is noisy, which make plain tests too bold."""

import numpy as np

from rootward.data.drift import spells
from rootward.data.panel import Panel
from rootward.data.terms import Terms
from rootward.linear.moments import chunks, windows
from rootward.linear.regression import DETERMINED, LeastSquares, whitener
from rootward.runtime.arrays import Floats, Ints

_MEMORIES = (0.6, 0.8, 0.93)
# Volatility is followed only where its slope stands this many standard errors above zero.
_CLEAR = 6.0
_HELD_WORK, _LONGEST_HOLD = 2e9, 16


def row_weights(panel: Panel, terms: Terms, fit: LeastSquares) -> Floats | None:
    """(row,): one over the variance that a VAR's earlier errors foretell; None if it is steady."""
    rows = np.flatnonzero(panel.complete_windows(terms.lags))
    # Held tags and exact copies have errors of another kind.
    plain = np.flatnonzero(~panel.stale.any(axis=0) & (np.diag(fit.cov) > DETERMINED))
    if not len(plain) or len(rows) < 4 * terms.width:
        return None
    errors = np.hstack([np.eye(terms.n_variables), *-fit.coefs])[plain]
    whitening = whitener(fit.cov[np.ix_(plain, plain)]) @ errors

    def foretold(rows: Ints) -> Floats:
        parts = chunks(len(rows), terms.width)
        white = np.vstack(
            [windows(panel.values, rows[it], terms.lags)[:, :-1] @ whitening.T for it in parts]
        )
        white -= white.mean(axis=0)
        starts = np.flatnonzero(np.diff(rows, prepend=-10) > 1)
        return foretold_volatility(np.vecdot(white, white), np.ones((len(rows), 1)), starts)

    if np.ptp(variance := foretold(judged := rows[spells(len(rows))])) == 0:
        return None
    variance = variance if len(judged) == len(rows) else foretold(rows)
    # Weights that hold for a few rows let a large Gram matrix be gathered by shifting.
    hold = int(np.clip(len(rows) * terms.width**2 // _HELD_WORK, 1, _LONGEST_HOLD))
    weights = np.zeros(len(panel.rows))
    weights[rows] = 1 / variance[::hold].repeat(hold)[: len(rows)]
    return weights


def foretold_volatility(distance: Floats, probability: Floats, starts: Ints) -> Floats:
    """(row,): the factor on the noise covariance that earlier rows predict, within each mode.

    ln h_t is the regression of ln Q_t on a fading mean of its past. As it uses only the past, the
    model remains a likelihood. It is 1 throughout where noisy spells do not persist.
    """
    known = ~np.isnan(distance)
    energy = np.log(np.where(known, distance, 1.0) + 1e-12)
    energy -= probability @ (energy @ probability / np.maximum(known @ probability, 1e-9))
    energy *= known
    pasts = np.array([_fading_mean(energy, starts, memory) for memory in _MEMORIES])
    spreads = np.maximum((pasts**2).sum(axis=1), 1e-12)
    slopes = pasts @ energy / spreads
    best = np.argmax(slopes * np.sqrt(spreads))
    clear = slopes[best] * np.sqrt(spreads[best]) > _CLEAR * energy.std()
    return np.asarray(np.exp(clear * slopes[best] * pasts[best]))


def _fading_mean(values: Floats, starts: Ints, memory: float) -> Floats:
    """past[t] = memory · past[t − 1] + (1 − memory) · values[t − 1], from 0 at each of `starts`."""
    fading = memory ** np.arange(np.log(1e-6) / np.log(memory))
    past = np.convolve(values, np.r_[0, (1 - memory) * fading])[: len(values)]
    opening = starts.repeat(np.diff(starts, append=len(values)))
    since = np.minimum(np.arange(len(values)) - opening, len(fading) - 1)
    return np.asarray(past - fading[since] * past[opening])
