"""The choice of lag order, given the modes."""

import numpy as np
from scipy.special import logsumexp

from rootward.data.panel import Panel
from rootward.runtime.arrays import Floats
from rootward.switching.cells import update_cells
from rootward.switching.conjugate import Conjugate
from rootward.switching.design import Design
from rootward.switching.engine import Fit

MOST_LAGS, MOST_REGRESSORS = 20, 600
# Nats of evidence that a lag needs, and the least Granger causality that is worth a lag.
_CONVINCING, _WORTHWHILE = 7.0, 0.002


def deepest_lag(panel: Panel) -> int:
    """The highest order that the rows can support, short trials keeping most of theirs."""
    lengths, size = np.diff(panel.bounds), panel.values.shape[1]
    depths = np.arange(1, MOST_LAGS + 1)
    rows = np.maximum(lengths - depths[:, None], 0).sum(axis=1)
    allowed = (rows >= 0.75 * rows[0]) & (size * depths <= np.minimum(rows / 2.2, MOST_REGRESSORS))
    return max(int(allowed.sum()), 1)


def choose_order(fit: Fit[Conjugate], rng: np.random.Generator) -> int:
    """The last lag at which anything clearly acts.

    Information criteria charge a lag for all its D² coefficients in every mode, and so miss one
    link with a long delay. Here a lag's evidence allows most of them to be zero.
    """
    design, depth = fit.design, deepest_lag(fit.design.panel)
    if depth == 1:
        return 1
    # Estimates of unknown cells are smoother than readings, and would suggest more lags than draws.
    noise = rng.standard_normal(len(fit.cells))
    forms = fit.regression.emission.forms
    drawn = update_cells(design, fit.cells, forms, fit.weights, noise=noise).mean
    deep = design.at(range(1, depth + 1))
    shared = np.minimum(np.searchsorted(design.rows, deep.rows), len(design.rows) - 1)
    counts = fit.probability[shared].sum(axis=0)
    grams = deep.grams(drawn, fit.weights[shared])
    squares = np.array([_squared_scores(deep, *each) for each in zip(grams, counts, strict=True)])
    tested = ~np.isnan(squares[:, :, 0, 0])
    least = max(2.0, _WORTHWHILE * counts.mean())
    evidence = np.array(
        [
            _sparse_evidence(np.nansum(squares[:, lag], axis=0), tested[:, lag].sum(), least)
            for lag in range(depth)
        ]
    )
    # No model fits a real record, so every lag shows some evidence. Ask for more than that floor.
    floor = np.median(evidence[depth // 2 :]) if depth >= 6 else 0.0
    needed = _CONVINCING + 3 * floor
    order = int(np.flatnonzero(evidence > needed).max(initial=0)) + 1
    # Evidence that fades, rather than stops, means a filter. Cutting its tail short fakes links.
    fades = order >= 4 and evidence[order - 1] < 10 * needed and (evidence[:order] > needed).all()
    return min(order + order // 2, depth) if fades else order


def _squared_scores(deep: Design, gram: Floats, count: float) -> Floats:
    """(lag, source, target): each regressor's squared t-ratio, given those before it.

    NaN at lags that this mode has too few rows for.
    """
    size, n_targets = deep.n_variables, deep.panel.n_targets
    order = np.r_[deep.width - 1, size : deep.width - 1, :n_targets]
    matrix = gram[np.ix_(order, order)]
    floor = np.r_[0.0, np.tile(1e-3 * deep.scales.change**2, len(deep.lags))]
    floor = np.r_[floor, deep.scales.noise_floor * gram[-1, -1]]
    root = np.linalg.cholesky(matrix + np.diag(floor + 1e-11 * np.diag(matrix) + 1e-12))
    drops = root[-n_targets:, 1:].T ** 2
    used = size * np.arange(1, len(deep.lags) + 1)
    remaining = np.cumsum(drops[::-1], axis=0)[::-1][used]
    variance = remaining / np.maximum(count - used, 1)[:, None]
    squares = drops[: used[-1]].reshape(-1, size, n_targets) / variance[:, None, :]
    squares[count < 2 * used + 10] = np.nan
    return np.asarray(squares)


def _sparse_evidence(squares: Floats, dof: int, least: float) -> float:
    """The log Bayes factor that a few of the (source, target) χ² values, or many, are too large."""
    gains = least * 4.0 ** np.arange(4)[:, None]
    own = np.eye(len(squares), squares.shape[1]) > 0
    total = 0.0
    for group in (squares[own], squares[~own]):
        factors = 0.5 * (group * gains / (1 + gains) - dof * np.log1p(gains))
        shares = np.geomspace(0.5 / max(group.size, 1), 0.5, 4)[:, None, None]
        each = np.logaddexp(np.log1p(-shares), np.log(shares) + factors).sum(axis=-1)
        total += max(float(logsumexp(each)) - np.log(each.size), 0.0)
    return total
