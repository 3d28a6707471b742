"""A record without what is not normal operation: shutdowns, and loops in manual."""

from dataclasses import replace

import numpy as np

from rootward.data.loops import manual_spells
from rootward.data.record import Record
from rootward.data.shutdowns import shutdown_rows
from rootward.data.survey_notes import manual_notes, shutdown_notes
from rootward.runtime.notes import Note


def in_normal_operation(record: Record) -> tuple[Record, list[Note]]:
    """With gaps in their place.

    A loop in manual unsettles others, so whole rows go, for as long as half of the rows stay.
    """
    lost = shutdown_rows(record)
    notes = shutdown_notes(record, lost)
    if lost.any():
        record = replace(record, values=np.where(lost[:, None], np.nan, record.values))
    if not (spells := manual_spells(record)):
        return record, notes
    values = record.values.copy()
    for loop, rows in sorted(spells.items(), key=lambda item: item[1].sum()):
        if np.mean(lost | rows) <= 0.5:
            lost, values[rows] = lost | rows, np.nan
        else:
            values[np.flatnonzero(rows)[:, None], loop.columns] = np.nan
    return replace(record, values=values), [*notes, *manual_notes(record, spells)]
