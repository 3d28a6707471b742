"""What the equations make of some rows: each tag's surprises, and what each cell is taken for."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from rootward.runtime.arrays import Bools, Floats, Ints

HABIT, GAIN, FORMS = 3, 4, 5
"""After the three equations come the tag's habit, which it breaks by waking or by freezing, and its
gain: the forecast's surprise times the push that the tag's parents gave it."""
OUTAGE = 8
"""After so many rows without a reading, a tag's past is forgotten."""
SOUND, GAP, WITHHELD, SPIKE, FROZEN, ROUNDED, STILL = range(7)
"""What a cell is taken for. One that was withheld as a possible spike proved to be real."""


class Track(NamedTuple):
    surprise: NDArray[np.float32]
    """(row, form, tag): the error in standard deviations; NaN where there is nothing to judge."""
    doubt: NDArray[np.float32]
    """The same shape and units: how far the prediction itself may be out."""
    values: Floats
    """(row, tag): with estimates in place of gaps and spikes."""
    errors: Floats
    """(row, tag): the value less its forecast."""
    cells: NDArray[np.int8]
    mode: Ints

    @classmethod
    def blank(cls, rows: int, size: int) -> Self:
        return cls(
            np.full((rows, FORMS, size), np.nan, dtype=np.float32),
            np.zeros((rows, FORMS, size), dtype=np.float32),
            np.zeros((rows, size)),
            np.zeros((rows, size)),
            np.zeros((rows, size), dtype=np.int8),
            np.zeros(rows, dtype=np.int64),
        )

    def part(self, rows: slice | Ints) -> "Track":
        return Track(*(each[rows] for each in self))  # type: ignore[arg-type]

    @property
    def idle(self) -> Bools:
        """(row,): nothing was read, or the plant stood still."""
        return np.asarray(((self.cells == GAP) | (self.cells == STILL)).all(axis=1))
