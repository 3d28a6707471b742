"""A panel without what the clock alone explains: mains hum, cycles and schedules."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

import numpy as np

from rootward.data.clock import is_dated
from rootward.data.cycles import Cycle, find_cycles, is_plateaus
from rootward.data.hum import find_hum, fitted_hum
from rootward.data.panel import Panel
from rootward.runtime.arrays import Floats
from rootward.runtime.notes import Note, note

# Trials without dates share no phase. Those with this share of the rows are searched one by one.
_LONG_TRIAL = 0.1


def without_periodic(panel: Panel) -> Panel:
    """Learn the patterns from these rows. The panel's own values are overwritten."""
    panel, record = without_hum(panel), panel.record
    whole = len(panel.trials) == 2 or (is_dated(record) and (np.diff(panel.time) > 0).all())
    spans = [slice(*it) for it in pairwise(panel.trials[[0, -1]] if whole else panel.trials)]
    step, interval = panel.step, record.interval and record.interval * panel.step
    found: list[tuple[slice, Cycle]] = []
    for rows in spans:
        if rows.stop - rows.start >= _LONG_TRIAL * len(panel.rows):
            cycles = find_cycles(panel.values[rows], panel.time[rows] / step, interval)
            found += [(rows, cycle.stretched(step)) for cycle in cycles]
    if not found:
        return panel
    pattern = _pattern_of(panel)
    for rows, cycle in found:
        pattern[rows] += cycle.at(panel.time[rows])
    spent = sum(2 * cycle.harmonics for _, cycle in found)
    return replace(
        panel,
        preparation=replace(
            panel.preparation, cycles=tuple(it for _, it in found) if whole else ()
        ),
        pattern=pattern,
        free_share=panel.free_share * max(1 - spent / len(panel.rows), 0.5),
        notes=(*panel.notes, _cycle_note(panel, (cycle for _, cycle in found))),
    )


def with_plateaus(panel: Panel) -> Panel:
    """Put back each schedule that only switches between a few levels: those are operating modes."""
    cycles = panel.preparation.cycles
    if not (schedules := [it for it in cycles if is_plateaus(it)]):
        return panel
    steps = np.sum([it.at(panel.time) for it in schedules], axis=0)
    left = tuple(it for it in cycles if it not in schedules)
    # Their frequencies are still allowed for within each mode, in case its edges are a little out.
    hollow = [replace(it, profile=0 * it.profile) for it in schedules]
    notes = [it for it in panel.notes if it.kind != "cycles"]
    return replace(
        panel,
        preparation=replace(panel.preparation, cycles=(*left, *hollow)),
        values=panel.values + steps,
        pattern=_pattern_of(panel) - steps,
        notes=(*notes, _cycle_note(panel, left)) if left else tuple(notes),
    )


def _cycle_note(panel: Panel, cycles: Iterable[Cycle]) -> Note:
    periods = list(dict.fromkeys(float(f"{cycle.period:.4g}") for cycle in cycles))
    return note("cycles", periods=periods, interval=panel.record.interval)


def without_learnt_cycles(panel: Panel) -> Panel:
    """Only dates tell where other rows stand in a cycle."""
    if not (panel.preparation.cycles and is_dated(panel.record)):
        return panel
    cycles = np.sum([cycle.at(panel.time) for cycle in panel.preparation.cycles], axis=0)
    return replace(panel, values=panel.values - cycles, pattern=_pattern_of(panel) + cycles)


def without_hum(panel: Panel) -> Panel:
    rate = panel.record.rate and panel.rate
    if not rate or not (lines := find_hum(panel.values, panel.bounds, rate)):
        return panel
    for hertz in lines:
        hum, spent = fitted_hum(panel.values, panel.bounds, hertz, rate)
        hum[:, panel.n_targets :] = 0
        panel = replace(panel, pattern=_pattern_of(panel) + hum).less(hum, spent)
    return replace(panel, notes=(*panel.notes, note("hum", hertz=lines)))


def _pattern_of(panel: Panel) -> Floats:
    return np.zeros(panel.values.shape) if panel.pattern is None else panel.pattern
