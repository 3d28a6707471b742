"""Time-reversed Granger causality: the part of a pair's net flow that turns round with time.

Independent sources that are mixed at once have symmetric autocovariances, so they look the same
played backwards. A delayed link does not. The source is Winkler, Panknin, Bartz, Müller and Haufe,
"Validity of time reversal for testing Granger causality".

Small matrices here have their batch on the last axis, which gives NumPy long loops.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations
from typing import Any

import numpy as np

from rootward.data.panel import Panel
from rootward.data.stretches import places
from rootward.runtime.arrays import Floats, Ints

BLOCKS = 32
_BATCH_CELLS = 1 << 17
_RIDGE = 1e-9
# Larger matrices than this are worth a call of BLAS each.
_SMALL = 6


def autocovariances(panel: Panel, depth: int, blocks: int = BLOCKS) -> Floats:
    """(block, lag, variable, variable): Σ x[t] x[t − lag]' over each run of rows, from lag 0.

    One filter for all variables first flattens the spectrum. It changes no Granger value, and
    keeps slow waves from leaking at the ends of short trials.
    """
    values = panel.filled - panel.filled.mean(axis=0)
    memory = np.vdot(values[1:], values[:-1]) / np.vdot(values, values)
    usable = panel.history[1:] >= 1
    changes = (values[1:] - memory * values[:-1]) * usable[:, None]
    slots = np.arange(len(values)) + depth * np.cumsum(places(panel.bounds) == 0)
    apart = np.zeros((slots[-1] + 1, panel.n_variables))
    apart[slots[1:]] = changes
    starts = slots[1:][usable][np.arange(blocks) * usable.sum() // blocks]
    return np.array(
        [
            [apart[start:stop].T @ apart[start - lag : stop - lag] for lag in range(depth + 1)]
            for start, stop in zip(starts, [*starts[1:], len(apart)], strict=True)
        ]
    )


def net_flow(sums: Floats, members: Sequence[Ints], omega: Floats | None = None) -> Floats:
    """(sample, target, source, band): F(s → t) − F(t → s), less the same in reversed time.

    `sums` is (sample, lag, variable, variable). Each pair of groups of `members` is taken alone.
    `omega` (band, node) asks for means of the spectral measure; without it there is one band.
    """
    count, lags = sums.shape[:2]
    flow = np.zeros((count, len(members), len(members), 1 if omega is None else len(omega)))
    by_sizes = defaultdict(list)
    for a, b in combinations(range(len(members)), 2):
        by_sizes[len(members[a]), len(members[b])].append((a, b))
    last = np.ascontiguousarray(np.moveaxis(sums, 0, -1))
    for (split, rest), pairs in by_sizes.items():
        step = max(_BATCH_CELLS // (count * lags * (split + rest) ** 2), 1)
        for start in range(0, len(pairs), step):
            some = pairs[start : start + step]
            both = np.array([[*members[a], *members[b]] for a, b in some]).T
            own = last[:, both[:, None], both[None]].reshape(lags, len(both), len(both), -1)
            forward, backward = (_lead(*each, split, omega) for each in whittle(own))
            sources, targets = np.transpose(some)
            flow[:, targets, sources] = (forward - backward).reshape(-1, len(some), count).T
    return flow - flow.swapaxes(1, 2)


def jackknifed_flow(
    blocks: Floats, members: Sequence[Ints], omega: Floats | None = None
) -> tuple[Floats, Floats]:
    """`net_flow` of all blocks, and its variance from leaving out each in turn."""
    total = blocks.sum(axis=0, keepdims=True)
    flows = net_flow(np.concatenate([total, total - blocks]), members, omega)
    return flows[0], (len(blocks) - 1) * flows[1:].var(axis=0) + 1e-300


def whittle(sums: Floats) -> tuple[tuple[Floats, Floats], tuple[Floats, Floats]]:
    """The coefficients (lag, m, m, batch) and error covariance of the forward and backward VARs.

    Whittle's recursion, from autocovariances (lag, m, m, batch). The backward model is the forward
    model of reversed time.
    """
    order = len(sums) - 1
    if sums.shape[1] > _SMALL:
        sums = sums.swapaxes(-1, -3).copy().swapaxes(-1, -3)
    ahead, behind = np.zeros_like(sums[1:]), np.zeros_like(sums[1:])
    V = U = sums[0] * (1 + _RIDGE * np.eye(sums.shape[1])[..., None]) + 1e-200
    for k in range(order):
        left = sums[k + 1] - _times(ahead[:k], sums[k:0:-1]).sum(axis=0)
        ahead[k] = _times(left, _inverted(U))
        behind[k] = _times(left.swapaxes(0, 1), _inverted(V))
        from_behind = _times(ahead[k], behind[:k][::-1])
        behind[:k] -= _times(behind[k], ahead[:k][::-1])
        ahead[:k] -= from_behind
        V, U = V - _times(ahead[k], left.swapaxes(0, 1)), U - _times(behind[k], left)
    return (ahead, V), (behind, U)


def _lead(coefs: Floats, cov: Floats, split: int, omega: Floats | None) -> Floats:
    """(band, batch): F(x → y) − F(y → x), up to a term that is the same in reversed time.

    That is ln det I_x − ln det I_y, where I is a group's own part: V_xx in time, and
    (H V)_xx V_xx⁻¹ (H V)_xx* in frequency. x is the first `split` variables. H V is the inverse of
    M = V⁻¹ (I − Σ A_l z^l), so det (H V)_xx = det M_yy / det M, and H is never needed.
    """
    x, y = slice(split), slice(split, None)
    in_time = _log_size(cov[x, x]) - _log_size(cov[y, y])
    if omega is None:
        return in_time[None]
    precision = _inverted(cov)
    by_lag = np.concatenate([precision[None], -_times(precision, coefs)])
    waves = np.exp(-1j * np.outer(np.arange(len(by_lag)), omega))
    other, own = (_log_size(np.tensordot(by_lag[:, it, it], waves, (0, 0))) for it in (y, x))
    return np.asarray(2 * (other - own).reshape(-1, *omega.shape).mean(axis=2).T - in_time)


def _times(left: Floats, right: Floats) -> Floats:
    if left.shape[-2] > _SMALL:
        # Swapping the ends also transposes each matrix.
        return (right.swapaxes(-1, -3) @ left.swapaxes(-1, -3)).swapaxes(-1, -3)
    return np.asarray(np.einsum("...abz,...bcz->...acz", left, right))


def _log_size(matrix: Any) -> Floats:
    """ln |det| of (m, m, ...) matrices."""
    if len(matrix) == 1:
        return np.asarray(np.log(np.abs(matrix[0, 0])))
    return np.asarray(np.linalg.slogdet(matrix.T)[1].T)


def _inverted(matrix: Any) -> Any:
    """Of (m, m, ...) matrices; for small ones, by Gauss-Jordan elimination on them all at once."""
    if len(matrix) > _SMALL:
        return np.linalg.inv(matrix.T).T
    work = matrix.copy()
    for k in range(len(work)):
        pivot, column = work[k, k].copy(), work[:, k].copy()
        work[:, k], column[k] = 0, 0
        work[k, k] = 1
        work[k] /= pivot
        work -= column[:, None] * work[k]
    return work
