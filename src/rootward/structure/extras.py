"""Terms that only one target has: a source in the same row or long before, a curve, a product."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

from rootward.runtime.arrays import Floats, Ints
from rootward.switching.design import Design
from rootward.switching.emission import inverse_root

# A curve is straight between these quantiles of its source, and flat beyond the outer two.
_KNOTS = np.array([0.001, 0.05, 0.2, 0.35, 0.5, 0.65, 0.8, 0.95, 0.999])
BENDS = len(_KNOTS) - 2


class Extra(NamedTuple):
    target: int
    shape: Literal["line", "curve", "product"]
    sources: tuple[int, ...]
    lag: int

    @property
    def width(self) -> int:
        return BENDS if self.shape == "curve" else 1


@dataclass(frozen=True, eq=False)
class Series:
    """The values that extra terms are made of."""

    values: Floats
    """(row, variable), with the last reading in place of gaps and spikes."""
    bounds: Ints

    @classmethod
    def of(cls, design: Design) -> Self:
        """The model's own estimates would not do: they lean on the targets' later rows."""
        values, hidden = design.panel.values, ~design.held
        if hidden.any():
            values = values.copy()
            values[design.cell_rows[hidden], design.column[hidden]] = np.nan
            for column in np.unique(design.column[hidden]):
                values[:, column] = pd.Series(values[:, column]).ffill().fillna(0.0)
        return cls(values, design.panel.bounds)

    def earlier(self, rows: Ints, lag: int) -> Ints:
        """Before its stretch began, a source is taken to have stood at its first value."""
        first = self.bounds[np.searchsorted(self.bounds, rows, side="right") - 1]
        return np.maximum(rows - lag, first)

    def columns(self, extra: Extra, rows: Ints) -> Floats:
        """(row, extra.width)."""
        return self.shaped(
            extra, self.values[self.earlier(rows, extra.lag)[:, None], extra.sources]
        )

    def shaped(self, extra: Extra, values: Floats) -> Floats:
        """From the (row, source) values of its own sources."""
        sources = np.array(extra.sources)
        if extra.shape == "curve":
            return np.asarray(self.bends(values, sources)[0])
        if extra.shape == "product":
            return np.asarray(self.factors(values, sources).prod(axis=1, keepdims=True))
        return values

    def table(self, extras: list[Extra], rows: Ints) -> Floats:
        return np.hstack([np.empty((len(rows), 0)), *(self.columns(it, rows) for it in extras)])

    def factors(self, values: Floats, sources: Ints | slice) -> Floats:
        knots = self.knots[sources]
        return np.asarray(np.clip(values, knots[:, 0], knots[:, -1]) - knots[:, len(_KNOTS) // 2])

    def bends(self, values: Floats, sources: Ints | slice) -> Floats:
        """(source, row, BENDS): functions of each source, orthonormal, with no straight part."""
        return np.asarray(_hinges(values, self.knots[sources]).mT @ self._mixing[sources])

    def thinned(self) -> "Series":
        """The same curves, without the rows."""
        return Series(self._some.copy(), np.array([0, len(self._some)]))

    @cached_property
    def _some(self) -> Floats:
        return self.values[:: -(-len(self.values) // 2000)]

    @cached_property
    def knots(self) -> Floats:
        """(variable, knot)."""
        places = np.rint(_KNOTS * (len(self._some) - 1)).astype(np.int64)
        return np.sort(self._some.T, axis=1)[:, places]

    @cached_property
    def _mixing(self) -> Floats:
        hinges = _hinges(self._some, self.knots)
        moments = hinges @ hinges.mT / len(self._some)
        # The ridge leaves nothing of the bends that a tag with few levels cannot have.
        ridge = 1e-7 * moments.diagonal(0, 1, 2).mean(axis=1) + 1e-12
        return inverse_root(moments + ridge[:, None, None] * np.eye(len(_KNOTS))).mT[:, :, 2:]


def _hinges(values: Floats, knots: Floats) -> Floats:
    """(source, knot, row): 1, x, and how far x lies above each inner knot."""
    above = np.minimum(values.T, knots[:, -1:])[:, None, :] - np.roll(knots, 1, axis=1)[:, :, None]
    np.maximum(above, 0, out=above)
    above[:, 0] = 1
    return above
