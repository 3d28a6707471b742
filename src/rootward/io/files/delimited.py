"""CSV and its relatives, plain or compressed. Arrow does the parsing."""

import codecs
import csv
import io
import re
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import chardet
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from clevercsv import Detector

from rootward.data.record import Name
from rootward.io import limits
from rootward.io.files.layout import Kind, Layout, find_layout, kind_of, too_many_cells
from rootward.io.options import Options
from rootward.io.tables.numbers import decimal_mark
from rootward.io.tables.roles import columns_to_load
from rootward.runtime.errors import DataError
from rootward.runtime.progress import stage
from rootward.text.phrases import counted, quoted

COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}

_ENCODINGS = ["ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252"]
_HEAD_ROWS = 500
_HEAD_CELLS = 5_000
_BLOCK = 4 * limits.LINE_BYTES
_KEPT_BYTES = 2**30


@dataclass(frozen=True, kw_only=True)
class Source:
    path: Path
    encoding: str
    delimiter: str
    """Empty for columns set apart by spaces."""
    decimal: str | None
    skip: int
    """The lines above the data."""
    width: int
    """The fields in a row."""
    blanks: list[str]
    """Cells that the parser itself takes for gaps."""


def read_delimited(path: Path, options: Options) -> tuple[pd.DataFrame, Layout, str | None]:
    """The data rows under their names, the layout above them, and the decimal mark if known."""
    with _opened(path) as stream:
        head = stream.read(_BLOCK)
    text, encoding = _decoded(head, options.encoding)
    lines = list(islice(io.StringIO(text, newline=None), _HEAD_ROWS))
    if max(map(len, lines), default=0) > limits.LINE_BYTES:
        raise _long_line()
    delimiter = _delimiter(lines)
    rows, ends = _first_rows(lines, delimiter)
    layout = find_layout(rows)
    limits.check_size(1, len(layout.names))

    body = [row for row in rows[layout.start :] if len(row) > 1] or rows[layout.start :] or [[""]]
    cells = [cell.strip() for row in body for cell in row]
    # Spreadsheets choose semicolons because their locale has taken the comma for decimals.
    custom = "," if delimiter == ";" and any("," in cell for cell in cells) else None
    source = Source(
        path=path,
        encoding=encoding,
        delimiter=delimiter,
        decimal=options.decimal or decimal_mark(cells) or custom,
        skip=ends[layout.start - 1] if layout.start else 0,
        blanks=["", *(_status_words(text, layout) if len(head) == _BLOCK else [])],
        width=min(int(np.median([len(row) for row in body])), len(layout.names)),
    )
    stamps = [
        name for name, kind in zip(layout.names, layout.kinds, strict=True) if kind is Kind.STAMP
    ]
    wanted = columns_to_load(layout.names, stamps, options)
    unpacked, tail = _measured(path, len(wanted), "\n" if "\n" in text else "\r")
    frame = _even_rows(source, layout, wanted, unpacked, tail) if delimiter else None
    return _ragged_rows(source, layout, wanted) if frame is None else frame, layout, source.decimal


def _opened(path: Path) -> Any:
    return pa.input_stream(str(path), compression=COMPRESSIONS.get(path.suffix.lower()))


