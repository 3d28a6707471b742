"""Where a fault's surprises go: a historical decomposition under the baseline's model."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.linear.checks import spectral_radius
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel
from rootward.switching.search import DenseFit

# Drifting data gives roots a little outside the unit circle, which would grow without end.
_LARGEST_ROOT = 0.999


@dataclass(frozen=True, eq=False)
class Dynamics:
    coefs: Floats
    """(mode, lag, target, variable), damped where that is needed to make each mode stable."""
    lags: Ints

    @classmethod
    def of(cls, model: DenseFit) -> Self:
        lags, size = np.array(model.design.lags), model.design.panel.n_targets
        coefs = model.regression.coefs[:, :, :-1].reshape(model.n_modes, size, len(lags), -1)
        coefs = coefs.transpose(0, 2, 1, 3).copy()
        for mine in coefs:
            companion = np.eye(size * lags[-1], k=-size)
            for lag, matrix in zip(lags, mine, strict=True):
                companion[:size, (lag - 1) * size : lag * size] = matrix[:, :size]
            damping = _LARGEST_ROOT / max(spectral_radius(companion), _LARGEST_ROOT)
            mine *= (damping**lags)[:, None, None]
        return cls(coefs, lags)

    def response(self, shocks: Floats, mode: Ints) -> Floats:
        """(row, variable): how far `shocks` move each variable, starting from rest."""
        return _run(self.coefs, self.lags, np.ascontiguousarray(shocks), mode)


@kernel
def _run(coefs: Floats, lags: Ints, shocks: Floats, mode: Ints) -> Floats:
    """y_t = Σ_l A_l[mode_t] y_{t − l} + shock_t for the targets; an input is its shock.

    Lütkepohl, New Introduction to Multiple Time Panel Analysis.
    """
    moved = shocks.copy()
    for t in range(len(moved)):
        for slot in range(len(lags)):
            if t >= lags[slot]:
                for target in range(coefs.shape[2]):
                    total = 0.0
                    for source in range(coefs.shape[3]):
                        total += (
                            coefs[mode[t], slot, target, source] * moved[t - lags[slot], source]
                        )
                    moved[t, target] += total
    return moved
