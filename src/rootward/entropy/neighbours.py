"""The neighbour search behind Kraskov's estimator."""

import math

import numpy as np
from numpy.typing import NDArray

from rootward.runtime.compiled import kernel

Singles = NDArray[np.float32]
Counts = NDArray[np.int32]

_GROWTH = 1.35


@kernel
def count_neighbours(
    x: Singles, y: Singles, z: Singles, time: Counts, k: int, window: int
) -> tuple[Singles, Counts]:
    """ε, the distance to each point's k-th neighbour in (x, y, z), and the points nearer than ε.

    Distances are in the maximum norm, and points within `window` of each other in `time` are not
    neighbours (Kraskov, Stögbauer and Grassberger, "Estimating mutual information"; Frenzel and
    Pompe, "Partial mutual information for coupling analysis of multivariate time series").

    x is (version, coordinate, point), y and time are (point,), and z is (coordinate, point), with
    the points sorted by z[0]. Returns ε as (version, point), and the counts in the spaces z, (x, z)
    and (y, z) as (3, version, point).

    The versions of x, which are candidates or surrogates, share the search in (y, z): points are
    listed in shells of growing radius, and each version reads only the shells that it needs. The
    slab of points near in z[0] is contiguous, so distances and counts are vector loops.
    """
    versions, width, n = x.shape
    radii = np.empty((versions, n), np.float32)
    counts = np.empty((3, versions, n), np.int32)
    in_z, in_yz, in_xz = np.empty(n, np.float32), np.empty(n, np.float32), np.empty(n, np.float32)
    listed = np.empty(n + 1, np.uint32)
    nearest = np.empty((versions, k), np.float32)
    start = np.float32(1.5 * (k / n) ** (1 / (width + 1 + len(z))))
    for i in range(n):
        nearest[:] = np.inf
        low = high = i
        inner, outer = np.float32(-1.0), start
        waiting = versions
        while waiting:
            reach = np.float32(1.0001) * outer
            first = np.searchsorted(z[0], z[0, i] - reach)
            last = np.searchsorted(z[0], z[0, i] + reach)
            _distances(y, z, time, i, window, first, low, in_z, in_yz)
            _distances(y, z, time, i, window, high, last, in_z, in_yz)
            low, high = first, last
            size = 0
            for j in range(np.uint64(low), np.uint64(high)):
                listed[np.uint64(size)] = j
                size += (in_yz[j] > inner) & (in_yz[j] <= outer)
            for version in range(versions):
                if nearest[version, k - 1] <= inner:
                    continue
                radius = _admit(x, version, i, listed, size, in_yz, nearest)
                if radius <= outer:
                    waiting -= 1
                    radii[version, i] = radius
                    _count(x, version, i, low, high, radius, in_z, in_yz, in_xz, counts)
            inner, outer = outer, np.float32(_GROWTH) * outer
    return radii, counts


@kernel
def count_on_a_line(x: Singles, radii: Singles, time: Counts, window: int) -> Counts:
    """The points nearer than ε in x alone, which a search sorted by y cannot count.

    x is (version, time) and holds normal scores, so that Φ tells where a value falls among them.
    `radii` and the result are (version, point), where point i is at `time[i]`.
    """
    versions, n = x.shape
    line = np.sort(x[0])
    counts = np.empty((versions, n), np.int32)
    for version in range(versions):
        for i in range(n):
            here, radius = x[version, time[i]], radii[version, i]
            low = max(int(n * 0.5 * math.erfc((radius - here) / math.sqrt(2))) - 1, 0)
            high = min(int(n * 0.5 * math.erfc(-(radius + here) / math.sqrt(2))) + 1, n - 1)
            while low < n and here - line[low] >= radius:
                low += 1
            while high >= 0 and line[high] - here >= radius:
                high -= 1
            count = np.int32(high - low + 1)
            first, last = max(time[i] - window, 0), min(time[i] + window + 1, n)
            for j in range(np.uint64(first), np.uint64(last)):
                count = np.int32(count - (abs(x[version, j] - here) < radius))
            counts[version, i] = count
    return counts


@kernel
def _distances(
    y: Singles,
    z: Singles,
    time: Counts,
    i: int,
    window: int,
    low: int,
    high: int,
    in_z: Singles,
    in_yz: Singles,
) -> None:
    # Unsigned indices spare the test for negative ones, which would keep loops from vectorising.
    first, last = np.uint64(low), np.uint64(high)
    early, late = np.int32(time[i] - window), np.int32(time[i] + window)
    for j in range(first, last):
        in_z[j] = np.float32(np.inf) if (time[j] >= early) & (time[j] <= late) else np.float32(0)
    for axis in range(len(z)):
        here = z[axis, i]
        for j in range(first, last):
            in_z[j] = max(in_z[j], abs(z[axis, j] - here))
    here = y[i]
    for j in range(first, last):
        in_yz[j] = max(in_z[j], abs(y[j] - here))


@kernel
def _admit(
    x: Singles, version: int, i: int, listed: Counts, size: int, in_yz: Singles, nearest: Singles
) -> np.float32:
    """Merge a shell into one version's sorted k least distances, and return the greatest."""
    k = nearest.shape[1]
    radius: np.float32 = nearest[version, k - 1]
    for entry in range(size):
        j = listed[entry]
        distance = in_yz[j]
        for axis in range(x.shape[1]):
            distance = max(distance, abs(x[version, axis, j] - x[version, axis, i]))
        if distance < radius:
            for place in range(k):
                held = nearest[version, place]
                nearest[version, place] = radius = min(held, distance)
                distance = max(held, distance)
    return radius


@kernel
def _count(
    x: Singles,
    version: int,
    i: int,
    low: int,
    high: int,
    radius: np.float32,
    in_z: Singles,
    in_yz: Singles,
    in_xz: Singles,
    counts: Counts,
) -> None:
    first, last = np.uint64(low), np.uint64(high)
    so_far = in_z
    for axis in range(1, x.shape[1]):
        here = x[version, axis, i]
        for j in range(first, last):
            in_xz[j] = max(so_far[j], abs(x[version, axis, j] - here))
        so_far = in_xz
    here = x[version, 0, i]
    near_z = near_xz = near_yz = np.int32(0)
    for j in range(first, last):
        near_z = np.int32(near_z + (in_z[j] < radius))
        near_xz = np.int32(
            near_xz + ((so_far[j] < radius) & (abs(x[version, 0, j] - here) < radius))
        )
        near_yz = np.int32(near_yz + (in_yz[j] < radius))
    counts[0, version, i], counts[1, version, i], counts[2, version, i] = near_z, near_xz, near_yz
