"""A mixture of Gaussians in one dimension, fitted by EM from a k-means start."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from rootward.runtime.arrays import Floats, Ints

# EM stops early, at this gain in mean log likelihood: the criteria judge a mixture still creeping.
_TOLERANCE, _MOST_STEPS = 1e-3, 100
# For values of about 1. It keeps a component from closing in on one repeated value.
_ADDED_VARIANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Gaussians:
    weights: Floats
    means: Floats
    variances: Floats
    """Each (component,)."""

    @classmethod
    def fit(cls, values: Floats, count: int, rng: np.random.Generator) -> Self:
        mixture = cls.given(values, np.eye(count)[:, _k_means(values, count, rng)])
        before = -np.inf
        for _ in range(_MOST_STEPS):
            shares, likelihood = mixture.posterior(values)
            mixture = cls.given(values, shares)
            if likelihood - before < _TOLERANCE:
                break
            before = likelihood
        return mixture

    @classmethod
    def given(cls, values: Floats, shares: Floats) -> Self:
        """The M-step, for each (component, value) share."""
        counts = shares.sum(axis=1) + 1e-12
        means = shares @ values / counts
        variances = (shares * (values - means[:, None]) ** 2).sum(axis=1) / counts
        return cls(counts / counts.sum(), means, variances + _ADDED_VARIANCE)

    def posterior(self, values: Floats) -> tuple[Floats, float]:
        """The E-step: each (component, value) share, and the mean log likelihood."""
        height = np.log(self.weights) - np.log(2 * np.pi * self.variances) / 2
        joint = height[:, None] - (values - self.means[:, None]) ** 2 / (
            2 * self.variances[:, None]
        )
        top = joint.max(axis=0)
        shares = np.exp(joint - top)
        total = shares.sum(axis=0)
        return shares / total, float(np.mean(top + np.log(total)))

    def bic(self, values: Floats) -> float:
        size, parameters = len(values), 3 * len(self.means) - 1
        return float(parameters * np.log(size) - 2 * size * self.posterior(values)[1])

    def silhouette(self, values: Floats) -> float:
        """The mean of (b - a) / max(a, b) (Rousseeuw 1987); -1 where all fall in one component.

        a is a value's mean distance to the others of its component, and b that to the next nearest.
        """
        labels = np.unique(self.posterior(values)[0].argmax(axis=0), return_inverse=True)[1]
        members = labels[:, None] == np.arange(labels.max() + 1)
        sizes = members.sum(axis=0)
        if not 1 < len(sizes) < len(values):
            return -1
        sums = np.abs(values[:, None] - values) @ members
        within = sums[members] / np.maximum(sizes[labels] - 1, 1)
        nearest = np.where(members, np.inf, sums / sizes).min(axis=1)
        scores = (nearest - within) / np.maximum(nearest, within)
        return float(np.where(sizes[labels] > 1, scores, 0).mean())


def _k_means(values: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Lloyd's steps from greedy k-means++ centres (Arthur and Vassilvitskii 2007)."""
    centres = rng.choice(values, 1)
    squares = (values - centres[0]) ** 2
    while len(centres) < count and squares.any():
        drawn = rng.choice(values, 4, p=squares / squares.sum())
        left = np.minimum(squares, (values - drawn[:, None]) ** 2)
        best = left.sum(axis=1).argmin()
        centres, squares = np.sort(np.append(centres, drawn[best])), left[best]
    for _ in range(_MOST_STEPS):
        labels = np.searchsorted((centres[1:] + centres[:-1]) / 2, values)
        sizes = np.bincount(labels)
        moved = np.bincount(labels, values)[sizes > 0] / sizes[sizes > 0]
        if np.array_equal(moved, centres):
            break
        centres = moved
    return labels
