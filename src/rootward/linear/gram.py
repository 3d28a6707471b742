"""The Gram matrix of a panel's complete windows."""

from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rootward.data.panel import Panel
from rootward.linear import moments
from rootward.runtime.arrays import Bools, Floats, Ints


class Gram(NamedTuple):
    """Centred Σ z_t z_t', for z_t = (y_t, y_{t − lags[0]}, ...), in blocks of `n` variables."""

    sums: Floats
    n: int
    rows: float
    """The windows summed, less the degrees of freedom that preparing the data has spent."""

    def up_to(self, order: int) -> Self:
        width = (order + 1) * self.n
        return self._replace(sums=self.sums[:width, :width])

    def plus(self, other: Self) -> Self:
        return self._replace(sums=self.sums + other.sums, rows=self.rows + other.rows - 1)

    def among(self, variables: Ints) -> Self:
        """The Gram matrix of each group in `variables` (..., member)."""
        blocks = np.arange(0, len(self.sums), self.n)[:, None] + variables[..., None, :]
        cells = blocks.reshape(*variables.shape[:-1], -1)
        sums = self.sums[cells[..., :, None], cells[..., None, :]]
        return self._replace(sums=sums, n=variables.shape[-1])


def gram_of(panel: Panel, lags: tuple[int, ...] | range, only: Bools | None = None) -> Gram:
    """Over the complete windows, or `only` some of their rows."""
    used = panel.complete_windows(lags) if only is None else panel.complete_windows(lags) & only
    count = int(np.count_nonzero(used))
    edges = np.flatnonzero(np.diff(used, prepend=False, append=False))
    if list(lags) == list(range(1, len(lags) + 1)) and 2 * len(edges) < count:
        sums, totals = _by_shifting(panel.filled, used, edges, len(lags))
    else:
        whole = moments.gram(panel.filled, np.flatnonzero(used), lags)
        sums, totals = whole[:-1, :-1], whole[-1, :-1]
    centred = sums - np.outer(totals, totals / max(count, 1))
    return Gram(centred, panel.n_variables, count * panel.free_share)


def _by_shifting(values: Floats, used: Bools, edges: Ints, depth: int) -> tuple[Floats, Floats]:
    """Σ z z' and Σ z over the runs edges[0]:edges[1], edges[2]:edges[3], ..., for lags 1 to depth.

    Only the first block row Γ[0, b] reads the data. The rest is exact, with a term for each run:
    Γ[a+1, b+1] = Γ[a, b] + y[start−1−a] y[start−1−b]' − y[stop−1−a] y[stop−1−b]'.
    """
    n, (row_step, column_step) = values.shape[1], values.strides
    first, total = np.zeros((depth + 1, n, n)), np.zeros(n)
    for chunk in moments.chunks(edges[-1] - edges[0], 4 * n):
        rows = slice(edges[0] + chunk.start, min(edges[0] + chunk.stop, edges[-1]))
        present = values[rows]
        lagged = as_strided(
            present, (depth + 1, *present.shape), (-row_step, row_step, column_step)
        )
        if not used[rows].all():
            present = present * used[rows, None]
        first += np.ascontiguousarray(present.T) @ lagged
        total += np.ones(len(present)) @ present

    entering, leaving = (moments.gram(values, edges[i::2] - 1, range(1, depth)) for i in (0, 1))
    change = entering - leaving
    sums = np.empty(((depth + 1) * n,) * 2)
    sums[:n] = first.swapaxes(0, 1).reshape(n, -1)
    sums[n:, :n] = sums[:n, n:].T
    for top in range(0, depth * n, n):
        sums[top + n : top + 2 * n, n:] = sums[top : top + n, :-n] + change[top : top + n, :-1]
    totals = np.vstack([total, change[-1, :-1].reshape(depth, n)]).cumsum(axis=0)
    return sums, totals.ravel()
