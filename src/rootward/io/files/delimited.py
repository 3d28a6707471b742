"""CSV and its relatives. Arrow does all the parsing, of the first rows and of the rest."""

import io
import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from clevercsv import Detector

from rootward.io import limits
from rootward.io.files.layout import Kind, Layout, find_layout, kind_of, too_many_cells
from rootward.io.files.lines import rows_of
from rootward.io.files.unpacking import BLOCK, Text, unpacked
from rootward.io.options import Options
from rootward.io.tables.numbers import FAULT, decimal_mark
from rootward.io.tables.roles import columns_to_load
from rootward.runtime.progress import stage
from rootward.text.phrases import counted, in_brief, quoted

_HEAD_CELLS = 5_000


@dataclass(frozen=True, kw_only=True)
class Body:
    """The lines of a file that hold its data."""

    path: Path
    start: int
    stop: int
    """In bytes."""
    lines: int
    delimiter: str
    """Empty for columns set apart by spaces."""
    width: int
    """The cells in a row."""

    def opened(self) -> Any:
        return pa.OSFile(str(self.path)).get_stream(self.start, max(self.stop - self.start, 0))


def read_delimited(
    path: Path, options: Options, scratch: Path
) -> tuple[pd.DataFrame, Layout, str | None]:
    """The data rows under their names, the layout above them, and the decimal mark if known."""
    notes: list[str] = []
    text = unpacked(path, options.encoding, scratch, notes)
    titles = options.titles
    raw = text.head.splitlines(keepends=True)[: titles + limits.HEAD_ROWS]
    limits.check_line(max(map(len, raw), default=0))
    lines = [line.decode(errors="replace").removeprefix("\ufeff") for line in raw[titles:]]
    delimiter, widest = _dialect(lines)
    starts, rows = _first_rows(lines, delimiter, widest)
    layout = find_layout(rows, options)
    layout.notes[:0] = notes

    data = [row for row in rows[layout.start :] if len(row) > 1] or rows[layout.start :] or [[""]]
    cells = [cell.strip() for row in data for cell in row]
    # Spreadsheets choose semicolons because their locale has taken the comma for decimals.
    custom = "," if delimiter == ";" and any("," in cell for cell in cells) else None
    decimal = options.decimal or decimal_mark(cells) or custom
    stamps = [name for name, kind in layout.kinds.items() if kind is Kind.STAMP]
    wanted = columns_to_load(layout.names, stamps, options)
    limits.check_size(text.line_ends - limits.HEAD_ROWS, len(wanted))
    converting = pyarrow.csv.ConvertOptions(
        include_columns=wanted,
        include_missing_columns=True,
        column_types=dict.fromkeys(stamps, pa.binary()),
        null_values=["", " ", *_status_words(text, layout)],
        strings_can_be_null=True,
        decimal_point=decimal or ".",
    )
    skipped = titles + [*starts, len(lines)][layout.start]
    start = sum(map(len, raw[:skipped])) or (3 if text.head.startswith(b"\xef\xbb\xbf") else 0)
    width = min(int(np.median([len(row) for row in data])), len(layout.names))
    body = _body(text, start, delimiter, width, layout)
    table = None
    if delimiter and f'{delimiter} "'.encode() not in text.head:
        table = _parsed(body, layout, converting)
    if table is None:
        table = _parsed(_evened(body, layout, skipped, scratch / "even"), layout, converting)
    if table is None:
        raise ValueError("its lines do not all come out as rows of one table")
    table = pa.table([_as_text(column) for column in table.columns], table.column_names)
    strings = dict.fromkeys((pa.string(), pa.large_string()), pd.StringDtype("pyarrow"))
    frame = table.to_pandas(types_mapper=strings.get, split_blocks=True, self_destruct=True)
    return frame, layout, decimal


