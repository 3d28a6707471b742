"""What the engine refuses: too few rows, and too much work."""

import numpy as np

from rootward.data.panel import Panel
from rootward.data.record import Record
from rootward.linear.var import check_depth
from rootward.runtime.cost import OPERATIONS_A_SECOND, check_cost
from rootward.runtime.errors import DataError
from rootward.text.phrases import in_brief

_USUAL_LAGS, _USUAL_MODES = 3, 6
_PASSES, _PER_LINK = 60, 6e5


def check_size(panel: Panel, lags: tuple[int, ...]) -> None:
    """Refuse lags that the rows cannot support."""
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


def check_work(record: Record, lags: tuple[int, ...] | None) -> None:
    """Refuse a default fit that would take hours, before any work is spent on the record."""
    some = record.values[:: len(record.values) // 1000 + 1]
    rows, size = len(record.values), int(np.count_nonzero((some[1:] != some[:1]).any(axis=0)))
    if rows <= size:
        return
    # Real records come to about this many lags and modes.
    count, modes = len(lags) if lags else _USUAL_LAGS, _USUAL_MODES
    width = size * (count + 1)
    work = _PASSES * (rows * width**2 + modes * width**3 / 3) + _PER_LINK * modes * count * size**2
    check_cost(
        f"A fit of {size:,} variables over {rows:,} rows",
        f"To cut it, {'give fewer lags, ' if lags else ''}ask what drives one tag with target=, or "
        "pick variables with columns=.",
        seconds=work / OPERATIONS_A_SECOND,
        memory=64 * modes * width**2,
    )


def check_dense_work(panel: Panel, lags: tuple[int, ...], fits: int) -> None:
    """The same where every target has a covariance of its own, in so many fits of one mode."""
    size, rows = panel.n_variables, len(panel.rows)
    regressors = size * len(lags)
    work = fits * (6 * size * regressors**3 + 30 * rows * (regressors + size) ** 2)
    check_cost(
        f"A fit of {size:,} variables at {len(lags)} lags over {rows:,} rows",
        "To cut it, pick variables with columns=, or average rows with resample=.",
        seconds=work / OPERATIONS_A_SECOND,
        memory=64 * fits * (regressors + size) ** 2,
    )
