"""Whether each tag's noise swells and fades by itself, which no one scale for a row describes."""

import numpy as np

from rootward.data.panel import Panel
from rootward.runtime.arrays import Ints

_HALF, _LEAST_READ, _MOST_SPELLS = 20, 5, 300


def own_unrest(panel: Panel, modes: Ints | None = None) -> float:
    """The usual tag's variance of its log noise level, beyond what the tags share and `modes` give.

    It is the covariance between the two halves of short spells, which chance leaves at zero.
    """
    count, size = (len(panel.values) - 2) // (2 * _HALF), panel.n_targets
    firsts = 2 * _HALF * np.arange(0, count, count // _MOST_SPELLS + 1)
    rows = firsts[:, None] + np.arange(2 * _HALF + 2)
    steps = np.diff(panel.values[rows, :size], axis=1)
    steps[panel.stale[rows[:, 1:], :size]] = np.nan
    read, steps = ~np.isnan(steps[:, 1:] + steps[:, :-1]), np.nan_to_num(steps)
    total = read.sum(axis=(0, 1)) + 1
    # The correlation from step to step, by its signs, so that spikes do not count.
    memory = np.sin(np.pi / 2 * np.sign(steps[:, 1:] * steps[:, :-1]).sum(axis=(0, 1)) / total)
    sizes = np.abs(steps[:, 1:] - memory * steps[:, :-1]) * read
    logs = np.log(sizes * total / (sizes.sum(axis=(0, 1)) + 1e-30) + 0.1) * read
    labels = 0 * rows[:, 2:, None] if modes is None else modes[rows[:, 2:], None]
    for mode in np.unique(labels):
        mine = read & (labels == mode)
        logs -= mine * (logs * mine).sum(axis=(0, 1)) / np.maximum(mine.sum(axis=(0, 1)), 1)
    sums, counts = (it.reshape(len(firsts), 2, _HALF, size).sum(axis=2) for it in (logs, read))
    known = (counts >= _LEAST_READ).all(axis=1, keepdims=True).repeat(2, axis=1)
    if not known.any():
        return 0.0
    levels = sums / np.maximum(counts, 1) * known
    for axes in ((0, 1), 2):
        means = levels.sum(axes, keepdims=True) / np.maximum(known.sum(axes, keepdims=True), 1)
        levels -= means * known
    spells = known[:, 0].sum(axis=0)
    return float(np.median(levels.prod(axis=1).sum(axis=0)[spells > 0] / spells[spells > 0]))
