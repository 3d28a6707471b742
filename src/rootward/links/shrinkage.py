"""Each link's evidence, with the other links shrunk as far as the data suggest.

Every link has one prior variance a lag, shared by the modes. The evidence for a link is its
posterior with its own prior divided out. That evidence sets the prior variances, and so on.
"""

from collections import ChainMap
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from rootward.data.drift import widening
from rootward.links.inclusion import Evidence, Inclusion, include
from rootward.links.sandwich import Moments
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.parallel import parallel_map
from rootward.structure.extras import Extra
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
    extras: dict[Extra, "Estimate"]
    drops: Floats
    """(mode, target, source): ln of the errors' variance without the source, over that with it."""


class Estimate(NamedTuple):
    coefs: Floats
    """(mode, column)."""
    errors: Floats
    squares: Floats
    """(mode,): Wald's χ², and 0 in a mode with too few rows to test it."""


class _Equation(NamedTuple):
    score: Floats
    information: Floats
    coefs: Floats
    errors: Floats
    drops: Floats
    extras: dict[Extra, Estimate]


def weigh_links(
    usual: Scales, moments: Moments, tested: Bools, extras: list[Extra], n_jobs: int
) -> Links:
    n_modes, n_targets, (size, n_lags) = len(moments.counts), len(tested), moments.lagged.shape
    scales = np.tile(usual.change, (n_modes, 1))
    variances = np.diagonal(moments.noise, axis1=1, axis2=2)
    scales[:, :n_targets] = np.sqrt(variances)
    units = (scales[:, :n_targets, None] / scales[:, None, :])[:, tested]
    prior = np.where(np.eye(n_targets, size, dtype=bool), _FREE, _FORBIDDEN)
    prior = np.repeat(prior[:, :, None], n_lags, axis=2)
    small = n_modes * n_targets * moments.lagged.size**3 < _THREADED_WORK

    def regress(variance: Floats | float) -> _Equation:
        prior[tested] = variance
        work = partial(_regress, moments, scales, usual.noise_floor, prior, extras)
        *arrays, estimates = zip(
            *parallel_map(
                work, range(n_targets), label="Links", n_jobs=n_jobs, local=True, small=small
            ),
            strict=True,
        )
        score, information, coefs, errors, drops = (np.stack(each, axis=1) for each in arrays)
        return _Equation(score, information, coefs, errors, drops, dict(ChainMap(*estimates)))

    def standardised(found: _Equation) -> Evidence:
        return Evidence(found.score[:, tested], found.information[:, tested]).in_units(units)

    variance: Floats | float = _FIRST_VARIANCE
    for _ in range(_ROUNDS):
        inclusion = include(standardised(regress(variance)), np.nonzero(tested)[1])
        variance = inclusion.variance + 0.01 / moments.counts.max()
    # The tests leave every other link room to be as large as its standard error.
    tests = regress(variance + 1 / moments.counts.max())
    # The estimates average over whether a link is there, so a doubtful one is shrunk further.
    shrunk = regress(variance * inclusion.probability[:, None] ** 2 + _FORBIDDEN)

    to_errors = np.zeros((n_modes, n_targets, moments.joint.shape[1]))
    to_errors[:, :, :n_targets], to_errors[:, :, moments.lagged] = np.eye(n_targets), -shrunk.coefs
    for extra, estimate in shrunk.extras.items():
        to_errors[:, extra.target, moments.columns(extra)] = -estimate.coefs
    noise = to_errors @ moments.joint @ to_errors.mT
    noise = _floored((noise + noise.mT) / (2 * moments.counts[:, None, None]), usual.noise_floor)
    return Links(
        tested=tested,
        evidence=standardised(tests),
        units=units,
        inclusion=inclusion,
        coefs=shrunk.coefs,
        errors=shrunk.errors,
        noise=noise,
        extras=shrunk.extras,
        drops=shrunk.drops,
    )


def _floored(covariance: Floats, floor: Floats) -> Floats:
    """Positive definite (mode, target, target) covariances with no variance below `floor`."""
    variance = np.diagonal(covariance, axis1=1, axis2=2)
    added = np.maximum(floor - variance, 1e-6 * variance + 1e-12)
    return np.asarray(covariance + added[:, :, None] * np.eye(len(floor)))


