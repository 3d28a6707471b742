"""Coefficients that are known to be zero, under a matrix-normal posterior."""

import numpy as np

from rootward.runtime.arrays import Bools, Floats

_MOST_STEPS, _TOLERANCE = 100, 1e-8


def restriction(coefs: Floats, covariance: Floats, noise: Floats, forbidden: Bools) -> Floats:
    """What to take from (mode, target, M) `coefs` to bring the `forbidden` (target, M) to zero.

    This is generalised least squares. With V the regressors' `covariance` and Σ the `noise`, the
    change is Σ P V, where P is zero outside `forbidden` and solves (Σ P V) = coefs inside it.
    Conjugate gradients find P, from the answer for uncorrelated noise.
    """
    places = {
        int(at): np.flatnonzero(forbidden[at]) for at in np.flatnonzero(forbidden.any(axis=1))
    }
    inverses = {
        at: np.linalg.inv(covariance[:, out[:, None], out] * noise[:, at, at, None, None])
        for at, out in places.items()
    }

    def uncorrelated(left: Floats) -> Floats:
        pulls = np.zeros_like(left)
        for at, out in places.items():
            pulls[:, at, out] = (inverses[at] @ left[:, at, out, None])[..., 0]
        return pulls

    def inner(a: Floats, b: Floats) -> Floats:
        return np.asarray((a * b).sum(axis=(1, 2), keepdims=True) + 1e-300)

    change, left = np.zeros_like(coefs), coefs * forbidden
    direction = uncorrelated(left)
    size = first = inner(left, direction)
    for _ in range(_MOST_STEPS):
        moved = noise @ direction @ covariance
        change += size / inner(direction, moved) * moved
        left = (coefs - change) * forbidden
        pulls = uncorrelated(left)
        size, before = inner(left, pulls), size
        if (size <= _TOLERANCE * first + 1e-290).all():
            break
        direction = pulls + size / before * direction
    return np.asarray(
        change + uncorrelated(left) * np.einsum("sii->si", noise)[..., None] @ covariance
    )
