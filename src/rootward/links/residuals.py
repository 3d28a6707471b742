"""What the links leave unexplained: same-row effects, and signs that the model is wrong."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from rootward.data.panel import Panel
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.notes import Note, note
from rootward.structure.extras import Series

_CHECKED_LAGS = 30
# A leftover correlation matters if it is this large, and this many standard errors from zero.
_NOTABLE, _CLEAR = 0.1, 4.5


def partial_correlations(
    noise: Floats, counts: Floats, dof: Floats, worth: Floats
) -> tuple[Floats, Floats]:
    """(target, target): the innovations' partial correlation, by share over modes, and its p-value.

    Each mode's is tested by Fisher's z, on `dof` rows of some `worth`, and the squares are summed.
    """
    precision = np.linalg.inv(noise)
    scale = np.sqrt(np.diagonal(precision, axis1=1, axis2=2))
    correlation = -precision / (scale[:, :, None] * scale[:, None, :])
    usable = dof >= 10
    z = np.arctanh(np.clip(correlation, -1 + 1e-12, 1 - 1e-12))
    statistic = (usable * dof * worth[:, None, None] * z**2).sum(axis=0)
    count = usable.sum(axis=0)
    p = np.where(count > 0, chdtrc(np.maximum(count, 1), statistic), 1.0)
    return np.average(correlation, axis=0, weights=counts), p


@dataclass(frozen=True, eq=False)
class Checks:
    """Each field has one entry a target."""

    explained: Floats
    """The share of the variance within modes that the past predicts."""
    autocorrelation: Floats
    """The residuals' largest, at any of the first lags."""
    curvature: Floats
    """Their largest correlation with the square of a regressor."""
    kurtosis: Floats
    """Their excess kurtosis, after each row's noise scale is allowed for."""
    lingers: Bools
    bends: Bools


def residual_notes(panel: Panel, checks: Checks) -> list[Note]:
    marks = {
        "lingering errors": checks.lingers,
        "curved errors": checks.bends,
    }
    return [note(kind, panel.preparation.named(it)) for kind, it in marks.items() if it.any()]


def squares_of(series: Series, rows: Ints) -> Floats:
    """(row, variable): what curved errors would go with."""
    return np.minimum(series.values[rows - 1] ** 2, 9.0)


def check_residuals(errors: Floats, bent: Floats, explained: Floats) -> Checks:
    """On (row, target) errors of unit variance, in order of time, and 0 where there is none."""
    size = errors.shape[1]
    count = np.maximum(np.count_nonzero(errors, axis=0), 1)
    clipped = np.clip(errors, -4, 4).astype(np.float32)
    lags = range(1, min(_CHECKED_LAGS, len(errors) // 4) + 1)
    lagged = np.array([np.einsum("ti,ti->i", clipped[lag:], clipped[:-lag]) for lag in lags])
    autocorrelation = np.abs(lagged.reshape(-1, size)).max(axis=0, initial=0)
    autocorrelation /= (clipped**2).sum(axis=0) + 1e-30
    variances = ((clipped**2).T @ bent**2 + 1e-30) * count[:, None]
    curvature = (np.abs(clipped.T @ bent) / np.sqrt(variances)).max(axis=1)
    notable = np.maximum(_NOTABLE, _CLEAR / np.sqrt(count))
    squares = errors**2
    return Checks(
        explained=np.clip(explained, 0, 1),
        autocorrelation=autocorrelation.astype(float),
        curvature=curvature,
        kurtosis=count * ((squares / (squares.sum(axis=0) + 1e-30)) ** 2).sum(axis=0) - 3,
        lingers=autocorrelation > notable,
        bends=curvature > notable,
    )
