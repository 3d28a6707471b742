"""A frame's columns under distinct, plain names, and those that hold numbers as one array."""

from collections import Counter
from collections.abc import Iterable
from numbers import Integral

import numpy as np
import pandas as pd

from rootward.data.limits import check_size
from rootward.data.phrases import counted, quoted, tallied
from rootward.data.record import Name
from rootward.data.tables.numbers import decimal_mark, parse_numbers, text_sample
from rootward.data.tables.roles import Table
from rootward.runtime.arrays import Floats

_BLOCK_ROWS = 4096


def distinct_names(labels: Iterable[object], notes: list[str]) -> list[Name]:
    """Strings and integers stay as they are. A repeated name gains a number."""
    plain = [_plain(label) for label in labels]
    taken, seen = set(plain), Counter[Name]()
    names, renamed = [], []
    for name in plain:
        seen[name] += 1
        if seen[name] > 1:
            while f"{name} ({seen[name]})" in taken:
                seen[name] += 1
            name = f"{name} ({seen[name]})"
            renamed.append(name)
        names.append(name)
    if renamed:
        notes.append(f"Some columns share a name. Renamed the later ones: {quoted(renamed)}.")
    return names


def _plain(label: object) -> Name:
    if isinstance(label, tuple):
        parts = (str(part) for part in label)
        return " ".join(part for part in parts if part and not part.startswith("Unnamed: "))
    return int(label) if isinstance(label, Integral) else str(label)


class Numbers:
    """Reads the columns of one table as numbers, and keeps count of what was not."""

    def __init__(self, table: Table, decimal: str | None) -> None:
        shown = (cell for column in table.values() for cell in text_sample(column)[:200])
        self.decimal = decimal or decimal_mark(list(shown))
        self.words: Counter[object] = Counter()
        self.gaps: Counter[object] = Counter()
        self.switches: list[str] = []

    def read(self, name: Name, column: pd.Series) -> Floats | None:
        parsed = parse_numbers(column.rename(name), self.decimal)
        if parsed is None:
            return None
        if parsed.words:
            self.words.update(parsed.words)
            self.gaps[name] = parsed.words.total()
        if parsed.switch:
            self.switches.append(f"Read the states of {name!r}: {parsed.switch}.")
        return parsed.values

    def notes(self) -> list[str]:
        if not self.words:
            return self.switches
        return [
            *self.switches,
            f"Read {counted(self.words.total(), 'cell')} of text as gaps: {tallied(self.words)}, "
            f"in {tallied(self.gaps)}.",
        ]


def stacked(columns: list[Floats]) -> Floats:
    """Columns side by side in row order, a block at a time so that the writes stay in cache."""
    check_size(len(columns[0]), len(columns))
    values = np.empty((len(columns[0]), len(columns)))
    for start in range(0, len(values), _BLOCK_ROWS):
        rows = slice(start, start + _BLOCK_ROWS)
        values[rows] = np.array([column[rows] for column in columns]).T
    return values


def without_infinity(values: Floats, names: Iterable[Name], notes: list[str]) -> Floats:
    """The same array if it has no infinity, or else a copy with gaps there."""
    infinite = np.isinf(values)
    if not infinite.any():
        return values
    counts = infinite.sum(axis=0).tolist()
    found: dict[object, int] = {name: n for name, n in zip(names, counts, strict=True) if n}
    notes.append(f"Read {counted(sum(counts), 'infinite value')} as gaps, in {tallied(found)}.")
    return np.where(infinite, np.nan, values)
