"""Finding an event that was not given."""

import numpy as np
from scipy.ndimage import median_filter

from rootward.runtime.arrays import Floats
from rootward.switching.search import DenseFit

# In robust standard deviations: an excursion reaches the first, and lasts while beyond the second.
_FAR, _AWAY = 5.0, 1.0
_SMOOTHING = 15
# Upsets that are closer than this share of the record are one event.
_NEAR = 0.1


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
    groups = np.split(far, 1 + np.flatnonzero(np.diff(far) > _NEAR * len(away)))
    rows = max(groups, key=lambda group: away[group].max())
    calm = np.r_[-1, np.flatnonzero(away < max(_AWAY, furthest / 10)), len(away)]
    return slice(int(calm[calm < rows[0]][-1]) + 1, int(calm[calm > rows[-1]][0]))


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
    while at > 1 and firsts[at] - firsts[at - 1] < _NEAR * len(mode):
        at -= 1
    rows = design.rows[np.isin(mode, present[at:])]
    return slice(int(rows[0]), int(rows[-1]) + 1)
