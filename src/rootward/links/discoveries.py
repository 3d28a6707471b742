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


def probability_from(p: Floats) -> Floats:
    """That each link is there, from its p-value and the share of links that the others suggest.

    The Bayes factor is 1 / (−e p ln p): Sellke, Bayarri and Berger, "Calibration of p values for
    testing precise null hypotheses". A test that was not made gives 0.
    """
    tested = ~np.isnan(p)
    bounded = np.clip(np.where(tested, p, 1.0), 1e-300, 1 / np.e)
    odds = (np.count_nonzero(q_values(p) < 0.01) + 1) / (2 * np.count_nonzero(tested) + 20)
    return np.asarray(tested * odds / (odds - np.e * bounded * np.log(bounded)))
