"""Readings that only repeat the one before, told from the chance ties of a quantised tag."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from rootward.data.resolution import least_step
from rootward.runtime.arrays import Bools, Floats, Ints

Habit = Literal["on/off", "set point", "held"]

# A tag has stopped when it stays this many times longer than it usually does.
_LONG = 10


@dataclass(frozen=True, eq=False)
class Repeats:
    """The stale readings of one tag."""

    stale: Bools
    habit: Habit | None = None
    """Why the tag repeats itself all along: on/off, a set point, or held between samples."""
    hold: int = 0
    """The usual rows from one sample of a held tag to the next."""
    clipped: int = 0
    """Rows spent at a limit."""
    frozen: tuple[tuple[int, int], ...] = ()
    """The first and last row of each flat stretch."""


def common_period(lengths: Ints) -> int:
    """The commonest length, if nearly all the others are multiples of it; else 0."""
    if len(lengths) < 8:
        return 0
    period = int(np.bincount(lengths).argmax())
    return period if period > 1 and np.mean(lengths % period == 0) >= 0.9 else 0


def find_repeats(readings: Floats, bounds: Ints) -> Repeats | None:
    """The stale readings of one tag, which may have gaps; None if it has none."""
    rows = np.flatnonzero(~np.isnan(readings))
    seen = readings if len(rows) == len(readings) else readings[rows]
    # A run is a series of equal readings within one stretch, whatever gaps lie among them.
    opens = np.r_[True, seen[1:] != seen[:-1], True]
    edges = np.searchsorted(rows, bounds)
    opens[edges] = True
    cuts = np.flatnonzero(opens)
    starts, lengths, level = cuts[:-1], np.diff(cuts), seen[cuts[:-1]]
    if lengths.max() == 1:
        return None
    levels = np.unique(level)
    near = max(_share_of_least_steps(level, levels), least_step(np.diff(level))[1])
    at_limit = _at_limit(level, lengths, levels)
    at_edge = np.zeros(len(opens), dtype=bool)
    at_edge[edges] = True
    opening, closing = at_edge[starts], at_edge[cuts[1:]]
    spacing = np.diff(rows[starts], append=0)[~opening & ~closing]
    habit = _habit(lengths[~at_limit], spacing, len(levels), near)

    free = lengths[~at_limit] if not at_limit.all() else lengths
    whole_trial = opening & closing & (lengths >= _LONG)
    frozen = (whole_trial | (lengths >= _freeze_length(free, near))) & ~at_limit
    if habit in ("on/off", "set point"):
        frozen = at_limit = np.zeros_like(frozen)
    if not (habit or frozen.any() or at_limit.any()):
        return None
    stale = np.zeros(len(readings), dtype=bool)
    stale[rows] = np.repeat(frozen | at_limit | (habit is not None), lengths)
    stale[rows[starts[~whole_trial]]] = False
    spans = zip(rows[starts[frozen]].tolist(), rows[cuts[1:][frozen] - 1].tolist(), strict=True)
    return Repeats(
        stale=stale,
        habit=habit,
        hold=int(np.median(spacing)) if habit == "held" and len(spacing) else 0,
        clipped=int(lengths[at_limit].sum()),
        frozen=tuple(spans),
    )


def _share_of_least_steps(level: Floats, levels: Floats) -> float:
    """How many changes go to the very next value that the tag ever takes.

    Rounding cannot make ties much commoner than such steps, so this bounds their chance.
    """
    origin = np.arange(0, len(level) - 1, len(level) // 2048 + 1)
    moves = np.searchsorted(levels, level[origin + 1]) - np.searchsorted(levels, level[origin])
    return float((np.count_nonzero(np.abs(moves) == 1) + 1) / (np.count_nonzero(moves) + 1))


def _habit(lengths: Ints, spacing: Ints, n_levels: int, near: float) -> Habit | None:
    if n_levels == 2:
        return "on/off"
    if len(lengths) == 0:
        return "set point"
    repeated = np.mean(lengths > 1)
    if repeated > 0.5 and common_period(spacing) and np.ptp(spacing) < 10 * spacing.min():
        return "held"
    # Rounding a slow tag also gives long stays, but with flicker, and in steps of one level.
    if np.quantile(lengths, 0.25) >= _LONG and (n_levels <= 5 or near < 0.8):
        return "set point"
    return "held" if repeated > max(0.25, 1.5 * near) else None


def _at_limit(level: Floats, lengths: Ints, levels: Floats) -> Bools:
    """The runs at a highest or lowest value where readings pile up, visit after visit."""
    found = np.zeros(len(level), dtype=bool)
    for limit, inside in ((levels[0], levels[1:4]), (levels[-1], levels[-4:-1])):
        there = level == limit
        rows = lengths[there]
        if len(levels) > 5 and np.count_nonzero(rows > 1) >= 2 and rows.sum() >= 10:
            beside = (level >= inside[0]) & (level <= inside[-1])
            if rows.sum() > 3 * lengths[beside].sum():
                found |= there
    return found


def _freeze_length(lengths: Ints, near: float) -> float:
    """The length of a run that neither rounding nor the tag's usual holds explain."""
    share = 0.98 if near >= 0.1 else 0.5
    no_longer_than = np.cumsum(np.bincount(lengths))
    return _LONG * float(np.argmax(no_longer_than > int(share * (len(lengths) - 1))))
