"""Where the table lies among a file's rows: titles, names and units above it, a footer below."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import accumulate, zip_longest
from unicodedata import normalize

import pandas as pd

from rootward.data.phrases import counted
from rootward.data.record import Name
from rootward.data.tables.columns import distinct_names
from rootward.data.tables.numbers import NUMBER, STATUS
from rootward.data.tables.roles import TIME, words
from rootward.data.timing.stamps import is_stamp
from rootward.runtime.errors import DataError

Row = Sequence[object]

_NUMBER, _STATUS = re.compile(NUMBER), re.compile(STATUS)
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|units?:?|.{0,8}[%°º²³].{0,6}|[a-zµμ]{1,5}\d?(/[a-z]{1,4}\d?)+|deg ?[cfk]?"
    r"|[kmµμuh]?(m|s|g|l|v|a|w|pa|hz|bar[ga]?|wh)[23]?|[cfkht-]|psi[ga]?|rpm|ppm|min|sec|ph|[gl]pm"
)
_SUMMARY = re.compile(
    r"(?i)\W*(grand |sub)?(totals?|sum|summe|gesamt|average|avg|mean|median|mittelwert|min|max"
    r"|minimum|maximum|count|std|stdev|std dev)\W*"
)
_LONGEST_FOOTER = 30


class Kind(Enum):
    BLANK = auto()
    NUMBER = auto()
    STAMP = auto()
    STATUS = auto()
    WORD = auto()


@dataclass(frozen=True, kw_only=True)
class Layout:
    start: int
    """The first row of data."""
    names: list[Name]
    units: dict[Name, str]
    kinds: list[Kind]
    """What each column mostly holds."""
    unnamed: list[Name]
    notes: list[str]


def kind_of(cell: object) -> Kind:
    if is_stamp(cell):
        return Kind.STAMP if cell is not pd.NaT else Kind.BLANK
    if not isinstance(cell, str):
        return Kind.BLANK if pd.isna(cell) else Kind.NUMBER
    text = normalize("NFKC", cell).strip()
    if not text:
        return Kind.BLANK
    if _NUMBER.fullmatch(text):
        return Kind.NUMBER
    return Kind.STATUS if _STATUS.fullmatch(text[:80]) else Kind.WORD


def find_layout(rows: Sequence[Row]) -> Layout:
    """Read the layout from a file's first rows."""
    kinds = {number: [kind_of(cell) for cell in row] for number, row in enumerate(rows)}
    kinds = {number: row for number, row in kinds.items() if set(row) - {Kind.BLANK}}
    if not kinds:
        raise DataError("It is empty. Export the data again.")
    valued = [number for number, row in kinds.items() if {Kind.NUMBER, Kind.STAMP} & set(row)]
    if not valued:
        raise DataError("It has no rows of numbers. Give each variable a column of readings.")
    body = [kinds[number] for number in valued[len(valued) // 3 :]]
    columns = [_commonest(column) for column in zip_longest(*body, fillvalue=Kind.BLANK)]
    start = _first_data_row(kinds, columns, valued[0])
    above = {number: list(map(_text, rows[number])) for number in kinds if number < start}
    if not above and _numbers_columns(rows[start]):
        above, start = {start: list(map(_text, rows[start]))}, start + 1
    return _with_header(above, columns, start)


def without_footer(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """The frame without its blank rows, and without totals and remarks at its end."""
    if all(column.hasnans for _, column in frame.items()):
        blank = frame.isna().all(axis=1)
        if count := int(blank.sum()):
            frame = frame[~blank]
            notes.append(f"Skipped {counted(count, 'blank row')}.")
    tail = frame.iloc[-2 * _LONGEST_FOOTER :].to_numpy(dtype=object).tolist()
    seen = Counter(cell for row in tail for cell in set(row) if isinstance(cell, str))
    footer = 0
    for row in tail[: -_LONGEST_FOOTER - 1 : -1]:
        summary = any(seen[cell] == 1 and _SUMMARY.fullmatch(cell) for cell in row if cell in seen)
        kinds = Counter(map(kind_of, row))
        remark = any(
            seen[cell] == 1 and kind_of(cell) is Kind.WORD for cell in row[:1] if cell in seen
        )
        if not (summary or (remark and kinds[Kind.NUMBER] < max(1, kinds[Kind.BLANK]))):
            break
        footer += 1
    if footer:
        notes.append(f"Skipped {counted(footer, 'row')} of totals or remarks below the table.")
    return frame.iloc[: len(frame) - footer].reset_index(drop=True)


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    return " ".join(normalize("NFC", str(cell)).split())


def _commonest(column: Sequence[Kind]) -> Kind:
    filled = Counter(kind for kind in column if kind not in (Kind.BLANK, Kind.STATUS))
    return filled.most_common(1)[0][0] if filled else Kind.BLANK


def _first_data_row(kinds: dict[int, list[Kind]], columns: list[Kind], otherwise: int) -> int:
    """The first row that is like the body, and is not followed closely by a row of names."""

    def count(row: list[Kind], kind: Kind, under: Kind) -> int:
        return sum(pair == (kind, under) for pair in zip(row, columns, strict=False))

    def is_heading(row: list[Kind]) -> bool:
        if Kind.STAMP in columns:
            return not count(row, Kind.STAMP, Kind.STAMP) and Kind.WORD in row
        return count(row, Kind.WORD, Kind.NUMBER) >= max(1, count(row, Kind.NUMBER, Kind.NUMBER))

    numbers, rows = list(kinds), list(kinds.values())
    for place, row in enumerate(rows):
        lead = Kind.STAMP if Kind.STAMP in columns else Kind.NUMBER
        # "Rows: 80" or "t, 101, 102" has numbers too, but starts with a word where data has none.
        labelled = count(row[:1], Kind.WORD, Kind.NUMBER) and not any(map(is_heading, rows[:place]))
        if is_heading(row) or labelled or not count(row, lead, lead):
            continue
        filled = len(row) - row.count(Kind.BLANK)
        if not any(
            is_heading(later) and len(later) - later.count(Kind.BLANK) > filled
            for later in rows[place + 1 : place + 20]
        ):
            return numbers[place]
    return otherwise


def _numbers_columns(row: Row) -> bool:
    """Whether a row is 0, 1, 2 ..., as pandas names the columns of an array."""
    cells = [text for cell in row if (text := _text(cell))]
    return len(cells) > 1 and any(
        cells == [str(first + place) for place in range(len(cells))] for first in (0, 1)
    )


def _is_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 3 * sum(_UNIT.fullmatch(cell) is not None for cell in filled) >= len(filled)


def _with_header(above: dict[int, list[str]], columns: list[Kind], start: int) -> Layout:
    used = [place for place, kind in enumerate(columns) if kind is not Kind.BLANK]
    width = max([len(columns), *map(len, above.values())])
    padded = {number: row + [""] * (width - len(row)) for number, row in above.items()}
    wide = [
        number
        for number, row in padded.items()
        if sum(bool(row[place]) for place in used) >= max(len(used) - 1, 1) * 0.6
        and (len(used) == 1 or len(row) - row.count("") > 1 or not row[0])
    ]

    def merit(number: int) -> tuple[bool, bool, int, bool, int]:
        row = padded[number]
        return (
            len(above[number]) <= len(columns) + 1,
            number == wide[0] or not _is_units(row),
            len({row[place] or place for place in used if row[place] or place == used[0]}),
            any(TIME.fullmatch(words(cell)) for cell in row),
            -number if all(each in above for each in range(number, max(above))) else -start,
        )

    notes: list[str] = []
    header = max(wide, key=merit, default=None)
    if header is None:
        cells, units = [""] * len(columns), []
        notes.append("The table has no header. Named its columns by position, from x0.")
    else:
        cells = _grouped(padded[header], padded.get(header - 1))
        cells = cells[: max(len(columns), len(above[header]))]
        cells[0] = cells[0].lstrip("#% ") or cells[0]
        below = [row for number, row in padded.items() if number > header]
        units = next(filter(_is_units, below), [])
    if skipped := len(above) - (header is not None) - bool(units):
        notes.append(f"Skipped {counted(skipped, 'line')} of titles or remarks above the table.")
    blank = "x{}" if header is None else "Unnamed: {}"
    names = distinct_names([cell or blank.format(at) for at, cell in enumerate(cells)], notes)
    return Layout(
        start=start,
        names=names,
        units={name: unit.strip("[]() ") for name, unit in zip(names, units, strict=False)},
        kinds=columns + [Kind.BLANK] * (len(names) - len(columns)),
        unnamed=[name for name, cell in zip(names, cells, strict=True) if not cell],
        notes=notes,
    )


def _grouped(names: list[str], groups: list[str] | None) -> list[str]:
    """Names that repeat, or are missing, take the name of the group above them."""
    if groups is None or len(groups) - groups.count("") < 2:
        return list(names)
    counts = Counter(names)
    spread = accumulate(groups, lambda left, own: own or left)
    return [
        f"{group} {name}" if name and group and counts[name] > 1 else name or own
        for name, group, own in zip(names, spread, groups, strict=True)
    ]
