"""Dense coefficients and a full noise covariance for each mode, under a prior learnt from the data.

    Λ_s ~ Wishart(strength, (strength · covariance_s)⁻¹)
    W_s | Λ_s ~ MatrixNormal(W_0, Λ_s⁻¹, diag(ridge_s)⁻¹)

W_0 has each variable follow its own past alone, so shrinkage acts on the links and not on a slow
tag's memory. One factorisation a mode serves every target.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln

from rootward.data.terms import Terms
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.emission import Emission, inverse_root, log_determinant, residual_map
from rootward.switching.restriction import restriction
from rootward.switching.scales import Scales

_RIDGE_RANGE = 1e-6, 1e7
_FREE_INTERCEPT = 1e-3
_ROUNDING = 1e-12
_STRENGTHS = 2.0 ** np.arange(6)


@dataclass(frozen=True, eq=False)
class Prior:
    scales: Scales
    n_rows: int
    memory: Floats
    """(lag, target): the diagonals of W_0."""
    ridge: Floats
    """(mode, lag + 1): rows' worth of shrinkage at each lag, and of the intercept."""
    covariance: Floats
    """(mode, target, target)."""
    strength: float
    learns: bool = True
    allowed: Bools | None = None
    """(target, source), where some links are ruled out. Their coefficients are held at zero."""

    @classmethod
    def vague(cls, scales: Scales, n_rows: int, terms: Terms, n_modes: int) -> Self:
        size, n_lags = scales.n_targets, len(terms.lags)
        covariance = np.tile(np.diag(scales.change[:size] ** 2), (n_modes, 1, 1))
        ridge = np.ones((n_modes, n_lags + 1))
        ridge[:, -1] = _FREE_INTERCEPT
        return cls(
            scales,
            n_rows,
            np.zeros((n_lags, size)),
            ridge,
            covariance,
            size + 2.0,
            allowed=_restrictions(terms, scales),
        )

    def for_modes(self, parents: Ints) -> Self:
        """The prior of new modes, loosened: they may need terms that their parent did without."""
        ridge = np.minimum(self.ridge[parents], self.n_rows)
        ridge[:, -1] = _FREE_INTERCEPT
        return replace(self, ridge=ridge, covariance=self.covariance[parents])

    def for_terms(self, terms: Terms) -> Self:
        """The prior with lags dropped from its end, or with new ones that are lightly shrunk."""
        n_lags = len(terms.lags)
        kept = min(n_lags, len(self.memory))
        memory, ridge = (
            np.zeros((n_lags, self.memory.shape[1])),
            np.ones((len(self.ridge), n_lags + 1)),
        )
        memory[:kept], ridge[:, :kept] = self.memory[:kept], self.ridge[:, :kept]
        ridge[:, kept:-1], ridge[:, -1] = len(self.scales.change), _FREE_INTERCEPT
        return replace(self, memory=memory, ridge=ridge, allowed=_restrictions(terms, self.scales))

    @property
    def precision(self) -> Floats:
        """(mode, M): the ridge in each regressor's units."""
        lagged = self.ridge[:, :-1, None] * self.scales.change**2
        return np.hstack([lagged.reshape(len(lagged), -1), self.ridge[:, -1:]])

    @property
    def own(self) -> tuple[Ints, Ints]:
        """The (target, regressor) places of W_0's entries, in the order of `memory`."""
        lag, target = np.indices(self.memory.shape).reshape(2, -1)
        return target, lag * len(self.scales.change) + target

    def updated(self, grams: Floats, counts: Floats) -> "Conjugate":
        """The posterior under this prior, or under a revised one if that has more evidence."""
        posterior = Conjugate.fit(self, grams, counts)
        if not self.learns:
            return posterior
        revised = Conjugate.fit(posterior.revised_prior(), grams, counts)
        return revised if revised.evidence.sum() > posterior.evidence.sum() else posterior


