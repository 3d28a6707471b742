"""The few terms that make up each tag's equation, and what follows from them."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import dijkstra

from rootward.data.record import Name
from rootward.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class Dynamics:
    """x_t[target] = Σ coef · x_{t−lag}[source] + hidden causes + noise, on standardised tags."""

    names: tuple[Name, ...]
    scale: Floats
    step: int
    """The input's rows to each of the model's."""
    rows: float
    terms: Ints
    """(3, term): target, source and lag, sorted by target."""
    coefs: Floats
    roots: tuple[Floats, ...]
    """For each target, a root of the covariance of its coefficients."""
    noise: Floats
    """(target, source): the variance of a tag's own noise on the diagonal, and of curves off it."""
    pushes: Floats
    """(variable, cause)."""
    offsets: Floats
    poles: Floats
    sensor: Floats
    within: Floats
    """(variable,): the share of the variance that is not between modes, nor a trend or cycle."""
    explained: Bools
    """(variable,): it is no input."""
    moved: Bools
    """(variable,): it moved by itself, or with a set point that did."""

    def delays(self, variable: int, *, upstream: bool) -> Floats:
        """(variable,): the least rows that an effect takes to or from it; infinite with no path."""
        size, (target, source, lag) = len(self.names), self.terms
        least = np.full((size, size), np.inf)
        np.minimum.at(least, (source, target), lag)
        bent = (self.noise.T > 0) & np.isinf(least)
        least[bent] = 1
        edges = np.nonzero(np.isfinite(least))
        # A weight of exactly 0 would be no edge.
        graph = coo_array((least[edges] + 1e-6, edges), shape=least.shape).tocsr()
        return np.asarray(np.floor(dijkstra(graph.T if upstream else graph, indices=variable)))

    def variance_by_origin(self, variable: int) -> tuple[Floats, Floats]:
        """What each tag's own noise, and each hidden cause, adds to a variable's variance."""
        among = np.flatnonzero(np.isfinite(self.delays(variable, upstream=True)))
        slowest = np.pi / self.rows
        angles = np.union1d(np.geomspace(slowest, np.pi, 200), np.linspace(slowest, np.pi, 400))
        weights, shift = np.gradient(angles) / np.pi, np.exp(-1j * angles)[:, None]
        mine = np.isin(self.terms[:2], among).all(axis=0)
        target, source = np.searchsorted(among, self.terms[:2, mine])
        transposed = np.tile(np.eye(len(among), dtype=complex), (len(angles), 1, 1))
        pulls = self.coefs[mine] * shift ** self.terms[2, mine]
        np.subtract.at(transposed.T, (target, source), pulls.T)
        reach = np.linalg.solve(transposed, (among == variable) + 0j)
        causes = (reach @ self.pushes[among] + self.offsets[variable]) / (1 - self.poles * shift)
        return weights @ np.abs(reach) ** 2 @ self.noise[among], weights @ np.abs(causes) ** 2
