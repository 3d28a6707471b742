"""State-space models with a known Granger graph, and trials drawn from them.

A sparse VAR y passes through a diagonal minimum-phase filter,

    y[t] = Σ_l Φ_l y[t − l] + e[t],    x[t] = y[t] + Σ_l diag(b_l) y[t − l].

The filter changes no Granger value, but makes x a VAR of infinite order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from rootward.linear.checks import spectral_radius
from rootward.linear.riccati import StateSpace, hidden_lags
from rootward.linear.system import LinearSystem
from rootward.runtime.arrays import Bools, Floats
from rootward.runtime.errors import check_choice, check_count

# The range of a link's coefficients, as a norm over lags: F is about 0.01 or 0.1.
LINK_SIZES = {"weak": (0.06, 0.14), "strong": (0.25, 0.45)}
POLE_RADII = (0.4, 0.8)
LARGEST_POLE = 0.95
BATCH_CELLS = 1 << 21


@dataclass(frozen=True, eq=False)
class Arma:
    model: StateSpace
    graph: Bools
    """[target, source]: whether the source Granger-causes the target."""

    @property
    def system(self) -> LinearSystem:
        return LinearSystem.from_innovations(*self.model)

    def trials(self, count: int, length: int, *, seed: int = 0) -> Floats:
        """Stationary Gaussian data: (trial, time, variable)."""
        return np.array(list(self.stream(count, length, seed=seed)))

    def stream(self, count: int, length: int, *, seed: int = 0) -> Iterator[Floats]:
        """The same trials one at a time, so that they need not all be in memory."""
        rng = np.random.default_rng(seed)
        A, C, K, V = self.model
        warm_up = len(A) + int(np.log(1e-8) / np.log(max(spectral_radius(A), 0.1)))
        steps = warm_up + check_count("length", length)
        batch = max(1, BATCH_CELLS // (steps * len(V)))
        for done in range(0, check_count("count", count), batch):
            size = min(batch, count - done)
            x = rng.standard_normal((steps, size, len(V))) @ np.linalg.cholesky(V).T
            state = np.zeros((size, len(A)))
            for t, noise in enumerate(x):
                x[t], state = state @ C.T + noise, state @ A.T + noise @ K.T
            yield from np.ascontiguousarray(x[warm_up:].swapaxes(0, 1))


def arma(
    n: int = 5,
    strength: str = "strong",
    *,
    density: float = 0.2,
    delay: int = 0,
    zero_radii: tuple[float, float] = (0.5, 0.9),
    correlation: float = 0.2,
    seed: int = 0,
) -> Arma:
    """Draw a model of `n` channels in which the share `density` of ordered pairs are links.

    Links act at lags delay + 1 and delay + 2. Each channel has its own pair of poles and pair of
    zeros; `zero_radii=(0, 0)` gives a plain VAR. `correlation` is between any two innovations.
    """
    check_choice("strength", strength, LINK_SIZES)
    rng = np.random.default_rng(seed)
    own = np.arange(check_count("n", n, 2))
    pairs = np.flatnonzero(~np.eye(n, dtype=bool))
    graph = np.zeros((n, n), dtype=bool)
    graph.flat[rng.choice(pairs, round(density * len(pairs)), replace=False)] = True

    size = rng.uniform(*LINK_SIZES[strength], (n, n)) * graph
    angle = rng.uniform(0, 2 * np.pi, (n, n))
    coefs = np.zeros((check_count("delay", delay, 0) + 2, n, n))
    coefs[delay:] = size * np.cos(angle), size * np.sin(angle)
    coefs[:2, own, own] = -_quadratics(rng, n, POLE_RADII)
    cov = (1 - correlation) * np.eye(n) + correlation
    shrink = min(1.0, LARGEST_POLE / spectral_radius(hidden_lags(coefs, cov, own).A))
    coefs *= shrink ** np.arange(1, len(coefs) + 1)[:, None, None]

    hidden = hidden_lags(coefs, cov, own)
    coefs[:2, own, own] += _quadratics(rng, n, zero_radii)
    return Arma(hidden._replace(C=np.hstack(list(coefs))), graph)


def _quadratics(rng: np.random.Generator, n: int, radii: tuple[float, float]) -> Floats:
    """(c1, c2) of n polynomials z² + c1 z + c2 with conjugate roots."""
    radius, angle = rng.uniform(*radii, n), rng.uniform(0.1, 0.9, n) * np.pi
    return np.array([-2 * radius * np.cos(angle), radius**2])
