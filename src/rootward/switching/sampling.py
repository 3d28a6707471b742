"""The rows of a long record on which to look for its modes and lags."""

import numpy as np

from rootward.data.panel import Panel
from rootward.data.stretches import rows_with_history
from rootward.runtime.arrays import Ints
from rootward.switching.scales import Scales

LEAST_SPELL = 100
# Spells for each variable, within these limits. The last fifth of them go to the unusual.
SPELLS_EACH, FEWEST_SPELLS, MOST_SPELLS = 3, 80, 250


def sample_rows(panel: Panel, scales: Scales, depth: int) -> Ints | None:
    """Spells spread evenly over the record, then those least like any so far; None if it is short.

    The second kind keeps a rare mode, such as one fault in a year, from falling between the first.
    """
    length, size = panel.values.shape
    rows = max(LEAST_SPELL, 5 * depth)
    count = length // rows
    wanted = int(
        np.clip(SPELLS_EACH * size * max(1, np.sqrt(count / 200)), FEWEST_SPELLS, MOST_SPELLS)
    )
    # Spells cut from short trials would leave too few rows with a full history.
    if count < 2 * wanted or len(rows_with_history(panel.bounds, depth)) < length / 2:
        return None
    features = np.empty((count, 2, size))
    for variable in range(size):
        spells = panel.values[: count * rows, variable].reshape(count, rows)
        # Quartiles from a sort, which puts gaps last and is blind to spikes.
        ranks = np.count_nonzero(~np.isnan(spells), axis=1)[:, None] * np.array([1, 2, 3]) // 4
        low, middle, high = np.take_along_axis(np.sort(spells, axis=1), ranks, axis=1).T
        spread = high - low + scales.change[variable] / 10
        features[:, :, variable] = np.column_stack([middle, np.log(spread)])
    points = np.nan_to_num(features.reshape(count, -1))
    points /= np.abs(np.diff(points, axis=0)).mean(axis=0) + 1e-12

    chosen = np.linspace(0, count - 1, wanted * 4 // 5).astype(np.int64).tolist()
    distance = np.full(count, np.inf)
    for place in range(wanted):
        if place == len(chosen):
            chosen.append(int(distance.argmax()))
        distance = np.minimum(distance, np.abs(points - points[chosen[place]]).max(axis=1))
    return np.asarray(rows * np.unique(chosen)[:, None] + np.arange(rows)).ravel()
