"""Tags that are sampled far less often than the record has rows, as by a laboratory."""

import numpy as np

from rootward.data.redundancy import FEWEST_READINGS
from rootward.runtime.arrays import Bools

APART = 25
"""The usual rows from one sample to the next, at which the rows between are no longer gaps."""


def is_sparse(read: Bools) -> bool:
    """From the (row,) marks of a tag's readings."""
    if not FEWEST_READINGS <= np.count_nonzero(read) <= len(read) / APART + 1:
        return False
    return bool(np.median(np.diff(np.flatnonzero(read))) >= APART)
