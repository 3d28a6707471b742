"""The data of a least-squares fit, and the Gram matrix of its complete windows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rootward.data.record import Name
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


@dataclass(frozen=True, kw_only=True, eq=False)
class Sample:
    values: Floats
    """(row, variable), standardised, with 0 for a gap."""
    complete: Bools
    """The rows without a gap."""
    bounds: Ints
    stale: Bools
    wandering: Bools
    """The variables that drift like a random walk or a trend."""
    names: tuple[Name, ...] = ()
    echoes: tuple[tuple[int, int, int], ...] = ()
    free_share: float = 1.0
    """The share of the degrees of freedom that is left after means and trends are removed."""

    @property
    def n(self) -> int:
        return int(self.values.shape[1])

    @cached_property
    def history(self) -> Ints:
        """How many complete rows of its stretch come just before each row; −1 if it has a gap."""
        rows = np.arange(len(self.values))
        first = np.where(self.complete, 0, rows + 1)
        starts = self.bounds[self.bounds < len(rows)]
        first[starts] = np.maximum(first[starts], starts)
        return rows - np.maximum.accumulate(first)

    def take(self, rows: Ints) -> Self:
        """Some rows, in rising order. No lag crosses those that are left out."""
        return replace(
            self,
            values=self.values.take(rows, axis=0),
            complete=self.complete[rows],
            stale=self.stale.take(rows, axis=0),
            bounds=moments.bounds_within(rows, self.bounds),
        )

    def windows(self, lags: Sequence[int]) -> Bools:
        """The rows whose window has no gap and lies within one stretch."""
        depth = max(lags)
        if len(lags) == depth or self.complete.all():
            return self.history >= depth
        rows = moments.rows_with_history(self.bounds, depth)
        for lag in (0, *lags):
            rows = rows[self.complete[rows - lag]]
        whole = np.zeros(len(self.values), dtype=bool)
        whole[rows] = True
        return whole

    def gram(self, lags: Sequence[int], only: Bools | None = None) -> Gram:
        """Over the complete windows, or `only` some of their rows."""
        used = self.windows(lags) if only is None else self.windows(lags) & only
        count = int(np.count_nonzero(used))
        edges = np.flatnonzero(np.diff(used, prepend=False, append=False))
        if list(lags) == list(range(1, len(lags) + 1)) and 2 * len(edges) < count:
            sums, totals = _by_shifting(self.values, used, edges, len(lags))
        else:
            whole = moments.gram(self.values, np.flatnonzero(used), lags)
            sums, totals = whole[:-1, :-1], whole[-1, :-1]
        centred = sums - np.outer(totals, totals / max(count, 1))
        return Gram(centred, self.n, count * self.free_share)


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
