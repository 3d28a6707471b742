"""One target's regression in every mode, under given prior variances."""

from typing import NamedTuple

import numpy as np

from rootward.data.drift import widening
from rootward.links.sandwich import Moments
from rootward.runtime.arrays import Floats, Ints
from rootward.structure.extras import Extra
from rootward.switching.emission import inverse_root

# The prior variance of an unshrunk coefficient, in target innovations per source innovation.
FREE = 10.0
# A target with fewer spare readings than this in a mode is not tested there.
_LEAST_DOF = 8
# Among more variables, only the likeliest sources are fitted, and the rest get score tests.
WIDE, _CANDIDATES = 48, 20


class Estimate(NamedTuple):
    coefs: Floats
    """(mode, column)."""
    errors: Floats
    squares: Floats
    """(mode,): Wald's χ², and 0 in a mode with too few rows to test it."""


class Regressed(NamedTuple):
    score: Floats
    information: Floats
    coefs: Floats
    errors: Floats
    drops: Floats
    extras: dict[Extra, Estimate]


def regress_target(
    moments: Moments, scales: Floats, floor: Floats, prior: Floats, extras: list[Extra], target: int
) -> Regressed:
    """The score and information of each source, and the posterior."""
    n_modes, (size, n_lags) = len(scales), prior.shape[1:]
    inflation, fresh = moments.inflation[:, target], moments.fresh[:, target]
    extras = [it for it in extras if it.target == target]
    fitted = _candidates(prior[target], {target, *(at for it in extras for at in it.sources)})
    ridge = (scales**2 * inflation[:, [target]].clip(1, 100))[:, :, None] / prior[target]
    # With barely more readings than lags, even a variable's own past would be fitted wildly.
    scarce = moments.counts * fresh < 2 * n_lags + _LEAST_DOF
    ridge[scarce] = np.maximum(ridge[scarce], scales[scarce, :, None] ** 2)
    near, shape = slice(len(fitted) * n_lags), (n_modes, len(fitted), n_lags)
    columns = np.concatenate([moments.lagged[fitted].ravel(), *map(moments.columns, extras)])
    # A curve's columns are of unit size, whatever its source's innovations.
    sizes = [
        np.where(it.shape == "line", scales[:, it.sources[:1]], [1.0] * it.width) for it in extras
    ]
    ridges = np.hstack([ridge[:, fitted].reshape(n_modes, -1), *(it**2 / FREE for it in sizes)])
    crossed = moments.joint.take(columns, axis=1)
    matrix = crossed.take(columns, axis=2)
    diagonal = matrix.reshape(n_modes, -1)[:, :: len(columns) + 1]
    ridges += (1e-9 if extras else 1e-12) * diagonal
    diagonal += ridges
    root, cross = inverse_root(matrix).mT, moments.joint[:, target, columns]
    flat, variances = (root @ (root.mT @ cross[:, :, None]))[..., 0], np.vecdot(root, root)

    dof = moments.counts * fresh - (1 - ridges * variances).sum(axis=1) - 1
    residual = moments.joint[:, target, target] - np.vecdot(flat, cross + ridges * flat)
    variance = np.maximum(residual * fresh / np.maximum(dof, 1), floor[target])
    # Widened so that, far out, the χ² tail is about the F tail of a mode with few rows.
    level = (variance * (1 + 6 / np.maximum(dof, 1)))[:, None] * inflation + 1e-300
    trust = (dof >= _LEAST_DOF)[:, None] / level

    coefs, spreads = np.zeros_like(ridge), 1 / ridge
    coefs[:, fitted], spreads[:, fitted] = (it[:, near].reshape(shape) for it in (flat, variances))
    score, information = np.empty_like(ridge), np.empty((*ridge.shape, n_lags))
    if len(fitted) < size:
        lagged = moments.lagged
        score[:] = (moments.joint[:, target] - (flat[:, None] @ crossed)[:, 0])[:, lagged]
        shared = (crossed.mT @ root)[:, lagged]
        information[:] = moments.joint[:, lagged[:, :, None], lagged[:, None]] - shared @ shared.mT
    by_source, shrinkage = root[:, near].reshape(*shape, -1), ridges[:, near].reshape(shape)
    precision = np.linalg.inv(by_source @ by_source.mT)
    score[:, fitted] = (precision @ coefs[:, fitted, :, None])[..., 0]
    information[:, fitted] = precision - shrinkage[..., None] * np.eye(n_lags)

    def lost(which: Ints) -> Floats:
        """(mode,): the squared errors that some columns save."""
        solved = np.linalg.solve(root[:, which] @ root[:, which].mT, flat[:, which, None])
        return np.asarray(np.vecdot(flat[:, which], solved[..., 0]))

    # A source that was not fitted has the first step towards its estimate, which still ranks it.
    aside = np.setdiff1d(np.arange(size), fitted) if len(fitted) < size else fitted[:0]
    coefs[:, aside] = (
        score[:, aside] / (ridge + np.abs(information.diagonal(0, 2, 3)))[:, aside] / n_lags
    )
    saved, estimates = np.vecdot(coefs, (information @ coefs[..., None])[..., 0]), {}
    ends = near.stop + np.cumsum([it.width for it in extras], dtype=np.int64)
    places = {it: np.arange(end - it.width, end) for it, end in zip(extras, ends, strict=True)}
    for extra, which in places.items():
        errors = np.sqrt(variances[:, which] * level[:, extra.sources[:1]])
        estimates[extra] = Estimate(
            flat[:, which], errors, lost(which) * trust[:, extra.sources[0]]
        )
    for source in {at for it in extras for at in it.sources}:
        recent = np.searchsorted(fitted, source) * n_lags + np.arange(n_lags)
        mine = [which for extra, which in places.items() if source in extra.sources]
        shrunk = np.vecdot(ridges[:, recent], flat[:, recent] ** 2)
        saved[:, source] = lost(np.concatenate([recent, *mine])) - shrunk

    if (likeness := moments.wandering[:, [target]]).any():
        wider = widening(likeness, moments.wandering)
        score, information = _level_discounted(score, information, wider)
    return Regressed(
        score=score * trust[..., None],
        information=information * trust[..., None, None],
        coefs=coefs,
        errors=np.sqrt(spreads * level[..., None]),
        drops=np.log1p(np.maximum(saved, 0) / (variance * moments.counts)[:, None]),
        extras=estimates,
    )


def _candidates(prior: Floats, always: set[int]) -> Ints:
    """The sources to fit. While the prior is the same for all, nothing tells which."""
    if len(prior) <= WIDE:
        return np.arange(len(prior))
    sizes = prior.sum(axis=1)
    likeliest = np.flatnonzero(sizes > np.sort(sizes)[-_CANDIDATES - 1])
    return np.union1d(likeliest, list(always))


def _level_discounted(score: Floats, information: Floats, wider: Floats) -> tuple[Floats, Floats]:
    """The evidence, were the sum of each link's coefficients `wider` times as uncertain."""
    size = np.abs(information).max(axis=(-2, -1), keepdims=True)
    ridge = (1e-10 * size + 1e-6) * np.eye(score.shape[-1])
    towards = np.linalg.solve(information + ridge, np.ones(score.shape[-1]))
    lost = (1 - 1 / wider) / towards.sum(axis=-1)
    level = (towards * score).sum(axis=-1)
    return score - (lost * level)[..., None], information - lost[..., None, None]
