"""What the diagnoses of events and of oscillations share: the ranking, and times in words."""

from typing import Any

import numpy as np
import pandas as pd

from rootward.data.panel import Panel
from rootward.data.record import Record
from rootward.faults.routes import routes
from rootward.results.phrases import moment
from rootward.runtime.arrays import Ints

_SAME_SIGNAL = 0.999


def ranked(
    record: Record, panel: Panel, *, order: Ints, onset: Ints, **columns: Any
) -> pd.DataFrame:
    """Every variable of the record, from `columns` in the panel order.

    `onset` holds rows of the record, or -1. A copy that was set aside follows its original, and
    other variables that were set aside come last.
    """
    table = pd.DataFrame({"variable": pd.Index(panel.names), **columns})
    labels = pd.Series(record.index.get_level_values(-1)[onset])
    table.insert(2, "onset", labels.convert_dtypes().mask(onset < 0))
    table.index = np.argsort(order)
    table = table.sort_index()
    frame, aside = record.frame, []
    for name in frame.columns.difference(table["variable"], sort=False):
        row = {"variable": name, "score": 0.0, "blamed": False}
        place, row["reason"] = len(table), "It was set aside: see the notes."
        with np.errstate(all="ignore"):
            likeness = frame[table["variable"]].corrwith(frame[name], method=_likeness).to_numpy()
        if (likeness > _SAME_SIGNAL).any():
            place = int(np.nanargmax(likeness))
            row["reason"] = f"It is the same signal as {table['variable'][place]}."
        aside.append(pd.DataFrame(row, index=[place]))
    return pd.concat([table, *aside]).sort_index(kind="stable").reset_index(drop=True)


def blameless(record: Record, panel: Panel, reason: str, *measures: str) -> dict[str, Any]:
    """The tables of a diagnosis that found nothing to explain."""
    ranking = ranked(
        record,
        panel,
        order=np.argsort(panel.preparation.columns),
        score=0.0,
        onset=np.full(len(panel.preparation.columns), -1),
        reason=reason,
        blamed=False,
        **dict.fromkeys(measures, np.nan),
    )
    kinds = {"source": object, "target": object, "strength": float, "sign": int, "delay": int}
    paths, links = routes(pd.DataFrame(columns=list(kinds)).astype(kinds), [], record.interval)
    return {"ranking": ranking, "paths": paths, "links": links}


def _likeness(first: Any, second: Any) -> float:
    return float(abs(np.corrcoef(first, second)[0, 1])) if len(first) > 2 else np.nan


def input_span(record: Record, rows: slice) -> tuple[int, int]:
    """Rows of the record as rows of the user's frame."""
    if record.input_rows is None:
        return int(rows.start), int(rows.stop)
    inside = np.flatnonzero((record.input_rows >= rows.start) & (record.input_rows < rows.stop))
    return (int(inside[0]), int(inside[-1]) + 1) if len(inside) else (0, 0)


def when(record: Record, row: int) -> str:
    label = record.index.get_level_values(-1)[row]
    if isinstance(label, pd.Timestamp | pd.Timedelta):
        return moment(label)
    return f"row {input_span(record, slice(row, len(record.values)))[0]:,}"
