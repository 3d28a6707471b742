"""One tag's regression on some terms, under noise whose size follows its own recent errors.

    y_t = Σ coef · term(t) + level(t) + σ_t ε_t,     ε_t ~ Student

The level is free to drift, so that what only wanders along with the tag is no link.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from rootward.runtime.arrays import Floats, Ints
from rootward.sparse.spans import Past, Span, Term, width
from rootward.switching.design import Design
from rootward.switching.emission import inverse_root

# σ_t is judged on so many rows. A share of its usual square is added, or straight lines would rule.
_WINDOW, _CUSHION, _DOF = 41, 0.3, 20.0
# The prior variance of a coefficient, in the target's errors for each usual change of the source.
_FREE = 10.0
_KNOTS = 0


@dataclass(frozen=True, eq=False)
class Rows:
    """The rows on which equations are fitted."""

    design: Design
    past: Past
    rows: Ints

    @cached_property
    def first(self) -> Ints:
        bounds = self.design.panel.bounds
        return np.asarray(bounds[np.searchsorted(bounds, self.rows, side="right") - 1])

    @cached_property
    def read(self) -> Floats:
        """(target, row): 1 where there is a new reading."""
        return np.ascontiguousarray(self.design.read(self.rows).T)

    @cached_property
    def levels(self) -> Ints:
        """Where each new level begins."""
        trial = np.searchsorted(self.design.panel.trials, self.rows, side="right")
        if _KNOTS:
            trial = trial * 1000 + np.arange(len(trial)) * _KNOTS // len(trial)
        return np.flatnonzero(np.diff(trial, prepend=-1))

    def table(self, target: int, terms: Sequence[Term], weights: Floats) -> Floats:
        """(column, row): the terms and then the target, about their levels, times √weights."""
        scale = np.sqrt(weights)
        table = self.past.table([*terms, Span(target, 0, 0)], self.rows, self.first, scale)
        for part in map(slice, self.levels, [*self.levels[1:], None]):
            _centre(table[:, part], scale[part])
        return table

    def ridge(self, target: int, terms: Sequence[Term], rows: float) -> Floats:
        """What is added to the diagonal of the moments: a weak prior, and the least noise."""
        scales = self.design.scales
        sizes = [scales.change[it.source] if isinstance(it, Span) else 1.0 for it in terms]
        prior = np.repeat(sizes, [width(it) for it in terms]) ** 2 / _FREE
        return np.append(prior, rows * scales.noise_floor[target])

    def moments(self, target: int, terms: Sequence[Term], table: Floats) -> Floats:
        moments = table @ table.T
        ridge = self.ridge(target, terms, np.count_nonzero(self.read[target]))
        return np.asarray(moments + np.diag(ridge + 1e-12 * moments.diagonal()))


def _centre(table: Floats, scale: Floats) -> None:
    means = table @ scale / (scale @ scale + 1e-300)
    for column, mean in zip(table, means, strict=True):
        column -= mean * scale


@dataclass(frozen=True, eq=False)
class Equation:
    target: int
    terms: tuple[Term, ...]
    coefs: Floats
    errors: Floats
    """(row,), 0 where there is no new reading."""
    weights: Floats
    """(row,): those that the errors suggest, with a mean of 1 where there is a reading."""

    @classmethod
    def solved(
        cls, rows: Rows, target: int, terms: Sequence[Term], table: Floats, moments: Floats, old: Floats
    ) -> Self:
        """From its table and moments under the `old` weights."""
        root = inverse_root(moments[:-1, :-1])
        coefs = root.T @ (root @ moments[:-1, -1])
        errors = np.append(-coefs, 1) @ table / np.sqrt(old + 1e-300)
        floor = rows.design.scales.noise_floor[target]
        return cls(target, tuple(terms), coefs, errors, _weights(errors, rows.read[target], floor))

    @classmethod
    def fitted(cls, rows: Rows, target: int, terms: Sequence[Term], rounds: int = 2) -> Self:
        weights = rows.read[target].astype(float)
        for _ in range(rounds):
            table = rows.table(target, terms, weights)
            found = cls.solved(rows, target, terms, table, rows.moments(target, terms, table), weights)
            weights = found.weights
        return found


def _weights(errors: Floats, read: Floats, floor: float) -> Floats:
    sizes, counts = uniform_filter1d([np.abs(errors), read], _WINDOW)
    variance = np.pi / 2 * (sizes / np.maximum(counts, 1e-3)) ** 2
    usual = variance[read][:: len(errors) // 1000 + 1]
    variance += _CUSHION * np.sort(usual)[len(usual) * 3 // 5] + floor
    weights = read / (variance + errors**2 / _DOF)
    return np.asarray(weights * (np.count_nonzero(read) / weights.sum()))
