"""Normal operation, learnt once, against which any later rows can be watched."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from os import PathLike
from typing import TYPE_CHECKING

import pandas as pd

from rootward.data.record import Name, Record
from rootward.faults.alarms import Limits
from rootward.faults.baseline import Baseline
from rootward.io.intake import Data, as_record
from rootward.io.reading import read
from rootward.results.finding import Finding
from rootward.runtime.errors import DataError
from rootward.text.phrases import duration, quoted

if TYPE_CHECKING:
    from rootward.results.stream import Stream
    from rootward.results.watch import Watch

_SAME_INTERVAL = 0.05


def record_with(data: Data, names: Sequence[Name], rate: float | None) -> Record:
    """In a few rows, a counter can pass for the time or a flag for trials. Not if it is named."""
    record = as_record(data, rate=rate)
    if not set(names) <= set(record.names) and isinstance(data, pd.DataFrame | str | PathLike):
        with suppress(DataError):
            return read(data, columns=list(names), rate=rate)
    return record


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Monitor(Finding):
    """It holds equations and statistics, and no readings."""

    rows: int
    """How many it was learnt from."""
    false_alarms: float
    """The share of normal rows that may be in alarm."""
    normal: pd.DataFrame
    """One row a variable: its low, typical and high readings."""
    mode_levels: pd.DataFrame
    """(mode, variable): the mean reading."""
    links: pd.DataFrame
    """The significant links: source, target, strength, sign, delay."""
    baseline: Baseline
    limits: Limits

    @property
    def n_modes(self) -> int:
        return len(self.mode_levels)

    def watch(self, data: Data, *, rate: float | None = None) -> "Watch":
        """The health of each row, from it and earlier rows alone, and the events that alarmed."""
        from rootward.results.stream import watch

        return watch(self, data, rate)

    def stream(self) -> "Stream":
        """Watch rows as they arrive. Its `update` takes a batch of any size."""
        from rootward.results.stream import Stream

        return Stream(self)

    def aligned(self, record: Record) -> Record:
        """The record's readings of the monitor's variables, in the monitor's order."""
        place = {name: at for at, name in enumerate(record.names)}
        if missing := [name for name in self.variables if name not in place]:
            raise DataError(
                f"The data lacks {quoted(missing)}, which the monitor was learnt on. Give those "
                "columns, empty if need be, or learn again without them."
            )
        self.check_interval(record.interval)
        if record.names == self.variables:
            return record
        values = record.values.take([place[name] for name in self.variables], axis=1)
        return replace(record, values=values, names=self.variables)

    def check_interval(self, seconds: float | None) -> None:
        if seconds and self.interval and abs(seconds / self.interval - 1) > _SAME_INTERVAL:
            remedy = "Average the data" if seconds < self.interval else "Learn again, averaging"
            raise DataError(
                f"The baseline has a row every {duration(self.interval)}, and the data every "
                f"{duration(seconds)}. {remedy} to the longer interval with resample=."
            )
