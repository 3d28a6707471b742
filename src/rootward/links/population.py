"""Tests across subjects: a linear model of one value for each, the same for every link."""

from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from rootward.runtime.arrays import Floats


class Effect(NamedTuple):
    size: Floats
    error: Floats
    dof: float

    @property
    def t(self) -> Floats:
        return self.size / self.error

    @property
    def p(self) -> Floats:
        return np.asarray(2 * stdtr(self.dof, -np.abs(self.t)))

    @property
    def limits(self) -> tuple[Floats, Floats]:
        reach = stdtrit(self.dof, 0.975) * self.error
        return self.size - reach, self.size + reach

    def p_towards(self, sign: Floats) -> Floats:
        """One-sided: that the effect has this sign."""
        return np.asarray(stdtr(self.dof, -self.t * sign))


def effect(design: Floats, values: Floats, column: int) -> Effect:
    """One coefficient in the regression of (subject, ...) `values` on (subject, term) `design`.

    Subjects and groups may differ in variance: the error is the HC2 one, on Bell and McCaffrey's
    degrees of freedom. With a constant alone, that is the paired t-test.
    """
    inverse = np.linalg.pinv(design)
    left = np.eye(len(design)) - design @ inverse
    weights = inverse[column] ** 2 / np.maximum(np.diag(left), 1e-9)
    variance = np.tensordot(weights, np.tensordot(left, values, axes=1) ** 2, axes=1)
    form = left * weights @ left
    dof = np.trace(form) ** 2 / np.sum(form**2)
    return Effect(np.tensordot(inverse[column], values, 1), np.sqrt(variance) + 1e-150, float(dof))
