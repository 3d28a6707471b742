"""Finding an event that was not given, and the rows of one on which the record stands still."""

import numpy as np
import pandas as pd
from scipy.ndimage import binary_opening, median_filter

from rootward.faults.residuals import WINDOW
from rootward.runtime.arrays import Bools, Floats
from rootward.switching.search import DenseFit

# In robust standard deviations: an excursion reaches the first, and lasts while beyond the second.
_FAR, _AWAY = 5.0, 1.0
_SMOOTHING = 15
# Upsets that are closer than this share of the record are one event.
NEAR = 0.1


def excursion(readings: Floats) -> slice | None:
    """The rows around the furthest that a tag strays from its usual level."""
    rows = np.flatnonzero(~np.isnan(readings))
    if len(rows) < _SMOOTHING:
        return None
    smooth = median_filter(readings[rows], _SMOOTHING, mode="mirror")
    # The densest half gives the usual level even where the event is a third of the record.
    ordered, half = np.sort(smooth), len(smooth) // 2
    widths = ordered[half:] - ordered[: len(ordered) - half]
    noise = np.median(np.abs(readings[rows] - smooth)) / 0.6745
    spread = max(widths.min() / 1.35, noise, 1e-3 * np.ptp(smooth), 1e-300)
    distance = np.abs(smooth - ordered[widths.argmin() + half // 2]) / spread
    away, furthest = np.interp(np.arange(len(readings)), rows, distance), distance.max()
    if furthest <= _FAR:
        return None
    far = np.flatnonzero(away > max(_FAR, furthest / 3))
    groups = np.split(far, 1 + np.flatnonzero(np.diff(far) > NEAR * len(away)))
    rows = max(groups, key=lambda group: away[group].max())
    return _around(away < max(_AWAY, furthest / 10), rows[0], rows[-1])


def departure(values: Floats, least: int) -> slice | None:
    """The rows around the furthest that any tag strays from all its earlier readings, if far.

    Later symptoms count for less, as the first ones widen the spread that they are measured by.
    """
    furthest = np.zeros(len(values))
    for _, column in pd.DataFrame(values).items():
        past, ahead = column.shift(WINDOW).expanding(least), column.rolling(WINDOW, WINDOW // 2)
        squares, spread = ahead.var() + (ahead.mean() - past.mean()) ** 2, past.var()
        furthest = np.fmax(furthest, np.sqrt(squares / spread[spread > 1e-12]).to_numpy())
    peak = furthest.argmax()
    return _around(furthest < _FAR / 2, peak, peak) if furthest[peak] > _FAR else None


def _around(calm: Bools, first: np.integer, last: np.integer) -> slice:
    """The rows from `first` to `last`, widened to the nearest calm ones."""
    rows = np.r_[-1, np.flatnonzero(calm), len(calm)]
    return slice(int(rows[rows < first][-1]) + 1, int(rows[rows > last][0]))


def standstill(readings: Floats) -> Bools:
    """(row,): most tags hold one value for WINDOW rows or more, as after a trip or a lost link."""
    repeats = np.diff(readings, axis=0, prepend=np.nan) == 0
    most = repeats.sum(axis=1) > max(readings.shape[1] / 2, 2)
    return np.asarray(binary_opening(most, np.ones(WINDOW)))


def strangest_mode(fit: DenseFit) -> slice | None:
    """The rows from the first appearance of the mode that earlier modes predict worst."""
    design, mode = fit.design, fit.probability.argmax(axis=1)
    present, firsts = np.unique(mode, return_index=True)
    present, firsts = present[np.argsort(firsts)], np.sort(firsts)
    if len(present) < 2:
        return None
    emission = fit.regression.emission
    parts = design.map(lambda block: emission.distances(design.windows(block, fit.cells)))
    distance = np.concatenate(list(parts))
    strangeness = [
        np.mean(np.log(distance[mode == present[at]][:, present[:at]].min(axis=1)))
        for at in range(1, len(present))
    ]
    at = 1 + int(np.argmax(strangeness))
    while at > 1 and firsts[at] - firsts[at - 1] < NEAR * len(mode):
        at -= 1
    rows = design.rows[np.isin(mode, present[at:])]
    return slice(int(rows[0]), int(rows[-1]) + 1)
