"""Numbers and times as they appear in the sentences of a finding."""

import math
from typing import Any, Protocol

import pandas as pd

from rootward.text.phrases import counted, duration


class Sampled(Protocol):
    @property
    def interval(self) -> float | None:
        """Seconds from one row to the next, where known."""


def number(value: float, digits: int = 3) -> str:
    if not math.isfinite(value):
        return "" if math.isnan(value) else str(value)
    whole = 10 ** (digits - 1) <= abs(value) < 1e7
    return (f"{value:,.0f}" if whole else f"{value:.{digits}g}").replace("-", "−")


def span(timed: Sampled, rows: float) -> str:
    """A number of rows, as a time where the interval is known."""
    if timed.interval is None or not rows:
        return counted(round(rows), "row")
    size, unit = duration(rows * timed.interval).split()
    return f"{number(float(size), 2 if '.' in size else 4)} {unit}"


def moment(label: Any) -> str:
    """A row's label, with no more digits than it needs."""
    if isinstance(label, tuple):
        return ", ".join(map(moment, label))
    if isinstance(label, pd.Timestamp):
        return str(label.tz_localize(None)).removesuffix("000").removesuffix(":00")
    if isinstance(label, pd.Timedelta):
        return duration(label.total_seconds())
    return f"{label:.8g}" if isinstance(label, float) else str(label)
