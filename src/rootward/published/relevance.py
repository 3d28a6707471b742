"""The published prior: one precision for each coefficient, shared by the modes; isotropic noise.

    W_s[d, m] ~ N(0, 1 / β_dm),   β_dm ~ Gamma(a*, b*),   y_t | s ~ N(W_s x_t, I / (δ_s u_t))

Prabhakaran, "Multi-Model Variational Bayesian Approaches for Causality Analysis", chapters 3 and 4.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import digamma, gammaln

from rootward.runtime.arrays import Floats
from rootward.switching.emission import Emission, inverse_root, log_determinant, residual_map

_LEAST_VARIANCE = 1e-12
# Passes over W, β and δ for each pass over the rows: they are cheap, and β moves slowly.
_INNER_PASSES = 3


@dataclass(frozen=True, eq=False)
class Relevance:
    prior_shape: float
    prior_rate: float
    units: Floats
    """(width,): the factors that give a window innovations of one size, as isotropy asks."""
    rate: Floats
    """(target, M): q(β) = Gamma(shape, rate)."""
    noise_precision: Floats
    """(mode,): δ."""
    coefs: Floats
    """(mode, target, M): E[W]."""
    covariance: Floats
    """(mode, M, M): the covariances of the rows of W, summed over targets."""
    variance: Floats
    """(target, M): their diagonals, summed over modes."""
    log_volume: float
    """Their log determinants, summed."""

    @classmethod
    def prior(
        cls, shape: float, rate: float, n_modes: int, n_targets: int, noise: Floats, n_lags: int
    ) -> Self:
        """The state before any update. `noise` is the size of each variable's innovations."""
        size = len(noise) * n_lags + 1
        return cls(
            prior_shape=shape,
            prior_rate=rate,
            units=np.append(np.tile(1 / noise, n_lags + 1), 1.0),
            rate=np.full((n_targets, size), shape + n_modes / 2),
            noise_precision=np.ones(n_modes),
            coefs=np.zeros((n_modes, n_targets, size)),
            covariance=np.tile(n_targets * np.eye(size), (n_modes, 1, 1)),
            variance=np.full((n_targets, size), float(n_modes)),
            log_volume=0.0,
        )

    @property
    def shape(self) -> float:
        return self.prior_shape + len(self.coefs) / 2

    @property
    def noise(self) -> Floats:
        return 1 / self.units[: len(self.units) - self.rate.shape[1]]

    @property
    def relevance(self) -> Floats:
        """(target, M): 1 / E[β]."""
        return self.rate / self.shape

    def updated(self, grams: Floats, counts: Floats) -> Self:
        posterior, grams = self, grams * np.outer(self.units, self.units)
        for _ in range(_INNER_PASSES):
            posterior = posterior._with_coefficients(grams)._with_precisions(grams, counts)
        return posterior

    def _with_coefficients(self, grams: Floats) -> Self:
        """Σ_sd = (diag E[β_d] + δ_s G_s)⁻¹ and w_sd = δ_s Σ_sd R_s[:, d]."""
        n_targets, size = self.rate.shape
        scaled = self.noise_precision[:, None, None] * grams
        coefs, covariance = np.empty_like(self.coefs), np.zeros_like(self.covariance)
        variance, log_volume = np.empty_like(self.variance), 0.0
        for target in range(n_targets):
            root = inverse_root(scaled[:, -size:, -size:] + np.diag(1 / self.relevance[target]))
            spread = root.mT @ root
            coefs[:, target] = (spread @ scaled[:, -size:, target, None])[..., 0]
            covariance += spread
            variance[target] = np.einsum("smm->m", spread)
            log_volume -= log_determinant(root).sum()
        return replace(
            self, coefs=coefs, covariance=covariance, variance=variance, log_volume=log_volume
        )

    def _with_precisions(self, grams: Floats, counts: Floats) -> Self:
        """b_dm = b* + ½ Σ_s E[W_s[d, m]²] and δ_s = D Σ_t r_ts / Σ_t r_ts E[u_ts] Q_ts."""
        n_targets, size = self.rate.shape
        residual = residual_map(self.coefs, len(self.units))
        squares = ((residual @ grams) * residual).sum(axis=(1, 2))
        squares += (self.covariance * grams[:, -size:, -size:]).sum(axis=(1, 2))
        # A mode with less than one row keeps its δ, which would otherwise grow without end.
        variance = np.maximum(squares / (n_targets * np.maximum(counts, 1)), _LEAST_VARIANCE)
        precision = np.where(counts >= 1, 1 / variance, self.noise_precision)
        return replace(self, rate=self.prior_rate + self._energy / 2, noise_precision=precision)

    @property
    def _energy(self) -> Floats:
        return np.asarray((self.coefs**2).sum(axis=0) + self.variance)

    @cached_property
    def emission(self) -> Emission:
        n_targets, size = self.rate.shape
        root = np.sqrt(self.noise_precision)[:, None, None]
        # The Cholesky factor of the reversed matrix, reversed, is the triangle that Emission wants.
        doubt = np.linalg.cholesky(self.covariance[:, ::-1, ::-1]).mT[:, ::-1, ::-1]
        return Emission(
            whitener=root * residual_map(self.coefs, len(self.units)) * self.units,
            covariance_root=root * doubt * self.units[-size:],
            offset=np.zeros(len(root)),
            log_norm=n_targets / 2 * np.log(self.noise_precision / (2 * np.pi))
            + np.log(self.units[:n_targets]).sum(),
        )

    @property
    def divergence(self) -> float:
        a, b, a0, b0 = self.shape, self.rate, self.prior_shape, self.prior_rate
        of_precisions = (a - a0) * digamma(a) - gammaln(a) + gammaln(a0)
        of_precisions += a0 * np.log(b / b0) + a * (b0 - b) / b
        log_precision = digamma(a) - np.log(b)
        of_coefs = (a / b * self._energy - len(self.coefs) * (log_precision + 1)).sum()
        return float(of_precisions.sum() + (of_coefs - self.log_volume) / 2)
