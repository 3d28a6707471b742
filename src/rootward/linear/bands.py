"""Tests and intervals for links within bands of frequency, which are in cycles a row here."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc, ndtri

from rootward.linear import checks
from rootward.linear.regression import concentration
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError

Band = tuple[float, float]
Bands = Band | Mapping[str, Band]
_Z = float(ndtri(0.975))


def named_edges(bands: Bands, rate: float | None) -> tuple[list[str], Floats]:
    """The names of a user's bands, and their (band, edge) limits in cycles a row."""
    listed = list(bands.values()) if isinstance(bands, Mapping) else [bands]
    edges = checks.numbers("bands", listed, band=None, edge=2)
    if (edges[:, 0] >= edges[:, 1]).any():
        raise DataError(f"bands is {bands!r}. Give each band as (low, high), with low < high.")
    checks.within_nyquist(edges, rate)
    names = list(bands) if isinstance(bands, Mapping) else ["{:g} to {:g}".format(*edges[0])]
    return names, edges / (rate or 1)


def band_nodes(edges: Floats, depth: int) -> Floats:
    """(band, node): midpoints in radians a row, close enough for a VAR of this depth."""
    count = int(np.clip(6 * depth * np.diff(edges).max(), 4, 64))
    return np.asarray(
        2 * np.pi * (edges[:, :1] + np.diff(edges) * (np.arange(count) + 0.5) / count)
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class BandEvidence:
    """What a fit keeps so that any band can be tested later. Axes are in the result's order."""

    scores: Floats
    """(target, source, lag, pair of components): independent N(0, 1) with no link, or padding."""
    sizes: Ints
    """The components of each variable or region."""
    dof: Floats
    lags: tuple[int, ...]
    sequences: Floats | None = None
    """(lag, sequence): what may be tested of the `shadowed` links of filtered data."""
    shadowed: Bools | None = None
    blocks: Floats | None = None
    """The autocovariances by block, where sources mix."""
    members: tuple[Ints, ...] = ()
    """Where each variable or region stands in `blocks`."""

    def p_values(self, low: float, high: float) -> Floats:
        """[target, source]: the F-test of the sequences of scores that lie mostly in the band.

        The transform of a link's scores over lag is the coherency of the source's innovations
        with the target's, so these sequences hold the band's share of the Wald statistic.
        """
        share = concentration(np.array(self.lags, float), low, high)

        def tested_among(basis: Floats) -> Floats:
            shares, shapes = np.linalg.eigh(basis.T @ share @ basis)
            inside = basis @ shapes[:, shares >= shares[-1] / 2]
            count = inside.shape[1] * np.outer(self.sizes, self.sizes)
            wald = ((self.scores.mT @ inside) ** 2).sum(axis=(2, 3))
            return np.asarray(fdtrc(count, self.dof, wald / count))

        p = tested_among(np.eye(len(self.lags)))
        if self.sequences is not None and self.shadowed is not None:
            p = np.where(self.shadowed, tested_among(self.sequences), p)
        np.fill_diagonal(p, np.nan)
        return p

    def interval(self, strength: Floats, low: float, high: float) -> tuple[Floats, Floats]:
        """95% limits for a band's mean strength f.

        With 1 − e^(−f) = tanh² z, the statistic 2 T Δ z² is noncentral χ² on 2 p Δ degrees of
        freedom for each pair of components, and its root is nearly normal with unit variance. Δ is
        the band's width, or the 1 / p that p lags can resolve.
        """
        width = min(max(high - low, 1 / max(self.lags)), 0.5)
        scale = 2 * width * self.dof
        chance = np.maximum(2 * width * len(self.lags) * np.outer(self.sizes, self.sizes) - 1, 0)
        root = np.sqrt(scale) * np.arccosh(np.exp(strength / 2))
        squares = (np.maximum(root + side, 0) ** 2 - chance for side in (-_Z, _Z))
        least, most = (2 * np.log(np.cosh(np.sqrt(it.clip(0) / scale))) for it in squares)
        return least, np.maximum(most, strength)
