"""The check that each row and column of a table is in its record, or else in a note."""

import re
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from rootward.data.record import Name
from rootward.io.tables.columns import tidy
from rootward.io.tables.numbers import STATUS
from rootward.io.tables.roles import Roles
from rootward.io.tables.times import Table
from rootward.runtime.arrays import Bools, Ints
from rootward.runtime.errors import DataError
from rootward.text.phrases import counted, quoted

_MOST_UNTIMED = 0.2


def column_notes(table: Table, used: Collection[Name], why: Mapping[Name, str]) -> Iterator[str]:
    """`used` includes what the user chose to leave out. `why` may give the others a reason."""
    left: dict[str, list[Name]] = {}
    for name in table:
        if name not in used:
            left.setdefault(why.get(name, "neither the time, a tag nor its value"), []).append(name)
    for reason, names in left.items():
        yield f"Left out, as {reason}: {quoted(names)}."


def row_notes(table: Table, roles: Roles, readings: list[Name], lost: Bools) -> Iterator[str]:
    """Count the rows that have no place in the record, and refuse if they are part of the data."""
    rows = np.flatnonzero(lost)
    if not len(rows):
        return
    filled = np.any([table[name].iloc[rows].notna() for name in readings], axis=0)
    if blank := int((~filled).sum()):
        yield f"Left out {counted(blank, 'row')} with no readings."
    rows = rows[filled]
    if not len(rows):
        return
    for time in roles.time[:1]:
        headings = table[time].iloc[rows].astype(str).str.strip() == str(time)
        refuse_second_table(table, readings, rows[headings])
    what = "no time or no tag" if roles.tag else "no time"
    if len(rows) > max(5, _MOST_UNTIMED * len(lost)):
        raise DataError(
            f"{len(rows):,} of its {len(lost):,} rows have readings but {what}. Name another "
            "column with time=, or pass time=False and rate= to take the rows as they come."
        )
    yield f"Left out {counted(len(rows), 'row')} with {what}."


def refuse_second_table(table: Table, readings: list[Name], rows: Ints) -> None:
    """Each of these rows may repeat the names, or say that no reading was made."""
    for row in rows[:100]:
        cells = [tidy(table[name].iloc[row]) for name in readings]
        named = {cell for cell in cells if not re.fullmatch(f"{STATUS}|<NA>", cell)}
        other = any(cell not in str(name) for name, cell in zip(readings, cells, strict=True))
        if other and len(named) > min(1, len(cells) - 1):
            raise DataError(
                f"A second table starts after {counted(row, 'row')}, under other names: "
                f"{quoted(cells)}. Save each table in a file of its own."
            )
