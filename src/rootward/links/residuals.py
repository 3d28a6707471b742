"""What the links leave unexplained: same-row effects, and signs that the model is wrong."""

from dataclasses import dataclass

import numpy as np
from scipy.special import chdtrc

from rootward.data.panel import Panel
from rootward.links.sandwich import Moments
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.notes import Note, note
from rootward.switching.conjugate import Conjugate
from rootward.switching.engine import Fit

_CHECKED_ROWS, _CHECKED_LAGS = 12_000, 30
# A leftover correlation matters if it is this large, and this many standard errors from zero.
_NOTABLE, _CLEAR = 0.1, 4.5


def partial_correlations(moments: Moments) -> tuple[Floats, Floats]:
    """(target, target): the innovations' partial correlation, by share over modes, and its p-value.

    Each mode's is tested by Fisher's z, and the squares are summed.
    """
    precision = np.linalg.inv(moments.noise)
    scale = np.sqrt(np.diagonal(precision, axis1=1, axis2=2))
    correlation = -precision / (scale[:, :, None] * scale[:, None, :])
    together = moments.counts[:, None, None] * moments.fresh[:, :, None] * moments.fresh[:, None, :]
    dof = together - moments.cross.shape[2] - len(precision[0]) - 2
    usable = dof >= 10
    z = np.arctanh(np.clip(correlation, -1 + 1e-12, 1 - 1e-12))
    statistic = (usable * dof * moments.slope[:, None, None] * z**2).sum(axis=0)
    count = usable.sum(axis=0)
    p = np.where(count > 0, chdtrc(np.maximum(count, 1), statistic), 1.0)
    return np.average(correlation, axis=0, weights=moments.counts), p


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


def check_residuals(fit: Fit[Conjugate], moments: Moments) -> Checks:
    design, size = fit.design, fit.design.panel.n_targets
    stride = 1 + len(design.rows) // _CHECKED_ROWS
    spread = np.sqrt(np.diagonal(moments.noise, axis1=1, axis2=2))
    centres = fit.regression.grams[:, -1] / np.maximum(fit.regression.grams[:, -1, -1:], 1e-9)
    squares = np.diagonal(fit.regression.grams, axis1=1, axis2=2)
    widths = squares / np.maximum(fit.regression.grams[:, -1, -1:], 1e-9) - centres**2
    widths = np.sqrt(np.maximum(widths, 1e-12))
    regressors = slice(design.n_variables, -1)

    def sums(block: slice) -> tuple[Floats, Floats, Floats]:
        rows, z = design.rows[block], design.windows(block, fit.cells)
        modes, errors = fit.probability[block].argmax(axis=1), z[:, :size].copy()
        for mode, coefs in enumerate(fit.regression.coefs):
            errors[modes == mode] -= z[modes == mode, design.n_variables :] @ coefs.T
        errors *= np.sqrt(fit.weights[block].sum(axis=1, keepdims=True)) / spread[modes]
        errors *= design.read(rows)
        bent = np.minimum(((z - centres[modes]) / widths[modes])[:, regressors] ** 2, 9.0)
        bent -= bent.mean(axis=0)
        clipped = np.clip(errors, -4, 4)
        return errors, clipped.T @ bent, (clipped**2).T @ bent**2

    pieces, products, variances = zip(*design.map(sums, design.blocks[::stride]), strict=True)
    errors = np.vstack(pieces)
    count = np.maximum(np.count_nonzero(errors, axis=0), 1)
    energy = (errors**2).sum(axis=0) + 1e-30
    clipped = np.clip(errors, -4, 4)
    lags = range(1, min(_CHECKED_LAGS, len(errors) // 4) + 1)
    lagged = np.array([np.einsum("ti,ti->i", clipped[lag:], clipped[:-lag]) for lag in lags])
    autocorrelation = np.abs(lagged).max(axis=0) / ((clipped**2).sum(axis=0) + 1e-30)
    curvature = (np.abs(sum(products)) / np.sqrt((sum(variances) + 1e-30) * count[:, None])).max(1)
    notable = np.maximum(_NOTABLE, _CLEAR / np.sqrt(count))
    totals, left = (
        np.diagonal(each, axis1=1, axis2=2) for each in (moments.responses, moments.noise)
    )
    return Checks(
        explained=np.clip(1 - moments.counts @ left / (totals.sum(axis=0) + 1e-300), 0, 1),
        autocorrelation=autocorrelation,
        curvature=curvature,
        kurtosis=count * ((errors**2 / energy) ** 2).sum(axis=0) - 3,
        lingers=autocorrelation > notable,
        bends=curvature > notable,
    )
