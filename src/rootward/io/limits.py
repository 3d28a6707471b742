"""The largest input that is accepted."""

from rootward.runtime.errors import DataError

ROWS = 20_000_000
COLUMNS = 20_000
CELLS = 1_000_000_000
"""Rows times the columns that are picked: 8 GB as numbers."""
TEXT_BYTES = 16 * 2**30
LINE_BYTES = 2**20
HEAD_ROWS = 500
"""The rows in which the names and the first of the data are sought."""
WORKBOOK_BYTES = 2 * 2**30
"""Unpacked. A workbook takes several times this in memory."""
SHEET_CELLS = 100_000_000


def check_size(rows: int, columns: int) -> None:
    if rows > ROWS:
        raise DataError(
            f"The data has more than {ROWS:,} rows, which is the limit. "
            "Export a shorter period or a coarser interval."
        )
    if columns > COLUMNS:
        raise DataError(
            f"The data has {columns:,} columns, and the limit is {COLUMNS:,}. "
            "Export fewer tags. If time runs along the rows, transpose it."
        )
    if rows * columns > CELLS:
        raise DataError(
            f"The data has more than {CELLS:,} cells, which is the limit. "
            "Pick fewer variables with columns=, or export a shorter period."
        )


def check_text(size: int) -> None:
    if size > TEXT_BYTES:
        raise DataError(
            f"It holds more than {TEXT_BYTES >> 30} GB of text, which is the limit. "
            "Export fewer tags or a shorter period."
        )


def check_line(size: int) -> None:
    if size > LINE_BYTES:
        raise DataError(
            f"It has a line of more than {LINE_BYTES:,} bytes, which is the limit. "
            "Give a table with one row a time."
        )
