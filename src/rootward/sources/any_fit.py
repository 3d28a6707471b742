"""The guard against volume conduction, for estimators that fit no single VAR.

These take plant records too, whose hidden causes they treat in ways of their own. So they are
guarded only where the record could be of a brain.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rootward.data.panel import Panel
from rootward.linear.gram import gram_of
from rootward.linear.order import choose_lags
from rootward.linear.reversal import BLOCKS, autocovariances
from rootward.linear.var import have_peaks
from rootward.links.discoveries import probability_from
from rootward.links.stationary import stationary
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.notes import Note
from rootward.sources.guard import (
    Columns,
    Guard,
    Mixed,
    direction,
    guard_note,
    guarded,
    is_fast,
    plainly_mixed,
)


class Judged(NamedTuple):
    overall: Columns
    by_mode: list[Columns]
    notes: list[Note]


def with_guard(
    panel: Panel,
    mixed: Mixed,
    fdr: float,
    overall: Columns,
    by_mode: Sequence[Columns] = (),
    modes: tuple[Ints, Floats] | None = None,
) -> Judged:
    """`modes` are the fitted rows, and their (row, mode) probabilities.

    A link may turn round from one mode to the next, so a direction in any one of them is enough.
    """
    if "significant" not in overall or not (plainly_mixed(panel, mixed) or is_fast(panel)):
        return Judged(overall, list(by_mode), [])
    panel = stationary(panel)
    lags = choose_lags(panel, "aic").lags
    guard = Guard.of(panel, mixed, len(lags))
    if guard.reason is None or guard.blocks is None:
        rhythmic = have_peaks(gram_of(panel, lags), lags)
        first, *rest = (_signed(it, ~(rhythmic | rhythmic[:, None])) for it in (overall, *by_mode))
        return Judged(first, rest, [])

    singles = list(np.arange(panel.n_variables)[:, None])
    net, p = (it[..., 0] for it in direction(guard.blocks, singles))
    flows = [(net, p)] * len(by_mode)
    if modes is not None and len(by_mode) > 1:
        rows, likeliest = modes[0], modes[1].argmax(axis=1)
        for mode in np.unique(likeliest):
            part = panel.select(rows[likeliest == mode])
            if np.count_nonzero(part.history >= len(lags)) > BLOCKS * len(lags):
                own_net, own_p = direction(autocovariances(part, len(lags)), singles)
                flows[mode] = own_net[..., 0], own_p[..., 0]
        p = np.minimum((len(flows) + 1) * np.min([p, *(it for _, it in flows)], axis=0), 1)
    overall = _narrowed(guarded(overall, net, p, fdr), p, True)
    each = [
        _narrowed(guarded(columns, *flow, fdr), flow[1], overall["significant"])
        for columns, flow in zip(by_mode, flows, strict=True)
    ]
    return Judged(overall, each, [guard_note(overall, guard.reason)])


def _narrowed(columns: Columns, p_direction: Floats, allowed: np.ndarray | bool) -> Columns:
    """What else is said of a link follows the guard's verdict."""
    kept = columns["significant"] & allowed
    flags = columns.keys() & {"significant", "major", "curved", "differs"}
    columns |= {name: columns[name] & kept for name in flags}
    if "probability" in columns:
        columns["probability"] = np.minimum(columns["probability"], probability_from(p_direction))
    return _signed(columns, False)


def _signed(columns: Columns, where: np.ndarray | bool) -> Columns:
    return columns | ({"sign": columns["sign"] * where} if "sign" in columns else {})
