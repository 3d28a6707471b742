"""What the engine refuses: too few rows, too much work, and data too smooth for any order."""

import numpy as np

from rootward.data.panel import Panel
from rootward.data.stretches import rows_with_history
from rootward.linear.moments import windows
from rootward.linear.regression import oversampled_error
from rootward.linear.var import check_depth
from rootward.runtime.arrays import Bools
from rootward.runtime.cost import OPERATIONS_A_SECOND, check_cost
from rootward.runtime.errors import DataError
from rootward.text.phrases import in_brief


def check_size(panel: Panel, lags: tuple[int, ...], n_modes: int) -> None:
    """Refuse lags that the rows cannot support, or a fit that would take hours."""
    if not panel.n_targets:
        raise DataError(
            f"Every variable ({in_brief(panel.names)}) stays on one value for most rows, so none "
            "can be predicted. If the record is stored more often than it is measured, use "
            "resample=."
        )
    size = panel.n_variables
    rows, regressors = len(panel.modelled_rows(max(lags))), size * len(lags)
    if rows < regressors + 10:
        raise DataError(
            f"{rows:,} rows have {max(lags)} earlier rows in their own trial, and {size:,} "
            f"variables at {len(lags)} lags need {regressors + 10:,}. Use fewer lags or "
            "variables, or a longer record. If time runs along the columns, transpose the data."
        )
    check_depth(size, max(lags))
    work = n_modes * (6 * size * regressors**3 + 30 * rows * (regressors + size) ** 2)
    check_cost(
        f"A fit of {size:,} variables at {len(lags)} lags over {rows:,} rows",
        "To cut it, pick variables with columns=, or average rows with resample=.",
        seconds=work / OPERATIONS_A_SECOND,
        memory=64 * n_modes * (regressors + size) ** 2,
    )


def check_bandwidth(panel: Panel) -> None:
    if (smooth := _filtered(panel)).mean() > 0.5:
        raise oversampled_error(in_brief(panel.preparation.named(smooth)))


def _filtered(panel: Panel) -> Bools:
    """(target,): so heavily low-passed that no order of autoregression describes it.

    Its power keeps falling up to the highest frequency, and its own past predicts it nearly
    exactly, or ever better as lags are added.
    """
    rows = rows_with_history(panel.bounds, 12)
    rows = rows[:: 1 + len(rows) // 2000]
    recent = panel.values[rows - np.arange(5)[:, None], : panel.n_targets]
    first, third, fourth = (np.diff(recent[: k + 1], k, axis=0)[0] ** 2 for k in (1, 3, 4))
    falling = np.nansum(fourth - 2 * third, axis=0) < 0
    found = np.zeros(panel.n_targets, dtype=bool)
    for target in np.flatnonzero(falling):
        z = windows(panel.values[:, target : target + 1], rows, range(1, 13))
        complete = ~np.isnan(z.sum(axis=1))
        if complete.sum() >= 100:
            root = np.asarray(np.linalg.qr(z[complete][:, [13, *range(1, 13), 0]], mode="r"))
            short, long = (root[7:, -1] ** 2).sum(), root[-1, -1] ** 2
            left = long / first[complete, target].sum()
            found[target] = left < 1e-4 or (left < 0.05 and short > 1.5 * long)
    return found
