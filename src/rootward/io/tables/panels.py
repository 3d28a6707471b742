"""Tables in which each time comes once for each site, country or tag."""

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.tables.roles import Table
from rootward.runtime.arrays import Floats

_LEAST_REPEATS = 0.3


def panel_key(table: Table, candidates: list[Name], ticks: Floats, taken: list[Name]) -> list[Name]:
    """The columns that tell apart the rows of one time, where `taken` leaves many alike."""
    steps = np.diff(ticks)
    if (steps > 0).all() or (steps < 0).all():
        return []
    timed = ~np.isnan(ticks)

    def numbered(names: list[Name], within: np.ndarray) -> np.ndarray:
        for name in names:
            codes, labels = pd.factorize(table[name].ffill()[timed], use_na_sentinel=False)
            within = pd.factorize(within * len(labels) + codes)[0]
        return within

    times = numbered(taken, pd.factorize(ticks[timed])[0])
    if not len(times) or times.max() + 1 > (1 - _LEAST_REPEATS) * len(times):
        return []
    text = [name for name in candidates if table[name].dtype.kind not in "biuf"]
    whole = [name for name in candidates if name not in text and is_whole(table[name])]
    text = [name for name in text if 1 < table[name].nunique() <= len(times) / 3]
    for key in [*([name] for name in [*text, *whole]), text]:
        groups = numbered(key, np.zeros_like(times)).max() + 1
        # A unit's number comes at many of the times, and a reading that happens to differ at few.
        filled = set(key) <= set(text) or 4 * len(times) > groups * (times.max() + 1)
        distinct = numbered(key, times).max() + 1
        if 1 < groups <= len(times) / 3 and filled and distinct > 0.99 * len(times):
            return key
    return []


def in_blocks(table: Table, key: list[Name]) -> bool:
    """Whether all the rows of one key come together."""
    labels = pd.DataFrame({name: table[name].ffill() for name in key})
    groups = labels.groupby(key, sort=False, dropna=False, observed=True).ngroup()
    return bool(groups.is_monotonic_increasing)


def is_whole(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and bool((column.iloc[:100].astype(float) % 1 == 0).all())
