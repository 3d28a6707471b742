"""Evenly sampled rows that were stamped as they arrived, several at a time."""

from dataclasses import replace

import numpy as np

from rootward.io.timing.clock import Clock
from rootward.io.timing.grid import usual_step
from rootward.runtime.arrays import Floats, Ints
from rootward.text.phrases import counted

# Seconds. Rows that come in bursts further apart may well have been measured so.
_LONGEST_PACKET, _LONGEST_FULL_PACKET = 0.5, 1.2


def steadied(clock: Clock, trials: Ints, rate: float | None, notes: list[str]) -> Clock:
    """The clock of the sampler, if the stamps keep returning to one steady rate.

    Lateness does not add up: over k rows, the error in the time that passed stays that of one
    packet. With missing or truly uneven rows it grows as the root of k.
    """
    steps = np.diff(clock.ticks)
    if len(steps) < 40 or steps.min() > 0.6 * steps.max():
        return clock
    same = np.diff(trials) == 0
    longest = float(np.quantile(np.abs(steps[same]), 0.995)) if same.any() else 0
    full = longest > 20 * np.median(np.abs(steps)) > 0
    most = (_LONGEST_FULL_PACKET if full else _LONGEST_PACKET) / (clock.tick_seconds or 1)
    if not longest or (longest > most and rate is None):
        return clock
    opens = np.r_[True, ~same | (np.abs(steps) > 2.5 * longest)]
    inner = steps[~opens[1:]]
    if inner.mean() <= 0 or np.mean(inner < 0.6 * inner.mean()) < 0.01 or _on_grid(clock.ticks):
        return clock
    piece = np.cumsum(opens) - 1
    sizes = np.bincount(piece)
    rows, ticks = np.arange(len(piece), dtype=float), clock.ticks - clock.ticks[0]
    rows, ticks = (each - (np.bincount(piece, each) / sizes)[piece] for each in (rows, ticks))
    step = float(rows @ ticks / (rows @ rows))
    late, span = ticks - step * rows, min(sizes.max() // 4, 1000)
    drift = (late[span:] - late[:-span])[piece[span:] == piece[:-span]] if span >= 10 else None
    if drift is None or drift.std() > 0.35 * np.sqrt(span) * inner.std():
        return clock

    # Between pieces, only a shift beyond the usual lateness shows that rows were lost.
    fitted = clock.ticks - late
    shifts = np.diff(fitted) - step
    lost = np.where(shifts > 2 * drift.std() + step / 2, np.rint(shifts / step), 0)
    moves = np.where(same, step * (1 + lost), np.diff(fitted))
    notes.append(
        f"The stamps are those of packets. Took the {counted(len(piece), 'row')} as evenly sampled."
    )
    return replace(clock, ticks=fitted[0] + np.r_[0, np.cumsum(moves)])


def _on_grid(ticks: Floats) -> bool:
    """Whether the stamps are exact, with rows only missing, repeated or out of order."""
    distinct, counts = np.unique(ticks, return_counts=True)
    ratios = np.diff(distinct) / usual_step(np.diff(distinct))
    exact = np.mean(np.abs(ratios - np.maximum(np.rint(ratios), 1)) < 0.05) > 0.98
    return bool(exact and np.mean(counts == np.median(counts)) > 0.95)
