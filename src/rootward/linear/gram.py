"""The Gram matrix of a panel's complete windows."""

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rootward.data.panel import Panel
from rootward.linear import moments
from rootward.runtime.arrays import Bools, Floats, Ints

_MOST_KEPT = 30_000_000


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


def gram_of(panel: Panel, lags: tuple[int, ...] | range, weights: Floats | None = None) -> Gram:
    """Over the complete windows, each with its row's weight."""
    used = panel.complete_windows(lags)
    weights = used.astype(float) if weights is None else np.where(used, weights, 0.0)
    count = int(np.count_nonzero(weights))
    weights *= count / max(weights.sum(), 1e-300)
    steps = np.diff(weights, prepend=0.0, append=0.0)
    if list(lags) == list(range(1, len(lags) + 1)) and 2 * np.count_nonzero(steps) < count:
        sums, totals = _by_shifting(panel.filled, weights, steps, len(lags))
    else:
        rows = np.flatnonzero(weights)
        whole = moments.gram(panel.filled, rows, lags, weights[rows])
        sums, totals = whole[:-1, :-1], whole[-1, :-1]
    return _centred(panel, sums, totals, count)


def grams_of_trials(panel: Panel, lags: tuple[int, ...]) -> Callable[[Bools], Gram]:
    """The Gram matrix of any choice of trials. Each trial's own is kept, where memory allows."""
    lengths, used = np.diff(panel.trials), panel.complete_windows(lags)
    if len(lengths) * ((len(lags) + 1) * panel.n_variables) ** 2 > _MOST_KEPT:
        return lambda chosen: gram_of(panel, lags, chosen.repeat(lengths).astype(float))
    rows = np.flatnonzero(used)
    by_trial = np.split(rows, np.searchsorted(rows, panel.trials[1:-1]))
    each = np.array([moments.gram(panel.filled, own, lags) for own in by_trial])

    def of(chosen: Bools) -> Gram:
        whole = np.tensordot(chosen.astype(float), each, axes=1)
        return _centred(panel, whole[:-1, :-1], whole[-1, :-1], whole[-1, -1])

    return of


def _centred(panel: Panel, sums: Floats, totals: Floats, count: float) -> Gram:
    centred = sums - np.outer(totals, totals / max(count, 1))
    return Gram(centred, panel.n_variables, count * panel.free_share)


def _by_shifting(
    values: Floats, weights: Floats, steps: Floats, depth: int
) -> tuple[Floats, Floats]:
    """Σ w z z' and Σ w z for lags 1 to depth, where the weights change at few rows, by `steps`.

    Only the first block row Γ[0, b] reads the data. The rest is exact, with a term for each step:
    Γ[a+1, b+1] = Γ[a, b] + Σ_t (w_t − w_{t−1}) y[t−1−a] y[t−1−b]'.
    """
    edges = np.flatnonzero(steps)
    n, (row_step, column_step) = values.shape[1], values.strides
    first, total = np.zeros((depth + 1, n, n)), np.zeros(n)
    for chunk in moments.chunks(edges[-1] - edges[0], 4 * n):
        rows = slice(edges[0] + chunk.start, min(edges[0] + chunk.stop, edges[-1]))
        present = values[rows]
        lagged = as_strided(
            present, (depth + 1, *present.shape), (-row_step, row_step, column_step)
        )
        if (weights[rows] != 1).any():
            present = present * weights[rows, None]
        first += np.ascontiguousarray(present.T) @ lagged
        total += np.ones(len(present)) @ present

    entering, leaving = (
        moments.gram(values, rows - 1, range(1, depth), np.abs(steps[rows]))
        for rows in (edges[steps[edges] > 0], edges[steps[edges] < 0])
    )
    change = entering - leaving
    sums = np.empty(((depth + 1) * n,) * 2)
    sums[:n] = first.swapaxes(0, 1).reshape(n, -1)
    sums[n:, :n] = sums[:n, n:].T
    for top in range(0, depth * n, n):
        sums[top + n : top + 2 * n, n:] = sums[top : top + n, :-n] + change[top : top + n, :-1]
    totals = np.vstack([total, change[-1, :-1].reshape(depth, n)]).cumsum(axis=0)
    return sums, totals.ravel()
