"""A VAR whose variables are heard through noise that they share at no delay.

An estimate of a source is the source plus the background that its filter lets through. The past of
a noisy relay then falls short of what the relay knew, and its driver makes up the rest: a shortcut
that is in the data, and not in the brain. The same noise makes each link seem to run backwards,
which measures it. With Γ the covariance of a window and N that of the noise, the sources' VAR obeys

    [I, −A] (Γ − N)[:, past] = 0.

A and N are fitted to these moments together, by Gauss-Newton steps. Each lag of N is a symmetric
matrix, with a Gaussian prior whose size is chosen by the evidence.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import block_diag

from rootward.linear.regression import DETERMINED, whitener
from rootward.runtime.arrays import Bools, Floats

# The noise's autocovariance has so many lags, each with a prior half as wide as the one before.
_NOISE_LAGS, _DECAY = 5, 0.5
# The limits of the prior's standard deviation, as shares of the innovations' variance.
_LEAST, _MOST = 0.1, 1.0
_STEPS = 8


class Coefficients(NamedTuple):
    """Of some targets, with the doubt about the noise in their covariance."""

    values: Floats
    """(target, lag, source)."""
    cov: Floats
    """(target, lag, source) twice."""


class _Equation(NamedTuple):
    """One target's, with its coefficients profiled out."""

    coefs: Floats
    cov: Floats
    shift: Floats
    """(noise term, coefficient): how far each term lowers each coefficient."""
    slope: Floats
    """(noise term, moment), whitened."""
    misfit: Floats


def through_noise(sums: Floats, rows: float, free: Bools, targets: int) -> Coefficients:
    """The first `targets` equations, from (lag, variable, variable) autocovariances of `rows` rows.

    Only the `free` [target, source] links may exist.
    """
    depth, n = len(sums) - 1, len(free)
    window = _window_cov(sums)
    window += DETERMINED * np.diag(np.diag(window))
    white = whitener(window[n:, n:]).T
    scale = np.tile(
        np.sqrt(np.diag(window)[:n] - ((window[:n, n:] @ white) ** 2).sum(1)), depth + 1
    )
    window, white = window / np.outer(scale, scale), white * scale[n:, None] * np.sqrt(rows)
    apart = np.abs(np.arange(depth + 1)[:, None] - np.arange(1, depth + 1))
    shapes = np.array([(apart == lag) * _DECAY**lag for lag in range(min(_NOISE_LAGS, depth + 1))])
    # (noise lag, lag, variable, moment): what a unit of noise in a variable adds to the moments.
    heard = np.tensordot(shapes, white.reshape(depth, n, -1), axes=1)
    first, second = np.triu_indices(n)
    weight = np.where(first == second, 0.5, np.sqrt(0.5))
    observed, used = window[:, n:] @ white, np.tile(free, depth)

    def equation(moments: Floats, target: int) -> _Equation:
        past = moments[n:][used[target]]
        cov = np.linalg.inv(past @ past.T)
        coefs, error = cov @ (past @ moments[target]), np.zeros(len(moments))
        error[target], error[n:][used[target]] = 1, -coefs
        each = (error.reshape(-1, n).T @ heard.reshape(*heard.shape[:2], -1)).reshape(
            len(heard), n, n, -1
        )
        slope = (each[:, first, second] + each[:, second, first]) * weight[:, None]
        slope = slope.reshape(-1, depth * n)
        shift = slope @ past.T @ cov
        return _Equation(coefs, cov, shift, slope - shift @ past, error @ moments)

    terms, prior = np.zeros(len(shapes) * len(first)), _LEAST
    for _ in range(_STEPS):
        noise = np.zeros((len(shapes), n, n))
        noise[:, first, second] = terms.reshape(len(shapes), -1) * weight
        added = np.einsum("lab,lmbz->maz", noise + noise.mT, heard, optimize=True)
        fits = [equation(observed - added.reshape(observed.shape), at) for at in range(n)]
        slope, misfit = np.hstack([it.slope for it in fits]), np.hstack([it.misfit for it in fits])
        doubt = np.linalg.inv(slope @ slope.T + np.eye(len(terms)) / prior**2)
        step = doubt @ (slope @ misfit - terms / prior**2)
        terms += step
        # MacKay's update: the mean square of those terms that the data determine.
        determined = len(terms) - np.trace(doubt) / prior**2
        prior = float(np.clip(np.sqrt(terms @ terms / max(determined, 1)), _LEAST, _MOST))

    wanted, own = used[:targets].ravel(), fits[:targets]
    shift = np.hstack([it.shift for it in own])
    values, cov = np.zeros(len(wanted)), np.zeros((len(wanted),) * 2)
    values[wanted] = np.hstack([it.coefs for it in own]) - step @ shift
    cov[np.ix_(wanted, wanted)] = block_diag(*(it.cov for it in own)) + shift.T @ doubt @ shift
    shape = targets, depth, n
    return Coefficients(values.reshape(shape), cov.reshape(shape * 2))


def _window_cov(sums: Floats) -> Floats:
    """Of (x[t], x[t − 1], ...)."""
    lags = np.arange(len(sums))
    both_ways = np.concatenate([sums, sums[:0:-1].mT])
    blocks: Floats = both_ways[lags - lags[:, None]]
    return blocks.swapaxes(1, 2).reshape(len(sums) * sums.shape[1], -1)
