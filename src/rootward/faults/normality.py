"""Which rows of a long record are normal operation, when nobody says."""

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.faults.alarms import Limits, Watcher
from rootward.faults.baseline import FEWEST_ROWS, Baseline, affordable_rows, breaks
from rootward.faults.search import part_of, spells
from rootward.faults.upsets import Upset
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.progress import stage

FALSE_ALARMS = 0.002
MARGIN = 20
"""Rows beside an alarm that are not yet, or not yet again, normal."""
_BLOCK, _MOST_BLOCKS, _CORE, _ODD, _ROUNDS = 40, 2000, 0.35, 2.5, 3
# A family is a mode of the plant if it fills this share of the record, or keeps coming back to
# stay for this share of it.
_MODE_SHARE, _MODE_STAY = 0.42, 0.05


def normal_rows(record: Record, lags: tuple[int, ...], allowed: Bools) -> Bools:
    """Start from the most typical rows, and take in whatever a monitor learnt on it lets pass."""
    normal = _typical(record)
    with stage("Finding normal operation", _ROUNDS) as advance:
        for _ in range(_ROUNDS):
            part = part_of(record, np.flatnonzero(normal))
            baseline, held_out = Baseline.learn(
                part_of(part, affordable_rows(part)), lags, None, allowed
            )
            _, upsets = scanned(record, baseline, Limits.of(baseline, held_out, FALSE_ALARMS))
            quiet = np.ones(len(normal), dtype=bool)
            for upset in _without_modes(upsets, len(normal)):
                quiet[max(upset.start - MARGIN, 0) : upset.stop + MARGIN // 4] = False
            advance()
            if (
                quiet.sum() < max(FEWEST_ROWS + max(lags), len(quiet) / 4)
                or (quiet == normal).all()
            ):
                break
            normal = quiet
    return normal


def scanned(record: Record, baseline: Baseline, limits: Limits) -> tuple[Floats, list[Upset]]:
    """Each row's health, and the upsets, on the record's own rows."""
    watcher, rows = Watcher(baseline, limits), np.arange(len(record.values))
    health, ended = watcher.feed(
        record.values, breaks(record.bounds, baseline.equations.depth), rows, rows
    )
    return health, watcher.so_far(ended)


def _typical(record: Record) -> Bools:
    """The blocks in which no tag's level or noise is far from its commonest."""
    length = len(record.values)
    block = np.arange(length) // max(_BLOCK, length // _MOST_BLOCKS)
    frame = pd.DataFrame(record.values)
    level, noise = frame.groupby(block).mean(), frame.diff().abs().groupby(block).mean()
    distance = np.where(level.isna().all(axis=1), np.inf, 0.0)
    for marks in (level, np.log(noise + noise.mean() + 1e-300)):
        for column in marks.to_numpy().T:
            distance = np.fmax(distance, _oddness(column))
    distance = pd.Series(distance).rolling(3, 1, center=True).median().to_numpy()
    core = (distance <= max(_ODD, np.sort(distance)[int(_CORE * len(distance))]))[block]
    return np.asarray(core if core.sum() >= 2 * FEWEST_ROWS else np.ones(length, dtype=bool))


def _oddness(marks: Floats) -> Floats:
    """The distance from the shortest span that holds half of them, as normal deviates."""
    seen = np.sort(marks[~np.isnan(marks)])
    if len(seen) < 2:
        return np.zeros(len(marks))
    half = len(seen) // 2
    low = int((seen[half:] - seen[: len(seen) - half]).argmin())
    spread = (seen[low + half] - seen[low]) / 1.35
    # A tag that mostly stands on one value is as likely a pump that is off as anything.
    spread = spread or float(seen.std()) or 1.0
    return np.asarray(np.abs(marks - np.median(seen[low : low + half + 1])) / spread)


def _without_modes(upsets: list[Upset], length: int) -> list[Upset]:
    kept = []
    for family in {it.family for it in upsets}:
        members, marked = [it for it in upsets if it.family == family], np.zeros(length, dtype=bool)
        for upset in members:
            marked[upset.start : upset.stop] = True
        stays = [it.stop - it.start for it in spells(marked, MARGIN, 0.5)]
        returns = sum(stay > _MODE_STAY * length for stay in stays) > 1
        if not (returns or (len(stays) > 1 and sum(stays) > _MODE_SHARE * length)):
            kept += members
    return kept
