"""Each mode's moments, less the levels, trend and cycles that time alone explains."""

from dataclasses import dataclass

import numpy as np

from rootward.data import drift
from rootward.runtime.arrays import Floats
from rootward.switching.banded import NEGLIGIBLE
from rootward.switching.conjugate import Conjugate
from rootward.switching.engine import Fit


@dataclass(frozen=True, eq=False)
class Steadied:
    moments: Floats
    """(mode, width, width)."""
    wandering: Floats
    """(mode, variable)."""
    drifts: list[drift.Drift]


def without_drift(fit: Fit[Conjugate]) -> Steadied:
    """Modes differ in level, so these terms are regressed out within each, not subtracted."""
    design, counts, width = fit.design, fit.regression.counts, fit.design.width
    drifts = _drifts(fit)
    # What changes of mode leaked into the fit of each cycle is still in the rows.
    frequencies = [it for cycle in design.panel.preparation.cycles for it in cycle.strongest]
    phase = 2 * np.pi * np.outer(design.panel.time[design.rows] - design.panel.time[0], frequencies)
    trend = drift.trend_terms(design.panel, design.rows, max(it.degree for it in drifts))
    clock = np.hstack([np.cos(phase), np.sin(phase), trend])
    whole, by_trial = _joint_moments(fit, clock, levelled=any(it.levelled for it in drifts))
    moments = np.empty_like(fit.regression.grams)
    for mode, (found, sums) in enumerate(zip(drifts, by_trial, strict=True)):
        sums = sums if found.levelled else sums.sum(axis=0, keepdims=True)
        centred = whole[mode] - sums.T @ (sums / np.maximum(sums[:, width - 1, None], 1e-9))
        # Centring leaves rounding errors in proportion to the sums before it.
        centred += np.diag(1e-13 * np.diag(whole[mode]) + 1e-30)
        timed = slice(width, width + 2 * len(frequencies) + found.degree)
        terms = centred[timed, timed] + np.diag(1e-9 * np.diag(whole[mode])[timed] + 1e-9)
        cross = centred[timed, :width]
        moments[mode] = centred[:width, :width] - cross.T @ np.linalg.solve(terms, cross)
    wandering = [
        drift.wandering(each[:-1, :-1], design.n_variables, count, found.degree)
        for each, count, found in zip(moments, counts, drifts, strict=True)
    ]
    return Steadied(moments, np.array(wandering), drifts)


def _drifts(fit: Fit[Conjugate]) -> list[drift.Drift]:
    design, found = fit.design, []
    for mode in range(fit.n_modes):
        share = fit.probability[:, mode]
        mine = np.flatnonzero(share >= min(0.5, share.max()))
        mine = mine[drift.spells(len(mine))]
        z = design.windows(mine, fit.cells)[:, :-1].reshape(len(mine), -1, design.n_variables)
        weights = fit.weights[mine, mode] + 1e-300
        weights *= len(mine) / weights.sum()
        found.append(drift.find_drift(design.panel, design.rows[mine], z[:, :4], weights))
    return found


def _joint_moments(fit: Fit[Conjugate], clock: Floats, *, levelled: bool) -> tuple[Floats, Floats]:
    """Each mode's weighted moments of (window, clock), and their sums in each trial."""
    design, grams = fit.design, fit.regression.grams
    if not clock.size and not levelled:
        return grams, grams[:, -1:]

    def sums(block: slice) -> tuple[Floats, Floats]:
        z, weights = np.hstack([design.windows(block, fit.cells), clock[block]]), fit.weights[block]
        # As in the grams, or the two would not be moments of the same rows.
        weights = weights * (weights >= NEGLIGIBLE)
        members = drift.trial_members(design.panel, design.rows[block])
        by_trial = [(members * weight) @ z for weight in weights.T]
        return (weights.T[:, None, :] * clock[block].T) @ z, np.array(by_trial)

    # Running totals, as every block's sums by trial would be too many to keep.
    timed, by_trial = np.zeros((2, 1, 1, 1))
    for part, by_trial_part in design.map(sums):
        timed, by_trial = timed + part, by_trial + by_trial_part
    left = np.concatenate([grams, timed[:, :, : design.width]], axis=1)
    return np.concatenate([left, timed.mT], axis=2), by_trial
