"""What the engine refuses: too few rows, and too much work."""

from rootward.data.panel import Panel
from rootward.linear.var import check_depth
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
