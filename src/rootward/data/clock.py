"""True time, on which a cycle keeps its phase across a break."""

import numpy as np
import pandas as pd

from rootward.data.record import Record
from rootward.data.stretches import places, trial_bounds
from rootward.runtime.arrays import Floats


def is_dated(record: Record) -> bool:
    """Whether the rows have dates, which other records and other trials then share."""
    labels = record.index if record.index.nlevels == 1 else record.index.levels[-1]
    return isinstance(labels, pd.DatetimeIndex) and record.interval is not None


def true_time(record: Record) -> Floats:
    """(row,): the time in rows. Dates count from 1970 by the wall clock, which schedules follow."""
    labels = record.index.get_level_values(-1)
    if isinstance(labels, pd.DatetimeIndex):
        labels = labels.tz_localize(None) - pd.Timestamp(0)
    if isinstance(labels, pd.TimedeltaIndex):
        ticks = labels.to_numpy() / np.timedelta64(1, "s")
        if record.interval:
            return np.asarray(ticks / record.interval)
    elif labels.dtype.kind in "iuf":
        ticks = labels.to_numpy(dtype=float)
    else:
        ticks = np.zeros(len(labels))
    steps = np.diff(ticks[:1000])
    if not (steps > 0).any() or np.isnan(ticks).any():
        return places(trial_bounds(record)).astype(float)
    return np.asarray(ticks / np.median(steps[steps > 0]))
