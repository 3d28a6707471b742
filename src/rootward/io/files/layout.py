"""Where the table starts among a file's rows, and the titles, names and units above it."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from itertools import pairwise, zip_longest
from unicodedata import normalize

import pandas as pd

from rootward.data.record import Name
from rootward.io.options import Options
from rootward.io.tables.columns import UNIT, distinct_names, tidy
from rootward.io.tables.numbers import NUMBER, STATUS
from rootward.io.tables.roles import are_years
from rootward.io.tables.times import TIME, words
from rootward.io.timing.stamps import is_stamp
from rootward.runtime.errors import DataError
from rootward.text.phrases import counted

Row = Sequence[object]

_NUMBER, _STATUS = re.compile(NUMBER), re.compile(STATUS)
_UNIT = re.compile(rf"{UNIT}|[(\[].*[)\]]|units?:?")
_STATED = re.compile(
    r"(?i)\W*(?:(sampl\w*[ _]?(?:rate|freq\w*)|fs)|delta[ _]?[xt]|sampl\w*[ _]?(?:interval|period))"
    r"\W*(?:hz|s)?[^\w.]*(\d+(?:[.,]\d+)?(?:e[-+]?\d+)?) ?(?:hz|s|sec|seconds?)?( [\d .,e+-]*)?"
)
"""A title that gives the rows a second, or the seconds a row."""


class Kind(Enum):
    BLANK = auto()
    NUMBER = auto()
    STAMP = auto()
    STATUS = auto()
    DASH = auto()
    WORD = auto()


@dataclass(frozen=True, kw_only=True)
class Layout:
    start: int
    """The first row of data."""
    kinds: dict[Name, Kind]
    """What each column mostly holds."""
    units: dict[Name, str]
    descriptions: dict[Name, str]
    unnamed: list[Name]
    interval: float | None
    """The seconds between rows, where a title states them."""
    notes: list[str]

    @cached_property
    def names(self) -> list[Name]:
        return list(self.kinds)

    @cached_property
    def lead(self) -> int:
        """The first column of numbers or stamps."""
        return [
            kind in (Kind.NUMBER, Kind.STAMP) for kind in [*self.kinds.values(), Kind.NUMBER]
        ].index(True)


def kind_of(cell: object) -> Kind:
    if is_stamp(cell):
        return Kind.STAMP if cell is not pd.NaT else Kind.BLANK
    if not isinstance(cell, str):
        return Kind.BLANK if pd.isna(cell) else Kind.NUMBER
    text = normalize("NFKC", cell).strip()
    if not text:
        return Kind.BLANK
    if text == "-":  # the unit of a pure number, as well as a missing reading
        return Kind.DASH
    if _NUMBER.fullmatch(text):
        return Kind.NUMBER
    return Kind.STATUS if _STATUS.fullmatch(text[:80]) else Kind.WORD


def find_layout(rows: Sequence[Row], options: Options) -> Layout:
    """Read the layout from a file's first rows, which start at the line that `header` names."""
    kinds = {number: [kind_of(cell) for cell in row] for number, row in enumerate(rows)}
    kinds = {number: row for number, row in kinds.items() if set(row) - {Kind.BLANK}}
    if not kinds:
        raise DataError(
            f"header is {options.header}, and nothing is on that line or below it."
            if options.titles
            else "It is empty. Export the data again."
        )
    named = min(kinds) if options.header else None
    below = {number: row for number, row in kinds.items() if number != named}
    valued = [number for number, row in below.items() if {Kind.NUMBER, Kind.STAMP} & set(row)]
    if not valued:
        raise DataError(
            "It has no rows of numbers. Give each variable a column of readings. "
            "If they start far down, give the line of their names with header=."
        )
    body = [kinds[number] for number in valued[max(len(valued) // 3, len(valued) - 150) :]]
    width = sorted(map(len, body))[len(body) * 3 // 4]
    columns = [_commonest(column) for column in zip_longest(*body, fillvalue=Kind.BLANK)][:width]
    start = _first_data_row(below, columns, valued[0])
    above = {number: list(map(tidy, rows[number])) for number in kinds if number < start}
    if options.header is None:
        if _numbers_columns(rows[start], titled=bool(above)):
            above[start] = list(map(tidy, rows[start]))
            named, start = start, start + 1
        else:
            named = _names_row(above, columns)
    layout = _with_header(above, named, columns, start, _has_row_labels(rows[start:][:3], columns))
    if options.titles:
        layout.notes.insert(0, f"Skipped the {counted(options.titles, 'line')} above the names.")
    return layout


def _commonest(column: Sequence[Kind]) -> Kind:
    filled = Counter(kind for kind in column if kind not in (Kind.BLANK, Kind.STATUS, Kind.DASH))
    return filled.most_common(1)[0][0] if filled else Kind.BLANK


def _first_data_row(kinds: dict[int, list[Kind]], columns: list[Kind], otherwise: int) -> int:
    """The first row that is like the body, and is not followed closely by a row of names."""

    def count(row: list[Kind], kind: Kind, under: Kind) -> int:
        return sum(pair == (kind, under) for pair in zip(row, columns, strict=False))

    def filled(row: list[Kind]) -> int:
        return sum(Kind.BLANK not in pair for pair in zip(row, columns, strict=False))

    def is_heading(row: list[Kind]) -> bool:
        if Kind.STAMP in columns:
            return not count(row, Kind.STAMP, Kind.STAMP) and Kind.WORD in row
        return count(row, Kind.WORD, Kind.NUMBER) >= max(1, count(row, Kind.NUMBER, Kind.NUMBER))

    numbers, rows = list(kinds), list(kinds.values())
    for place, row in enumerate(rows):
        lead = Kind.STAMP if Kind.STAMP in columns else Kind.NUMBER
        headed = any(map(is_heading, rows[:place]))
        # "t, 101, 102" has numbers too, but starts with a word where the data has none.
        labelled = (count(row[:1], Kind.WORD, Kind.NUMBER) and not headed) or (
            lead is Kind.NUMBER and count(row[:1], Kind.WORD, Kind.BLANK)
        )
        alike = count(row, lead, lead) or (headed and count(row, Kind.STATUS, lead))
        if is_heading(row) or labelled or not alike:
            continue
        own = filled(row) - count(row[:1], Kind.WORD, Kind.NUMBER)
        if not any(is_heading(it) and filled(it) > own for it in rows[place + 1 : place + 20]):
            return numbers[place]
    return otherwise


def _numbers_columns(row: Row, titled: bool) -> bool:
    """Whether a row is 0, 1, 2 ..., as pandas names the columns of an array, or a run of years."""
    cells = [text for cell in row if (text := tidy(cell))]
    counts = ([str(first + place) for place in range(len(cells))] for first in (0, 1))
    return are_years(cells) or (not titled and len(cells) > 1 and cells in counts)


def _has_row_labels(rows: Sequence[Row], columns: list[Kind]) -> bool:
    """Whether the first column could be row labels, which R writes with no name above them."""
    first = [tidy(row[0]) for row in rows if row]
    if all(cell.isdecimal() for cell in first):
        return all(int(after) - int(before) == 1 for before, after in pairwise(first))
    return columns[0] is not Kind.NUMBER


def _is_units(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return 3 * sum(_UNIT.fullmatch(cell) is not None for cell in filled) >= len(filled)


def _names_row(above: dict[int, list[str]], columns: list[Kind]) -> int | None:
    """Of the rows above the data, the one that gives most columns a name of their own."""
    used = [place for place, kind in enumerate(columns) if kind is not Kind.BLANK]

    def over_data(number: int) -> list[str]:
        return [above[number][place] for place in used if place < len(above[number])]

    def filled(number: int) -> int:
        return sum(map(bool, over_data(number)))

    def timed(number: int) -> bool:
        return any(TIME.fullmatch(words(cell)) for cell in above[number])

    def adjoin(upper: int, lower: int) -> bool:
        return all(any(above.get(each, [])[1:]) for each in range(upper, lower))

    # "Gain, 2.5" is a setting, but "time, 101, 102" names two tags.
    worded = [at for at in above if timed(at) or Kind.NUMBER not in map(kind_of, above[at])]

    def merit(number: int) -> tuple[bool, bool, bool, int, bool, bool, int]:
        row, cells = above[number], over_data(number)
        under_names = any(
            filled(each) >= max(filled(number), 2) and adjoin(each, number)
            for each in worded
            if each < number
        )
        unbroken = adjoin(number, max(above))
        return (
            len(row) <= len(columns) + 1,
            number in worded and 2 * filled(number) > len(used),
            not (under_names and _is_units(row)),
            len(set(cells[used[0] == 0 :]) - {""}),
            unbroken,
            timed(number),
            # Names stand above their descriptions, and below the groups that repeat.
            (-number if len(set(cells)) == len(cells) else number) if unbroken else -max(above) - 1,
        )

    # A title fills only its first cell. So does the header of a table with one column.
    named = [number for number in above if any(above[number][1:]) or len(used) == 1]
    return max((each for each in named if 3 * filled(each) >= len(used)), key=merit, default=None)


def _with_header(
    above: dict[int, list[str]],
    header: int | None,
    columns: list[Kind],
    start: int,
    row_labels: bool,
) -> Layout:
    notes: list[str] = []
    cells: list[str] = []
    units: list[str] = []
    described: list[str] = []
    if header is None:
        notes.append("The table has no header. Named its columns by position, from x0.")
    else:
        cells = _grouped(above[header], above.get(header - 1, []), columns)
        cells[0] = cells[0].lstrip("#% ") or cells[0]
        units = next((row for at, row in above.items() if at > header and _is_units(row)), [])
        others = (row for at, row in above.items() if at != header)
        titled = (["", *row[1:]] for row in others if re.search(r"\bunits?\b", words(row[0])))
        units = units or next((row for row in titled if any(row) and _is_units(row)), [])
        rest = {at: row for at, row in above.items() if at != header and row is not units}
        described = _descriptions(rest, header, columns)
        if Kind.NUMBER in columns[len(cells) :]:
            split_stamp = columns[:2] == [Kind.STAMP, Kind.STAMP]
            own_time = TIME.fullmatch(words(cells[0])) and Kind.STAMP not in columns[1:2]
            shifted = split_stamp or (row_labels and not own_time)
            if not shifted or Kind.NUMBER in columns[len(cells) + 1 :]:
                raise too_many_cells("A row")
            cells, units = ["", *cells], units and ["", *units]
            described = described and ["", *described]
    if skipped := len(above) - (header is not None) - bool(units) - bool(described):
        notes.append(f"Skipped {counted(skipped, 'line')} of titles or remarks above the table.")
    cells += [""] * (len(columns) - len(cells))
    blank = "x{}" if header is None else "Unnamed: {}"
    names = distinct_names([cell or blank.format(at) for at, cell in enumerate(cells)], notes)
    stated = (_STATED.fullmatch(" ".join(row).strip()) for row in above.values())
    interval = None
    for found in filter(None, stated):
        if number := float(found[2].replace(",", ".")):
            interval = 1 / number if found[1] else number
    return Layout(
        start=start,
        kinds=dict(zip_longest(names, columns, fillvalue=Kind.BLANK)),  # type: ignore[arg-type]
        units={name: unit.strip("[]() ") for name, unit in zip(names, units, strict=False)},
        descriptions={name: text for name, text in zip(names, described, strict=False) if text},
        unnamed=[name for name, cell in zip(names, cells, strict=True) if not cell],
        interval=interval,
        notes=notes,
    )


def _descriptions(rows: dict[int, list[str]], header: int, columns: list[Kind]) -> list[str]:
    """The row that is titled so, or else one under the names that is mostly phrases."""
    for row in rows.values():
        if re.fullmatch(r"(tag )?desc(riptions?|riptors?)?", words(row[0])):
            return ["", *row[1:]]
    for row in (row for at, row in rows.items() if at > header):
        cells = [cell for cell, kind in zip(row, columns, strict=False) if kind is Kind.NUMBER]
        phrases = {
            cell for cell in cells if re.search(r"[^\W\d]{4}", cell) and not _is_units([cell])
        }
        if 2 * len(phrases) > len(cells) and all(kind_of(it) is Kind.WORD for it in phrases):
            return row
    return []


def too_many_cells(row: str) -> DataError:
    return DataError(
        f"{row} has more cells than the header. "
        "If its numbers hold the separator, export them in quotes or with semicolons. "
        "If the names are on a later line, give it with header=."
    )


def _grouped(names: list[str], groups: list[str], columns: list[Kind]) -> list[str]:
    """Names that repeat, or are missing, take the name of the group above them."""
    groups = groups + [""] * (len(names) - len(groups))
    if len(groups) - groups.count("") < 2:
        return list(names)
    counts = Counter(names)
    spread = list(groups)
    for place in range(1, len(spread)):
        spread[place] = spread[place] or spread[place - 1]
    lone = [own * (kind is not Kind.BLANK) for own, kind in zip(groups, columns, strict=False)]
    return [
        f"{group} {name}" if name and group and counts[name] > 1 else name or own
        for name, group, own in zip(names, spread, lone + [""] * len(names), strict=False)
    ]
