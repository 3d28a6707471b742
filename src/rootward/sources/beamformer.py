"""Spatial filters that estimate the activity of regions from sensors.

The source is Van Veen, van Drongelen, Yuchtman and Suzuki, "Localization of brain electrical
activity via linearly constrained minimum variance spatial filtering".
"""

from collections.abc import Sequence

import numpy as np

from rootward.runtime.arrays import Floats, Ints

# Shares of the greatest variance, or of a source's greatest gain, below which there is none.
_EMPTY, _SILENT = 1e-7, 1e-3
# This share of the mean variance is added to all, so that an inexact lead field cancels no source.
_LOADING = 0.01


def principal_axes(cov: Floats) -> tuple[Floats, Floats]:
    """The variances and (variable, axis) directions that the data hold, greatest first."""
    sizes, axes = np.linalg.eigh(cov)
    held = sizes > _EMPTY * sizes[-1]
    return sizes[held][::-1], axes[:, held][:, ::-1]


def beamformer(cov: Floats, lead: Floats, members: Sequence[Ints], most: int) -> list[Floats]:
    """Each region's (sensor, component) weights, from a (sensor, source, orientation) lead field.

    W = C⁻¹ L (L' C⁻¹ L)⁻¹ passes the sources in L whole, with the least variance. Where the sensors
    far outnumber the sources, L holds them all, and none leaks into another. Otherwise it holds
    one at a time. A region's components are the principal ones of its sources' estimates.
    """
    sizes, axes = principal_axes(cov)
    precision = 1 / (sizes + _LOADING * sizes.mean())
    # (source, axis, orientation), in the space that a reference or a projection has left.
    seen = np.moveaxis(np.tensordot(axes.T, lead, axes=1), 1, 0)
    count, rank, orientations = seen.shape
    if 2 * count * orientations <= rank:
        together = np.hstack(list(seen))
        weights = _filters(together, precision).reshape(rank, count, -1).swapaxes(0, 1)
    else:
        # Equal gain at the sensors, so that deep sources do not amplify noise.
        shapes, gains, _ = np.linalg.svd(seen, full_matrices=False)
        weights = _filters(shapes * (gains > _SILENT * gains[:, :1])[:, None], precision)
    filters = []
    for own in members:
        stacked = np.hstack(list(weights[own]))
        filters.append(axes @ stacked @ leading(np.sqrt(sizes)[:, None] * stacked, most))
    return filters


def leading(series: Floats, most: int) -> Floats:
    """(column, component): the first principal directions, their greatest weights positive."""
    _, sizes, directions = np.linalg.svd(series, full_matrices=False)
    kept = directions[sizes**2 >= _EMPTY * sizes[0] ** 2][:most]
    return np.asarray(kept.T * np.sign(kept[np.arange(len(kept)), np.abs(kept).argmax(axis=1)]))


def _filters(lead: Floats, precision: Floats) -> Floats:
    weighted = lead * precision[:, None]
    return np.asarray(weighted @ np.linalg.pinv(lead.mT @ weighted, 1e-10, hermitian=True))