def _dialect(lines: list[str]) -> tuple[str, int]:
    """The delimiter and width of the lines with the most digits, which are data and not titles."""
    whole = lines[:-1] if len(lines) > 2 else lines
    data = sorted(whole, key=lambda line: -sum(map(line.count, "0123456789")))
    data = [line.rstrip("\r\n") for line in data[: min(len(data) // 2 + 1, 20)]]
    sample = "".join(re.sub('"[^"]*"|["\0]', "x", line)[:2000] + "\n" for line in data)
    found = Detector().detect(sample, delimiters=[",", ";", "\t", "|"]) if sample.strip() else None
    delimiter = (found and found.delimiter) or ""
    return delimiter, max((count for *_, count in rows_of(data, delimiter, 1, [])), default=1)


def _first_rows(lines: list[str], delimiter: str, width: int) -> tuple[list[int], list[list[str]]]:
    """Enough rows to show the layout, and the line on which each starts."""
    mark, found, dense = delimiter or "\t", [], 0
    for number, line, count in rows_of(lines, delimiter, width, []):
        limits.check_size(1, count)
        found.append((number, line, count))
        if line.strip(mark).count(mark) >= max(10, width // 2):
            dense += 1
        if dense > max(40, _HEAD_CELLS // width):
            break
    if not found:
        return [], []
    names = [str(place) for place in range(max(count for *_, count in found))]
    padded = "".join(f"{line}{mark * (len(names) - count)}\n" for _, line, count in found).encode()
    table = pyarrow.csv.read_csv(
        pa.BufferReader(padded),
        pyarrow.csv.ReadOptions(column_names=names, block_size=len(padded) + 1),
        pyarrow.csv.ParseOptions(delimiter=mark),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    cells = zip(*(column.to_pylist() for column in table.columns), strict=True)
    starts: list[int] = []
    rows: list[list[str]] = []
    for (number, _, count), row in zip(found, cells, strict=True):
        if starts and starts[-1] != number - 1:
            # An empty row stands for the blank lines, which part titles from names.
            starts.append(number)
            rows.append([])
        starts.append(number)
        rows.append(list(row[:count]))
    return starts, rows


def _status_words(text: Text, layout: Layout) -> list[str]:
    """The status words at the start of a large file. Named to the parser, they cost no time."""
    kinds = set(layout.kinds.values())
    # A long table's quality column needs its words, and so does a row with no time to mark it.
    long = Kind.WORD in kinds and len(layout.names) < 10
    if text.size <= BLOCK or Kind.STAMP not in kinds or long:
        return []
    cells = set(re.findall(r'[A-Za-z#][^,;|\t"\r\n]*', text.head.decode(errors="replace")))
    found = sorted(cell for cell in cells - set(layout.names) if kind_of(cell) is Kind.STATUS)
    if Kind.WORD in kinds:
        found = [cell for cell in found if not re.fullmatch(FAULT, cell)]
    if found:
        layout.notes.append(f"Counted these status words as blank cells: {quoted(found)}.")
    return found


def _body(text: Text, start: int, delimiter: str, width: int, layout: Layout) -> Body:
    """From `start` to the last whole line."""
    tail = text.tail[max(len(text.tail) - (text.size - start), 0) :]
    kept = tail.rstrip(b"\r\n\0\x1a")
    if not tail[len(kept) :].strip(b"\0") and len(lines := kept.splitlines()) > 2:
        *others, last = (line.decode(errors="replace") for line in lines[-50:])
        if _is_data(last, delimiter, layout) and _is_cut(last, others[1:], delimiter):
            layout.notes.append("Skipped the last line, which is cut short.")
            kept = kept.removesuffix(lines[-1]).rstrip(b"\r\n")
    outside = (text.head[:start] + tail[len(kept) :]).count(text.line_end)
    stop = text.size - len(tail) + len(kept)
    lines_held = text.line_ends - outside + 1 if stop > start else 0
    return Body(
        path=text.path, start=start, stop=stop, lines=lines_held, delimiter=delimiter, width=width
    )


def _is_cut(line: str, others: list[str], delimiter: str) -> bool:
    """Whether a line with no end has fewer cells than those above, or a shorter last number."""
    own, *rows = (
        re.sub('"[^"]*[;,][^"]*"', "", it).split(delimiter or None) for it in [line, *others]
    )
    if line.count('"') % 2 or len(own) < np.median([len(row) for row in rows]):
        return True
    cell, *above = (row[-1].strip(' "-+') for row in [own, *rows] if row)
    above = [each for each in above if kind_of(each) is Kind.NUMBER]
    if not above or kind_of(cell) is not Kind.NUMBER:
        return own[-1].strip() == "-" and bool(above)
    decimals, *usual = (len(re.sub(r"^\d*", "", each)) for each in [cell, *above])
    if min(usual) and (len(set(usual)) == 1 or len(usual) >= 20):
        return decimals < min(usual)
    # A whole number may just be a small one, but seldom both shorter and far smaller.
    shorter = len(cell) < min(map(len, above))
    sizes = [int(re.split(r"\D", each)[0] or 0) for each in [cell, *above]]
    return shorter and decimals <= 1 and 3 * sizes[0] < min(sizes[1:])


def _is_data(line: str, delimiter: str, layout: Layout) -> bool:
    """Whether a line starts as the table's rows do."""
    cells = re.sub('"[^"]*"', lambda it: it[0][1:-1].replace(delimiter or " ", ""), line)
    own = cells.split(delimiter or None)[layout.lead : layout.lead + 1]
    return bool(own) and (
        kind_of(own[0]) is not Kind.WORD or bool(re.fullmatch(r"[\d\W]+", own[0]))
    )


def _parsed(body: Body, layout: Layout, converting: Any) -> Any:
    """The rows as an Arrow table, or None unless each line is either one row or a remark."""
    remarks: list[str] = []

    def on_odd_row(row: Any) -> str:
        if "\n" in row.text or "\r" in row.text or _is_data(row.text, body.delimiter, layout):
            return "error"
        remarks.append(row.text)
        return "skip"

    if not body.lines:
        return pa.table({name: [] for name in converting.include_columns})
    try:
        table = pyarrow.csv.read_csv(
            body.opened(),
            pyarrow.csv.ReadOptions(column_names=layout.names[: body.width], block_size=BLOCK),
            pyarrow.csv.ParseOptions(delimiter=body.delimiter, invalid_row_handler=on_odd_row),
            converting,
        )
    except pa.ArrowInvalid:
        return None
    if table.num_rows + len(remarks) != body.lines:
        return None
    if remarks:
        layout.notes.append(f"Skipped {counted(len(remarks), 'line')} of remarks.")
    return table


def _evened(body: Body, layout: Layout, skipped: int, path: Path) -> Body:
    """A copy in which every row of data is one line, with a cell for each name."""
    mark, width, count = body.delimiter or "\t", len(layout.names), 0
    unclosed: list[int] = []
    with (
        io.TextIOWrapper(body.opened(), "utf-8", errors="replace") as lines,
        path.open("w", encoding="utf-8") as even,
        stage("Evening out the rows") as advance,
    ):
        for number, line, cells in rows_of(lines, body.delimiter, width, unclosed):
            if cells != width and _is_data(line, mark, layout):
                if cells > width and not line.rstrip(" ").endswith(mark * (cells - width)):
                    raise too_many_cells(f"Line {skipped + number + 1:,}")
                line = line.rstrip(" ")[: width - cells] if cells > width else line
                line += mark * (width - cells)
            even.write(line + "\n")
            count += 1
            if not count % 10_000:
                advance()
    if unclosed:
        where = in_brief(skipped + number + 1 for number in unclosed)
        layout.notes.append(f"Ignored a quote that is never closed, on line {where}.")
    size = path.stat().st_size
    return replace(body, path=path, start=0, stop=size, lines=count, delimiter=mark, width=width)


def _as_text(column: Any) -> Any:
    """Arrow leaves as bytes the columns that it is told to, and those with a stray byte."""
    if column.type != pa.binary():
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array([cell and cell.decode(errors="replace") for cell in column.to_pylist()])
