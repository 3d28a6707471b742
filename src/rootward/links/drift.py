"""Each mode's moments, less the levels, trend and cycles that time alone explains."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import lapack

from rootward.data import drift
from rootward.data.panel import Panel
from rootward.runtime.arrays import Floats, Ints
from rootward.switching.banded import NEGLIGIBLE
from rootward.switching.conjugate import Conjugate
from rootward.switching.engine import Fit


@dataclass(frozen=True, eq=False)
class Timing:
    """Modes differ in level, so these terms are regressed out within each, not subtracted."""

    panel: Panel
    drifts: list[drift.Drift]
    """One a mode."""
    frequencies: list[float]
    """What changes of mode leaked into the fit of each cycle is still in the rows."""

    @classmethod
    def of(cls, fit: Fit[Conjugate]) -> Self:
        design, found = fit.design, []
        for mode in range(fit.n_modes):
            share = fit.probability[:, mode]
            mine = np.flatnonzero(share >= min(0.5, share.max()))
            mine = mine[drift.spells(len(mine))]
            z = design.windows(mine, fit.cells)[:, :-1].reshape(len(mine), -1, design.n_variables)
            weights = fit.weights[mine, mode] + 1e-300
            weights *= len(mine) / weights.sum()
            found.append(drift.find_drift(design.panel, design.rows[mine], z[:, :4], weights))
        cycles = design.panel.preparation.cycles
        return cls(design.panel, found, [it for cycle in cycles for it in cycle.strongest])

    @property
    def levelled(self) -> bool:
        return any(it.levelled for it in self.drifts)

    def terms(self, rows: Ints) -> Floats:
        phase = 2 * np.pi * np.outer(self.panel.time[rows] - self.panel.time[0], self.frequencies)
        trend = drift.trend_terms(self.panel, rows, max(it.degree for it in self.drifts))
        return np.hstack([np.cos(phase), np.sin(phase), trend])

    def groups(self, rows: Ints) -> Ints:
        """Rows with the same number share a level."""
        return np.searchsorted(self.panel.trials, rows, side="right") * self.levelled


def without_drift(fit: Fit[Conjugate], timing: Timing, more: Callable[[Ints], Floats]) -> Floats:
    """(mode, width + k, width + k), for the window and the k `more` columns of some rows."""
    design, clock = fit.design, timing.terms(fit.design.rows)
    width = design.width + more(design.rows[:1]).shape[1]
    whole, by_trial = fit.regression.grams, fit.regression.grams[:, -1:]
    if clock.size or timing.levelled or width > design.width:
        whole, by_trial = _joint_moments(
            fit, lambda block: np.hstack([more(design.rows[block]), clock[block]])
        )
    moments, one = np.empty((fit.n_modes, width, width)), design.width - 1
    for mode, (found, sums) in enumerate(zip(timing.drifts, by_trial, strict=True)):
        sums = sums if found.levelled else sums.sum(axis=0, keepdims=True)
        centred = whole[mode] - sums.T @ (sums / np.maximum(sums[:, one, None], 1e-9))
        # Centring leaves rounding errors in proportion to the sums before it.
        centred += np.diag(1e-13 * np.diag(whole[mode]) + 1e-30)
        timed = slice(width, width + 2 * len(timing.frequencies) + found.degree)
        terms = centred[timed, timed] + np.diag(1e-9 * np.diag(whole[mode])[timed] + 1e-9)
        cross = centred[timed, :width]
        moments[mode] = _sound(centred[:width, :width] - cross.T @ np.linalg.solve(terms, cross))
    return moments


def _sound(moments: Floats) -> Floats:
    """Where time explains a column almost exactly, rounding can leave it a negative variance."""
    scale = np.sqrt(np.abs(moments.diagonal()) + 1e-300)
    scaled = moments / scale / scale[:, None]
    if not lapack.dpotrf(scaled + 1e-13 * np.eye(len(scale)))[1]:
        return moments
    values, vectors = np.linalg.eigh(scaled)
    return np.asarray((vectors * np.maximum(values, 1e-10)) @ vectors.T * scale * scale[:, None])


def _joint_moments(fit: Fit[Conjugate], more: Callable[[slice], Floats]) -> tuple[Floats, Floats]:
    """Each mode's weighted moments of (window, more), and their sums in each trial."""
    design, grams = fit.design, fit.regression.grams

    def sums(block: slice) -> tuple[Floats, Floats]:
        z, products, by_trial = np.hstack([design.windows(block, fit.cells), more(block)]), [], []
        for weights in fit.weights[block].T:
            # As in the grams, or the two would not be moments of the same rows.
            mine = np.flatnonzero(weights >= NEGLIGIBLE)
            part, members = z[mine], drift.trial_members(design.panel, design.rows[block][mine])
            products.append((part[:, design.width :].T * weights[mine]) @ part)
            by_trial.append((members * weights[mine]) @ part)
        return np.array(products), np.array(by_trial)

    # Running totals, as every block's sums by trial would be too many to keep.
    added, by_trial = np.zeros((2, 1, 1, 1))
    for part, by_trial_part in design.map(sums):
        added, by_trial = added + part, by_trial + by_trial_part
    left = np.concatenate([grams, added[:, :, : design.width]], axis=1)
    return np.concatenate([left, added.mT], axis=2), by_trial
