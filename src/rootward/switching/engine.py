"""Coordinate ascent on the lower bound of a switching vector autoregression.

The posterior factors as q(modes, row scales) q(unknown cells) q(coefficients, noise) q(chain).
The published model and the default one differ only in the Regression and Chain that they bring.
"""

from dataclasses import dataclass, replace
from typing import Generic, Protocol, TypeVar

import numpy as np

from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.progress import iterated
from rootward.switching.cells import update_cells
from rootward.switching.chain import Chain
from rootward.switching.design import Design
from rootward.switching.emission import Regression
from rootward.switching.tails import Tails

Posterior = TypeVar("Posterior", bound=Regression)
Learnt_co = TypeVar("Learnt_co", covariant=True)


class Learner(Protocol[Learnt_co]):
    def updated(self, grams: Floats, counts: Floats) -> Learnt_co: ...


@dataclass(frozen=True, kw_only=True, eq=False)
class Fit(Generic[Posterior]):
    """Arrays by row are over `design.rows`."""

    design: Design
    regression: Posterior
    chain: Chain
    tails: Tails
    volatility: Floats
    """(row,): a known factor on the noise covariance."""
    cells: Floats
    probability: Floats
    """(row, mode)."""
    weights: Floats
    """(row, mode): probability times E[u] over volatility."""
    distance: Floats
    """(row,): the squared whitened residual for each cell that was read; NaN if none was."""
    bounds: tuple[float, ...] = ()
    """The lower bound at each sweep since the model last changed."""

    @property
    def bound(self) -> float:
        return self.bounds[-1]

    @property
    def n_modes(self) -> int:
        return int(self.probability.shape[1])

    @property
    def starts(self) -> Ints:
        return stretch_starts(self.design.rows)

    def settled(self, tolerance: float) -> bool:
        """The bound has never fallen, and last rose by under `tolerance` nats a reading."""
        gains = np.diff(self.bounds)
        readings = len(self.design.rows) * self.design.panel.n_targets
        return bool(len(gains) and gains[-1] < tolerance * readings) and not self.fell

    @property
    def fell(self) -> bool:
        rounding = 1e-6 * len(self.design.rows) * self.design.panel.n_targets
        return not (np.diff(self.bounds) > -rounding).all()


def stretch_starts(rows: Ints) -> Ints:
    """Where, among the rows with an equation, each unbroken run begins."""
    return np.flatnonzero(np.diff(rows, prepend=-2) != 1)


def begin(
    design: Design,
    prior: Learner[Posterior],
    chain: Chain,
    probability: Floats,
    *,
    dof: float,
    cells: Floats,
) -> Fit[Posterior]:
    """The state that a first guess at the modes and cells leads to."""
    ones = np.ones(len(design.rows))
    return Fit(
        design=design,
        regression=prior.updated(design.grams(cells, probability), probability.sum(axis=0)),
        chain=chain,
        tails=Tails.of(dof, probability.shape[1], design.panel.n_targets),
        volatility=ones,
        cells=cells,
        probability=probability,
        weights=probability,
        distance=ones,
    )


def applied(regression: Posterior, chain: Chain, tails: Tails, design: Design) -> Fit[Posterior]:
    """Parameters applied to other rows, whose modes and cells are then estimated."""
    even, ones = (
        np.full((len(design.rows), len(tails.dof)), 1 / len(tails.dof)),
        np.ones(len(design.rows)),
    )
    start = Fit(
        design=design,
        regression=regression,
        chain=chain,
        tails=tails,
        volatility=ones,
        cells=design.interpolated(),
        probability=even,
        weights=even,
        distance=ones,
    )
    return replace(expect(start), bounds=())


def expect(fit: Fit[Posterior]) -> Fit[Posterior]:
    """Update the cells, ν, the modes and the row scales, and evaluate the bound."""
    design, emission, size = fit.design, fit.regression.emission, fit.design.panel.n_targets
    cells = update_cells(design, fit.cells, emission.forms, fit.weights, traces=True)
    parts = design.map(lambda block: emission.distances(design.windows(block, cells.mean)))
    distance = np.concatenate(list(parts))
    scaled = (distance + cells.traces) / fit.volatility[:, None]
    tails = fit.tails.updated(scaled, fit.probability)
    log_likelihood = emission.log_norm + tails.log_density(scaled)
    read = size - np.diff(design.first)[design.rows]
    probability, bound, chain = fit.chain.assign(log_likelihood, fit.starts)
    bound += cells.bound - fit.regression.divergence - size / 2 * np.log(fit.volatility).sum()
    return replace(
        fit,
        chain=chain,
        tails=tails,
        cells=cells.mean,
        probability=probability,
        weights=probability * tails.expected_scale(scaled) / fit.volatility[:, None],
        distance=np.einsum("ts,ts,s->t", probability, distance, tails.level)
        / np.where(read, read, np.nan),
        bounds=(*fit.bounds, float(bound)),
    )


def gather(fit: Fit[Posterior]) -> tuple[Floats, Floats]:
    """The cells under the present weights, and each mode's expected weighted moments."""
    forms = fit.regression.emission.forms
    cells = update_cells(fit.design, fit.cells, forms, fit.weights, moments=True)
    return cells.mean, fit.design.grams(cells.mean, fit.weights) + cells.moments


def maximise(fit: Fit[Posterior]) -> Fit[Posterior]:
    """Update the coefficients and noise."""
    cells, grams = gather(fit)
    regression = fit.regression.updated(grams, fit.probability.sum(axis=0))
    return replace(fit, cells=cells, regression=regression)


def sweep(fit: Fit[Posterior]) -> Fit[Posterior]:
    iterated()
    return expect(maximise(fit) if fit.bounds else fit)


def converge(fit: Fit[Posterior], tolerance: float, most: int) -> Fit[Posterior]:
    """Sweep until the bound settles or falls, at most `most` times."""
    for _ in range(most):
        if fit.settled(tolerance) or fit.fell:
            break
        fit = sweep(fit)
    return fit
