"""A VAR by least squares, and the evidence for every link from one factorisation.

Gram matrices may have leading batch axes: the pairwise test is a batch of two-variable VARs.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg.lapack import dtrtri

from rootward.linear.gram import Gram
from rootward.runtime.arrays import Bools, Floats

# Shares of a variable's variance. Less than FLOOR is beyond what a Gram matrix can resolve.
FLOOR = 1e-12
LEAST_NOISE = 1e-10
DETERMINED = 1e-8
# The share of a sequence's power that is in its band; the standard errors of a plain link.
_INSIDE, _PLAIN = 0.98, 6
_OUTSHONE = 3
# The cycles that the lags span at the edge of a gap.
_THIN_GAP = 0.3


class Scores(NamedTuple):
    """Arrays are (target, source, lag), but `dof` is (target, source)."""

    values: Floats
    """Λ⁻¹ b / s, where ΛΛ' is the source's block of (X'X)⁻¹: independent N(0, 1) with no link."""
    t_values: Floats
    tested: Bools
    dof: Floats

    @property
    def wald(self) -> Floats:
        total: Floats = (self.values**2).sum(axis=-1)
        return total

    @classmethod
    def none(cls, n: int, lags: int) -> "Scores":
        shape = n, n, lags
        return cls(np.zeros(shape), np.zeros(shape), np.zeros(shape, dtype=bool), np.ones((n, n)))


class LeastSquares(NamedTuple):
    coefs: Floats
    """(lag, target, source)."""
    cov: Floats
    scores: Scores
    root: Floats
    """R, with R'R = (X'X)⁻¹."""


def padded(gram: Gram, noise: float = FLOOR) -> Floats:
    """The sums as if every variable had white noise of this variance: never singular."""
    sums: Floats = gram.sums + noise * max(gram.rows, 1) * np.eye(gram.sums.shape[-1])
    return sums


def whitener(matrix: Floats) -> Floats:
    """L⁻¹, for matrix = L L' with L lower triangular."""
    factor = np.linalg.cholesky(matrix)
    inverse: Floats = dtrtri(factor.T)[0].T if matrix.ndim == 2 else np.linalg.inv(factor)
    return inverse


def _sound_whitener(past: Floats, rows: float) -> Floats | None:
    """None if the other regressors all but determine one."""
    try:
        inverse = whitener(past)
    except np.linalg.LinAlgError:
        return None
    return inverse if (inverse**2).sum(axis=-2).max() * rows * 3 * FLOOR < 1 else None


def regress(gram: Gram, wanted: Bools, widening: Floats | None = None) -> LeastSquares:
    """Regress each variable on the `wanted` (..., lag, source) past, and score every link.

    Where the past is collinear, the fit is that of the data with faint white noise added.
    `widening` (..., target, source) multiplies the variance of the sum of a link's coefficients.
    """
    sums, n, rows = gram
    batch, lags = sums.shape[:-2], wanted.shape[-2]
    usable = wanted.reshape(*batch, -1)
    inverse = _sound_whitener(_masked(sums[..., n:, n:], usable, rows), rows)
    if inverse is None:
        sums = padded(gram)
        inverse = whitener(_masked(sums[..., n:, n:], usable, rows))
    explained = inverse @ (sums[..., n:, :n] * usable[..., None])
    coefs = (inverse.mT @ explained).reshape(*batch, lags, n, n)
    dof = np.maximum(rows - 1 - usable.sum(axis=-1), 1)[..., None, None]
    cov = floored((sums[..., :n, :n] - explained.mT @ explained) / dof)

    noise = np.diagonal(cov, axis1=-2, axis2=-1)
    by_source = np.moveaxis(inverse.reshape(*batch, -1, lags, n), -1, -3).copy()
    spread = by_source.mT @ by_source
    scaled = coefs.swapaxes(-3, -2) / np.sqrt(noise)[..., None, None, :]
    root = np.linalg.cholesky(spread)
    values = np.linalg.solve(root, scaled)
    if widening is not None and (widening > 1).any():
        level = root.sum(axis=-2)[..., None]
        level /= np.linalg.norm(level, axis=-2, keepdims=True)
        values -= level * (level.mT @ values) * (1 - widening.mT[..., None, :] ** -0.5)
    t_values = scaled / np.sqrt(np.diagonal(spread, axis1=-2, axis2=-1))[..., None]
    counted = usable.reshape(*batch, 1, lags, n).mT
    scores = Scores(
        values=np.moveaxis(values, -1, -3),
        t_values=np.moveaxis(t_values, -1, -3),
        tested=counted.repeat(n, axis=-3),
        dof=dof * np.ones((n, n)),
    )
    return LeastSquares(coefs.mT, cov, scores, inverse)


def concentration(lags: Floats, low: float, high: float) -> Floats:
    """M, for which v'M v is the power of the sequence v between two frequencies."""
    upper, lower = (2 * edge * np.sinc(2 * edge * (lags[:, None] - lags)) for edge in (high, low))
    return np.asarray(upper - lower)


def in_band(lags: Floats, low: float, high: float) -> Floats:
    """(lag, sequence): orthonormal sequences with next to no power outside a band, earliest first.

    They span Slepian's sequences. Frequencies are in cycles a row.
    """
    # A thin gap at zero rings as a constant, and leaving that out costs the least.
    thin = 0 < low * lags.max() < _THIN_GAP
    shares, shapes = np.linalg.eigh(concentration(lags, 0 if thin else low, high))
    inside = shapes[:, shares >= min(_INSIDE, shares[-1])]
    if thin and inside.shape[1] > 1:
        inside = inside @ np.linalg.svd(inside.sum(axis=0)[None])[2][1:].T
    return np.asarray(inside @ np.linalg.eigh(inside.T * lags @ inside)[1])


def shadowed(scores: Scores) -> Bools:
    """[target, source]: the links that could be the ringing of plain and stronger ones.

    A link whose upper frequencies were filtered away rings before it starts. So it seems to run
    backwards as well, and a relay seems to be bypassed. That ringing lies outside the band.
    """
    count, wald = scores.tested.sum(axis=-1), scores.wald
    np.fill_diagonal(wald, 0)
    strongest = np.maximum(wald, wald.T).max(axis=0)
    shadow = np.maximum(wald.T, np.minimum.outer(strongest, strongest) / _OUTSHONE)
    return np.asarray(shadow > np.maximum(wald, count + _PLAIN * np.sqrt(2 * count)))


def projected(scores: Scores, sequences: Floats, links: Bools) -> Scores:
    """For `links`, only the (lag, sequence) combinations of scores: again independent N(0, 1)."""
    (lags, count), shape = sequences.shape, scores.values.shape
    by_lag = scores.values.reshape(*links.shape, lags, -1)
    inside = (np.pad(sequences, ((0, 0), (0, lags - count))).T @ by_lag).reshape(shape)
    beyond = np.arange(shape[-1]) >= count * by_lag.shape[-1]
    return scores._replace(
        values=np.where(links[..., None], inside, scores.values),
        tested=scores.tested & ~(links[..., None] & beyond),
    )


def floored(cov: Floats) -> Floats:
    """A residual covariance that stays positive definite where the past determines a variable."""
    lowest = np.linalg.eigvalsh(cov)[..., :1, None]
    return cov + np.maximum(LEAST_NOISE - lowest, 0) * np.eye(cov.shape[-1])


def _masked(past: Floats, usable: Bools, rows: float) -> Floats:
    """The regressors' Gram matrix, with an independent dummy in place of each one left out."""
    if usable.all():
        return past
    return np.where(
        usable[..., :, None] & usable[..., None, :], past, rows * np.eye(past.shape[-1])
    )


def partial_scores(fit: LeastSquares) -> Scores:
    """The same tests, with the present of every third variable among each target's regressors.

    With M the precision of the residuals without source j, target i's new coefficients are
    (M b)_i / M_ii, its variance is 1 / M_ii, and its sum of squares grows in the reduced model as
    M_ii / (Σ + U U')⁻¹_ii, where U holds the scores. The source is Guo, Seth, Kendrick, Zhou and
    Feng, "Partial Granger causality: eliminating exogenous inputs and latent variables".
    """
    plain, n = fit.scores, len(fit.cov)
    noise = np.sqrt(np.diag(fit.cov))
    correlation, dof = fit.cov / np.outer(noise, noise), plain.dof[0, 0]
    found = Scores.none(n, plain.values.shape[-1])._replace(tested=plain.tested)
    found.dof[:] = max(dof - (n - 2), 1)
    for source in range(n):
        rest = np.delete(np.arange(n), source)
        full, scores = correlation[np.ix_(rest, rest)], plain.values[rest, source]
        precision = np.linalg.inv(full)
        ratio = np.diag(precision) / np.diag(np.linalg.inv(full + scores @ scores.T / dof))
        found.values[rest, source, 0] = np.sqrt(np.maximum(ratio - 1, 0) * found.dof[0, 0])
        t_values = precision @ plain.t_values[rest, source]
        found.t_values[rest, source] = t_values / np.sqrt(np.diag(precision))[:, None]
    return found
