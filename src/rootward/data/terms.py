"""The regressors of a model, and where each stands."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.data.panel import Panel
from rootward.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True, eq=False)
class Terms:
    """The window of row t is z_t = (y_t, y_{t − lags[0]}, ..., y_{t − lags[-1]}, 1).

    Its regressors are all but y_t: every variable at the first lag, then at the next, then the 1.
    """

    lags: tuple[int, ...]
    allowed: Bools
    """(target, source), over all variables: the links that may exist. The diagonal is True."""
    wanted: Bools
    """(lag, source): the regressors that add something to the others, as no delayed copy does."""

    @classmethod
    def of(cls, panel: Panel, lags: Iterable[int], allowed: Bools | None = None) -> Self:
        """A delayed copy has one cause, and as a source would only hide its original's links."""
        lags, own = tuple(lags), np.eye(panel.n_variables, dtype=bool)
        allowed = np.ones_like(own) if allowed is None else allowed.copy()
        if panel.preparation.allowed is not None:
            allowed &= panel.preparation.allowed
        wanted = np.ones((len(lags), len(own)), dtype=bool)
        for copy, original, lag in panel.preparation.delayed_copies:
            if lag in lags:
                allowed[:, copy] = wanted[:, copy] = False
                allowed[copy] &= own[original]
        return cls(lags, allowed | own, wanted)

    @property
    def n_variables(self) -> int:
        return len(self.allowed)

    @property
    def depth(self) -> int:
        return max(self.lags)

    @property
    def offsets(self) -> Ints:
        """How far back each part of a window lies."""
        return np.array([0, *self.lags])

    @property
    def width(self) -> int:
        return (len(self.lags) + 1) * self.n_variables + 1

    @property
    def links(self) -> Bools:
        """(target, source): the pairs to be tested."""
        return np.asarray(self.allowed & ~np.eye(self.n_variables, dtype=bool))

    @property
    def by_source(self) -> Ints:
        """(variable, lag): where each stands among the regressors."""
        return np.arange(self.n_variables * len(self.lags)).reshape(-1, self.n_variables).T

    def dense(self, coefs: Floats) -> Floats:
        """(lag, ...) coefficients at every lag up to the highest, with zeros in the holes."""
        full = np.zeros((self.depth, *coefs.shape[1:]))
        full[np.array(self.lags) - 1] = coefs
        return full
