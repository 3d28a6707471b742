"""What a switching model of normal operation fails to predict, on its own rows or on others."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import median_filter

from rootward.data.panel import Panel
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.conjugate import Conjugate
from rootward.switching.design import Design
from rootward.switching.engine import applied, expect, gather
from rootward.switching.scales import Scales
from rootward.switching.search import DenseFit
from rootward.switching.spikes import revise, suspects

WINDOW = 32
"""Rows that are summed to show a shift too small for any one of them."""
_ROWS_AT_ONCE = 64 * WINDOW
_PACE_ROWS, _PACES = 21, 6.0
_LONGEST_SPIKE = 10
_PARTS = 4


@dataclass(frozen=True, kw_only=True, eq=False)
class Residuals:
    """Arrays by row are over `rows`."""

    rows: Ints
    """The rows of the panel that have an equation."""
    values: Floats
    """(row, variable): the readings, with gaps and spikes replaced by estimates."""
    errors: Floats
    """(row, target): the value less its one-step prediction."""
    read: Bools
    """(row, target): the value is a new reading."""
    spikes: Bools
    mode: Ints
    leverage: Floats
    """(row,): x' V x, the variance of the prediction itself, as a share of the noise's."""
    window_leverage: Floats
    """(window,): the same for the sum of each WINDOW rows."""

    @classmethod
    def of_event(cls, model: DenseFit, panel: Panel, first: int) -> Self:
        """The rows of `panel` from `first`, each under the mode that suits it best."""
        fit = _applied(model, panel)
        places = np.flatnonzero(fit.design.rows >= first)
        return cls._predicted(fit, places, [model.regression], np.zeros_like(places))

    @classmethod
    def of_baseline(cls, model: DenseFit) -> Self:
        """The model's own rows, each part of each mode predicted from the mode's other parts.

        This shows which equations hold on rows that they were not fitted to: those of drifting
        tags do not. Spikes are judged as in an event, so that the two can be compared.
        """
        fit = _applied(model, model.design.panel)
        mode = fit.probability.argmax(axis=1)
        part = np.zeros_like(mode)
        for each, count in enumerate(np.bincount(mode)):
            part[mode == each] = np.arange(count) * _PARTS // max(count, 1)
        regressions = []
        for each in range(_PARTS):
            others = (part != each)[:, None]
            _, grams = gather(replace(model, weights=model.weights * others))
            counts = (model.probability * others).sum(axis=0)
            regressions.append(Conjugate.fit(model.regression.prior, grams, counts))
        return cls._predicted(fit, np.arange(len(mode)), regressions, part)

    @classmethod
    def _predicted(
        cls, fit: DenseFit, places: Ints, regressions: list[Conjugate], which: Ints
    ) -> Self:
        design, mode = fit.design, fit.probability[places].argmax(axis=1)
        size, n_targets = design.n_variables, design.panel.n_targets
        group = which * fit.n_modes + mode
        coefs = np.concatenate([each.coefs for each in regressions])
        roots = np.concatenate([each.root for each in regressions])
        values, errors = np.empty((len(places), size)), np.empty((len(places), n_targets))
        leverage, window_leverage = np.empty(len(places)), np.zeros(-(-len(places) // WINDOW))
        for at in range(0, len(places), _ROWS_AT_ONCE):
            chunk = slice(at, at + _ROWS_AT_ONCE)
            z = design.windows(places[chunk], fit.cells)
            values[chunk] = z[:, :size]
            for each in np.unique(group[chunk]):
                mine = np.flatnonzero(group[chunk] == each)
                x = z[mine, size:]
                errors[at + mine] = z[mine, :n_targets] - x @ coefs[each].T
                root = x @ roots[each].T
                leverage[at + mine] = (root**2).sum(axis=1)
                windows, opens = np.unique((at + mine) // WINDOW, return_index=True)
                window_leverage[windows] += (np.add.reduceat(root, opens) ** 2).sum(axis=1)
        rows = design.rows[places]
        return cls(
            rows=rows,
            values=values,
            errors=errors,
            read=design.read(rows),
            spikes=design.spikes[rows],
            mode=mode,
            leverage=leverage,
            window_leverage=window_leverage,
        )

    def by_mode(self, values: Floats, matrices: Floats) -> Floats:
        """Each row of `values` times its mode's matrix."""
        out = np.empty((len(values), matrices.shape[2]))
        for mode, matrix in enumerate(matrices):
            out[self.mode == mode] = values[self.mode == mode] @ matrix
        return out


def window_sums(values: Floats, length: int = WINDOW) -> Floats:
    return np.add.reduceat(values, np.arange(0, len(values), length), axis=0)


def _applied(model: DenseFit, panel: Panel) -> DenseFit:
    def given(spikes: Bools) -> DenseFit:
        old = model.design
        design = Design.build(panel, old.terms, old.scales, spikes, old.n_jobs)
        return expect(applied(model.regression, model.chain, model.tails, design))

    fit = given(lone_spikes(panel, model.design.scales))
    # The model finds the smaller spikes. It may not restore any, as a fault can make it wrong.
    spikes = fit.design.spikes | revise(fit).design.spikes
    return fit if np.array_equal(spikes, fit.design.spikes) else given(spikes)


def lone_spikes(panel: Panel, scales: Scales) -> Bools:
    """(row, target): suspect readings that the tag jumps to and back from, far above its pace.

    This needs no model, which a fault would break. The jumps spare the peak of a swing.
    """
    found = suspects(panel, scales)
    for variable in np.flatnonzero(found.any(axis=0)):
        rows = np.flatnonzero(~np.isnan(panel.values[:, variable]) & ~panel.stale[:, variable])
        readings, suspect = panel.values[rows, variable], found[rows, variable]
        marked, sound = np.flatnonzero(suspect), np.flatnonzero(~suspect)
        miss = np.abs(readings[marked] - np.interp(marked, sound, readings[sound]))
        pace = median_filter(np.abs(np.diff(readings[sound])), _PACE_ROWS, mode="mirror")
        pace = np.maximum(np.interp(marked, sound[1:], pace), 0.8 * scales.change[variable])
        jumps = np.pad(np.abs(np.diff(readings)), _LONGEST_SPIKE, constant_values=np.inf)
        largest = sliding_window_view(jumps, _LONGEST_SPIKE)
        there, back = (largest[marked + at].max(axis=1) for at in (0, _LONGEST_SPIKE))
        found[rows[marked], variable] = (miss > _PACES * pace) & (miss < 2 * np.fmin(there, back))
    return found
