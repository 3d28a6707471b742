"""Sets of lags, as users give them and as results report them."""

from collections.abc import Iterable
from itertools import islice

from rootward.runtime.errors import DataError, check_count

MOST_LAGS = 2000


def lag_set(lags: int | Iterable[int], least: int = 1) -> tuple[int, ...]:
    """A number as every lag from `least` to it; otherwise the lags listed."""
    if isinstance(lags, str) or not isinstance(lags, Iterable):
        lags = range(least, check_count("lags", lags, least) + 1)
    listed = [check_count("A lag in lags", lag, least) for lag in islice(lags, MOST_LAGS + 1)]
    if not 0 < len(listed) <= MOST_LAGS:
        raise DataError(
            f"lags must hold from 1 to {MOST_LAGS:,} lags. To reach far back, list a few, such as"
            " [1, 2, 60], or use resample=."
        )
    return tuple(sorted(set(listed)))


def on_grid(lags: tuple[int, ...], step: int) -> tuple[int, ...]:
    """A user's lags, where one row in `step` is kept: the nearest, or as deep an order."""
    if len(lags) == lags[-1] - lags[0] + 1 and lags[0] <= 1:
        return tuple(range(lags[0], -(-lags[-1] // step) + 1))
    return tuple(sorted({max((lag + step // 2) // step, min(lag, 1)) for lag in lags}))


def reported(lags: tuple[int, ...], step: int = 1) -> int | tuple[int, ...]:
    """The order, or the lags themselves where they have holes, in the input's rows."""
    return step * len(lags) if len(lags) == lags[-1] else tuple(step * lag for lag in lags)
