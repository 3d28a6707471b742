"""Relabellings of trials, and the p-values they give."""

import numpy as np

from rootward.runtime.arrays import Bools, Floats


def relabellings(labels: Bools, usable: Floats, count: int, seed: int) -> list[Bools]:
    """The true labels of the trials, then `count` shuffles of them.

    Trials trade labels only with those that have about as many `usable` rows. A strength depends
    on the rows behind it, so a condition that lost more of them would otherwise seem to differ.
    """
    rng = np.random.default_rng(seed)
    strata = np.rint(3 * usable)
    place = np.argsort(np.argsort(strata, kind="stable"))
    within = (np.lexsort((rng.random(len(labels)), strata)) for _ in range(count))
    return [labels, *(labels[shuffled][place] for shuffled in within)]


def pooled_p_values(statistics: Floats) -> Floats:
    """Two-sided p-values [target, source] for statistics[0], among (relabelling, target, source).

    Each pair is scaled by its own spread, and then ranked among the values of all pairs. A few
    hundred refits thus give p-values small enough to survive thousands of tests.
    """
    pairs = ~np.eye(statistics.shape[-1], dtype=bool)
    sizes = np.abs(statistics[:, pairs])
    sizes /= np.maximum(np.sqrt(np.mean(sizes**2, axis=0)), 1e-300)
    # The margin counts a relabelling that repeats the true one as a tie, whatever its rounding.
    smaller = np.searchsorted(np.sort(sizes, axis=None), sizes[0] * (1 - 1e-9))
    p = np.full(pairs.shape, np.nan)
    p[pairs] = 1 - smaller / sizes.size
    return p
