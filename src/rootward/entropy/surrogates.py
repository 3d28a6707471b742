"""Significance against circular shifts of the source, which keep its autocorrelation."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from rootward.entropy.estimators import Estimator, Sample
from rootward.runtime.arrays import Floats

BATCH = 24
_ENOUGH_EXCEEDANCES = 10


@dataclass(frozen=True)
class ShiftTest:
    most: int
    """The most surrogates to draw for one link."""
    fdr: float
    links: int
    """How many links are tested in all."""
    seed: int

    def p_value(self, estimator: Estimator, sample: Sample, value: float, tried: int) -> float:
        """The chance that the best of `tried` unrelated sources scores `value`, as sample.x did."""
        rows = len(sample.y)
        shifts = np.random.default_rng(self.seed).permutation(
            np.arange(rows // 10, rows - rows // 10)
        )
        shifts = shifts[: self.most]
        observed = float(estimator.comparable(np.array(value), sample, shifted=False))
        null = np.empty(0)
        for start in range(0, len(shifts), BATCH):
            x = np.array([np.roll(sample.x[0], by, axis=1) for by in shifts[start : start + BATCH]])
            values = estimator.estimate(replace(sample, x=x))
            null = np.append(null, estimator.comparable(values, sample, shifted=True))
            if self._is_clear(observed, null, tried):
                break
        return _best_of(tail_probability(observed, null), tried)

    def _is_clear(self, observed: float, null: Floats, tried: int) -> bool:
        """Whether the verdict stands even if the null is misjudged by two standard errors."""
        distance = (observed - null.mean()) / null.std(ddof=1)
        doubt = 2 * null.std(ddof=1) * np.sqrt((1 + distance**2 / 2) / len(null))
        at_best = _best_of(tail_probability(observed + doubt, null), tried)
        at_worst = _best_of(tail_probability(observed - doubt, null), tried)
        return at_best > self.fdr or at_worst < self.fdr / self.links


def tail_probability(observed: float, null: Floats) -> float:
    """The share of the null distribution at or above `observed`, from a sample of it.

    A count cannot go below 1 / len(null), and control of false discoveries over many links needs
    far less. So where few surrogates reach the value, the tail is that of a gamma distribution with
    their mean, variance and skew (in Wilson and Hilferty's cube-root form), widened to Student's t
    because those are estimates.
    """
    size, reached = len(null), np.count_nonzero(null >= observed)
    if reached >= _ENOUGH_EXCEEDANCES or np.ptp(null) == 0:
        return (int(reached) + 1) / (size + 1)
    spread = null.std(ddof=1)
    distance = (observed - null.mean()) / (spread * np.sqrt(1 + 1 / size))
    # A sample that lacks the far tail understates its skew, so half a standard error is added.
    skew = max(np.mean(((null - null.mean()) / spread) ** 3), 0) + np.sqrt(6 / size) / 2
    normal = 6 / skew * (np.cbrt(1 + skew * distance / 2) - 1) + skew / 6
    return max(float(stdtr(size - 1, -normal)), reached / (2 * size))


def _best_of(p: float, tried: int) -> float:
    """Šidák's correction, for the choice of the best of several lags."""
    return 1.0 if p >= 1 else float(-np.expm1(tried * np.log1p(-p)))
