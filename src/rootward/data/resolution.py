"""How finely a tag was saved, judged without reference to its units or decimal digits."""

import numpy as np

from rootward.runtime.arrays import Floats

_BLOCK = 48


def float_noise(magnitude: Floats | float) -> Floats:
    """The error that a few floating-point operations leave on numbers of this size."""
    return np.asarray(8 * np.finfo(float).eps * magnitude)


def resolution(readings: Floats, sample: int) -> Floats:
    """An upper bound on the rounding step near each of about `sample` readings.

    Rounded values lie on a lattice, so the spacings between them, and the differences of those
    spacings, are multiples of the step. The smallest is taken among neighbouring values, because
    a file with a fixed count of significant digits has another step in each decade.
    """
    some = readings[:: max(len(readings) // sample, 1)]
    levels, counts = np.unique(some[~np.isnan(some)], return_counts=True)
    if len(levels) < 2:
        return np.zeros(1)
    noise = float_noise(np.maximum(np.abs(levels[:-1]), np.abs(levels[1:])))
    spacing = np.diff(levels)
    excess = np.abs(np.diff(spacing, append=0.0))
    smallest = np.where(spacing > noise, spacing, np.inf)
    smallest = np.minimum(smallest, np.where(excess > 4 * noise, excess, np.inf))
    starts = np.arange(max(len(spacing) // _BLOCK, 1)) * _BLOCK
    steps = np.nan_to_num(np.minimum.reduceat(smallest, starts), posinf=0.0)
    return np.repeat(steps, np.add.reduceat(counts, starts))


def least_step(changes: Floats) -> tuple[float, float]:
    """The smallest usual size of a tag's changes, and the share of changes of about that size.

    A large share reveals the step of a converter, which an offset for each trial or a second
    rounding hides from `resolution`.
    """
    sizes = np.abs(changes[:: len(changes) // 4096 + 1])
    sizes = sizes[sizes > 0]
    if len(sizes) == 0:
        return 0.0, 1.0
    step = float(np.quantile(sizes, 0.02, method="lower"))
    return step, float(np.mean(sizes <= 1.5 * step))
