"""Lagged moments, gathered in chunks of rows so that the lagged matrix is never held whole.

The window of row t is z_t = (y_t, y_{t - lags[0]}, ..., y_{t - lags[-1]}, 1).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from rootward.runtime.arrays import Floats, Ints

# A chunk of windows this large stays in cache and is still long enough for BLAS.
CHUNK_CELLS = 1 << 17


def windows(values: Floats, rows: Ints, lags: Sequence[int]) -> Floats:
    """z_t for each of `rows`: (row, (len(lags) + 1) * variable + 1)."""
    offsets = np.array([0, *lags])
    out = np.empty((len(rows), len(offsets) * values.shape[1] + 1))
    out[:, :-1] = values.take(rows[:, None] - offsets, axis=0).reshape(len(rows), out.shape[1] - 1)
    out[:, -1] = 1.0
    return out


def chunks(count: int, width: int, least: int = 512) -> Iterator[slice]:
    """Slices that cover `count` rows of `width` numbers."""
    step = max(least, CHUNK_CELLS // width)
    return (slice(start, start + step) for start in range(0, count, step))


def gram(values: Floats, rows: Ints, lags: Sequence[int], weights: Floats | None = None) -> Floats:
    """Σ_t weights_t z_t z_t' over `rows`."""
    width = (len(lags) + 1) * values.shape[1] + 1
    total = np.zeros((width, width))
    for chunk in chunks(len(rows), width):
        z = windows(values, rows[chunk], lags)
        if weights is not None:
            z *= np.sqrt(weights[chunk])[:, None]
        total += z.T @ z
    return total
