"""Where the plant stood still, and the rows on which it ran down to that and up again."""

import numpy as np

from rootward.data.stretches import runs
from rootward.faults.baseline import Baseline
from rootward.faults.track import STILL, Track
from rootward.runtime.arrays import Floats, Ints

RUNDOWN = 50
"""The rows by which a unit's tags may be taken out of service one after another."""
_SLOWEST, _ON_ITS_WAY, _LEAST_STRIDE = 3, 0.25, 4


def standstills(track: Track) -> Ints:
    """(standstill, 2): the start and stop of each."""
    return runs(track.cells[:, 0] == STILL)


def without_rundowns(event: Track, baseline: Baseline) -> Track:
    """Tags leave their ranges together on the way to a standstill. That is no one's fault."""
    if not len(stops := standstills(event)):
        return event
    surprise, lively = event.surprise.copy(), baseline.habits.pace > 0
    values, limits = event.values[:, lively], baseline.equations.limits[:, lively]
    for start, stop in stops.tolist():
        surprise[max(start - _way_back(values[start::-1], limits), 0) : start] = np.nan
        # A tag settles more slowly than it falls.
        surprise[stop : stop + 2 * _way_back(values[stop - 1 :], limits)] = np.nan
    return event._replace(surprise=surprise)


def _way_back(values: Floats, limits: Floats) -> int:
    """The rows that tags take from a standstill, on the first row, to where they were running.

    Most must stand on one side of their ranges, and only those count that take about as long. One
    that ran away the other way, or sank for much longer, may be what stopped the plant.
    """
    beyond = values - values.clip(*limits)
    beyond *= np.sign(np.sign(beyond[0]).sum())
    if np.mean(beyond[0] > 0) <= 0.5:
        return 0
    lengths = []
    for tag in np.flatnonzero(beyond[0] > 0):
        course = values[:, tag] * np.sign(values[0, tag] - limits[0, tag])
        near = np.append(beyond[:, tag] < _ON_ITS_WAY * beyond[0, tag], True).argmax()
        stride = max(int(near) // 2, _LEAST_STRIDE)
        level = course[near + stride :] >= course[near:-stride]
        lengths.append(near + np.append(level, True).argmax() + _LEAST_STRIDE)
    return int(max(it for it in lengths if it <= _SLOWEST * np.median(lengths) + RUNDOWN))
