"""From a Record to the standardised variables that can be analysed, in a unit-free order."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rootward.data.record import Name, Record
from rootward.data.redundancy import FEWEST_READINGS, row_blocks
from rootward.data.survey import survey_relations, survey_tags
from rootward.data.survey_notes import relation_notes, tag_notes
from rootward.runtime.arrays import Bools, Floats, Ints
from rootward.runtime.errors import DataError
from rootward.runtime.parallel import single_threaded_blas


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
    echoes: tuple[tuple[int, int, int], ...] = ()
    """(target, source, lag) for each variable that is exactly another, `lag` rows later."""

    @cached_property
    def names(self) -> tuple[Name, ...]:
        return tuple(self.record.names[column] for column in self.columns)


@single_threaded_blas()
def screen(record: Record) -> Screened:
    """Set aside what cannot be analysed, blank drawn-in points, mark repeats, and standardise."""
    check_rows(record, min(record.values.shape[1], 2))
    tags = survey_tags(record)
    notes = [*tag_notes(record, tags)]
    _check_variables(record, tags.usable, notes)
    check_rows(record, len(tags.usable))
    relations = survey_relations(record, tags)
    notes += relation_notes(record, relations)
    kept, standardised = relations.kept, relations.standardised
    _check_variables(record, kept, notes)

    values = _take_in_place(standardised.values, kept)
    place = {column: position for position, column in enumerate(kept.tolist())}
    stale = np.zeros(values.shape, dtype=bool)
    if marked := [column for column in tags.repeats if column in place]:
        for rows in row_blocks(values):
            marks = np.array([tags.repeats[column].stale[rows] for column in marked])
            stale[rows, [place[column] for column in marked]] = marks.T
            stale[rows] &= ~np.isnan(values[rows])
    return Screened(
        record=record,
        columns=kept,
        values=values,
        centre=standardised.centre[kept],
        scale=standardised.scale[kept],
        stale=stale,
        notes=(*record.notes, *notes),
        echoes=tuple((place[it.column], place[it.original], it.lag) for it in relations.echoes),
    )


def _check_variables(record: Record, usable: Ints, notes: list[str]) -> None:
    if len(usable) < 2:
        left = f"only {record.names[usable[0]]} is" if len(usable) else "none is"
        raise DataError(
            " ".join([f"Links need two variables, and {left} usable.", *notes])
            + " Give at least two columns of numbers that vary, with time running down the rows."
        )


def check_rows(record: Record, variables: int) -> None:
    """Refuse a record that cannot support even one lag of `variables` variables."""
    rows, columns = record.values.shape
    stretches = int(np.count_nonzero(np.diff(record.bounds)))
    needed = max(variables + 2, FEWEST_READINGS - 1) + max(stretches, 1)
    if rows >= needed:
        return
    if rows < FEWEST_READINGS:
        variables, needed = columns, max(needed, columns + 2 + stretches)
    transposed = columns > rows / max(stretches, 1)
    raise DataError(
        f"{rows:,} rows{f' in {stretches:,} trials' if stretches > 1 else ''} are too few for"
        f" {variables:,} variables: at least {needed:,} are needed."
        + (" If time runs along the columns, transpose the data." if transposed else "")
        + " Give a longer record, or choose fewer variables with columns=."
    )


def _take_in_place(values: Floats, columns: Ints) -> Floats:
    """values[:, columns], written over `values` so that a long record is not copied again."""
    taken = values.reshape(-1)[: len(values) * len(columns)].reshape(len(values), len(columns))
    for rows in row_blocks(values):
        taken[rows] = values[rows].take(columns, axis=1)
    return taken
