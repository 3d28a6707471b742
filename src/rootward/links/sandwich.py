"""From a fit to the regression moments of each mode, with how far to trust each link's variance."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from rootward.data.drift import wandering
from rootward.links.drift import Timing, without_drift
from rootward.runtime.arrays import Floats, Ints
from rootward.structure.extras import Extra, Series
from rootward.switching.chain import Given
from rootward.switching.conjugate import Conjugate
from rootward.switching.engine import Fit, maximise, sweep

_REFITTING_SWEEPS, _NEARLY_GAUSSIAN = 2, 50
_PRIOR_ROWS = 20
# Rows with more than this multiple of the median leverage are discounted.
_LEVERAGE = 6.0


@dataclass(frozen=True, eq=False)
class Moments:
    """Weighted sums less each mode's drift."""

    counts: Floats
    """(mode,): rows. The weights of a mode are scaled to sum to this."""
    joint: Floats
    """(mode, column, column): every variable's present, then `lagged`, then extra terms."""
    lagged: Ints
    """(source, lag): their columns."""
    places: dict[Extra, Ints]
    """The columns of the extra terms, but for those in the same row."""
    fresh: Floats
    """(mode, target): the share of rows on which the target was really read."""
    inflation: Floats
    """(mode, target, source): the variance of a link's estimate, over its least-squares value."""
    wandering: Floats
    """(mode, variable): how like a random walk each is."""
    slope: Floats
    """(mode,): how strongly the Student weights let a residual pull on the fit; at most 1."""
    noise: Floats
    """(mode, target, target): the residual covariance of the dense fit."""

    def columns(self, extra: Extra) -> Ints:
        return self.places[extra] if extra.lag else np.array(extra.sources)


