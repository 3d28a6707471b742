"""False-discovery control."""

import numpy as np

from rootward.runtime.arrays import Floats


def q_values(p: Floats) -> Floats:
    """Benjamini-Hochberg q-values, of any shape. NaN marks a test that was not made."""
    # scipy.stats has this too, but takes longer to import than most analyses take to run.
    tested = np.flatnonzero(~np.isnan(p))
    descending = tested[np.argsort(-p.flat[tested])]
    adjusted = p.flat[descending] * len(tested) / np.arange(len(tested), 0, -1)
    q = np.full(p.shape, np.nan)
    q.flat[descending] = np.minimum.accumulate(adjusted)
    return q
