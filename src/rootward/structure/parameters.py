"""Every parameter that a structural model may have, in one flat vector.

    x_t = Σ_{l=0..L} A_l x_{t−l} + B f_t + w_t      the process
    f_t = φ f_{t−1} + e_t                           hidden causes, with e of unit variance
    y_t = x_t + C f_t + v_t                         the readings, with white sensor noise v

w has covariance Q, and a tag's w may also hold the difference of a white noise: that is sensor
noise which the rest of the plant sees too, as a controller does.
"""

from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import accumulate
from math import prod

import numpy as np

from rootward.runtime.arrays import Bools, Ints

MOST_HIDDEN = 6


class Kind(IntEnum):
    LINK = 0
    """A_lag[row, column], a tag's own past included.

    One more "lag" comes last, which is half A_0 and half A_1. By the trapezoid rule that is a link
    of a continuous process (Bergstrom, "Nonrecursive models as discrete approximations").
    """
    NOISE = 1
    """Q[row, column], with row ≥ column."""
    ROUGH = 2
    SENSOR = 3
    PUSH = 4
    """B[row, column]."""
    OFFSET = 5
    """C[row, column]."""
    POLE = 6


@dataclass(frozen=True, eq=False)
class Layout:
    size: int
    depth: int

    @cached_property
    def shapes(self) -> dict[Kind, tuple[int, int, int]]:
        """(lag, row, column) of each kind."""
        size, hidden = self.size, (1, self.size, MOST_HIDDEN)
        return {
            Kind.LINK: (self.depth + 2, size, size),
            Kind.NOISE: (1, size, size),
            Kind.ROUGH: (1, size, 1),
            Kind.SENSOR: (1, size, 1),
            Kind.PUSH: hidden,
            Kind.OFFSET: hidden,
            Kind.POLE: (1, 1, MOST_HIDDEN),
        }

    @cached_property
    def _table(self) -> Ints:
        places = {kind: np.indices(shape).reshape(3, -1) for kind, shape in self.shapes.items()}
        return np.hstack([np.vstack([0 * it[0] + kind, it]) for kind, it in places.items()])

    @cached_property
    def _starts(self) -> list[int]:
        return [0, *accumulate(prod(shape) for shape in self.shapes.values())]

    @cached_property
    def kind(self) -> Ints:
        return np.asarray(self._table[0])

    @cached_property
    def lag(self) -> Ints:
        return np.asarray(self._table[1])

    @cached_property
    def row(self) -> Ints:
        return np.asarray(self._table[2])

    @cached_property
    def column(self) -> Ints:
        return np.asarray(self._table[3])

    def __len__(self) -> int:
        return int(self._table.shape[1])

    def part(self, flat: np.ndarray, kind: Kind) -> np.ndarray:
        """A view of one kind's entries, as (lag, row, column)."""
        return flat[self._starts[kind] : self._starts[kind + 1]].reshape(self.shapes[kind])

    @cached_property
    def variances(self) -> Bools:
        own_noise = (self.kind == Kind.NOISE) & (self.row == self.column)
        return np.asarray(own_noise | (self.kind == Kind.ROUGH) | (self.kind == Kind.SENSOR))

    @cached_property
    def crosses(self) -> Bools:
        """The links between two tags."""
        return np.asarray((self.kind == Kind.LINK) & (self.row != self.column))

    @cached_property
    def loadings(self) -> Bools:
        return np.asarray((self.kind == Kind.PUSH) | (self.kind == Kind.OFFSET))