def _decoded(head: bytes, encoding: str | None) -> tuple[str, str]:
    if encoding is None:
        encoding = chardet.detect(head, max_bytes=_BLOCK, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None:
        raise DataError("It is not text. Save it as CSV, or give it the suffix of its real format.")
    try:
        encoding = codecs.lookup(encoding).name
        return head.decode(encoding, "replace").removeprefix("\ufeff"), encoding
    except LookupError as error:
        raise DataError(f"encoding is {encoding!r}. Use a name such as 'cp1251'.") from error


def _delimiter(lines: list[str]) -> str:
    """The dialect of the lines with the most digits, which are data rather than titles."""
    whole = lines[:-1] if len(lines) > 2 else lines
    data = sorted(whole, key=lambda line: -sum(map(line.count, "0123456789")))
    sample = "".join(
        line[:2000].replace("\0", "").rstrip("\n") + "\n"
        for line in data[: min(len(data) // 2 + 1, 20)]
    )
    dialect = (
        Detector().detect(sample, delimiters=[",", ";", "\t", "|"]) if sample.strip() else None
    )
    return (dialect and dialect.delimiter) or ""


def _first_rows(lines: list[str], delimiter: str) -> tuple[list[list[str]], list[int]]:
    """Enough rows to show the layout, and the line on which each ends."""
    if not delimiter:
        lines = [line.replace("\t", " ").strip().removeprefix("# ") for line in lines]
    reader = csv.reader(lines, delimiter=delimiter or " ", skipinitialspace=True)
    rows, ends, cells, dense = [], [], 0, 0
    for row in reader:
        rows.append(row)
        ends.append(reader.line_num)
        cells += len(row) - row.count("")
        limits.check_size(1, len(row))
        dense += len(row) - row.count("") > 10
        if cells > _HEAD_CELLS and dense > 40:
            break
    return rows, ends


def _status_words(text: str, layout: Layout) -> list[str]:
    """The status words at the start of a large file. Named to the parser, they cost no time."""
    # A long table's quality column needs its words, and so does a row with no time to mark it.
    if Kind.STAMP not in layout.kinds or (Kind.WORD in layout.kinds and len(layout.names) < 10):
        return []
    cells = set(re.findall(r'[A-Za-z#][^,;|\t"\r\n]*', text))
    found = sorted(cell for cell in cells - set(layout.names) if kind_of(cell) is Kind.STATUS)
    if found:
        layout.notes.append(f"Counted these status words as blank cells: {quoted(found)}.")
    return found


def _long_line() -> DataError:
    return DataError(
        f"It has a line of more than {limits.LINE_BYTES:,} bytes, which is the limit. "
        "Give a table with one row a time."
    )


def _measured(path: Path, columns: int, line_end: str) -> tuple[Any, bytes]:
    """Refuse a file past the limits before any of it is parsed.

    Returns the text of a compressed file if it is small enough to keep, to unpack it only once,
    and whatever follows the last line end.
    """
    kept = pa.BufferOutputStream() if path.suffix.lower() in COMPRESSIONS else None
    rows, size, tail = -_HEAD_ROWS, 0, b""
    block = np.empty(_BLOCK, dtype=np.uint8)
    with _opened(path) as stream, stage(f"Reading {path.name}") as advance:
        while count := stream.readinto(block):
            lines = np.count_nonzero(block[:count] == ord(line_end))
            if count == _BLOCK and not lines:
                raise _long_line()
            rows, size = rows + int(lines), size + count
            limits.check_size(rows, columns)
            if max(size, path.stat().st_size) > limits.TEXT_BYTES:
                raise DataError(
                    f"It holds more than {limits.TEXT_BYTES >> 30} GB of text, which is the "
                    "limit. Export fewer tags or a shorter period."
                )
            if kept and size < _KEPT_BYTES:
                kept.write(block[:count])
            else:
                kept = None
            tail = block[max(count - 2**16, 0) : count].tobytes()
            advance()
    return kept and pa.BufferReader(kept.getvalue()), tail.rpartition(line_end.encode())[2]


def _even_rows(
    source: Source, layout: Layout, wanted: list[Name], text: Any, tail: bytes
) -> pd.DataFrame | None:
    """The fast way, for rows of one length. None if rows of data differ in length."""
    names = layout.names[: source.width]
    odd: list[str] = []

    def on_odd_row(row: Any) -> str:
        if row.text.strip(f" \t{source.delimiter}"):
            odd.append(row.text)
        return "skip" if len(odd) < _HEAD_ROWS else "error"

    kinds = dict(zip(layout.names, layout.kinds, strict=True))
    reading = pyarrow.csv.ReadOptions(
        column_names=names,
        skip_rows=source.skip,
        encoding="utf8" if source.encoding in ("ascii", "utf-8", "utf-8-sig") else source.encoding,
        block_size=_BLOCK,
    )
    parsing = pyarrow.csv.ParseOptions(
        delimiter=source.delimiter,
        newlines_in_values=Kind.WORD in layout.kinds,
        invalid_row_handler=on_odd_row,
    )
    converting = pyarrow.csv.ConvertOptions(
        include_columns=wanted,
        include_missing_columns=True,
        column_types={name: pa.binary() for name in names if kinds[name] is Kind.STAMP},
        null_values=source.blanks,
        strings_can_be_null=True,
        decimal_point=source.decimal or ".",
    )
    try:
        table = pyarrow.csv.read_csv(text or _opened(source.path), reading, parsing, converting)
    except pa.ArrowInvalid:
        return None
    last = tail.decode(source.encoding, "replace")
    if len(odd) == 1 and odd[0] == last and last.count(source.delimiter) < source.width - 1:
        layout.notes.append("Skipped the last line, which is cut short.")
        odd.clear()
    if any(_is_data(row, layout) for row in csv.reader(odd, delimiter=source.delimiter)):
        return None
    if odd:
        layout.notes.append(f"Skipped {counted(len(odd), 'line')} of remarks.")
    table = pa.table([_as_text(column) for column in table.columns], table.column_names)
    strings = dict.fromkeys((pa.string(), pa.large_string()), pd.StringDtype("pyarrow"))
    return table.to_pandas(types_mapper=strings.get, split_blocks=True, self_destruct=True)


def _as_text(column: Any) -> Any:
    """Arrow leaves as bytes the columns that it is told to, and those with a stray byte."""
    if column.type != pa.binary():
        return column
    try:
        return column.cast(pa.string())
    except pa.ArrowInvalid:
        return pa.array([cell and cell.decode(errors="replace") for cell in column.to_pylist()])


def _is_data(row: list[str], layout: Layout) -> bool:
    """Whether a row starts as the table's rows do."""
    pairs = zip(map(kind_of, row), layout.kinds, strict=False)
    valued = [(own, usual) for own, usual in pairs if usual in (Kind.NUMBER, Kind.STAMP)]
    return bool(valued) and valued[0][0] is not Kind.WORD and any(a is b for a, b in valued)


def _ragged_rows(source: Source, layout: Layout, wanted: list[Name]) -> pd.DataFrame:
    """Rows that leave off their last cells, or that are set apart by spaces."""
    spare = object()
    with io.TextIOWrapper(_opened(source.path), source.encoding, errors="replace") as text:
        for _ in range(source.skip):
            text.readline()
        frame = pd.read_csv(
            text,
            sep=source.delimiter or r"\s+",
            names=[*layout.names, spare],
            index_col=False,
            dtype="string",
            keep_default_na=False,
            na_values=source.blanks,
            skipinitialspace=True,
        )
    for _, row in frame[frame[spare].notna()].head(_HEAD_ROWS).iterrows():
        if _is_data(cells := row.fillna("").tolist(), layout):
            raise too_many_cells(f"The row {source.delimiter.join(cells)[:80]!r}")
    return frame[wanted]
