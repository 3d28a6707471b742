"""The order of a VAR, by an information criterion."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from rootward.data.lags import lag_set, on_grid
from rootward.data.panel import Panel
from rootward.linear.gram import Gram, gram_of
from rootward.linear.regression import padded, whitener
from rootward.runtime.arrays import Floats, Ints
from rootward.runtime.errors import check_choice
from rootward.runtime.notes import Note, note

MOST_LAGS = 96
MOST_REGRESSORS = 2048
# With fewer windows than this for each regressor, AIC rewards every further lag.
WINDOWS_PER_REGRESSOR = 3
FIRST_DEPTH = 12
# AIC's choice of a needless lag favours the very data in which that lag passes for a link. With any
# number of variables, chance gains this much AIC in only about one record in a hundred.
CHANCE_GAIN = 7.0


class Order(NamedTuple):
    lags: tuple[int, ...]
    white: bool = False
    """The criterion found that the past predicts nothing."""
    notes: tuple[Note, ...] = ()


def choose_lags(
    panel: Panel,
    lags: str | int | Iterable[int],
    test: str = "conditional",
    *,
    room: Panel | None = None,
    reach: int = 1,
) -> Order:
    """The lags that a user's `lags` stands for.

    An automatic order is one that `room`, a part of the panel, can support even when its windows
    are `reach` times as deep.
    """
    if not isinstance(lags, str):
        return Order(on_grid(lag_set(lags), panel.step))
    check_choice("lags", lags, ("auto", "aic", "bic"))
    pairwise = test == "pairwise"
    orders = np.arange(1, min(MOST_LAGS, MOST_REGRESSORS // panel.n_variables) + 1)
    needed = WINDOWS_PER_REGRESSOR * (2 if pairwise else panel.n_variables) * (orders + 1)
    most = max(int((_windows_at(room or panel, reach * orders) >= needed).sum()), 1)
    best = _search(panel, lags, most, pairwise)
    best = min(max([best, *(lag for _, _, lag in panel.preparation.delayed_copies)]), most)
    capped = (note("order capped", order=most),) if best == most else ()
    return Order(tuple(range(1, max(best, 1) + 1)), best == 0, capped)


def deepest(panel: Panel) -> int:
    """The most lags that leave half as many windows again as a window has cells."""
    depths = np.arange(1, min(3 * MOST_LAGS, 2 * MOST_REGRESSORS // panel.n_variables) + 1)
    counts = _windows_at(panel, depths) * panel.free_share
    return int((counts >= 1.5 * panel.n_variables * (depths + 1)).sum())


def _search(panel: Panel, criterion: str, most: int, pairwise: bool) -> int:
    """Compare orders on the same windows, looking deeper while the best is near the end."""
    # Depth costs windows where there are gaps or short trials: start with what keeps half of them.
    counts = _windows_at(panel, np.arange(1, FIRST_DEPTH + 1))
    depth = min(max(int((2 * counts >= counts[0]).sum()), 2), most)
    free = np.setdiff1d(
        np.arange(panel.n_variables), [copy for copy, _, _ in panel.preparation.delayed_copies]
    )
    while True:
        gram = gram_of(panel, range(1, depth + 1))
        if not pairwise or len(free) < 2:
            best = best_order(gram if len(free) == gram.n else gram.among(free), criterion)
        else:
            best = _best_for_pairs(gram, free, criterion)
        if 4 * best <= 3 * depth or depth == most:
            return best
        depth = min(2 * depth, most)


def _best_for_pairs(gram: Gram, free: Ints, criterion: str) -> int:
    """The best order for all two-variable VARs together, or more if BIC asks it for any one."""
    pairs = free[np.column_stack(np.triu_indices(len(free), 1))]
    parts = np.array_split(pairs, len(free) - 1)
    misfit = np.concatenate([_misfit(gram.among(part)) for part in parts])
    together = _best(_penalised(misfit, 2, gram.rows, criterion).sum(axis=0), criterion)
    return max(together, int(_penalised(misfit, 2, gram.rows, "bic").argmin(axis=1).max()))


def best_order(gram: Gram, criterion: str = "aic") -> int:
    return _best(_penalised(_misfit(gram), gram.n, gram.rows, criterion), criterion)


def _best(scores: Floats, criterion: str) -> int:
    """The order with the least score; for "auto", the first from 1 that is within chance of it."""
    best = int(scores.argmin())
    if criterion == "auto" and best:
        return 1 + int(np.argmax(scores[1:] <= scores[best] + CHANCE_GAIN))
    return best


def _penalised(misfit: Floats, n: int, rows: float, criterion: str) -> Floats:
    """T ln det Σ_p + c p n², with c = 2 (AIC) or ln T (BIC)."""
    rows = max(rows, 2)
    weight = float(np.log(rows)) if criterion == "bic" else 2
    return rows * misfit + weight * n**2 * np.arange(misfit.shape[-1])


def _misfit(gram: Gram) -> Floats:
    """ln det of the residual sums at each order from 0, from one factorisation: (..., order)."""
    sums, n = padded(gram), gram.n
    explained = whitener(sums[..., n:, n:]) @ sums[..., n:, :n]
    by_lag = explained.reshape(*sums.shape[:-2], -1, n, n)
    gains = np.insert(by_lag.mT @ by_lag, 0, 0, axis=-3).cumsum(axis=-3)
    return np.asarray(np.linalg.slogdet(sums[..., None, :n, :n] - gains)[1])


def _windows_at(panel: Panel, depths: Ints) -> Ints:
    """The number of complete windows at each depth."""
    top = int(depths.max(initial=0))
    counts = np.bincount(np.minimum(panel.history, top) + 1, minlength=top + 2)
    return np.asarray(counts[::-1].cumsum()[::-1][depths + 1])
