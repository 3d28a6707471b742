"""A mode's coefficients as a VAR of every variable."""

import numpy as np

from rootward.linear.var import Var
from rootward.links.shrinkage import Links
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


def mode_vars(design: Design, links: Links) -> list[Var]:
    """The straight part of each mode."""
    lines = {extra: it.coefs[:, 0] for extra, it in links.extras.items() if extra.shape == "line"}
    size, found = design.n_variables, []
    for mode, (coefs, noise) in enumerate(zip(links.coefs, links.noise, strict=True)):
        near = mode_var(design, coefs, noise)
        full = np.zeros((1 + max([len(near.coefs), *(it.lag for it in lines)]), size, size))
        full[1 : 1 + len(near.coefs)] = near.coefs
        for extra, by_mode in lines.items():
            full[extra.lag, extra.target, extra.sources[0]] += by_mode[mode]
        found.append(solved_for_present(full, near.cov) if lines else near)
    return found


def solved_for_present(coefs: Floats, cov: Floats) -> Var:
    """From (lag, target, source) coefficients from lag 0. Only the past then predicts."""
    spread = np.linalg.pinv(np.eye(len(cov)) - coefs[0])
    cov = spread @ cov @ spread.T
    return Var(spread @ coefs[1:], (cov + cov.T) / 2)
