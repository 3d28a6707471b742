"""What a switching fit leaves unexplained, on a sample of its rows, to look for more terms in."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.switching.conjugate import Conjugate
from rootward.switching.emission import inverse_root
from rootward.switching.engine import Fit

MOST_ROWS, _SPELLS = 12_000, 8
# Rows that a mode needs for each regressor. One with fewer is given fewer lags.
_ROWS_EACH = 6


def sampled(count: int, most: int = MOST_ROWS) -> Ints:
    """No more than `most` of so many rows, in a few long spells."""
    if count <= most:
        return np.arange(count)
    length = most // _SPELLS
    starts = np.linspace(0, count - length, _SPELLS).astype(np.int64)
    return np.asarray(starts[:, None] + np.arange(length)).ravel()


@dataclass(frozen=True, eq=False)
class Innovations:
    """Arrays by row are sorted by mode, and scaled by the root of each row's weight."""

    rows: Ints
    """In the panel."""
    scale: Floats
    tail: Floats
    """(row,): the part of `scale` that answers the size of the row's own errors."""
    errors: Floats
    """(row, target), of unit variance in each mode, and 0 where there is no new reading."""
    read: Bools
    modes: list[tuple[slice, Floats, Floats]]
    """The rows of each, its regressors, and the inverse root of their moments."""

    @classmethod
    def of(cls, fit: Fit[Conjugate], chosen: Ints, clock: Floats, groups: Ints) -> Self:
        """For `chosen` rows of the fit, given terms of time, and a level for each of `groups`."""
        design, size = fit.design, fit.design.n_variables
        labels = fit.probability[chosen].argmax(axis=1)
        counts = np.bincount(labels)
        order = np.argsort(labels, kind="stable")
        order = order[counts[labels[order]] >= _ROWS_EACH * size + 2 * clock.shape[1] + 20]
        chosen, labels, clock, groups = chosen[order], labels[order], clock[order], groups[order]
        weights, read = fit.weights[chosen].sum(axis=1), design.read(design.rows[chosen])
        scale, errors, modes = np.sqrt(weights), np.zeros(read.shape), []
        for rows in map(slice, *_ends(labels)):
            lags = min(len(design.lags), max((rows.stop - rows.start) // (_ROWS_EACH * size), 1))
            z = design.windows(chosen[rows], fit.cells)[:, : size * (lags + 1)]
            z = _centred(np.hstack([z, clock[rows]]), weights[rows], groups[rows])
            z = np.column_stack([z, np.ones(len(z))]) * scale[rows, None]
            x, y = z[:, size:], z[:, : read.shape[1]]
            moments = x.T @ x
            root = inverse_root(moments + np.diag(1e-9 * moments.diagonal() + 1e-9))
            left = (y - x @ (root.T @ (root @ (x.T @ y)))) * read[rows]
            variance = np.vecdot(left.T, left.T) / np.maximum(read[rows].sum(axis=0), 1)
            errors[rows] = left / np.sqrt(variance + design.scales.noise_floor)
            modes.append((rows, x, root))
        tail = np.sqrt(weights * fit.volatility[chosen] / fit.tails.level[labels])
        return cls(design.rows[chosen], scale, tail, errors, read, modes)

    def beyond(self, features: Floats) -> Floats:
        """What (row, feature) `features` hold that the regressors do not."""
        left = features * self.scale[:, None]
        for rows, x, root in self.modes:
            left[rows] -= x @ (root.T @ (root @ (x.T @ left[rows])))
        return left


def _ends(labels: Ints) -> tuple[list[int], list[int]]:
    edges = np.flatnonzero(np.diff(labels, prepend=-1, append=-1)).tolist()
    return [first for first, _ in pairwise(edges)], edges[1:]


def _centred(z: Floats, weights: Floats, groups: Ints) -> Floats:
    starts = np.flatnonzero(np.diff(groups, prepend=-1))
    if len(starts) == 1:
        z -= weights @ z / weights.sum()
        return z
    means = np.add.reduceat(z * weights[:, None], starts)
    means /= np.add.reduceat(weights, starts)[:, None] + 1e-300
    return np.asarray(z - means.repeat(np.diff(starts, append=len(z)), axis=0))
