"""A fitted switching model, which holds no rows and can be applied to any."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.special import gammaln

from rootward.data.panel import Panel
from rootward.data.preparation import Preparation
from rootward.data.terms import Terms
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.compiled import kernel
from rootward.switching import spikes
from rootward.switching.chain import Sticky
from rootward.switching.conjugate import Conjugate
from rootward.switching.design import Design
from rootward.switching.emission import Emission, residual_map
from rootward.switching.engine import Fit, applied
from rootward.switching.scales import Scales
from rootward.switching.search import settle
from rootward.switching.tails import Tails


@dataclass(frozen=True, kw_only=True, eq=False)
class Inference:
    """What a model makes of the rows of a panel that have a full history."""

    rows: Ints
    probability: Floats
    """(row, mode)."""
    values: Floats
    """(row, variable): the readings, with estimates in place of gaps and spikes."""
    errors: Floats
    """(row, target): the value less its prediction from earlier rows, in the likeliest mode."""
    read: Bools
    """(row, target): the value is a new reading."""
    spikes: Bools
    """(row, target)."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Model:
    """In mode s, y_t = coefs_s x_t + Student noise. Everything is in the preparation's order."""

    preparation: Preparation
    terms: Terms
    scales: Scales
    coefs: Floats
    """(mode, target, regressor)."""
    coefs_root: Floats
    """(mode, regressor, regressor): |root x|² is a prediction's variance, over the noise's."""
    noise_precision: Floats
    """(mode, target, target)."""
    dof: Floats
    """(mode,): of the Student noise."""
    transitions: Floats
    """(from, to): the expected counts of moves between modes."""
    switch_penalty: float = 0.0

    @classmethod
    def of(cls, fit: Fit[Conjugate]) -> Self:
        chain = fit.chain if isinstance(fit.chain, Sticky) else Sticky.following(fit.probability)
        return cls(
            preparation=fit.design.panel.preparation,
            terms=fit.design.terms,
            scales=fit.design.scales,
            coefs=fit.regression.coefs,
            coefs_root=fit.regression.root,
            noise_precision=fit.regression.noise_precision * fit.tails.level[:, None, None],
            dof=fit.tails.dof,
            transitions=chain.transitions,
            switch_penalty=chain.penalty,
        )

    @property
    def n_modes(self) -> int:
        return len(self.coefs)

    def smooth(self, panel: Panel, n_jobs: int = 1) -> Inference:
        """Modes, gaps and spikes, each judged on the later rows too."""
        design = Design.build(
            panel, self.terms, self.scales, spikes.suspects(panel, self.scales), n_jobs
        )
        tails = Tails(self.dof, np.ones(self.n_modes), self.scales.n_targets)
        fit = settle(applied(self, self._chain, tails, design))
        return self._inference(fit.design, fit.cells, fit.probability)

    def filter(self, panel: Panel) -> Inference:
        """Modes and gaps from each row and earlier ones. Only later rows could expose a spike."""
        none = np.zeros((len(panel.values), self.scales.n_targets), dtype=bool)
        design = Design.build(panel, self.terms, self.scales, none, 1)
        values = np.nan_to_num(panel.values)
        probability = np.empty((len(design.rows), self.n_modes))
        _forward(
            values,
            ~design.unknown,
            np.isnan(panel.values),
            design.rows,
            np.array(self.terms.lags),
            self.coefs,
            np.asarray(np.linalg.inv(self.noise_precision)),
            self.dof,
            gammaln((self.dof[:, None] + np.arange(none.shape[1] + 1)) / 2),
            np.exp(self._chain.log_transition),
            probability,
        )
        return self._inference(design, values[design.cell_rows, design.column], probability)

    def residuals(self, panel: Panel) -> Floats:
        """(row, target): the errors of `smooth` on every row; NaN without a new reading."""
        seen = self.smooth(panel)
        errors = np.full((len(panel.values), self.scales.n_targets), np.nan)
        errors[seen.rows] = np.where(seen.read, seen.errors, np.nan)
        return errors

    @cached_property
    def emission(self) -> Emission:
        size = self.scales.n_targets
        whitening = np.linalg.cholesky(self.noise_precision).mT
        return Emission(
            whitener=whitening @ residual_map(self.coefs, self.terms.width),
            covariance_root=np.sqrt(size) * self.coefs_root,
            offset=(whitening**2).sum(axis=1) @ self.scales.noise_floor,
            log_norm=0.5 * (np.linalg.slogdet(self.noise_precision)[1] - size * np.log(2 * np.pi)),
        )

    @property
    def divergence(self) -> float:
        """The engine sees a model as a posterior that no data changes."""
        return 0.0

    def updated(self, grams: Floats, counts: Floats) -> Self:
        return self

    @property
    def _chain(self) -> Sticky:
        return Sticky(self.transitions, self.switch_penalty)

    def _inference(self, design: Design, cells: Floats, probability: Floats) -> Inference:
        size, n_targets = design.n_variables, self.scales.n_targets
        mode, values = probability.argmax(axis=1), np.empty((len(design.rows), size))
        errors = np.empty((len(design.rows), n_targets))
        for block in design.blocks:
            z = design.windows(block, cells)
            values[block] = z[:, :size]
            for each, coefs in enumerate(self.coefs):
                mine = np.flatnonzero(mode[block] == each)
                errors[block.start + mine] = z[mine, :n_targets] - z[mine, size:] @ coefs.T
        return Inference(
            rows=design.rows,
            probability=probability,
            values=np.where(design.seen(design.rows), design.panel.values[design.rows], values),
            errors=errors,
            read=design.read(design.rows),
            spikes=design.spikes[design.rows],
        )


@kernel
def _forward(
    values: Floats,
    read: Bools,
    missing: Bools,
    rows: Ints,
    lags: Ints,
    coefs: Floats,
    covariance: Floats,
    dof: Floats,
    log_gammas: Floats,
    transition: Floats,
    probability: Floats,
) -> None:
    """Hamilton's filter on the cells that were read. Each gap in `values` becomes its forecast."""
    n_modes, n_targets, n_regressors = coefs.shape
    x, forecast = np.ones(n_regressors), np.empty((n_modes, n_targets))
    size, weight = values.shape[1], np.empty(n_modes)
    for r in range(len(rows)):
        t = rows[r]
        for slot in range(len(lags)):
            x[slot * size : (slot + 1) * size] = values[t - lags[slot]]
        seen = np.flatnonzero(read[t])
        for mode in range(n_modes):
            forecast[mode] = coefs[mode] @ x
            weight[mode] = 0.0
            if r and rows[r - 1] == t - 1:
                weight[mode] = np.log((probability[r - 1] * transition[:, mode]).sum() + 1e-300)
            if len(seen):
                block, error = (
                    covariance[mode][seen][:, seen],
                    (values[t, seen] - forecast[mode, seen]),
                )
                distance = error @ np.linalg.solve(block, error)
                weight[mode] += log_gammas[mode, len(seen)] - log_gammas[mode, 0]
                weight[mode] -= 0.5 * (len(seen) * np.log(dof[mode]) + np.linalg.slogdet(block)[1])
                weight[mode] -= 0.5 * (dof[mode] + len(seen)) * np.log1p(distance / dof[mode])
        probability[r] = np.exp(weight - weight.max())
        probability[r] /= probability[r].sum()
        for target in np.flatnonzero(missing[t, :n_targets]):
            values[t, target] = (probability[r] * forecast[:, target]).sum()
