"""A panel as the estimators with one mode need it: without the patterns that pass for links."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from rootward.data import drift
from rootward.data.panel import Panel
from rootward.data.stretches import places
from rootward.linear.moments import windows
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.notes import note
from rootward.switching.cleaning import without_spikes


def stationary(
    panel: Panel,
    *,
    remove_evoked: bool = False,
    remove_drift: bool = True,
    conditions: Ints | None = None,
) -> Panel:
    """Trials with different `conditions`, numbered from 0, have different evoked responses."""
    if remove_evoked:
        panel = _without_evoked(panel, conditions)
    panel = without_spikes(panel)
    return _without_drift(panel) if remove_drift else panel


def _without_evoked(panel: Panel, conditions: Ints | None) -> Panel:
    trials = panel.trials
    if len(trials) < 3:
        raise DataError("remove_evoked needs at least two trials. Pass epochs, or name trial=.")
    place = places(trials)
    if conditions is not None:
        place += conditions.repeat(np.diff(trials)) * np.diff(trials).max()
    counts = np.bincount(place)
    members = csr_array((np.ones(len(place)), (place, np.arange(len(place)))))
    evoked = _means(panel, members, panel.filled)
    # A row that only one trial reaches is its own mean, and nothing is left of it.
    evoked[counts < 2] = np.nan
    return panel.less(evoked[place], int(np.count_nonzero(counts)), note("evoked"))


def _without_drift(panel: Panel) -> Panel:
    depth = 2 if np.count_nonzero(panel.history >= 2) > len(panel.values) / 4 else 1
    rows = np.flatnonzero(panel.history >= depth)
    if len(rows) < 10:
        return replace(panel, trend_degree=0)
    rows = rows[drift.spells(len(rows))]
    z = windows(panel.values, rows, range(1, depth + 1))[:, :-1].reshape(len(rows), depth + 1, -1)
    found, every = drift.find_drift(panel, rows, z, np.ones(len(rows))), np.arange(len(panel.rows))
    if not found.levelled and not found.degree:
        return replace(panel, trend_degree=0)
    groups = panel.trials if found.levelled else np.array([0, len(every)])
    members = csr_array((np.ones(len(every)), every, groups))
    levels = _means(panel, members, panel.filled).repeat(np.diff(groups), axis=0)
    panel = panel.less(levels, len(groups) - 2, *[note("trial levels")] * found.levelled)
    if found.degree:
        terms = drift.trend_terms(panel, every, found.degree)
        terms -= (members @ terms / np.diff(groups)[:, None]).repeat(np.diff(groups), axis=0)
        trend = note("trend", panel.preparation.named(found.trending))
        panel = panel.less(_fitted(panel, terms), found.degree, trend)
    return replace(panel, trend_degree=found.degree)


def _means(panel: Panel, members: csr_array, values: Floats) -> Floats:
    """(group, variable): the mean of each group's readings, or 0 if it has none."""
    whole = panel.complete.all()
    counts = members.sum(axis=1)[:, None] if whole else members @ ~np.isnan(panel.values)
    return np.asarray(members @ values / np.maximum(counts, 1))


def _fitted(panel: Panel, terms: Floats) -> Floats:
    """Each variable's least-squares fit by `terms`."""
    if panel.complete.all():
        normal = terms.T @ terms
    else:
        normal = np.array([terms[seen].T @ terms[seen] for seen in ~np.isnan(panel.values.T)])
    weights = np.linalg.pinv(normal) @ (panel.filled.T @ terms)[..., None]
    return np.asarray(terms @ weights[..., 0].T)
