"""Links between groups of variables, each conditional on all the rest."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from rootward.linear import riccati, spectra
from rootward.linear.regression import LeastSquares, Scores, whitener
from rootward.linear.riccati import StateSpace
from rootward.runtime.arrays import Floats, Ints

Without = Callable[[Ints], StateSpace]
"""A standardised model that holds at least what is unknown without these sources."""


def var_without(coefs: Floats, cov: Floats) -> Without:
    return partial(riccati.hidden_lags, *riccati.standardised_var(coefs, cov))


def region_strength(model: Without, members: Sequence[Ints], omega: Floats | None = None) -> Floats:
    """(target, source, 1 + frequency): the Granger causality in time, then at each of `omega`."""
    found = np.zeros((len(members), len(members), 1 + (0 if omega is None else len(omega))))
    sizes = np.array([len(each) for each in members])
    alike = [np.flatnonzero(sizes == size) for size in np.unique(sizes)]
    stacks = [np.array([members[at] for at in some.tolist()]) for some in alike]
    for source, own in enumerate(members):
        part = model(own)
        reduced = riccati.reduced_filter(part, own)
        for some, targets in zip(alike, stacks, strict=True):
            if (others := some != source).any():
                between = part, reduced, targets[others]
                found[some[others], source, 0] = spectra.group_strength(*between)
                if omega is not None:
                    found[some[others], source, 1:] = spectra.group_spectrum(*between, omega)
    return found


def region_scores(fit: LeastSquares, members: Sequence[Ints]) -> Scores:
    """Scores whose last axis runs over the lags and, within each, the pairs of components.

    For the coefficients B of a source group in a target group's equations, they are
    L⁻¹ B Λ'⁻¹, where L L' is the targets' residual covariance and Λ Λ' the block of (X'X)⁻¹.
    """
    lags, n, _ = fit.coefs.shape
    count, widest = len(members), max(map(len, members))
    values = np.zeros((count, count, lags, widest, widest))
    tested = np.zeros(values.shape, dtype=bool)
    whiteners = [whitener(fit.cov[np.ix_(own, own)]) for own in members]
    for source, own in enumerate(members):
        root = fit.root[:, (n * np.arange(lags)[:, None] + own).ravel()]
        by_target = fit.coefs[:, :, own].swapaxes(0, 1).reshape(n, -1) @ whitener(root.T @ root).T
        for target, (rows, white) in enumerate(zip(members, whiteners, strict=True)):
            cells = np.s_[target, source, :, : len(rows), : len(own)]
            values[cells] = (white @ by_target[rows]).reshape(len(rows), lags, -1).swapaxes(0, 1)
            tested[cells] = True
    flat, dof = values.reshape(count, count, -1), np.full((count, count), fit.scores.dof.min())
    return Scores(flat, flat, tested.reshape(flat.shape), dof)
