"""What diagnoses of events and of oscillations share: the ranking, and times in words."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.runtime.arrays import Ints
from rootward.text.quantities import moment


def ranked(
    record: Record, names: Sequence[Name], *, order: Ints, onset: Ints, **columns: Any
) -> pd.DataFrame:
    """`columns` are by name, with the score first. `onset` holds rows of the record, or -1."""
    table = pd.DataFrame({"variable": pd.Index(names), **columns})
    labels = pd.Series(record.index.get_level_values(-1)[onset])
    table.insert(2, "onset", labels.convert_dtypes().mask(onset < 0))
    return table.iloc[order].reset_index(drop=True)


def no_links() -> pd.DataFrame:
    kinds = {"source": object, "target": object, "strength": float, "sign": int, "delay": int}
    return pd.DataFrame(columns=list(kinds)).astype(kinds)


def input_numbers(record: Record) -> Ints:
    """(row,): its number in the user's frame. A row that fills a gap takes the next one's."""
    if record.input_rows is None:
        return np.arange(len(record.values))
    numbers = np.full(len(record.values), np.nan)
    used = np.flatnonzero(record.input_rows >= 0)[::-1]
    numbers[record.input_rows[used]] = used
    return np.asarray(pd.Series(numbers).bfill().ffill(), dtype=np.int64)


def input_span(record: Record, rows: slice) -> tuple[int, int]:
    """Rows of the record as rows of the user's frame."""
    if record.input_rows is None:
        return int(rows.start), int(rows.stop)
    inside = np.flatnonzero((record.input_rows >= rows.start) & (record.input_rows < rows.stop))
    return (int(inside[0]), int(inside[-1]) + 1) if len(inside) else (0, 0)


def when(record: Record, row: int) -> str:
    label = record.index.get_level_values(-1)[row]
    return in_words(label, int(input_numbers(record)[row]))


def in_words(label: Any, number: int) -> str:
    return moment(label) if isinstance(label, pd.Timestamp | pd.Timedelta) else f"row {number:,}"
