"""A baseline's equations and habits, set to follow rows as they come."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.faults.equations import Equations
from rootward.faults.habits import Habits
from rootward.faults.track import Track
from rootward.faults.track_kernels import CODES, Memory, Plant, run_rows
from rootward.runtime.arrays import Floats, Ints

# A zero means something to a tag that never came within so many of its usual changes of it.
_CLEAR_OF_ZERO = 10


@dataclass(frozen=True, eq=False)
class Tracker:
    plant: Plant
    memory: Memory

    @classmethod
    def of(
        cls, habits: Habits, equations: Equations, patience: Ints, grain: Floats | None = None
    ) -> Self:
        """A tag's suspects are believed once there are `patience` of them in a row.

        `grain` is a coarser rounding that the rows are already known to have.
        """
        plant = Plant(
            equations.source,
            equations.lag,
            equations.coefs,
            equations.noise,
            equations.means,
            ~equations.wanders & ~habits.having("held"),
            equations.limits,
            np.array([CODES[role] for role in habits.roles]),
            habits.step,
            habits.stay,
            habits.pace,
            _fallen(habits, equations),
            patience,
            np.zeros(len(patience)) if grain is None else grain,
            habits.twins.twin,
            habits.twins.same,
            habits.twins.slack,
        )
        return cls(plant, Memory.blank(equations))

    def run(self, values: Floats, fits: Ints | None = None) -> Track:
        """`fits` says which coefficients each row takes; by default those learnt from all rows."""
        track = Track.blank(*values.shape)
        self.extend(track, 0, values, fits)
        return track

    def extend(self, track: Track, first: int, values: Floats, fits: Ints | None = None) -> None:
        """Fill `track` from row `first`. A spike in its earlier rows may turn out to be real."""
        fits = np.full(len(values), -1) if fits is None else fits
        rounding, forecast, variance, late = np.zeros((4, size := values.shape[1]))
        gains = np.zeros_like(self.memory.values)
        scratch = np.zeros(size, bool), rounding, forecast, variance, late, gains
        run_rows(self.plant, self.memory, values, fits, track, first, scratch)


def _fallen(habits: Habits, equations: Equations) -> Floats:
    """(tag,): half its lowest reading. Below that it is out of service, however much it moves."""
    zero, low = -habits.centre / habits.scale, equations.limits[0]
    clear = (habits.pace > 0) & (low - zero > _CLEAR_OF_ZERO * habits.pace)
    return np.where(clear, (low + zero) / 2, -np.inf)
