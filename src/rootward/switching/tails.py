"""The scale of the noise on each row: Student tails."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.special import gammaln

from rootward.runtime.arrays import Floats, Ints
from rootward.switching.banded import NEGLIGIBLE

LEAST_DOF, MOST_DOF = 2.0, 1000.0


@dataclass(frozen=True, eq=False)
class Tails:
    """Each row's noise precision is multiplied by u ~ level · Gamma(ν / 2, ν / 2), in each mode.

    The level could be absorbed by the precision. Left free, it makes convergence far quicker.
    """

    dof: Floats
    """(mode,): ν, or infinity for Gaussian noise."""
    level: Floats
    size: int
    """D, the number of targets."""

    @classmethod
    def of(cls, dof: float, n_modes: int, size: int) -> Self:
        return cls(np.full(n_modes, dof), np.ones(n_modes), size)

    @property
    def gaussian(self) -> bool:
        return bool(np.isinf(self.dof).all())

    def for_modes(self, parents: Ints) -> Self:
        return replace(self, dof=self.dof[parents], level=self.level[parents])

    def log_density(self, distance: Floats) -> Floats:
        """ln E[u^(D/2) exp(-u Q / 2)] for (row, mode) Q = `distance`."""
        if self.gaussian:
            return -0.5 * distance
        density = _student(distance * self.level, self.dof, self.size)
        return np.asarray(density + self.size / 2 * np.log(self.level))

    def expected_scale(self, distance: Floats) -> Floats:
        """E[u | mode] = level (ν + D) / (ν + level Q)."""
        if self.gaussian:
            return np.ones_like(distance)
        return np.asarray((self.dof + self.size) / (self.dof / self.level + distance))

    def updated(self, distance: Floats, probability: Floats) -> Self:
        """Raise the bound over each mode's level, then over its ν."""
        if self.gaussian:
            return self
        dof, level = self.dof.copy(), self.level.copy()
        for mode, share in enumerate(probability.T):
            active = share >= NEGLIGIBLE
            mine, share = distance[active, mode], share[active]
            if share.sum() < 1:
                continue
            for _ in range(2):
                weights = share / (dof[mode] + level[mode] * mine)
                level[mode] = self.size * weights.sum() / (weights @ mine)
            dof[mode] = _better_dof(mine * level[mode], share, dof[mode], self.size)
        return replace(self, dof=dof, level=level)


def _student(distance: Floats, dof: Floats, size: int) -> Floats:
    constant = gammaln((dof + size) / 2) - gammaln(dof / 2) - size / 2 * np.log(dof / 2)
    return np.asarray(constant - (dof + size) / 2 * np.log1p(distance / dof))


def _better_dof(distance: Floats, share: Floats, dof: float, size: int) -> float:
    """The best of three values around `dof` and the peak of their parabola."""
    trials = dof * np.exp([0.0, -0.3, 0.3])
    here, lower, higher = heights = _student(distance, trials[:, None], size) @ share
    slope, bend = (higher - lower) / 0.6, (2 * here - lower - higher) / 0.09
    leap = np.clip(slope / max(bend, 1e-9), -1.5, 1.5)
    peak = np.clip(dof * np.exp(leap), LEAST_DOF, MOST_DOF)
    heights[(trials < LEAST_DOF) | (trials > MOST_DOF)] = -np.inf
    better = _student(distance, peak, size) @ share > heights.max()
    return float(peak if better else trials[heights.argmax()])
