"""The joint Gaussian posterior of the unknown cells in a block of rows.

Two cells are coupled only if one window holds both, so in time order their precision matrix is
banded. It is stored by columns: entry (i, j), j <= i <= last[j], is at band[start[j] + i - j].
"""

import numpy as np

from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.compiled import kernel

# A mode with less weight than this on a row is left out of that row's sums.
NEGLIGIBLE = 1e-8


@kernel
def locate(
    rows: Ints, offsets: Ints, first: Ints, column: Ints, number: Ints, n_variables: int
) -> tuple[Ints, Ints, Ints]:
    """List the cells in the window of each row that have a `number` of 0 or more, in time order.

    Returns (pointer, cell, place): row r's are entries pointer[r]:pointer[r + 1], each a cell's
    number and its place in the window.
    """
    most = 0
    for row in rows:
        for offset in offsets:
            most += first[row - offset + 1] - first[row - offset]
    pointer = np.empty(len(rows) + 1, np.int64)
    cell = np.empty(most, np.int64)
    place = np.empty(most, np.int64)
    count, origin = 0, first[rows[0] - offsets[-1]]
    for r in range(len(rows)):
        pointer[r] = count
        for slot in range(len(offsets) - 1, -1, -1):
            source = rows[r] - offsets[slot]
            for c in range(first[source], first[source + 1]):
                if number[c - origin] >= 0:
                    cell[count] = number[c - origin]
                    place[count] = slot * n_variables + column[c]
                    count += 1
    pointer[len(rows)] = count
    return pointer, cell[:count], place[:count]


@kernel
def assemble(
    z: Floats,
    weights: Floats,
    forms: Floats,
    pointer: Ints,
    cell: Ints,
    place: Ints,
    start: Ints,
    band: Floats,
    gradient: Floats,
) -> None:
    """Add the Hessian and gradient, in the cells, of ½ Σ_t Σ_s weights_ts z_t' forms_s z_t."""
    for r in range(len(z)):
        for mode in range(len(forms)):
            weight = weights[r, mode]
            if weight < NEGLIGIBLE:
                continue
            for a in range(pointer[r], pointer[r + 1]):
                form = forms[mode, place[a]]
                slope = 0.0
                for m in range(z.shape[1]):
                    slope += form[m] * z[r, m]
                gradient[cell[a]] += weight * slope
                base = start[cell[a]] - cell[a]
                for b in range(a, pointer[r + 1]):
                    band[base + cell[b]] += weight * form[place[b]]


@kernel
def solve(start: Ints, band: Floats, right: Floats, noise: Floats) -> float:
    """With P = C C' in `band`: right <- P⁻¹ right + C'⁻¹ noise, band <- P⁻¹ within the band.

    Returns ln det P. The inverse comes from the recursion of Takahashi, Fagan and Chen.
    """
    size = len(right)
    log_determinant = 0.0
    widest = 1
    for j in range(size):
        factor = band[start[j] : start[j + 1]]
        widest = max(widest, len(factor))
        pivot = np.sqrt(max(factor[0], 1e-12))
        log_determinant += 2 * np.log(pivot)
        factor[0] = pivot
        right[j] /= pivot
        for i in range(1, len(factor)):
            factor[i] /= pivot
            right[j + i] -= factor[i] * right[j]
        for k in range(1, len(factor)):
            later, below, multiple = band[start[j + k] :], factor[k:], factor[k]
            for i in range(len(below)):
                later[i] -= multiple * below[i]

    product = np.empty(widest)
    for j in range(size - 1, -1, -1):
        factor = band[start[j] : start[j + 1]]
        pivot = factor[0]
        total = right[j] + noise[j]
        for i in range(1, len(factor)):
            total -= factor[i] * right[j + i]
        # Apart from the sum above, or the order of that sum would depend on where the arrays lie.
        product[: len(factor)] = 0.0
        right[j] = total / pivot
        for k in range(1, len(factor)):
            later, below, out = band[start[j + k] :], factor[k:], product[k:]
            multiple, inner = factor[k], 0.0
            for i in range(len(below)):
                inner += later[i] * below[i]
                out[i] += later[i] * multiple
            product[k] += inner - later[0] * multiple
        variance = 1.0
        for i in range(1, len(factor)):
            variance += factor[i] * product[i]
            factor[i] = -product[i] / pivot
        factor[0] = variance / pivot**2
    return log_determinant


@kernel
def spread(
    weights: Floats,
    forms: Floats,
    pointer: Ints,
    cell: Ints,
    place: Ints,
    start: Ints,
    band: Floats,
    traces: Floats,
    moments: Floats,
) -> None:
    """With V_t = cov z_t: traces_ts += tr(forms_s V_t) and moments_s += Σ_t weights_ts V_t.

    `moments` gets one triangle and half the diagonal: add its transpose. Pass either output empty
    to skip it.
    """
    for r in range(len(weights)):
        for mode in range(len(forms)):
            weight, trace = weights[r, mode], 0.0
            for a in range(pointer[r], pointer[r + 1]):
                base = start[cell[a]] - cell[a]
                if len(traces):
                    form = forms[mode, place[a]]
                    trace -= form[place[a]] * band[base + cell[a]]
                    for b in range(a, pointer[r + 1]):
                        trace += 2 * form[place[b]] * band[base + cell[b]]
                if len(moments) and weight >= NEGLIGIBLE:
                    moment = moments[mode, place[a]]
                    moment[place[a]] -= 0.5 * weight * band[base + cell[a]]
                    for b in range(a, pointer[r + 1]):
                        moment[place[b]] += weight * band[base + cell[b]]
            if len(traces):
                traces[r, mode] += trace
