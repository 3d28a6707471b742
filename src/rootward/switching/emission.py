"""What a posterior over coefficients and noise says of a window: one quadratic form a mode."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import lapack

from rootward.runtime.arrays import Floats

# A triangular factor is multiplied in panels, so that most of its zeros are skipped.
_PANEL = 24


@dataclass(frozen=True, eq=False)
class Emission:
    """E[ln p(y_t | x_t, mode)] = log_norm - Q / 2, Q = |whitener z|² + |root x|² + offset.

    z = (y, x) is a window, with M regressors x.
    """

    whitener: Floats
    """(mode, target, width): takes a window to its residual, whitened."""
    covariance_root: Floats
    """(mode, M, M), lower triangular: what the coefficients' uncertainty adds."""
    offset: Floats
    log_norm: Floats

    @cached_property
    def forms(self) -> Floats:
        """(mode, width, width): H with Q = z' H z."""
        forms = self.whitener.mT @ self.whitener
        size = self.covariance_root.shape[1]
        forms[:, -size:, -size:] += self.covariance_root.mT @ self.covariance_root
        forms[:, -1, -1] += self.offset
        return forms

    @cached_property
    def _panels(self) -> list[NDArray[np.float32]]:
        """`covariance_root` without most of its zeros. It is small, so single precision will do."""
        size = self.covariance_root.shape[1]
        edges = np.linspace(0, size, int(np.sqrt(size / _PANEL)) + 2).astype(int)
        return [self.covariance_root[:, a:b, :b].astype(np.float32) for a, b in pairwise(edges)]

    def distances(self, z: Floats) -> Floats:
        """Q for each window and mode: (row, mode)."""
        x = z[:, -self.covariance_root.shape[1] :].astype(np.float32)
        total = np.tile(self.offset, (len(z), 1))
        pairs: list[tuple[NDArray[np.floating], NDArray[np.floating]]] = [(z, self.whitener)]
        pairs += [(x[:, : panel.shape[2]], panel) for panel in self._panels]
        for left, right in pairs:
            product = left @ right.reshape(-1, left.shape[1]).T
            product = product.reshape(len(z), *right.shape[:2])
            total += np.einsum("tsm,tsm->ts", product, product)
        return total


class Regression(Protocol):
    """q(coefficients, noise) for every mode."""

    @property
    def emission(self) -> Emission: ...

    @property
    def divergence(self) -> float:
        """KL from the prior."""

    def updated(self, grams: Floats, counts: Floats) -> Self:
        """A posterior no worse than this one, given weighted moments and rows a mode."""


def residual_map(coefs: Floats, width: int) -> Floats:
    """(mode, target, M) coefficients as the map from a window to its residual."""
    n_modes, n_targets, size = coefs.shape
    out = np.zeros((n_modes, n_targets, width))
    out[:, :, :n_targets] = np.eye(n_targets)
    out[:, :, -size:] = -coefs
    return out


def inverse_root(matrices: Floats) -> Floats:
    """C⁻¹ for each positive definite C C' of a stack, C lower triangular."""
    roots = np.linalg.cholesky(matrices)
    for root in roots.reshape(-1, *roots.shape[-2:]):
        lapack.dtrtri(root.T, lower=0, overwrite_c=1)
    return np.asarray(roots, dtype=np.float64)


def log_determinant(roots: Floats) -> Floats:
    """ln det (C C') of each matrix, from its `inverse_root`."""
    return np.asarray(-2 * np.log(np.diagonal(roots, axis1=-2, axis2=-1)).sum(axis=-1))
