"""The health of a record, row by row, and its events."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.faults.upsets import Upset
from rootward.results.finding import Finding
from rootward.results.monitor import Monitor
from rootward.results.ranking import in_words
from rootward.runtime.arrays import Floats
from rootward.runtime.notes import Note, note
from rootward.text import of_faults as words
from rootward.text.notes import sentences

# A tag is common to a family if it has this share of the evidence in most of the members.
_PART, _MOST = 0.03, 0.75


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Watch(Finding):
    """Per-row fields are on the rows and labels of `data`."""

    verdict: tuple[str, ...]
    health: pd.Series
    """The evidence of a fault, over the limit."""
    alarm: pd.Series
    """Where `health` is above 1."""
    events: pd.DataFrame
    """One row an event: start, stop (row numbers, stop excluded), start_time, stop_time (of its
    last row), cause, confidence, family, peak (of health), reason."""
    families: pd.DataFrame
    """One row a family of like events: events, cause, rows (typical), rose, fell, in_common."""
    data: pd.DataFrame
    """The readings as given."""


def watch_fields(
    monitor: Monitor, record: Record, health: Floats, upsets: Sequence[Upset], *notes: Note
) -> dict[str, Any]:
    if extra := [name for name in record.names if name not in monitor.variables]:
        notes += (note("not learnt", extra),)
    unread = dict(zip(record.names, record.frame.isna().all(), strict=True))
    if silent := [name for name in monitor.variables if unread[name]]:
        notes += (note("not read", silent),)
    series = record.labelled(health[:, None], ["health"])["health"]
    families = family_table(upsets, monitor.variables)
    descriptions = {**monitor.descriptions, **record.descriptions}
    return {
        "verdict": sentences(_findings(upsets, families, series, monitor.variables), descriptions),
        "health": series,
        "alarm": (series > 1).rename("alarm"),
        "events": event_table(upsets, monitor.variables),
        "families": families,
        "data": record.labelled(record.values.copy(), record.names),
        "variables": record.names,
        "notes": (*record.notes, *sentences(notes, descriptions)),
        "note_data": notes,
        "units": dict(record.units),
        "descriptions": descriptions,
        "interval": record.interval,
    }


def event_table(upsets: Sequence[Upset], names: Sequence[Name]) -> pd.DataFrame:
    def column(field: str, kind: Any = None) -> pd.Series:
        return pd.Series([getattr(it, field) for it in upsets], dtype=kind)

    causes = [None if it.cause is None else names[it.cause] for it in upsets]
    return pd.DataFrame(
        {
            "start": column("start", np.int64),
            "stop": column("stop", np.int64),
            "start_time": column("start_time"),
            "stop_time": column("stop_time"),
            "cause": pd.Series(causes, dtype=object),
            "confidence": column("confidence", object),
            "family": column("family", np.int64),
            "peak": column("peak", float),
            "reason": pd.Series([words.reason(it.deed) for it in upsets], dtype=object),
        }
    )


def family_table(upsets: Sequence[Upset], names: Sequence[Name]) -> pd.DataFrame:
    rows = {}
    for family in sorted({it.family for it in upsets}):
        members = [it for it in upsets if it.family == family]
        (cause, deed), _ = Counter((it.cause, it.deed) for it in members).most_common(1)[0]
        shares = np.array([it.signature for it in members]) ** 2
        common = np.mean(shares > _PART, axis=0) >= _MOST
        order = np.argsort(-shares.sum(axis=(0, 1)), kind="stable")
        rose, fell = (tuple(names[at] for at in order if it[at]) for it in common & ~common[::-1])
        name = None if cause is None else names[cause]
        led = sum(it.cause == cause for it in members)
        length = int(np.median([it.stop - it.start for it in members]))
        told = words.in_common(name, deed, led, len(members), rose, fell)
        rows[family] = (len(members), name, length, rose, fell, told)
    columns = ["events", "cause", "rows", "rose", "fell", "in_common"]
    table = pd.DataFrame(
        rows.values(), pd.Index(list(rows), np.int64, name="family"), columns, object
    )
    return table.astype({"events": np.int64, "rows": np.int64})


def _findings(
    upsets: Sequence[Upset], families: pd.DataFrame, health: pd.Series, names: Sequence[Name]
) -> list[Note]:
    if not upsets:
        return [note("no events", rows=len(health))]
    last, share = upsets[-1], float(np.mean(health > 1))
    return [
        note("events", events=len(upsets), families=len(families), share=share),
        note(
            "latest event",
            [] if last.cause is None else [names[last.cause]],
            when=in_words(last.start_time, last.start),
            confidence=last.confidence,
            deed=last.deed,
            ongoing=last.stop >= len(health),
        ),
    ]
