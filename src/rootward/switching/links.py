"""Each link's evidence, with the other links shrunk as far as the data suggest.

Every link has one prior variance a lag, shared by the modes. The evidence for a link is its
posterior with its own prior divided out. That evidence sets the prior variances, and so on.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.parallel import parallel_map
from rootward.stats.inclusion import Evidence, Inclusion, include, P
from rootward.switching.emission import inverse_root
from rootward.switching.sandwich import Moments
from rootward.switching.series import Series

# Prior variances of a coefficient, in target innovations per source innovation.
_FREE, _FORBIDDEN = 100.0, 1e-14
# A target with fewer spare readings than this in a mode is not tested there.
_LEAST_DOF = 8
_THREADED_WORK = 2e8


@dataclass(frozen=True, eq=False)
class Links:
    """Links are those of the `tested` mask, in row-major order."""

    tested: Bools
    """(target, source)."""
    evidence: Evidence
    """On coefficients in `units`."""
    units: Floats
    """(mode, link): the target's innovation over the source's."""
    inclusion: Inclusion
    coefs: Floats
    """(mode, target, source, lag): shrunk estimates."""
    errors: Floats
    """Their posterior standard deviations."""
    noise: Floats
    """(mode, target, target): the residual covariance that goes with them."""


def weigh_links(series: Series, moments: Moments, tested: Bools, n_jobs: int) -> Links:
    n_modes, n_targets, n_regressors = moments.cross.shape
    size = tested.shape[1]
    n_lags = n_regressors // size
    scales = np.tile(series.change, (n_modes, 1))
    variances = np.diagonal(moments.noise, axis1=1, axis2=2) + series.noise_floor
    scales[:, :n_targets] = np.sqrt(variances)
    units = (scales[:, :n_targets, None] / scales[:, None, :])[:, tested]
    prior = np.where(np.eye(n_targets, size, dtype=bool), _FREE, _FORBIDDEN)
    prior = np.repeat(prior[:, :, None], n_lags, axis=2)
    n_jobs = n_jobs if n_modes * n_targets * n_regressors**3 > _THREADED_WORK else 1

    def regress(variance: Floats | float) -> list[Floats]:
        prior[tested] = variance
        work = partial(_regress, moments, scales, series.noise_floor, prior)
        parts = parallel_map(work, range(n_targets), label="Links", n_jobs=n_jobs, local=True)
        return [np.stack(each, axis=1) for each in zip(*parts, strict=True)]

    def standardised(score: Floats, information: Floats) -> Evidence:
        return Evidence(score[:, tested], information[:, tested]).in_units(units)

    variance = P("V0", 1.0)
    for _ in range(int(P("ROUNDS", 4))):
        score, information, *_ = regress(variance)
        inclusion = include(standardised(score, information))
        variance = inclusion.variance + P("FLOOR", 0.01) / moments.counts.max()
    _, _, coefs, errors, dof = regress(variance)
    score, information, _, _, dof = regress(variance + P("TFLOOR", 1.0) / moments.counts.max())

    flat = coefs.reshape(n_modes, n_targets, -1)
    fitted = flat @ moments.cross.mT
    noise = moments.responses - fitted - fitted.mT + flat @ moments.regressors @ flat.mT
    noise = (noise + noise.mT) / (2 * moments.counts[:, None, None]) + np.diag(series.noise_floor)
    ev = standardised(score, information)
    if P("FINAL", 0):
        inclusion = include(ev)
    return Links(tested, ev, units, inclusion, coefs, errors, noise)


def _regress(
    moments: Moments, scales: Floats, floor: Floats, prior: Floats, target: int
) -> tuple[Floats, ...]:
    """One target in every mode: the score and information of each source, and the posterior."""
    n_modes, (size, n_lags) = len(scales), prior.shape[1:]
    inflation, fresh = moments.inflation[:, target], moments.fresh[:, target]
    ridge = (scales**2 * inflation[:, [target]].clip(1, 100))[:, :, None] / prior[target]
    matrix = moments.regressors.copy()
    diagonal = matrix.reshape(n_modes, -1)[:, :: size * n_lags + 1]
    ridge += 1e-12 * diagonal.reshape(ridge.shape)
    diagonal += ridge.reshape(n_modes, -1)
    root = inverse_root(matrix)
    cross = moments.cross[:, target]
    coefs = (root.mT @ (root @ cross[:, :, None])).reshape(n_modes, size, n_lags)
    columns = root.mT.reshape(n_modes, size, n_lags, -1)
    blocks = columns @ columns.mT
    spreads = np.diagonal(blocks, axis1=2, axis2=3)

    used = (1 - ridge * spreads).sum(axis=(1, 2)) + 1
    flat = coefs.reshape(n_modes, -1)
    residual = moments.responses[:, target, target] - (flat * cross).sum(axis=1)
    dof = moments.counts * fresh - used
    variance = np.maximum(residual - (ridge * coefs**2).sum(axis=(1, 2)), 0) / moments.counts
    variance = (variance + floor[target]) * moments.counts * fresh / np.maximum(dof, 1)
    level = np.maximum(variance[:, None] * inflation, 1e-300)

    precision = np.linalg.inv(blocks)
    score = (precision @ coefs[..., None])[..., 0]
    information = precision - ridge[..., None] * np.eye(n_lags)
    trust = (dof >= _LEAST_DOF)[:, None] / level
    errors = np.sqrt(spreads * level[..., None])
    return score * trust[..., None], information * trust[..., None, None], coefs, errors, dof
