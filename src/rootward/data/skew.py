"""A log scale for skewed tags whose noise grows in proportion to their height above some floor.

A tag that is skewed only by rare shocks is linear as it stands, and its noise is even.
"""

from dataclasses import replace

import numpy as np

from rootward.data.panel import Panel
from rootward.data.record import Name
from rootward.data.transforms import Transform
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.notes import note

# How much further the top of a skewed tag is from its median than the bottom, and how much noisier.
_SKEWED, _UNEVEN = 2.0, 3.0
_JUDGED_ROWS, _FEWEST_JUDGED = 3000, 200


def with_logs(panel: Panel) -> Panel:
    """The panel's own values are overwritten."""
    some = np.arange(1, len(panel.values), len(panel.values) // _JUDGED_ROWS + 1)
    if len(some) < _FEWEST_JUDGED:
        return panel
    old, ordered = panel.preparation, np.sort(panel.values[some], axis=0)
    counts = np.count_nonzero(~np.isnan(ordered), axis=0)
    ranks = np.outer([0.05, 0.5, 0.95], counts).astype(np.int64)
    low, middle, high = np.take_along_axis(ordered, ranks, axis=0)
    shortest = np.minimum(high - middle, middle - low)
    skewed = (high - low > (1 + _SKEWED) * shortest) & (shortest > 0) & old.having("reading")
    skewed[[at for copy in old.delayed_copies for at in copy[:2]]] = False
    centre, scale, logs = old.centre.copy(), old.scale.copy(), {}
    for at in np.flatnonzero(skewed).tolist():
        readings, way = old.readings(panel.values[:, at], at), np.sign(high + low - 2 * middle)[at]
        if log := _log(old.names[at], way * readings, some):
            logs[at] = replace(log, size=way * log.size, lowest=way * log.lowest)
            values = logs[at].applied(readings, panel.bounds)
            centre[at], scale[at] = np.nanmean(values), np.nanstd(values)
            panel.values[:, at] = (values - centre[at]) / scale[at]
    if not logs:
        return panel
    new = replace(old, centre=centre, scale=scale, transforms=(*old.transforms, *logs.values()))
    skew = note("skewed", old.named(np.array(list(logs))))
    return replace(panel, preparation=new, notes=(*panel.notes, skew))


def _log(name: Name, readings: Floats, rows: Ints) -> Transform | None:
    now, last = (
        readings[it[~np.isnan(readings[rows] + readings[rows - 1])]] for it in (rows, rows - 1)
    )
    if np.count_nonzero(now != last) < max(_FEWEST_JUDGED, len(now) / 2):
        return None
    levels, noise = [], []
    for part in np.array_split(np.argsort(last), 5):
        level, steps = last[part] - last[part].mean(), now[part] - last[part]
        left = steps - np.median(steps) - level * (level @ steps) / (level @ level + 1e-300)
        levels.append(np.median(last[part]))
        noise.append(np.quantile(np.abs(left), 0.75))
    if (np.diff(noise) <= 0).any() or noise[-1] < _UNEVEN * noise[0]:
        return None
    least, median = np.nanmin(readings), levels[2]
    floor = levels[0] - noise[0] * (levels[-1] - levels[0]) / (noise[-1] - noise[0])
    floor = min(floor, least - 0.1 * (median - least))
    return Transform(name, "log", float(median - floor), lowest=float(floor))
