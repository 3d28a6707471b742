"""From a Record to the standardised variables that can be analysed, in a unit-free order."""

from dataclasses import dataclass

import numpy as np

from rootward.data.record import Name, Record
from rootward.runtime.arrays import Bools, Floats, Ints


@dataclass(frozen=True, kw_only=True, eq=False)
class Screened:
    """The variables worth analysing. Arrays are in the internal order, given by `columns`."""

    record: Record
    columns: Ints
    """The position in the record of each variable that is kept."""
    values: Floats
    """(row, variable), C-contiguous: (reading - centre) / scale, or NaN for a gap."""
    centre: Floats
    scale: Floats
    stale: Bools
    """(row, variable): the reading only repeats the one before (held, frozen, clipped, on/off).

    It can drive other variables, but says nothing of what drives its own.
    """
    notes: tuple[str, ...]
    """The record's notes, then what screening found."""

    @property
    def names(self) -> tuple[Name, ...]:
        return tuple(self.record.names[column] for column in self.columns)


def screen(record: Record) -> Screened:
    kept = np.flatnonzero(np.nanstd(record.values, axis=0) > 0)
    values = record.values[:, kept]
    centre, scale = np.nanmean(values, axis=0), np.nanstd(values, axis=0)
    return Screened(
        record=record,
        columns=kept,
        values=np.ascontiguousarray((values - centre) / scale),
        centre=centre,
        scale=scale,
        stale=np.zeros(values.shape, dtype=bool),
        notes=record.notes,
    )
