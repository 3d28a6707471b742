"""Which rows of a long record are normal operation, when nobody says."""

from dataclasses import replace

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.data.stretches import part_of
from rootward.faults.alarms import Limits, Watcher
from rootward.faults.baseline import FEWEST_ROWS, Baseline, affordable_rows, breaks
from rootward.faults.candidates import Lags
from rootward.faults.search import examined, spells
from rootward.faults.stoppages import standstills
from rootward.faults.upsets import Families, Upset
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.progress import stage

FALSE_ALARMS = 0.002
# Rows beside an upset that are not yet normal, and the most that one may take to alarm.
_MARGIN, _SLOWEST = 20, 150
_BLOCK, _MOST_BLOCKS, _CORE, _ROUNDS = 40, 2000, 0.35, 3
_ODD, _ODD_AGAIN = 2.5, 2.0
# A family is a mode of the plant if it comes back to stay for this share of the record, or fills
# that share of a record that would otherwise be upset for too much of the time.
_MODE_SHARE, _MOST_UPSET = 0.12, 0.42


def normal_rows(record: Record, lags: Lags, allowed: Bools) -> Bools:
    """Start from the most typical rows, and take in whatever a baseline of them lets pass."""
    odd, block = _blocks_oddness(record)
    read, oddest = ~record.frame.isna().all(axis=1).to_numpy(), odd.max(axis=1)[block]
    normal = oddest <= max(_ODD, float(np.quantile(oddest[read], _CORE)))
    fewest = FEWEST_ROWS + max(lags.near)
    if np.count_nonzero(normal & read) < 2 * fewest:
        normal[:] = True
    with stage("Finding normal operation", _ROUNDS, share=0.55) as advance:
        for _ in range(_ROUNDS):
            part = part_of(record, np.flatnonzero(normal))
            part = part_of(part, affordable_rows(part))
            baseline, held_out = Baseline.learn(part, lags, None, allowed, surrounds=True)
            limits = Limits.of(baseline, held_out, FALSE_ALARMS, hindsight=True)
            _, upsets = scanned(record, baseline, limits, None)
            quiet = np.ones(len(normal), dtype=bool)
            for upset in (upsets := _abnormal(upsets, len(normal))):
                quiet[max(upset.start - _MARGIN, 0) : upset.stop + _MARGIN] = False
            # Milder upsets of the same tags, if taken for normal, would teach it to miss the rest.
            causes = [it.cause for it in upsets if it.cause is not None]
            again = [tag for tag in set(causes) if causes.count(tag) > 1]
            quiet &= odd[:, again].max(axis=1, initial=0)[block] <= _ODD_AGAIN
            advance()
            if np.count_nonzero(quiet & read) < max(fewest, read.sum() / 4):
                break
            normal = quiet
    return np.asarray(normal)


def scanned(
    record: Record, baseline: Baseline, limits: Limits, target: int | None
) -> tuple[Floats, list[Upset]]:
    """Each row's health, and the upsets that also pass the test of a diagnosis, by record rows.

    With later rows at hand, alarms close together are one upset, from its onset to its end.
    """
    length, depth = len(record.values), baseline.equations.depth
    health = Watcher(baseline, limits).health(record.values, breaks(record.bounds, depth))
    times, last, families, upsets = record.index.get_level_values(-1), 0, Families(), []
    for spell in spells(health > 1, _MARGIN, 0.5):
        rows, last = slice(max(spell.start - _SLOWEST - depth, last), spell.stop), spell.stop
        blame = examined(baseline, record, rows, target)
        upset = Upset(0, 0, None, None, float(health[spell].max())).blamed(blame)
        start, stop = spell.start, spell.stop
        if blame.causes:
            start = min(rows.start + int(blame.breaks.onset[blame.causes].min()), start)
            if not len(standstills(blame.event)):
                stop = max(rows.start + int(blame.breaks.stop[blame.causes].max()), spell.start + 1)
        if (blame.causes or upset.cause is None) and (target is None or blame.carried[target]):
            when = {"start_time": times[start], "stop_time": times[min(stop, length) - 1]}
            upsets.append(families.joined(replace(upset, start=start, stop=stop, **when)))
    return health, upsets


def _blocks_oddness(record: Record) -> tuple[Floats, Ints]:
    """(block, tag): how far its level or noise is from its commonest. Also each row's block."""
    length = len(record.values)
    block = np.arange(length) // max(_BLOCK, length // _MOST_BLOCKS)
    frame = pd.DataFrame(record.values)
    level, noise = frame.groupby(block).mean(), frame.diff().abs().groupby(block).mean()
    marks = level, np.log(noise + noise.mean() + 1e-300)
    by_level, by_noise = (np.apply_along_axis(_oddness, 0, each.to_numpy()) for each in marks)
    odd = pd.DataFrame(np.fmax(by_level, by_noise)).rolling(3, 1, center=True).median()
    return odd.fillna(0.0).to_numpy(), block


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


def _abnormal(upsets: list[Upset], length: int) -> list[Upset]:
    """Without the families that are modes of the plant, or mostly faint, as its usual unrest is."""
    kept, crowded = [], sum(it.stop - it.start for it in upsets) > _MOST_UPSET * length
    for family in {it.family for it in upsets}:
        members = [it for it in upsets if it.family == family]
        stays = np.array([it.stop - it.start for it in members]) / length
        is_mode = np.count_nonzero(stays > _MODE_SHARE) > 1
        is_mode |= crowded and len(members) > 1 and stays.sum() > _MODE_SHARE
        if is_mode or 2 * sum(it.faint for it in members) > len(members) > 2:
            usual = np.median([it.size for it in members])
            members = [it for it in members if it.size > 2 * usual]
        kept += members
    return kept
