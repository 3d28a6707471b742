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


def reported(lags: tuple[int, ...]) -> int | tuple[int, ...]:
    """The order, or the lags themselves where they have holes."""
    return len(lags) if len(lags) == lags[-1] else lags