@dataclass(frozen=True, eq=False)
class Conjugate:
    prior: Prior
    grams: Floats
    counts: Floats
    shift: Floats
    """(mode, target, M): E[W] - W_0."""
    root: Floats
    """(mode, M, M): the inverse root of G + diag(ridge)."""
    scatter: Floats
    """(mode, target, target): the weighted residual scatter, shrinkage included."""
    noise_root: Floats
    """The inverse root of that scatter plus the prior's."""
    evidence: Floats
    """(mode,): ln p(moments), with W and Λ integrated out."""

    @classmethod
    def fit(cls, prior: Prior, grams: Floats, counts: Floats) -> Self:
        # Sums over smooth variables are singular to within their rounding errors.
        grams = grams * (1 + _ROUNDING * np.eye(grams.shape[1]))
        precision, size = prior.precision, prior.scales.n_targets
        n_regressors = precision.shape[1]
        own = np.zeros((1, size, n_regressors))
        own[0][prior.own] = prior.memory.ravel()
        to_residual = residual_map(own, grams.shape[1])[0]
        cross = to_residual @ grams
        ridged = grams[:, -n_regressors:, -n_regressors:] + _diagonal(precision)
        root = inverse_root(ridged)
        explained = cross[:, :, -n_regressors:] @ root.mT
        scatter = cross @ to_residual.T - explained @ explained.mT
        scatter += grams[:, -1:, -1:] * np.diag(prior.scales.noise_floor)
        shift = explained @ root
        if prior.allowed is not None:
            forbidden = np.pad(np.tile(~prior.allowed, len(prior.memory)), ((0, 0), (0, 1)))
            noise = scatter + prior.strength * prior.covariance
            change = restriction(shift, root.mT @ root, noise, forbidden)
            shift, scatter = shift - change, scatter + change @ ridged @ change.mT
        noise_root = inverse_root(scatter + prior.strength * prior.covariance)
        evidence = size / 2 * (np.log(precision).sum(axis=1) - log_determinant(root))
        evidence += _noise_evidence(
            prior.strength,
            counts,
            np.linalg.slogdet(prior.strength * prior.covariance)[1],
            log_determinant(noise_root),
            size,
        )
        return cls(prior, grams, counts, shift, root, scatter, noise_root, evidence)

    def updated(self, grams: Floats, counts: Floats) -> "Conjugate":
        return self.prior.updated(grams, counts)

    @cached_property
    def coefs(self) -> Floats:
        """(mode, target, M): E[W]."""
        coefs = self.shift.copy()
        coefs[:, *self.prior.own] += self.prior.memory.ravel()
        return coefs

    @cached_property
    def noise_precision(self) -> Floats:
        """(mode, target, target): E[Λ]."""
        dof = self.prior.strength + self.counts
        return np.asarray(dof[:, None, None] * self.noise_root.mT @ self.noise_root)

    @cached_property
    def emission(self) -> Emission:
        size, dof = self.shift.shape[1], self.prior.strength + self.counts
        whitening = np.sqrt(dof)[:, None, None] * self.noise_root
        log_precision = digamma((dof[:, None] - np.arange(size)) / 2).sum(axis=1)
        log_precision -= log_determinant(self.noise_root)
        return Emission(
            whitener=whitening @ residual_map(self.coefs, self.grams.shape[1]),
            covariance_root=np.sqrt(size) * self.root,
            offset=(whitening**2).sum(axis=1) @ self.prior.scales.noise_floor,
            log_norm=0.5 * (log_precision - size * np.log(np.pi)),
        )

    @property
    def divergence(self) -> float:
        """KL(q ‖ prior) = E_q[ln likelihood] - ln evidence, as q is the exact posterior."""
        emission = self.emission
        expected = self.counts @ emission.log_norm - 0.5 * np.vdot(emission.forms, self.grams)
        return float(expected - self.evidence.sum())

    def revised_prior(self) -> Prior:
        covariance, strength = self._revised_noise()
        return replace(
            self.prior,
            memory=self._revised_memory(),
            ridge=self._revised_ridge(),
            covariance=covariance,
            strength=strength,
        )

    def _revised_memory(self) -> Floats:
        """Generalised least squares for W_0, with each mode's W integrated out."""
        target, regressor = self.prior.own
        precision = self.prior.precision[:, regressor]
        root = self.root[:, :, regressor] * precision[:, None, :]
        weight = _diagonal(precision) - root.mT @ root
        curvature = (self.noise_precision[:, target[:, None], target] * weight).sum(axis=0)
        slope = ((self.noise_precision @ self.shift)[:, target, regressor] * precision).sum(axis=0)
        curvature += np.diag(1e-9 * np.abs(np.diag(curvature)) + 1e-9)
        step = np.linalg.solve(curvature, slope).reshape(self.prior.memory.shape)
        return np.asarray(self.prior.memory + step)

    def _revised_ridge(self) -> Floats:
        """MacKay's fixed point: the coefficients that the data determine, over their size."""
        precision, size = self.prior.precision, self.shift.shape[1]
        determined = size * (1 - precision * (self.root**2).sum(axis=1))
        energy = precision * ((self.noise_precision @ self.shift) * self.shift).sum(axis=1)
        groups = np.arange(0, precision.shape[1], len(self.prior.scales.change))
        determined, energy = (
            np.add.reduceat(each, groups, axis=1) for each in (determined, energy)
        )
        growth = np.clip(determined / np.maximum(energy, 1e-300), 1e-3, 1e3)
        return np.clip(self.prior.ridge * growth, *_RIDGE_RANGE)

    def _revised_noise(self) -> tuple[Floats, float]:
        """The modes' common shape of covariance, each at its own size, and how firmly it holds."""
        size = self.shift.shape[1]
        volume = np.exp(-np.linalg.slogdet(self.noise_precision)[1] / size)[:, None, None]
        # Rows' worth of uncorrelated noise keep the shape sound when rows are few.
        pooled = (self.scatter / volume).sum(axis=0)
        shape = (pooled + size / self.counts.sum() * np.diag(np.diag(pooled))) / (
            self.counts.sum() + size
        )
        covariance = volume * shape
        strengths = (size + 2) * _STRENGTHS
        scatters = strengths[:, None, None, None] * covariance
        before, after = (np.linalg.slogdet(each)[1] for each in (scatters, scatters + self.scatter))
        evidences = _noise_evidence(strengths[:, None], self.counts, before, after, size)
        return covariance, float(strengths[np.argmax(evidences.sum(axis=1))])


def _restrictions(terms: Terms, scales: Scales) -> Bools | None:
    allowed = terms.allowed[: scales.n_targets]
    return None if allowed.all() else allowed


def _noise_evidence(
    strength: Floats | float, counts: Floats, before: Floats, after: Floats, size: int
) -> Floats:
    """The Wishart's normalising terms for each mode, from ln det of the two scatters."""

    def log_gamma(dof: Floats | float) -> Floats:
        return np.asarray(gammaln((np.asarray(dof)[..., None] - np.arange(size)) / 2).sum(axis=-1))

    terms = log_gamma(strength + counts) - log_gamma(strength)
    terms += 0.5 * (strength * before - (strength + counts) * after - counts * size * np.log(np.pi))
    return terms


def _diagonal(entries: Floats) -> Floats:
    return entries[:, :, None] * np.eye(entries.shape[1])
