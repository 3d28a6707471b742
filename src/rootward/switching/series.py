"""The readings as the engine sees them."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from rootward.linear.moments import bounds_within, rows_with_history, windows
from rootward.runtime.arrays import Bools, Floats, Ints

# No variable is taken to be predictable to better than this share of its usual change.
# Otherwise the straight lines that a historian draws between stored points would become modes.
LEAST_NOISE = 0.03
_OUTAGE = 20
_ROWS_FOR_SCALES = 20_000


@dataclass(frozen=True, eq=False)
class Series:
    """The first `n_targets` variables are modelled; the rest are inputs, and have no gaps."""

    values: Floats
    """(row, variable), standardised, NaN for a gap."""
    bounds: Ints
    stale: Bools
    n_targets: int
    change: Floats
    """(variable,): the usual size of a change from one row to the next."""
    step: Floats
    """(variable,): the smallest change seen, which is the resolution of a quantised tag."""

    @classmethod
    def measure(cls, values: Floats, bounds: Ints, stale: Bools, n_targets: int) -> Self:
        change, step = np.ones((2, values.shape[1]))
        for variable, column in enumerate(values.T):
            moves = np.abs(np.diff(column[~np.isnan(column)]))
            moves = moves[moves > 0]
            if len(moves):
                step[variable] = moves.min()
                change[variable] = np.quantile(moves[:: 1 + len(moves) // _ROWS_FOR_SCALES], 0.6)
        return cls(values, bounds, stale, n_targets, change, step)

    @property
    def noise_floor(self) -> Floats:
        """(target,): a variance added to every residual, so that no mode's can reach zero."""
        floor = np.maximum(self.step**2 / 12, (LEAST_NOISE * self.change) ** 2)
        return np.maximum(floor, 1e-13)[: self.n_targets]

    def modelled_rows(self, depth: int) -> Ints:
        """The rows that have `depth` earlier rows in their own stretch, and lie in no outage."""
        outages = self._outages
        rows = rows_with_history(np.union1d(self.bounds, outages), depth)
        return np.asarray(rows[np.searchsorted(outages, rows, side="right") % 2 == 0])

    @cached_property
    def _outages(self) -> Ints:
        """The starts and stops, in turn, of long runs of rows without any reading."""
        silent = np.isnan(self.values[:, 0])
        silent[silent] = np.isnan(self.values[silent, : self.n_targets]).all(axis=1)
        edges = np.flatnonzero(np.diff(silent, prepend=False, append=False)).reshape(-1, 2)
        return np.asarray(edges[edges[:, 1] - edges[:, 0] >= _OUTAGE].ravel())

    def select(self, rows: Ints) -> Self:
        """These rows alone, in order, with a new stretch wherever they skip."""
        bounds = bounds_within(rows, self.bounds)
        return replace(self, values=self.values[rows], stale=self.stale[rows], bounds=bounds)

    def filtered(self) -> Bools:
        """(target,): so heavily low-passed that no order of autoregression describes it.

        Its power keeps falling up to the highest frequency, and its own past predicts it nearly
        exactly, or ever better as lags are added.
        """
        rows = rows_with_history(self.bounds, 12)
        rows = rows[:: 1 + len(rows) // 2000]
        recent = self.values[rows - np.arange(5)[:, None], : self.n_targets]
        first, third, fourth = (np.diff(recent[: k + 1], k, axis=0)[0] ** 2 for k in (1, 3, 4))
        falling = np.nansum(fourth - 2 * third, axis=0) < 0
        found = np.zeros(self.n_targets, dtype=bool)
        for target in np.flatnonzero(falling):
            z = windows(self.values[:, target : target + 1], rows, range(1, 13))
            complete = ~np.isnan(z.sum(axis=1))
            if complete.sum() >= 100:
                root = np.asarray(np.linalg.qr(z[complete][:, [13, *range(1, 13), 0]], mode="r"))
                short, long = (root[7:, -1] ** 2).sum(), root[-1, -1] ** 2
                left = long / first[complete, target].sum()
                found[target] = left < 1e-4 or (left < 0.05 and short > 1.5 * long)
        return found
