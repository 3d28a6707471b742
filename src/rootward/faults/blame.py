"""From breaks to causes: a break that an earlier one set off is charged to the earlier one."""

import numpy as np

from rootward.faults.breaks import Break
from rootward.faults.evidence import Comparison
from rootward.faults.propagation import Dynamics
from rootward.faults.residuals import WINDOW
from rootward.runtime.arrays import Floats

# A tag has been carried off once it moves this many times further than is usual in such a spell.
_CARRIED = 2.0
# The model cannot say what a constant tag drives, or follow what a frozen sensor no longer
# reports. Such a tag answers for most of whatever breaks at about the same time.
_UNFORESEEN, _UNFORESEEN_SHARE = ("woke", "frozen"), 0.9


def trace_back(breaks: list[Break], comparison: Comparison, dynamics: Dynamics) -> Floats:
    """(root, break): the share of each break that goes back to each root. Columns sum to 1.

    A linear model fails where a tag is driven far from normal, as a column does when it floods.
    So where earlier breaks had already carried a tag off when its own equation gave way, they
    take its evidence, by their shares of that movement.
    """
    direct = np.zeros((len(breaks), len(breaks)))
    for first, cause in enumerate(breaks):
        moved = dynamics.response(cause.shocks, comparison.event.mode)
        for second, effect in enumerate(breaks):
            if first != second:
                direct[first, second] = _share(cause, effect, moved[:, effect.tag], comparison)
    direct /= np.maximum(direct.sum(axis=0), 1.0)
    kept = 1 - direct.sum(axis=0)
    return np.asarray(kept[:, None] * np.linalg.inv(np.eye(len(breaks)) - direct))


def _share(cause: Break, effect: Break, moved: Floats, comparison: Comparison) -> float:
    delay = effect.onset - cause.onset
    if cause.manner in _UNFORESEEN and effect.manner not in _UNFORESEEN:
        return _UNFORESEEN_SHARE * (-WINDOW / 4 <= delay <= WINDOW + len(moved) / 4)
    if delay < 2 or effect.manner in _UNFORESEEN:
        return 0.0
    normal, event = (rows.values[:, effect.tag] for rows in (comparison.normal, comparison.event))
    spell = min(delay, len(normal) // 2)
    usual = np.sqrt(np.mean((normal[spell:] - normal[:-spell]) ** 2))
    actual = event[effect.onset - 1] - event[max(cause.onset - 1, 0)]
    explained = np.clip(moved[effect.onset - 1] / (actual or np.inf), 0.0, 2.0)
    carried = actual**4 / (actual**4 + (_CARRIED * usual) ** 4 + 1e-300)
    return float(min(explained, 2 - explained) * carried)
