"""How much each variable moves from row to row, which sets the scale of priors and floors."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.data.panel import Panel
from rootward.runtime.arrays import Floats

# No variable is taken to be predictable to better than this share of its usual change.
# Otherwise the straight lines that a historian draws between stored points would become modes.
LEAST_NOISE = 0.03
_ROWS_FOR_SCALES = 20_000


@dataclass(frozen=True, eq=False)
class Scales:
    change: Floats
    """(variable,): the usual size of a change from one row to the next."""
    step: Floats
    """(variable,): the smallest change seen, which is the resolution of a quantised tag."""
    n_targets: int

    @classmethod
    def of(cls, panel: Panel) -> Self:
        change, step = np.ones((2, panel.n_variables))
        for variable, column in enumerate(panel.values.T):
            moves = np.abs(np.diff(column[~np.isnan(column)]))
            moves = moves[moves > 0]
            if len(moves):
                step[variable] = moves.min()
                change[variable] = np.quantile(moves[:: 1 + len(moves) // _ROWS_FOR_SCALES], 0.6)
        return cls(change, step, panel.n_targets)

    @property
    def noise_floor(self) -> Floats:
        """(target,): a variance added to every residual, so that no mode's can reach zero."""
        floor = np.maximum(self.step**2 / 12, (LEAST_NOISE * self.change) ** 2)
        return np.maximum(floor, 1e-13)[: self.n_targets]
