"""A mode's coefficients as a VAR of every variable."""

import numpy as np

from rootward.linear.var import Var
from rootward.runtime.arrays import Floats
from rootward.switching.design import Design


def mode_var(design: Design, coefs: Floats, noise: Floats) -> Var:
    """From (target, source, lag) coefficients. An input follows its own last value."""
    n_targets, size, n_lags = coefs.shape
    square, covariance = np.zeros((n_lags, size, size)), np.zeros((size, size))
    square[:, :n_targets], covariance[:n_targets, :n_targets] = coefs.transpose(2, 0, 1), noise
    full = design.terms.dense(square)
    for at in range(n_targets, size):
        readings = design.panel.values[:, at]
        memory = np.clip(1 - np.mean(np.diff(readings) ** 2) / 2, -0.999, 0.9999)
        full[0, at, at], covariance[at, at] = memory, 1 - memory**2
    return Var(full, covariance)
