"""Rows among and below a file's data that are not data."""

import re
from collections import Counter

import pandas as pd

from rootward.io.files.layout import Kind, Row, kind_of
from rootward.text.phrases import counted

_SUMMARY = re.compile(
    r"(?i)\W*(grand |sub)?(totals?|sum|summe|gesamt|average|avg|mean|median|mittelwert|min|max"
    r"|minimum|maximum|count|std|stdev|std dev)\W*"
)
_LONGEST_FOOTER = 30
_LONGEST_SPACER = 2


def without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    """Drop rows that only space the table out, and keep those that are missing readings."""
    if not all(column.hasnans for _, column in frame.items()):
        return frame
    empty = frame.isna()
    blank = empty.all(axis=1)
    run = (~blank).cumsum()
    at_end = run == run.iloc[-1]
    # Where most columns have blanks of their own, now and then all are blank together.
    holed = (empty[~blank].any() & ~empty.all()).mean() > 0.5
    spacer = not holed and blank.groupby(run).transform("sum") <= _LONGEST_SPACER
    dropped = blank & (at_end | spacer)
    return frame[~dropped].reset_index(drop=True) if dropped.any() else frame


def without_footer(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Drop the totals and remarks at the end."""
    tail = frame.iloc[-2 * _LONGEST_FOOTER :].to_numpy(dtype=object).tolist()
    seen = Counter(cell for row in tail for cell in row if isinstance(cell, str))

    def is_footer(row: Row) -> bool:
        # A word that other rows have too belongs to a text column.
        own = [cell for cell in row if isinstance(cell, str) and seen[cell] == 1]
        kinds = Counter(map(kind_of, row))
        remark = any(cell is row[0] and kind_of(cell) is Kind.WORD for cell in own)
        remark &= kinds[Kind.NUMBER] < max(1, kinds[Kind.BLANK])
        return remark or any(map(_SUMMARY.fullmatch, own))

    rows = skipped = 0
    for row in tail[: -_LONGEST_FOOTER - 1 : -1]:
        if is_footer(row):
            skipped += 1
        elif not pd.isna(row).all():
            break
        rows += 1
    if not skipped:
        return frame
    notes.append(f"Skipped {counted(skipped, 'row')} of totals or remarks below the table.")
    return frame.iloc[: len(frame) - rows]
