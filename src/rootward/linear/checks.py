"""The checks on a model that a user writes down, and the way from noise form to innovations."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from rootward.linear.riccati import StateSpace, unit_noise
from rootward.runtime.arrays import Floats
from rootward.runtime.errors import DataError


def numbers(name: str, given: ArrayLike, **axes: int | None) -> Floats:
    """A finite, real copy of `given`, with the named axes at the stated lengths."""
    try:
        array = np.asarray(given).astype(float, order="C", casting="same_kind")
    except (TypeError, ValueError) as error:
        raise DataError(f"{name} is not an array of real numbers. Pass one.") from error
    fits = array.ndim == len(axes) and all(
        size > 0 and wanted in (None, size)
        for size, wanted in zip(array.shape, axes.values(), strict=True)
    )
    if not fits:
        wanted = ", ".join(axis + (f"={size}" if size else "") for axis, size in axes.items())
        raise DataError(f"{name} has shape {array.shape}. Give it the shape ({wanted}).")
    if not np.isfinite(array).all():
        raise DataError(f"{name} holds NaN or infinity. Every entry must be finite.")
    return array


def covariance(name: str, given: ArrayLike, n: int) -> Floats:
    """A symmetric, positive definite copy of `given`, judged in any units."""
    cov = numbers(name, given, rows=n, columns=n)
    if (np.diag(cov) > 0).all():
        correlation = unit_noise(cov)[1]
        if np.abs(correlation - correlation.T).max() > 1e-6:
            raise DataError(f"The covariance {name} is not symmetric. Pass a symmetric matrix.")
        if np.linalg.eigvalsh(correlation)[0] > 1e-14:
            return (cov + cov.T) / 2
    raise DataError(
        f"The covariance {name} is not positive definite: some combination of the variables has "
        "no noise of its own. Leave out a variable that the others determine."
    )


def within_nyquist(freqs: Floats, rate: float | None) -> None:
    nyquist = (rate or 1) / 2
    if freqs.min() < 0 or freqs.max() > nyquist * (1 + 1e-9):
        unit = "Hz" if rate else "cycles a sample. For frequencies in Hz, give rate="
        raise DataError(
            f"Frequencies must lie between 0 and the Nyquist limit, {nyquist:g} {unit}."
        )


def dynamics(A: ArrayLike, C: ArrayLike) -> tuple[Floats, Floats]:
    observation = numbers("C", C, variable=None, state=None)
    states = observation.shape[1]
    return numbers("A", A, rows=states, columns=states), observation


def spectral_radius(matrix: Floats) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def innovations_form(A: Floats, C: Floats, W: Floats, N: Floats, S: Floats) -> StateSpace:
    """The steady Kalman filter of z[t+1] = A z[t] + w[t], x[t] = C z[t] + η[t].

    P = A P A' + W − K V K',  V = C P C' + N,  K = (A P C' + S) V⁻¹, with cov(w, η) = [W S; S' N].
    """
    from scipy.linalg import solve_discrete_are

    joint: Any = np.block([[W, S], [S.T, N]])
    size = np.sqrt(np.where(np.diag(joint) > 0, np.diag(joint), 1.0))
    joint = joint / np.outer(size, size)
    if np.abs(joint - joint.T).max() > 1e-6 or np.linalg.eigvalsh(joint)[0] < -1e-9:
        raise DataError(
            "The joint covariance [[W, S], [S', N]] is not symmetric and positive semidefinite. "
            "Check W, N and S."
        )
    try:
        P = solve_discrete_are(A.T, C.T, (W + W.T) / 2, (N + N.T) / 2, s=S)
    except (np.linalg.LinAlgError, ValueError) as error:
        raise DataError(
            "The model has no steady Kalman filter: an unstable state does not show in the "
            "outputs, or their covariance is singular. Remove that state or output."
        ) from error
    V = covariance("C P C' + N", C @ P @ C.T + N, len(C))
    return StateSpace(A, C, np.linalg.solve(V, (A @ P @ C.T + S).T).T, V)