def refit(fit: Fit[Conjugate]) -> Fit[Conjugate]:
    """Refit with the modes held, and little shrinkage.

    Cells and row scales that were estimated under shrinkage would carry it into the tests.
    """
    design, switches = fit.design, np.flatnonzero(np.diff(fit.probability.argmax(axis=1))) + 1
    # After a switch the past belongs to another mode, and the switch may be a row out. Those rows
    # are dropped, up to about a tenth of all.
    switches = np.setdiff1d(switches, fit.starts)
    count = min(max(design.lags) + 2, max(len(design.rows) // (10 * len(switches) + 1), 2))
    kept = np.setdiff1d(
        np.arange(len(design.rows)), switches[:, None] + np.arange(count) - (count > 2)
    )
    prior, probability = (
        fit.regression.prior.for_modes(np.arange(fit.n_modes)),
        fit.probability[kept],
    )
    weak = replace(prior, ridge=np.minimum(prior.ridge, design.width / 10), learns=False)
    fit = replace(
        fit,
        design=replace(design, rows=design.rows[kept]),
        regression=weak.updated(fit.regression.grams, fit.regression.counts),
        chain=Given(probability),
        volatility=fit.volatility[kept],
        probability=probability,
        weights=fit.weights[kept],
        distance=fit.distance[kept],
        bounds=(),
    )
    if len(fit.cells) or fit.tails.dof.min() < _NEARLY_GAUSSIAN:
        fit = _with_bounded_leverage(fit)
        for _ in range(_REFITTING_SWEEPS):
            fit = sweep(fit)
    return maximise(fit)


def _with_bounded_leverage(fit: Fit[Conjugate]) -> Fit[Conjugate]:
    """Discount rows whose past is far from all the others', so that a few cannot make a link.

    Such rows follow a spike that was missed, or a change of mode inside a gap. The weights depend
    on the regressors alone, so the tests stay valid.
    """
    design, emission = fit.design, fit.regression.emission
    leverage_only = replace(emission, whitener=emission.whitener[:, :0], offset=0 * emission.offset)
    parts = design.map(lambda block: leverage_only.distances(design.windows(block, fit.cells)))
    leverage = (np.vstack(list(parts)) * fit.probability).sum(axis=1) / fit.volatility
    modes = fit.probability.argmax(axis=1)
    usual = pd.Series(leverage).groupby(modes).transform("median").to_numpy()
    excess = np.maximum(leverage / (_LEVERAGE * usual), 1.0)
    return replace(fit, volatility=fit.volatility * excess, weights=fit.weights / excess[:, None])


def moments_of(fit: Fit[Conjugate], timing: Timing, series: Series, extras: list[Extra]) -> Moments:
    design, regression = fit.design, fit.regression
    size, one = design.n_variables, design.width - 1
    counts = np.maximum(regression.counts, 1e-9)
    totals = np.maximum(regression.grams[:, -1:, -1:], 1e-9)
    steadied = without_drift(fit, timing, partial(series.table, extras))
    order = np.r_[:size, size + design.terms.by_source.ravel(), design.width : steadied.shape[1]]
    ends = one + np.cumsum([it.width for it in extras], dtype=np.int64)
    fresh, inflation = _inflation(fit, counts)
    slope, each_mode = _slope(fit), zip(steadied, counts, timing.drifts, strict=True)
    return Moments(
        counts=counts,
        joint=steadied[:, order[:, None], order] * counts[:, None, None] / totals,
        lagged=np.arange(size, one).reshape(size, -1),
        places={it: np.arange(end - it.width, end) for it, end in zip(extras, ends, strict=True)},
        fresh=fresh,
        inflation=inflation / slope[:, None, None] ** 2,
        wandering=np.array(
            [wandering(m[:one, :one], size, n, it.degree) for m, n, it in each_mode]
        ),
        slope=slope,
        noise=(regression.scatter + 1e-9 * regression.prior.covariance) / totals,
    )


def _inflation(fit: Fit[Conjugate], counts: Floats) -> tuple[Floats, Floats]:
    """The sandwich variance over the plain one, with the information lost to unknown cells.

    With h_tj the leverage of source j's lags on row t, and sums over rows where target i was read:

        ratio_ij = (Σ w² e_i² h_j / Σ w h_j) / (Σ w e_i² / Σ r)
    """
    design, regression = fit.design, fit.regression
    size, n_targets, n_lags = design.n_variables, design.panel.n_targets, len(design.lags)
    covariance = regression.root.mT @ regression.root
    by_source = design.terms.by_source
    blocks = covariance[:, by_source[:, :, None], by_source[:, None, :]]
    projectors = np.linalg.solve(np.linalg.cholesky(blocks), covariance[:, by_source])
    projectors = projectors.transpose(0, 2, 1, 3).reshape(fit.n_modes, size * n_lags, -1)

    def sums(block: slice) -> list[tuple[Floats, ...]]:
        rows, z = design.rows[block], design.windows(block, fit.cells)
        seen, read = design.seen(rows), design.read(rows)
        found: list[tuple[Floats, ...]] = []
        for mode in range(fit.n_modes):
            active = fit.probability[block, mode] > 1e-3
            weight, share = fit.weights[block, mode][active], fit.probability[block, mode][active]
            x, known = z[active, size:], read[active].astype(float)
            errors = z[active, :n_targets] - x @ regression.coefs[mode].T
            squares = weight[:, None] * known * errors**2
            parts = (x @ projectors[mode].T).reshape(len(x), n_lags, size)
            leverage = weight[:, None] * np.einsum("tlj,tlj->tj", parts, parts)
            marginals = squares.sum(axis=0), share @ known, share @ seen[active]
            found.append((squares.T @ leverage, known.T @ leverage, *marginals))
        return found

    by_mode = zip(*design.map(sums), strict=True)
    totals = [[sum(terms) for terms in zip(*parts, strict=True)] for parts in by_mode]
    meat, bread, squares, read, seen = (
        np.array(each) + 1e-30 for each in zip(*totals, strict=True)
    )
    ratio = meat / bread / (squares / read)[:, :, None]
    # A few rows say little about the ratio, so it starts from 1.
    ratio += (1 - ratio) * (_PRIOR_ROWS / (read + _PRIOR_ROWS))[:, :, None]
    fresh = read / counts[:, None]
    lost = fresh[:, :, None] * (seen / counts[:, None])[:, None, :]
    return fresh, ratio / np.maximum(lost, 1e-9)


def _slope(fit: Fit[Conjugate]) -> Floats:
    """(mode,): E[∂(u e)/∂e] / E[u], which is below 1 because a larger residual gets less weight."""
    dof, size = fit.tails.dof, fit.tails.size
    scales = fit.weights * fit.volatility[:, None] / (fit.probability * fit.tails.level + 1e-300)
    mean_scale = np.average(scales, axis=0, weights=fit.weights + 1e-300)
    return np.asarray(np.clip(1 - 2 * (1 - mean_scale * dof / (dof + size)) / size, 0.3, 1.0))