def _regress(
    moments: Moments, scales: Floats, floor: Floats, prior: Floats, extras: list[Extra], target: int
) -> _Equation:
    """One target in every mode: the score and information of each source, and the posterior."""
    n_modes, (size, n_lags) = len(scales), prior.shape[1:]
    inflation, fresh = moments.inflation[:, target], moments.fresh[:, target]
    ridge = (scales**2 * inflation[:, [target]].clip(1, 100))[:, :, None] / prior[target]
    # With barely more readings than lags, even a variable's own past would be fitted wildly.
    scarce = moments.counts * fresh < 2 * n_lags + _LEAST_DOF
    ridge[scarce] = np.maximum(ridge[scarce], scales[scarce, :, None] ** 2)
    extras, near = [it for it in extras if it.target == target], slice(size * n_lags)
    columns = np.concatenate([moments.lagged.ravel(), *map(moments.columns, extras)])
    # A curve's columns are of unit size, whatever its source's innovations.
    sizes = [
        np.where(it.shape == "line", scales[:, it.sources[:1]], [1.0] * it.width) for it in extras
    ]
    ridges = np.hstack([ridge.reshape(n_modes, -1), *(it**2 / _FREE for it in sizes)])
    matrix = moments.joint.take(columns, axis=1).take(columns, axis=2)
    diagonal = matrix.reshape(n_modes, -1)[:, :: len(columns) + 1]
    ridges += (1e-9 if extras else 1e-12) * diagonal
    diagonal += ridges
    root, cross = inverse_root(matrix).mT, moments.joint[:, target, columns]
    flat, variances = (root @ (root.mT @ cross[:, :, None]))[..., 0], np.vecdot(root, root)
    coefs, ridge = flat[:, near].reshape(ridge.shape), ridges[:, near].reshape(ridge.shape)
    by_source = root[:, near].reshape(n_modes, size, n_lags, -1)

    dof = moments.counts * fresh - (1 - ridges * variances).sum(axis=1) - 1
    residual = moments.joint[:, target, target] - np.vecdot(flat, cross + ridges * flat)
    variance = np.maximum(residual * fresh / np.maximum(dof, 1), floor[target])
    # Widened so that, far out, the χ² tail is about the F tail of a mode with few rows.
    level = (variance * (1 + 6 / np.maximum(dof, 1)))[:, None] * inflation + 1e-300
    trust = (dof >= _LEAST_DOF)[:, None] / level

    def lost(which: Ints) -> Floats:
        """(mode,): the squared errors that some columns save."""
        solved = np.linalg.solve(root[:, which] @ root[:, which].mT, flat[:, which, None])
        return np.asarray(np.vecdot(flat[:, which], solved[..., 0]))

    precision = np.linalg.inv(by_source @ by_source.mT)
    score = (precision @ coefs[..., None])[..., 0]
    saved, estimates = np.vecdot(score, coefs), {}
    ends = near.stop + np.cumsum([it.width for it in extras], dtype=np.int64)
    places = {it: np.arange(end - it.width, end) for it, end in zip(extras, ends, strict=True)}
    for extra, which in places.items():
        errors = np.sqrt(variances[:, which] * level[:, extra.sources[:1]])
        estimates[extra] = Estimate(
            flat[:, which], errors, lost(which) * trust[:, extra.sources[0]]
        )
    for source in {at for it in extras for at in it.sources}:
        mine = [which for extra, which in places.items() if source in extra.sources]
        saved[:, source] = lost(np.concatenate([moments.lagged[source] - size, *mine]))

    saved -= np.vecdot(ridge, coefs**2)
    information = precision - ridge[..., None] * np.eye(n_lags)
    if moments.wandering[:, target].any():
        wider = np.array([widening(each)[target] for each in moments.wandering])
        score, information = _level_discounted(score, information, wider)
    return _Equation(
        score=score * trust[..., None],
        information=information * trust[..., None, None],
        coefs=coefs,
        errors=np.sqrt(variances[:, near].reshape(ridge.shape) * level[..., None]),
        drops=np.log1p(np.maximum(saved, 0) / (variance * moments.counts)[:, None]),
        extras=estimates,
    )


def _level_discounted(score: Floats, information: Floats, wider: Floats) -> tuple[Floats, Floats]:
    """The evidence, were the sum of each link's coefficients `wider` times as uncertain."""
    size = np.abs(information).max(axis=(-2, -1), keepdims=True)
    ridge = (1e-10 * size + 1e-6) * np.eye(score.shape[-1])
    towards = np.linalg.solve(information + ridge, np.ones(score.shape[-1]))
    lost = (1 - 1 / wider) / towards.sum(axis=-1)
    level = (towards * score).sum(axis=-1)
    return score - (lost * level)[..., None], information - lost[..., None, None]
