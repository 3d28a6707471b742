"""The public way to read data, with the options that settle what a file leaves open."""

from typing import Literal

from rootward.data.record import Name, Record
from rootward.io.intake import Data, Tags, records_of
from rootward.io.options import Columns, Options
from rootward.io.timing.resampling import Period
from rootward.io.trials import joined


def read(
    data: Data,
    *,
    time: Columns | Literal[False] | None = None,
    trial: Columns | Literal[False] | None = None,
    tag: Columns | None = None,
    value: Name | None = None,
    header: int | Literal[False] | None = None,
    tags: Tags = None,
    rate: float | None = None,
    columns: Columns | None = None,
    resample: Period | None = None,
    sheet: str | None = None,
    dayfirst: bool | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
) -> Record:
    """Read a file, several files as trials, or data in memory, onto an even grid of rows.

    No option is needed for an ordinary export. The record's `notes` count whatever was left out
    or changed, and its `frame` shows the result.

    Args:
        data: A path, open file, frame, array or MNE object, or a list of them as trials.
        time: The time column, or a date and a time column. False takes the rows as they come.
        trial: The column or columns that label trials. False reads one recording.
        tag: The column or columns that name each row's variable, in a long table.
        value: The column of readings, in a long table.
        header: The line or row of the names, counted from 1. False says that there are none.
        tags: A tag sheet, as a file or a frame with one row a tag and any of: description, unit,
            role, loop, area, upstream.
        rate: Rows a second, for data with no times.
        columns: The variables to keep, by name or by pattern with * and ?.
        resample: Average over a duration such as "5min", or over a number of rows.
        sheet: The sheet of a workbook. By default, the largest that is not hidden.
        dayfirst: Whether 01/02/2024 is the first of February.
        decimal: The decimal mark, "." or ",", where 1,234 could be read either way.
        encoding: The encoding of a text file, where the one detected garbles its names.
    """
    options = Options(
        time=time,
        trial=trial,
        tag=tag,
        value=value,
        header=header,
        rate=rate,
        columns=columns,
        sheet=sheet,
        dayfirst=dayfirst,
        decimal=decimal,
        encoding=encoding,
    )
    return joined(list(records_of(data, options, resample, tags)))
