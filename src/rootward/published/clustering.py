"""A Gaussian mixture over mean Granger values, whose lowest components stand for absent links.

The source is Songsiri and Plub-in, "Estimation of Granger causality of state-space models using
clustering with Gaussian mixture model".
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import softmax, stdtr

from rootward.published.gaussians import Gaussians
from rootward.runtime.arrays import Floats

SELECTIONS = ("rbic", "bic", "silhouette")
NULL_RULES = ("anchored", "lowest")
MOST_COMPONENTS = 10
VALUES_PER_COMPONENT = 5
# rBIC stops at the first component that gains less than this share of what all of them gain.
# Splitting the absent links, whose bias differs from pair to pair, can gain up to a tenth.
LEAST_GAIN = 1 / 8
# A component is null up to this multiple of the mean F of variables from different trials.
ANCHOR_MARGIN = 2.0
MOST_VALUES, MOST_SILHOUETTE_VALUES = 20_000, 1_000


def group_means(per_trial: Floats, size: int) -> Floats:
    """The means of successive groups of at least `size` trials, which are close to Gaussian."""
    groups = np.array_split(per_trial, max(len(per_trial) // size, 1))
    return np.array([group.mean(axis=0) for group in groups])


@dataclass(frozen=True, eq=False)
class Candidates:
    """Mixtures of 1, 2, ... components, fitted to the same values divided by `scale`."""

    values: Floats
    scale: float
    mixtures: list[Gaussians]

    @classmethod
    def fit(cls, values: Floats, seed: int) -> "Candidates":
        scale = float(np.median(values)) or 1.0
        scaled = _thinned(np.sort(values, axis=None), MOST_VALUES) / scale
        most = np.clip(len(np.unique(scaled)) // VALUES_PER_COMPONENT, 2, MOST_COMPONENTS)
        rng = np.random.default_rng(seed)
        return cls(scaled, scale, [Gaussians.fit(scaled, size, rng) for size in range(1, most + 1)])

    def select(self, selection: str) -> int:
        """The number of components."""
        if selection == "silhouette":
            some = _thinned(self.values, MOST_SILHOUETTE_VALUES)
            return 2 + int(np.argmax([each.silhouette(some) for each in self.mixtures[1:]]))
        bic = np.array([each.bic(self.values) for each in self.mixtures])
        if selection == "bic":
            return 1 + int(bic.argmin())
        spent = -np.diff(bic) <= LEAST_GAIN * (bic[0] - bic.min())
        return 1 + int(np.append(spent, True).argmax())

    def components(self, selection: str, unlinked: float | None) -> pd.DataFrame:
        """mean, sd, weight and null, lowest first. With no `unlinked` level, the lowest is null."""
        mixture = self.mixtures[self.select(selection) - 1]
        table = pd.DataFrame(
            {
                "mean": mixture.means * self.scale,
                "sd": np.sqrt(mixture.variances) * self.scale,
                "weight": mixture.weights,
            }
        ).sort_values("mean", ignore_index=True)
        highest = table["mean"][0] if unlinked is None else ANCHOR_MARGIN * unlinked
        if unlinked is not None and table["mean"][0] > highest:
            # Absent links are too few to earn a component, so the anchor stands in for one.
            weight = max(int(np.sum(self.values * self.scale <= highest)), 1) / len(self.values)
            anchor = pd.DataFrame([{"mean": unlinked, "sd": unlinked / 2, "weight": weight}])
            table["weight"] *= 1 - weight
            table = pd.concat([anchor, table], ignore_index=True)
        return table.assign(null=table["mean"] <= highest).rename_axis("component")


def link_probability(components: pd.DataFrame, strength: ArrayLike) -> Floats:
    """The posterior probability that each value comes from a component that is not null.

    A wide component outweighs a narrow one on both its sides, so the posterior decides only between
    the highest null mean and the lowest other: values below are null, and values above are links.
    """
    values = np.asarray(strength, dtype=float)
    mean, sd, weight = (components[column].to_numpy() for column in ("mean", "sd", "weight"))
    null = components["null"].to_numpy()
    density = np.log(weight / sd) - ((values[..., None] - mean) / sd) ** 2 / 2
    posterior = softmax(density, axis=-1)[..., ~null].sum(axis=-1)
    below = values <= mean[null].max(initial=0)
    above = values >= mean[~null].min(initial=np.inf)
    return np.select([np.isnan(values), below, above], [np.nan, 0.0, 1.0], posterior)


def t_test(samples: Floats) -> Floats:
    """The p-value that the mean over the first axis is zero, against its being greater."""
    error = np.maximum(samples.std(axis=0, ddof=1), 1e-300) / np.sqrt(len(samples))
    p: Floats = stdtr(len(samples) - 1, -samples.mean(axis=0) / error)
    return p


def _thinned(ordered: Floats, most: int) -> Floats:
    """At most `most` evenly spaced quantiles of sorted values."""
    places = np.linspace(0, len(ordered) - 1, min(len(ordered), most)).round().astype(int)
    return np.asarray(ordered[places])
