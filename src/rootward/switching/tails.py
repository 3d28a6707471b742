"""The scale of the noise on each row: Student tails, and spells when everything is noisy."""

import numpy as np
from scipy.special import gammaln

from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel
from rootward.switching.banded import NEGLIGIBLE

LEAST_DOF, MOST_DOF = 1.0, 1000.0
_MEMORIES = (0.6, 0.8, 0.93)
# Volatility is followed only where its slope stands this many standard errors above zero.
_CLEAR = 6.0


def log_density(distance: Floats, dof: Floats | float, size: int) -> Floats:
    """ln ∫ u^(D/2) exp(-u Q / 2) Gamma(u; ν/2, ν/2) du for Q = `distance`; -Q/2 if ν is infinite."""
    if np.isinf(dof).all():
        return -0.5 * distance
    constant = gammaln((dof + size) / 2) - gammaln(dof / 2) - size / 2 * np.log(dof / 2)
    return np.asarray(constant - (dof + size) / 2 * np.log1p(distance / dof))


def expected_scale(distance: Floats, dof: Floats, size: int) -> Floats:
    """E[u_t | mode] = (ν + D) / (ν + Q)."""
    return np.ones_like(distance) if np.isinf(dof).all() else (dof + size) / (dof + distance)


def update_dof(distance: Floats, probability: Floats, dof: Floats, size: int) -> Floats:
    """Raise the bound over each mode's ν: the best of three values and their parabola's peak."""
    if np.isinf(dof).all():
        return dof
    updated = dof.copy()
    for mode, share in enumerate(probability.T):
        active = share >= NEGLIGIBLE
        mine, share = distance[active, mode], share[active]
        trials = dof[mode] * np.exp([0.0, -0.3, 0.3])
        here, lower, higher = heights = log_density(mine, trials[:, None], size) @ share
        slope, bend = (higher - lower) / 0.6, (2 * here - lower - higher) / 0.09
        leap = np.clip(slope / max(bend, 1e-9), -1.5, 1.5)
        peak = np.clip(dof[mode] * np.exp(leap), LEAST_DOF, MOST_DOF)
        heights[(trials < LEAST_DOF) | (trials > MOST_DOF)] = -np.inf
        better = log_density(mine, peak, size) @ share > heights.max()
        updated[mode] = peak if better else trials[heights.argmax()]
    return updated


def volatility(distance: Floats, probability: Floats, starts: Ints) -> Floats:
    """(row,): the factor on the noise covariance that earlier rows predict, within each mode.

    ln h_t is the regression of ln Q_t on a fading mean of its past. As it uses only the past, the
    model remains a likelihood. It is 1 throughout where noisy spells do not persist.
    """
    energy = np.log(distance)
    energy -= probability @ (energy @ probability / np.maximum(probability.sum(axis=0), 1e-9))
    fresh = np.zeros(len(energy), dtype=np.int64)
    fresh[starts] = 1
    pasts = np.array([_fading_mean(energy, fresh, memory) for memory in _MEMORIES])
    spreads = np.maximum((pasts**2).sum(axis=1), 1e-12)
    slopes = pasts @ energy / spreads
    best = np.argmax(slopes * np.sqrt(spreads))
    clear = slopes[best] * np.sqrt(spreads[best]) > _CLEAR * energy.std()
    return np.asarray(np.exp(clear * slopes[best] * pasts[best]))


@kernel
def _fading_mean(values: Floats, fresh: Ints, memory: float) -> Floats:
    past = np.empty(len(values))
    for t in range(len(values)):
        past[t] = 0.0 if fresh[t] else memory * past[t - 1] + (1 - memory) * values[t - 1]
    return past
