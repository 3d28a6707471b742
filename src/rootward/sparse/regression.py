"""An equation's estimates in each scope: the whole record, then each mode if there are several."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rootward.runtime.arrays import Floats, Ints
from rootward.sparse.rows import Rows
from rootward.sparse.spans import Term
from rootward.switching.emission import inverse_root

# A mode begins from the whole record's estimates, which count as so many of its rows.
BORROWED_ROWS = 10


class Modes(NamedTuple):
    labels: Ints
    """(row,)."""
    size: int

    def means(self, values: Floats) -> Floats:
        """(scope,), and 0 for a mode with no rows."""
        sums, counts = (np.bincount(self.labels, it, self.size) for it in (values, None))
        means = np.append(values.mean(), sums / np.maximum(counts, 1))
        return means if self.size > 1 else means[:1]


class Regression(NamedTuple):
    """Arrays are by scope."""

    counts: Floats
    moments: Floats
    coefs: Floats
    covariance: Floats
    """Of the coefficients, over the errors' variance."""
    squares: Floats
    """The sum of the squared errors."""


def regressed(
    rows: Rows, target: int, terms: Sequence[Term], weights: Floats, modes: Modes, *, within: bool
) -> tuple[Regression, Floats]:
    """With its table. `within`, the whole record has a level for each mode too."""
    mine, at = rows.of_target(target)
    table, labels, scale = (
        mine.table(target, terms, weights[at]),
        modes.labels[at],
        np.sqrt(weights[at]),
    )
    by_mode, counts = [], []
    for mode in range(modes.size if modes.size > 1 else 0):
        members = np.flatnonzero(labels == mode)
        part, roots = table.take(members, axis=1), scale[members]
        part -= np.outer(part @ roots / (roots @ roots + 1e-300), roots)
        by_mode.append(mine.moments(target, terms, part, len(members)))
        counts.append(len(members))
    whole = sum(by_mode) if within and by_mode else mine.moments(target, terms, table, len(at))
    moments = np.array([whole, *(it + whole * BORROWED_ROWS / len(at) for it in by_mode)])
    root = inverse_root(moments)
    inner, last = root[:, :-1, :-1], root[:, -1, -1]
    coefs = -root[:, -1, :-1] / last[:, None]
    return Regression(
        np.array([len(at), *counts], float), moments, coefs, inner.mT @ inner, last**-2
    ), table
