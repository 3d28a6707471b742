"""A frame's columns under distinct, plain names, and those that hold numbers as one array."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from numbers import Integral
from unicodedata import normalize

import numpy as np
import pandas as pd
import pyarrow as pa

from rootward.data.record import Name
from rootward.data.sparse import is_sparse
from rootward.io.limits import check_size
from rootward.io.tables.numbers import decimal_mark, parse_numbers, text_sample
from rootward.io.tables.roles import names_labels
from rootward.io.tables.times import TIME, Table, words
from rootward.runtime.arrays import Floats
from rootward.text.phrases import counted, quoted, tallied

UNIT = (
    r"(?i)\S{0,8}[%°º²³].{0,6}|[a-zµμ]{1,5}\d?(/[a-z]{1,4}\d?)+|deg ?[cfk]?"
    r"|[kmµμuh]?(m|s|g|l|v|a|w|pa|hz|bar[ga]?|wh)[23]?|[cfkht-]|psi[ga]?|rpm|ppm|min|sec|ph|[gl]pm"
    r"|(milli|kilo)?(degree|volt|amp|watt|met[er]{2}|second|lit[er]{2})s?([ /]\w+)?|percent|celsius"
)
_BLOCK_CELLS = 200_000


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


def tidy(cell: object) -> str:
    """A cell of a file as a name: composed characters, single spaces, and 101 for 101.0."""
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return " ".join(normalize("NFC", str(cell)).replace("\0", "").split())


def joined_labels(columns: list[pd.Series], between: str) -> pd.Series:
    first, *rest = columns
    if not rest:
        return first
    return first.astype("string").str.cat([each.astype("string") for each in rest], between, "")


def respelt(labels: pd.Series, ticks: Floats | None = None) -> pd.Series:
    """Labels in their commonest spelling, where a few differ only in case, spaces or a full stop.

    With `ticks`, so are any number that share no time with it.
    """
    codes, written = pd.factorize(labels)
    if written.inferred_type not in ("string", "categorical"):
        return labels
    names = pd.Series([tidy(label) for label in written], dtype=object)
    folded = names.str.normalize("NFKC").str.casefold().str.rstrip(".")
    counts = pd.Series(np.bincount(codes[codes >= 0])).sort_values(ascending=False, kind="stable")
    for _, own in counts[folded.duplicated(keep=False)].groupby(folded):
        apart = ticks is not None and pd.Index(ticks[np.isin(codes, own.index)]).is_unique
        names[own.index[apart | (4 * own < own.iloc[0])]] = names[own.index[0]]
    merged, distinct = pd.factorize(names)
    return pd.Series(
        pd.Categorical.from_codes(np.append(merged, -1)[codes], distinct), labels.index
    )


def units_in(names: Iterable[Name]) -> dict[Name, str]:
    """The unit that ends a name like "duty [MW]" or "top (°C)", but not "x[0]" or "top (raw)"."""
    ends = {name: re.search(r"[(\[]([^()\[\]]+)[)\]]$", str(name)) for name in names}
    return {name: end[1] for name, end in ends.items() if end and re.fullmatch(UNIT, end[1])}


def _plain(label: object) -> Name:
    if isinstance(label, tuple):
        parts = (str(part) for part in label)
        return " ".join(part for part in parts if part and not part.startswith("Unnamed: "))
    return int(label) if isinstance(label, Integral) else str(label)


class Numbers:
    """Reads the columns of one table as numbers, and keeps count of what was not."""

    def __init__(self, table: Table, decimal: str | None) -> None:
        shown = [cell for column in table.values() for cell in text_sample(column, 200)]
        self.decimal = decimal or decimal_mark(shown)
        self.words: Counter[object] = Counter()
        self.gaps: Counter[object] = Counter()
        self.blanks: Counter[object] = Counter()
        self.units: dict[Name, str] = {}
        self.switches: dict[Name, dict[str, int]] = {}

    def read(self, name: Name, column: pd.Series, labels: bool = False) -> Floats | None:
        """None for text. With `labels`, a column named like "operator" has no states to read."""
        unread = labels and (names_labels(name) or TIME.fullmatch(words(name)))
        if unread and len(words(name)) > 2 and column.isna().all():
            return None
        parsed = parse_numbers(column, name, self.decimal)
        if parsed is None or (labels and parsed.switch and names_labels(name)):
            return None
        if parsed.words:
            self.words.update(parsed.words)
            self.gaps[name] = parsed.words.total()
        missing = np.isnan(parsed.values)
        if (blanks := np.count_nonzero(missing) - parsed.words.total()) and not is_sparse(~missing):
            self.blanks[name] = int(blanks)
        if parsed.unit:
            self.units[name] = parsed.unit
        if parsed.switch:
            self.switches[name] = parsed.switch
        return parsed.values

    def notes(self, names: Iterable[Name]) -> Iterator[str]:
        for name in (name for name in names if name in self.switches):
            states = (f"{word} as {number}" for word, number in self.switches[name].items())
            yield f"Read the states of {name!r}: {' and '.join(states)}."
        if self.words:
            yield (
                f"Read {counted(self.words.total(), 'cell')} of text as gaps: "
                f"{tallied(self.words)}, in {tallied(self.gaps)}."
            )
        if self.blanks:
            cells = counted(self.blanks.total(), "blank or NaN cell")
            yield f"Read {cells} as gaps, in {tallied(self.blanks)}."


def stacked(columns: list[Floats]) -> Floats:
    """Columns side by side in row order."""
    check_size(len(columns[0]), len(columns))
    shape = len(columns[0]), len(columns)
    # Arrow's pool holds the pages that parsing has just freed. Fresh ones cost more than the copy.
    values = np.ndarray(shape, dtype=float, buffer=pa.allocate_buffer(8 * shape[0] * shape[1]))
    rows = max(_BLOCK_CELLS // len(columns), 256)
    for start in range(0, len(values), rows):
        # A block stays in cache while it is turned.
        block = np.array([column[start : start + rows] for column in columns])
        values[start : start + rows] = block.T
    return values
