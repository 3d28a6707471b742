"""Each link's evidence, with the other links shrunk as far as the data suggest.

Every link has one prior variance a lag, shared by the modes. The evidence for a link is its
posterior with its own prior divided out. That evidence sets the prior variances, and so on.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from rootward.data.drift import widening
from rootward.links.inclusion import Evidence, Inclusion, include
from rootward.links.sandwich import Moments
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.parallel import parallel_map
from rootward.switching.emission import inverse_root
from rootward.switching.scales import Scales

# Prior variances of a coefficient, in target innovations per source innovation.
_FREE, _FORBIDDEN = 10.0, 1e-14
# A target with fewer spare readings than this in a mode is not tested there.
_LEAST_DOF = 8
_FIRST_VARIANCE, _ROUNDS = 0.01, 3
_THREADED_WORK = 5e7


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


def weigh_links(usual: Scales, moments: Moments, tested: Bools, n_jobs: int) -> Links:
    n_modes, n_targets, n_regressors = moments.cross.shape
    size = tested.shape[1]
    n_lags = n_regressors // size
    scales = np.tile(usual.change, (n_modes, 1))
    variances = np.diagonal(moments.noise, axis1=1, axis2=2)
    scales[:, :n_targets] = np.sqrt(variances)
    units = (scales[:, :n_targets, None] / scales[:, None, :])[:, tested]
    prior = np.where(np.eye(n_targets, size, dtype=bool), _FREE, _FORBIDDEN)
    prior = np.repeat(prior[:, :, None], n_lags, axis=2)
    small = n_modes * n_targets * n_regressors**3 < _THREADED_WORK

    def regress(variance: Floats | float) -> list[Floats]:
        prior[tested] = variance
        work = partial(_regress, moments, scales, usual.noise_floor, prior)
        parts = parallel_map(
            work, range(n_targets), label="Links", n_jobs=n_jobs, local=True, small=small
        )
        return [np.stack(each, axis=1) for each in zip(*parts, strict=True)]

    def standardised(score: Floats, information: Floats) -> Evidence:
        return Evidence(score[:, tested], information[:, tested]).in_units(units)

    variance: Floats | float = _FIRST_VARIANCE
    for _ in range(_ROUNDS):
        score, information, _, _ = regress(variance)
        inclusion = include(standardised(score, information), np.nonzero(tested)[1])
        variance = inclusion.variance + 0.01 / moments.counts.max()
    # The tests leave every other link room to be as large as its standard error.
    score, information, _, _ = regress(variance + 1 / moments.counts.max())
    # The estimates average over whether a link is there, so a doubtful one is shrunk further.
    _, _, coefs, errors = regress(variance * inclusion.probability[:, None] ** 2 + _FORBIDDEN)

    flat = coefs.reshape(n_modes, n_targets, -1)
    fitted = flat @ moments.cross.mT
    noise = moments.responses - fitted - fitted.mT + flat @ moments.regressors @ flat.mT
    noise = _floored((noise + noise.mT) / (2 * moments.counts[:, None, None]), usual.noise_floor)
    return Links(tested, standardised(score, information), units, inclusion, coefs, errors, noise)


def _floored(covariance: Floats, floor: Floats) -> Floats:
    """Positive definite (mode, target, target) covariances with no variance below `floor`."""
    variance = np.diagonal(covariance, axis1=1, axis2=2)
    added = np.maximum(floor - variance, 1e-6 * variance + 1e-12)
    return np.asarray(covariance + added[:, :, None] * np.eye(len(floor)))


def _regress(
    moments: Moments, scales: Floats, floor: Floats, prior: Floats, target: int
) -> tuple[Floats, ...]:
    """One target in every mode: the score and information of each source, and the posterior."""
    n_modes, (size, n_lags) = len(scales), prior.shape[1:]
    inflation, fresh = moments.inflation[:, target], moments.fresh[:, target]
    ridge = (scales**2 * inflation[:, [target]].clip(1, 100))[:, :, None] / prior[target]
    # With barely more readings than lags, even a variable's own past would be fitted wildly.
    scarce = moments.counts * fresh < 2 * n_lags + _LEAST_DOF
    ridge[scarce] = np.maximum(ridge[scarce], scales[scarce, :, None] ** 2)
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
    residual -= (ridge * coefs**2).sum(axis=(1, 2))
    variance = np.maximum(residual * fresh / np.maximum(dof, 1), floor[target])
    # Widened so that, far out, the χ² tail is about the F tail of a mode with few rows.
    level = (variance * (1 + 6 / np.maximum(dof, 1)))[:, None] * inflation + 1e-300

    precision = np.linalg.inv(blocks)
    score = (precision @ coefs[..., None])[..., 0]
    information = precision - ridge[..., None] * np.eye(n_lags)
    if moments.wandering[:, target].any():
        wider = np.array([widening(each)[target] for each in moments.wandering])
        score, information = _level_discounted(score, information, wider)
    trust = (dof >= _LEAST_DOF)[:, None] / level
    errors = np.sqrt(spreads * level[..., None])
    return score * trust[..., None], information * trust[..., None, None], coefs, errors


def _level_discounted(score: Floats, information: Floats, wider: Floats) -> tuple[Floats, Floats]:
    """The evidence, were the sum of each link's coefficients `wider` times as uncertain."""
    size = np.abs(information).max(axis=(-2, -1), keepdims=True)
    ridge = (1e-10 * size + 1e-6) * np.eye(score.shape[-1])
    towards = np.linalg.solve(information + ridge, np.ones(score.shape[-1]))
    lost = (1 - 1 / wider) / towards.sum(axis=-1)
    level = (towards * score).sum(axis=-1)
    return score - (lost * level)[..., None], information - lost[..., None, None]
