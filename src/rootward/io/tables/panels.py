"""Tables in which each time comes once for each site, country or tag."""

import numpy as np
import pandas as pd

from rootward.data.record import Name
from rootward.io.tables.columns import respelt
from rootward.io.tables.times import Table
from rootward.io.timing.grid import unevenness
from rootward.runtime.arrays import Floats

_LEAST_REPEATS = 0.3


def panel_key(table: Table, candidates: list[Name], ticks: Floats, taken: list[Name]) -> list[Name]:
    """The columns that tell apart the rows of one time, where `taken` leaves many alike."""
    steps = np.diff(ticks)
    if not candidates or (steps > 0).all() or (steps < 0).all():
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


def staggered_key(table: Table, candidates: list[Name], ticks: Floats) -> list[Name]:
    """A column whose labels each have a clock of their own, though few times are shared."""
    steps = np.diff(ticks)
    back = min(steps < 0, steps > 0, key=np.count_nonzero)
    uneven = unevenness(ticks)
    if not back.any() and uneven < _LEAST_REPEATS:
        return []
    for name in candidates:
        if table[name].dtype.kind in "biuf" and not is_whole(table[name]):
            continue
        codes, labels = pd.factorize(table[name].ffill())
        changes = np.diff(codes) != 0
        if not 1 < len(labels) <= len(codes) / 5:
            continue
        # One record after another, and time goes back only where a new one starts.
        if changes.sum() < len(labels) and changes[back].all() and 2 * back.sum() >= changes.sum():
            return [name]
        # Or they take turns, and each is steadier than all are together.
        if (
            changes.mean() > 0.5
            and max(unevenness(ticks[codes == it]) for it in (0, 1)) < uneven / 3
        ):
            return [name]
    return []


def in_spells(column: pd.Series, ticks: Floats) -> bool:
    """Whether words follow one another in time, as states do, and never run side by side."""
    steps = np.diff(ticks[~np.isnan(ticks)])
    changes = np.count_nonzero(np.diff(pd.factorize(column)[0]))
    return bool(((steps > 0).all() or (steps < 0).all()) and 4 * changes < len(column))


def in_blocks(table: Table, key: list[Name]) -> bool:
    """Whether all the rows of one key come together."""
    labels = pd.DataFrame({name: respelt(table[name].ffill()) for name in key})
    groups = labels.groupby(key, sort=False, dropna=False, observed=True).ngroup()
    return bool(groups.is_monotonic_increasing)


def varying_within(table: Table, key: list[Name], columns: dict[Name, Floats]) -> int:
    """How many columns change between rows of one key."""
    codes = [pd.factorize(table[name].ffill())[0] for name in key]
    same = (np.diff(codes) == 0).all(axis=0)
    return sum(bool((np.abs(np.diff(column))[same] > 0).any()) for column in columns.values())


def is_whole(column: pd.Series) -> bool:
    if column.dtype.kind not in "iuf":
        return False
    head = column.iloc[:100].astype(float)
    return bool((head == np.rint(head)).all())
