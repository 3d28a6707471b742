"""Rows with times, put in order on an even grid."""

from dataclasses import dataclass

import numpy as np

from rootward.io.limits import check_size
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.text.phrases import counted

LONGEST_GAP = 60
"""More missing rows than this in a row are a break, which starts a new stretch."""
_COARSE = "The stamps are coarser than the rows. Spread the rows evenly between them."


@dataclass(frozen=True, kw_only=True)
class Grid:
    values: Floats
    ticks: Floats
    trials: Ints
    """The trial of each row."""
    bounds: Ints
    step: float | None
    rows: Ints
    """Where each of the given rows went."""


def lay_out(
    values: Floats, ticks: Floats, trials: Ints, notes: list[str], step: float | None = None
) -> Grid:
    """Sort rows by trial and time, merge repeats, open gaps and split at breaks.

    A given `step` says that the ticks are already whole steps apart.
    """
    order, late = np.arange(len(ticks)), 0
    if (np.diff(trials) < 0).any() or (_steps(ticks, trials) < 0).any():
        logged = np.argsort(trials, kind="stable")
        if late := int((_steps(ticks[logged], trials[logged]) < 0).sum()):
            notes.append(f"Sorted the rows by time, which went back at {counted(late, 'row')}.")
        order = np.lexsort((ticks, trials))
        values, ticks, trials = values[order], ticks[order], trials[order]

    steps = _steps(ticks, trials)
    if step is None and len(steps) and (steps == steps[0]).all() and steps[0] > 0:
        step = float(steps[0])
    if step is not None:
        moves = np.rint(steps / step)
    elif not (steps > 0).any():
        moves = np.where(np.isnan(steps), np.nan, 1.0)
    elif _is_coarse(values, steps):
        if late and np.mean(np.diff(order)[steps == 0] == 1) < 0.5:
            raise DataError(
                "Many times come again, later on, with other readings. If the rows are several "
                "records, label them with trial=. Or pass time=False to take them as they come."
            )
        moves, ticks, step = _spread(ticks, steps)
        notes.append(_COARSE)
    else:
        moves, ticks, step = _spaced(ticks, steps, trials, notes)
    return _filled(values, ticks, trials, moves, step, order, notes)


def spread(values: Floats, ticks: Floats, trials: Ints, notes: list[str]) -> Floats:
    """One tag's ticks, with readings that follow one another under one stamp set apart."""
    steps = _steps(ticks, trials)
    if (steps < 0).any() or not (steps > 0).any() or not _is_coarse(values, steps):
        return ticks
    notes.append(_COARSE)
    return _spread(ticks, steps)[1]


def usual_step(steps: Floats) -> float:
    """The sampling interval behind positive steps, even if most readings are missing."""
    short = np.quantile(steps, 0.1, method="lower")
    ratios = steps / short
    multiples = np.mean(np.abs(ratios - np.rint(ratios)) < 0.05) >= 0.9
    if multiples and np.mean(ratios < 1.05) >= 0.2 and np.median(ratios) < 6:
        return float(np.median(steps[np.abs(ratios - 1) < 0.05]))
    return float(np.quantile(steps, 0.5, method="lower"))


def unevenness(ticks: Floats) -> float:
    """The share of the steps between distinct times that are far from the usual one."""
    steps = np.diff(np.sort(ticks[~np.isnan(ticks)], kind="stable"))
    steps = steps[steps > 0]
    return float(np.mean(np.abs(steps / np.median(steps) - 1) > 0.25)) if len(steps) else 1


def rounded(step: float) -> float:
    """The round interval that a measured one stands for, such as 60 for 59.7."""
    near = (float(f"{step:.{digits}g}") for digits in (1, 2, 3))
    return next(each for each in near if abs(each - step) < 0.01 * step)


def next_tick(ticks: Floats, step: float) -> Floats:
    """The first time of an even grid at or after each tick, so that no row holds the future.

    The grid is on round times, unless stamps that jitter around those would straddle them.
    """
    phase = ticks / step
    for offset in (0, 0.5, 0.25, 0.75, 0):
        late = (phase - offset) % 1
        if np.mean((late > 1e-6) & (late < 0.1)) < 0.2:
            break
    return (np.ceil(phase - offset - 1e-6) + offset) * step


def _steps(ticks: Floats, trials: Ints) -> Floats:
    """From each row to the next; NaN from one trial into another."""
    return np.where(np.diff(trials) == 0, np.diff(ticks), np.nan)


