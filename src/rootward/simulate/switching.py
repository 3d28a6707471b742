"""Switching vector autoregressions with a known graph, and how a historian spoils them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from rootward.linear.checks import spectral_radius
from rootward.linear.riccati import hidden_lags
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.compiled import kernel


@dataclass(frozen=True, eq=False)
class Switching:
    data: pd.DataFrame
    coefs: Floats
    """(mode, lag, target, source), before each variable is given its own units."""
    modes: Ints
    """The true mode of each row."""
    spikes: Bools

    @property
    def graph(self) -> Bools:
        """[target, source]: the links that act in any mode."""
        return np.asarray(self.coefs.any(axis=(0, 1)) & ~np.eye(self.data.shape[1], dtype=bool))

    def with_spikes(self, share: float, *, whole_rows: bool = False, seed: int = 0) -> Self:
        """Replace readings by values 5 to 10 standard deviations out, unseen by the process."""
        data, hit = spiked(self.data, share, np.random.default_rng([seed, 1]), whole_rows)
        return replace(self, data=data, spikes=self.spikes | hit)

    def with_gaps(self, share: float, *, run: int = 5, seed: int = 0) -> Self:
        """Blank about `share` of the readings, `run` rows at a time, each variable on its own."""
        opens = np.random.default_rng([seed, 2]).random(self.data.shape) < share / run
        blank = np.any([np.roll(opens, shift, axis=0) for shift in range(run)], axis=0)
        return replace(self, data=self.data.mask(blank), spikes=self.spikes & ~blank)


def spiked(
    data: pd.DataFrame, share: float, rng: np.random.Generator, whole_rows: bool = False
) -> tuple[pd.DataFrame, Bools]:
    """The data with spikes, and where they are."""
    shape = data.shape
    hit = np.broadcast_to(rng.random((shape[0], 1 if whole_rows else shape[1])) < share, shape)
    size = rng.uniform(5, 10, shape) * rng.choice([-1, 1], shape)
    return data.mask(hit, data.mean().to_numpy() + size * data.std().to_numpy()), hit


def radius_of(coefs: Floats) -> float:
    """The spectral radius of (lag, target, source) coefficients."""
    size = coefs.shape[1]
    return spectral_radius(hidden_lags(coefs, np.eye(size), np.arange(size)).A)


def driven(coefs: Floats, noise: Floats, labels: Ints | None = None) -> Floats:
    """(row, tag): where `noise` takes (mode, lag, target, source) `coefs` from rest."""
    labels = np.zeros(len(noise), dtype=np.int64) if labels is None else labels
    levels = np.zeros((len(coefs), noise.shape[1]))
    return about_levels(np.ascontiguousarray(coefs), levels, np.ascontiguousarray(noise), labels)


def plant(
    n: int = 8,
    rows: int = 3000,
    *,
    modes: int = 3,
    lags: int = 2,
    parents: float = 1.5,
    stay: int = 200,
    seed: int = 0,
) -> Switching:
    """Modes that recur, each with its own gains, set points and correlated noise; mixed units.

    Each variable has `parents` causes on average, and a mode lasts about `stay` rows.
    """
    rng, own = np.random.default_rng(seed), np.arange(n)
    delayed = rng.integers(lags, size=(n, n)) == np.arange(lags)[:, None, None]
    pattern = delayed * (rng.random((n, n)) < parents / (n - 1)) * rng.choice([-1, 1], (n, n))
    coefs = pattern * rng.uniform(0.12, 0.35, (modes, 1, n, n))
    coefs[:, :, own, own] = 0
    coefs[:, 0, own, own] = rng.uniform(0.3, 0.85, n) * rng.uniform(0.9, 1.0, (modes, n))
    for each in coefs:
        each *= min(1.0, 0.97 / radius_of(each)) ** np.arange(1, lags + 1)[:, None, None]

    ends = np.cumsum(stay / 4 + rng.exponential(0.75 * stay, 4 * rows // stay + modes + 1))
    visits = np.cumsum(rng.integers(1, max(modes, 2), len(ends) + 1))
    visits[:modes] = np.arange(modes)
    labels = visits[np.searchsorted(ends, np.arange(rows))] % modes
    noise = rng.normal(size=(rows, n)) + rng.normal(size=(rows, 1)) * rng.normal(0, 0.5, n)
    noise *= rng.uniform(0.7, 1.4, (modes, n))[labels]
    values = about_levels(coefs, rng.normal(0, 1.5, (modes, n)), noise, labels)
    return _record((values + rng.normal(0, 50, n)) * 10 ** rng.uniform(-2, 3, n), coefs, labels)


def blocks(
    coefs: Floats, rows: int = 3000, *, variance: float = 1.0, seed: int | np.random.Generator = 0
) -> Switching:
    """The thesis's simulation: each of the (mode, target, source) `coefs` rules one equal block."""
    rng, lagged = np.random.default_rng(seed), np.array(coefs, dtype=float)[:, None]
    labels = np.arange(rows) * len(lagged) // rows
    noise = rng.normal(0, np.sqrt(variance), (rows, lagged.shape[2]))
    return _record(driven(lagged, noise, labels), lagged, labels)


def _record(values: Floats, coefs: Floats, labels: Ints) -> Switching:
    data = pd.DataFrame(values, columns=[f"x{at}" for at in range(values.shape[1])])
    return Switching(data, coefs, labels, np.zeros(values.shape, dtype=bool))


@kernel
def about_levels(coefs: Floats, levels: Floats, noise: Floats, labels: Ints) -> Floats:
    """y_t = level + Σ_l coefs_l (y_{t-l} - level) + noise_t, in the mode of row t."""
    values = np.empty_like(noise)
    for t in range(len(noise)):
        level, lagged = levels[labels[t]], coefs[labels[t]]
        for target in range(len(level)):
            total = level[target] + noise[t, target]
            for lag in range(min(len(lagged), t)):
                for source in range(len(level)):
                    away = values[t - 1 - lag, source] - level[source]
                    total += lagged[lag, target, source] * away
            values[t, target] = total
    return values
