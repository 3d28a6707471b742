"""One tag's regression on some terms, under noise whose size follows its own errors nearby.

y_t = Σ coef · term(t) + level + σ_t ε_t,     ε_t ~ Student
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from rootward.runtime.arrays import Bools, Floats
from rootward.sparse.rows import Rows
from rootward.sparse.spans import Term
from rootward.switching.emission import inverse_root

# σ_t is judged on so many rows. A share of its usual square is added, or calm spells would rule.
_WINDOW, _CUSHION, _DOF = 41, 0.3, 5.0


@dataclass(frozen=True, eq=False)
class Equation:
    """Arrays are by row, and 0 where there is no news of the target."""

    target: int
    terms: tuple[Term, ...]
    errors: Floats
    weights: Floats
    """Those that the errors suggest, with a mean of 1 where there is news."""

    @classmethod
    def solved(
        cls,
        rows: Rows,
        target: int,
        terms: Sequence[Term],
        table: Floats,
        moments: Floats,
        old: Floats,
    ) -> Self:
        """From its table and moments, on the rows with news, under the `old` weights of those."""
        root, read = inverse_root(moments[:-1, :-1]), rows.read[target]
        errors = np.zeros(len(read))
        errors[read] = np.append(-root.T @ (root @ moments[:-1, -1]), 1) @ table / np.sqrt(old)
        floor = rows.design.scales.noise_floor[target]
        return cls(target, tuple(terms), errors, _weights(errors, read, floor))

    @classmethod
    def fitted(cls, rows: Rows, target: int, terms: Sequence[Term]) -> Self:
        """By least squares, and once more under the weights that this suggests."""
        mine, at = rows.of_target(target)
        weights = np.ones(len(at))
        for _ in range(2):
            table = mine.table(target, terms, weights)
            moments = mine.moments(target, terms, table, len(at))
            found = cls.solved(rows, target, terms, table, moments, weights)
            weights = found.weights[at]
        return found


def _weights(errors: Floats, read: Bools, floor: float) -> Floats:
    sizes, counts = uniform_filter1d([np.abs(errors), read], _WINDOW)
    variance = np.pi / 2 * (sizes / np.maximum(counts, 1e-3)) ** 2
    usual = variance[read]
    usual = np.sort(usual[:: len(usual) // 1000 + 1])
    variance += _CUSHION * usual[len(usual) * 3 // 5] + floor
    weights = read / (variance + errors**2 / _DOF)
    return np.asarray(weights * (np.count_nonzero(read) / weights.sum()))
