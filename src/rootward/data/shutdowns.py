"""Rows on which the plant is not running."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.data.record import Record
from rootward.data.stretches import runs
from rootward.runtime.arrays import Bools, Floats

_SHORTEST, _SAMPLE, _FEWEST_TAGS = 20, 1000, 3
# A still tag moves by this share of its usual pace. The others are shares of its usual level.
_CALM, _EMPTY, _FALLEN = 0.1, 0.1, 0.5
# Zero means something to a tag whose level is this many spreads from it. Fewer are its usual range.
_FAR, _USUAL = 6.0, 4.0
_WINDOW = 5


@dataclass(frozen=True, eq=False)
class _Running:
    """How each tag that seldom repeats itself behaves on most rows."""

    lively: Bools
    level: Floats
    spread: Floats
    pace: Floats

    @classmethod
    def of(cls, values: Floats) -> Self:
        rows = np.arange(1, len(values), len(values) // _SAMPLE + 1)
        some, steps = values[rows], np.abs(values[rows] - values[rows - 1])
        lively = np.mean(steps > 0, axis=0) > 0.5
        level = np.nanmedian(some[:, lively], axis=0)
        spread = 1.48 * np.nanmedian(np.abs(some[:, lively] - level), axis=0)
        return cls(lively, level, spread, np.nanmedian(steps[:, lively], axis=0))

    def stopped(self, values: Floats, starts: np.ndarray) -> Bools:
        """For a few rows from each start: many tags stand still or empty, and most have fallen."""
        window = values[starts + np.arange(_WINDOW)[:, None]][..., self.lively]
        still = np.ptp(window, axis=0) < _CALM * self.pace
        share = np.where(np.abs(self.level) > _FAR * self.spread, window[0], np.nan) / self.level
        dead, fallen = still | (np.abs(share) < _EMPTY), still | (share < _FALLEN)
        return np.asarray((dead.mean(axis=1) >= 1 / 3) & (fallen.mean(axis=1) > 1 / 2))

    def unsettled(self, values: Floats) -> Bools:
        away = np.abs(values[:, self.lively] - self.level) > _USUAL * self.spread
        return np.asarray(away.mean(axis=1) > 0.1)


def shutdown_rows(record: Record) -> Bools:
    """(row,): shutdowns and lost connections, with the run-down before and the start-up after.

    They are judged against what the tags do on most rows, so they must fill under half of them.
    """
    values, down = record.values, np.zeros(len(record.values), dtype=bool)
    if record.channel_types or len(values) < 4 * _SHORTEST:
        return down
    running = _Running.of(values)
    if running.lively.sum() < _FEWEST_TAGS:
        return down
    step = max(_WINDOW, len(values) // (4 * _SAMPLE))
    starts = np.arange(0, len(values) - _WINDOW + 1, step)
    with np.errstate(divide="ignore", invalid="ignore"):
        stopped = running.stopped(values, starts)
    for first, last in runs(stopped) * step:
        if (length := last - first) >= _SHORTEST:
            before = values[max(first - length, 0) : first][::-1]
            after = values[last : last + length]
            start = first - _lasting(running.unsettled(before)) - step
            down[max(start, 0) : last + _lasting(running.unsettled(after)) + step] = True
    return down if down.mean() < 0.5 else np.zeros_like(down)


def _lasting(unsettled: Bools) -> int:
    """The rows that pass before the plant first stays settled for a while."""
    calm = runs(~unsettled)
    return int(calm[np.diff(calm)[:, 0] >= _SHORTEST, 0].min(initial=len(unsettled)))