def _is_coarse(values: Floats, steps: Floats) -> bool:
    """Many rows share a stamp and differ, so they are successive readings rather than repeats."""
    tied = np.flatnonzero(steps == 0)
    if len(tied) < 0.1 * len(steps):
        return False
    some = tied[:: len(tied) // 1000 + 1]
    return bool((np.abs(values[some] - values[some + 1]) > 0).any(axis=1).mean() > 0.1)


def _spread(ticks: Floats, steps: Floats) -> tuple[Floats, Floats, float]:
    """Rows that share a stamp follow one another. A stamp that has too few ends in a gap."""
    first = np.flatnonzero(np.r_[True, steps != 0])
    counts = np.diff(first, append=len(ticks))
    onward = np.r_[steps[first[1:] - 1], np.nan]
    opens = np.isnan(np.r_[np.nan, onward[:-1]])
    grain = usual_step(steps[steps > 0])
    inner = counts[~opens & ~np.isnan(onward)]
    inner = inner if len(inner) else counts.max(keepdims=True)
    usual = np.quantile(inner, 0.5, method="higher")
    per_stamp = inner[np.abs(inner - usual) <= 1].mean()
    if abs(per_stamp - usual) < 0.01 * usual:
        per_stamp = usual
    step = grain / per_stamp

    # Logging starts part of the way through a trial's first stamp.
    lead = np.where(opens, np.maximum(per_stamp - counts, 0), 0)
    missing = onward / step - counts - lead
    moves = np.where(np.isnan(steps), np.nan, 1.0)
    moves[first[1:] - 1] += np.where(missing > 1, np.rint(missing), 0)[:-1]
    rank = np.arange(len(ticks)) - np.repeat(first - lead, counts)
    return moves, ticks + rank * grain / np.repeat(np.maximum(counts, per_stamp), counts), step


def _spaced(
    ticks: Floats, steps: Floats, trials: Ints, notes: list[str]
) -> tuple[Floats, Floats, float]:
    """How many rows of the grid each step is, with the ticks and the step that go with that."""
    forward = steps[steps > 0]
    step = usual_step(forward)
    moves = np.rint(steps / step)
    close = np.abs(steps / step - moves) < 0.25
    if not close[steps > 0].all() and (even := _even_step(ticks, steps)):
        return np.sign(steps), ticks, even
    # A spell of faster logging is many small steps, which rounding each would squeeze into one row.
    squeezed = np.bincount(np.cumsum(moves != 0), np.where(moves == 0, steps, 0)).max()
    if (close & (moves > 0))[steps > 0].mean() >= 0.8 and squeezed < step:
        short = (moves > 0) & (moves <= 3) & (np.abs(steps / step - moves) < 0.45)
        mean = steps[short].sum() / moves[short].sum()
        step = step if abs(mean - step) < 1e-3 * step else mean
        return np.rint(steps / step), ticks, step
    step = rounded(step)
    ticks = next_tick(ticks, step)
    notes.append("The stamps are uneven. Moved each row forward to the next time of an even grid.")
    return np.rint(_steps(ticks, trials) / step), ticks, step


def _even_step(ticks: Floats, steps: Floats) -> float | None:
    """The interval, if the rows are evenly sampled and only their stamps jitter or are rounded."""
    opens = np.r_[True, ~(steps <= LONGEST_GAP * np.median(steps[steps > 0]))]
    if (opens[1:] & ~np.isnan(steps)).any():
        return None
    piece = np.cumsum(opens) - 1
    count = np.cumsum(np.r_[True, steps != 0]).astype(float)
    sizes = np.bincount(piece)
    count, time = (each - (np.bincount(piece, each) / sizes)[piece] for each in (count, ticks))
    step = float(count @ time / (count @ count))
    return step if np.ptp(time - step * count) < 0.75 * step else None


def _filled(
    values: Floats,
    ticks: Floats,
    trials: Ints,
    moves: Floats,
    step: float | None,
    order: Ints,
    notes: list[str],
) -> Grid:
    breaks = moves > LONGEST_GAP + 1
    opens = np.r_[True, breaks | np.isnan(moves)]
    slots = np.r_[0, np.cumsum(np.where(opens[1:], 1, moves))].astype(np.int64)
    length = int(slots[-1]) + 1
    bounds = np.r_[slots[opens], length]
    if breaks.any():
        notes.append(f"Split the record at {counted(breaks.sum(), 'long break')} in its times.")
    if (np.diff(slots) != 1).any():
        check_size(length, values.shape[1])
        last = np.r_[np.diff(slots) > 0, True]
        values = _latest(values, slots, last, length)
        if repeats := len(slots) - int(last.sum()):
            notes.append(f"Merged {counted(repeats, 'row')} into a later one of the same time.")
        if missing := length - int(last.sum()):
            notes.append(f"Added gaps for {counted(missing, 'missing row')}.")
        before = np.flatnonzero(last)[np.searchsorted(slots[last], np.arange(length), "right") - 1]
        ticks = ticks[before] + (np.arange(length) - slots[before]) * (step or 0)
        trials = trials[before]
    rows = np.empty_like(slots)
    rows[order] = slots
    return Grid(values=values, ticks=ticks, trials=trials, bounds=bounds, step=step, rows=rows)


def _latest(values: Floats, slots: Ints, last: Bools, length: int) -> Floats:
    """Each variable's last reading in each slot."""
    grid = np.full((length, values.shape[1]), np.nan)
    grid[slots[last]] = values[last]
    earlier = np.flatnonzero(~last)[::-1]
    for column in range(values.shape[1] if len(earlier) else 0):
        rows = earlier[np.isnan(grid[slots[earlier], column]) & ~np.isnan(values[earlier, column])]
        wanted, newest = np.unique(slots[rows], return_index=True)
        grid[wanted, column] = values[rows[newest], column]
    return grid
