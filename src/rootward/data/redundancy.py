"""Variables that others determine: copies, delayed copies and linearly dependent sets.

A relation counts only where what it leaves unexplained is no more than the rounding of the tags in
it, and is also small beside their changes from row to row. Slow tags that merely move together
fail the one test or the other. Correlations propose the relations; the data confirms each.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rootward.data.resolution import float_noise, resolution
from rootward.runtime.arrays import Bools, Floats, Ints

FEWEST_READINGS = 10
LONGEST_DELAY = 10
# The share of variance left unexplained, above which no relation is looked into.
_LOOSE = 0.02
# What rounding in a matrix of correlations can leave of an exact relation.
_GRAM_NOISE = 1e-12
_BLOCK_CELLS = 1 << 16


@dataclass(frozen=True)
class Copy:
    """Column `column` is a linear function of column `original`, `lag` rows earlier."""

    column: int
    original: int
    lag: int = 0


@dataclass(frozen=True, eq=False)
class Dependence:
    """Σ weights · (standardised columns `members`) = 0, and `column` is the member to leave out."""

    column: int
    members: Ints
    weights: Floats


def row_blocks(values: Floats) -> list[slice]:
    """Slices of rows that stay in cache and are still long enough for BLAS."""
    step = max(256, _BLOCK_CELLS // values.shape[1])
    return [slice(start, start + step) for start in range(0, len(values), step)]


@dataclass(frozen=True, eq=False)
class Standardised:
    values: Floats
    """(row, variable), with mean 0 and variance 1."""
    readings: Floats
    centre: Floats
    scale: Floats
    gaps: Ints
    """How many rows each variable lacks."""
    bounds: Ints

    @cached_property
    def _slack(self) -> Floats:
        """The variance that each variable may add to the residual of a true relation."""
        slack = (1e-10 + float_noise(np.abs(self.centre) / self.scale)) ** 2
        rows = np.arange(1, len(self.values), len(self.values) // 2048 + 1)
        for column, steps in enumerate(np.abs(self.values[rows] - self.values[rows - 1]).T):
            steps = steps[~np.isnan(steps)]
            if len(moves := steps[steps > 0]):
                movement = np.median(moves) ** 2 * len(moves) / len(steps)
                known = ~np.isnan(self.values[rows, column])
                rounding = resolution(self.readings[rows, column][known], 2048) / self.scale[column]
                slack[column] += min(2 * np.mean(rounding**2) / 12, 0.05 * movement)
        return slack

    @cached_property
    def _gram(self) -> Floats:
        """The correlations, where there are no gaps."""
        return self.values.T @ self.values / len(self.values)

    def copies(self, preferred: Ints) -> list[Copy]:
        """The columns of `preferred` that repeat one which comes before them in it."""
        found: dict[int, Copy] = {}
        if self.gaps.any():
            blocks = row_blocks(self.values)
            unexplained = _unexplained((self.values[rows], self.values[rows]) for rows in blocks)
        else:
            unexplained = 1 - self._gram**2
        close = np.tril(self._may_match(unexplained, preferred), -1)
        for column, original in preferred[np.argwhere(close)].tolist():
            if column not in found and original not in found and self._matches(column, original):
                found[column] = Copy(column, original)
        return list(found.values())

    def delayed_copies(self, columns: Ints) -> list[Copy]:
        """The columns that repeat another a few rows later."""
        found: dict[int, Copy] = {}
        # A sample is enough to propose pairs; gaps thin it out.
        sample = 512 if self.gaps.any() else 96
        rows = np.arange(0, len(self.values), len(self.values) // sample + 1)
        depth = rows - self.bounds[np.searchsorted(self.bounds, rows, side="right") - 1]
        for lag in range(1, min(LONGEST_DELAY, depth.max()) + 1):
            later = rows[depth >= lag]
            unexplained = _unexplained([(self.values[later], self.values[later - lag])])
            close = self._may_match(unexplained / 2, columns)
            for column, original in columns[np.argwhere(close)].tolist():
                if column not in found and self._matches(column, original, lag):
                    found[column] = Copy(column, original, lag)
        return list(found.values())

    def dependences(self, columns: Ints) -> list[Dependence]:
        """Relations among three or more of `columns`, one for each variable to leave out."""
        columns, rows = self._with_shared_rows(columns)
        covariance = self._covariance(columns, rows)
        size = len(columns)
        if size < 3 or np.linalg.eigvalsh(covariance)[0] > _LOOSE:
            return []
        # The best explained come last, so that a total is left out and its parts are kept.
        explained = np.diag(np.linalg.inv(covariance + 1e-8 * np.eye(size)))
        found = []
        whitener = np.zeros((size, size))
        for place in np.argsort(np.round(np.log(explained), 4), kind="stable"):
            weights = -(whitener @ covariance[place]) @ whitener
            weights[place] = 1.0
            left = weights @ covariance @ weights
            allowed = weights**2 @ self._slack[columns]
            if covariance[place, place] < _GRAM_NOISE:
                continue
            if left <= allowed + _GRAM_NOISE * (weights @ weights):
                everywhere = np.zeros(self.values.shape[1])
                everywhere[columns] = weights
                if self._variance_of(everywhere, rows) <= allowed:
                    members = np.abs(weights) > max(1e-6, np.sqrt(allowed) / 2)
                    found.append(
                        Dependence(int(columns[place]), columns[members], weights[members])
                    )
                    continue
            whitener[place] = weights / np.sqrt(max(left, _GRAM_NOISE))
        return found

    def _may_match(self, unexplained: Floats, columns: Ints) -> Bools:
        unexplained = unexplained[np.ix_(columns, columns)]
        close = unexplained < _LOOSE
        np.fill_diagonal(close, False)
        if close.any():
            slack = self._slack[columns]
            close &= unexplained <= 4 * (slack[:, None] + slack) + _GRAM_NOISE
        return close

    def _matches(self, column: int, original: int, lag: int = 0) -> bool:
        later = self.values[lag:, column].copy()
        earlier = self.values[: len(later), original]
        crossing = (self.bounds[1:-1, None] - np.arange(1, lag + 1)).ravel()
        later[crossing[(crossing >= 0) & (crossing < len(later))]] = np.nan
        both = ~np.isnan(later + earlier)
        later, earlier = later[both] - later[both].mean(), earlier[both] - earlier[both].mean()
        gain = later @ earlier / (earlier @ earlier)
        allowed = self._slack[column] + gain**2 * self._slack[original]
        return bool(np.var(later - gain * earlier) <= allowed)

    def _with_shared_rows(self, columns: Ints) -> tuple[Ints, Bools]:
        """As many of `columns` as have enough complete rows in common, and those rows."""
        rows = np.ones(len(self.values), dtype=bool)
        taken = self.gaps[columns] == 0
        for place in np.argsort(self.gaps[columns], kind="stable")[taken.sum() :]:
            fewer = rows & ~np.isnan(self.values[:, columns[place]])
            if np.count_nonzero(fewer) < 2 * taken.sum() + FEWEST_READINGS:
                break
            rows, taken[place] = fewer, True
        return columns[taken], rows

    def _covariance(self, columns: Ints, rows: Bools) -> Floats:
        if not self.gaps.any():
            return self._gram[np.ix_(columns, columns)]
        products, sums = np.zeros((len(columns),) * 2), np.zeros(len(columns))
        for block in row_blocks(self.values):
            part = self.values[block][rows[block]][:, columns]
            products += part.T @ part
            sums += part.sum(axis=0)
        covariance: Floats = (products - np.outer(sums, sums) / rows.sum()) / rows.sum()
        return covariance

    def _variance_of(self, weights: Floats, rows: Bools) -> float:
        parts = (np.nan_to_num(self.values[block]) @ weights for block in row_blocks(self.values))
        return float(np.var(np.concatenate(list(parts))[rows]))


def _unexplained(blocks: Iterable[tuple[Floats, Floats]]) -> Floats:
    """1 - r² for each column of a and of b, over the rows that the two share in blocks (a, b).

    It is 1 where a pair shares too few rows, or is flat in them.
    """
    sums = [np.zeros(1)] * 6
    for a, b in blocks:
        (a, in_a), (b, in_b) = _zero_filled(a), _zero_filled(b)
        factors = (in_a, in_b), (a, in_b), (in_a, b), (a * a, in_b), (in_a, b * b), (a, b)
        sums = [total + left.T @ right for total, (left, right) in zip(sums, factors, strict=True)]
    count, a, b, aa, bb, ab = sums
    count = np.maximum(count, 1)
    spread_a, spread_b = aa - a * a / count, bb - b * b / count
    spread_a[(spread_a <= 1e-9 * aa) | (count < FEWEST_READINGS)] = np.inf
    spread_b[spread_b <= 1e-9 * bb] = np.inf
    left: Floats = 1 - (ab - a * (b / count)) ** 2 / spread_a / spread_b
    return left


def _zero_filled(block: Floats) -> tuple[Floats, Floats]:
    """The block with 0 for its gaps, and 1 where it has readings: one column, if it has no gaps."""
    present = ~np.isnan(block)
    if present.all():
        return block, np.ones((len(block), 1))
    return np.where(present, block, 0.0), present.astype(float)
