"""A (time, variable) or (trial, time, variable) array as a Record, uncopied if it is clean."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Name, Record
from rootward.io.limits import check_size
from rootward.io.options import Options
from rootward.io.tables.frames import from_frame
from rootward.runtime.errors import DataError


def from_array_like(data: Any, options: Options) -> Record:
    """Any array or nested list. One with fields, text, or a named time column is a table."""
    try:
        array = np.asanyarray(data)
    except ValueError as error:
        raise DataError("The data's rows differ in length. Give NaN for a gap.") from error
    if array.dtype.names:
        return from_frame(pd.DataFrame(array), options)
    if array.ndim == 2 and (array.dtype.kind in "OU" or options.names_roles):
        return from_frame(pd.DataFrame(array).add_prefix("x"), options)
    record = from_array(array, options)
    if array.ndim == 2 or array.shape[1] >= array.shape[2]:
        return record
    note = (
        "Read the array as {:,} trials of {:,} rows by {:,} variables. If it is (trial, channel, "
        "time), as MNE gives it, pass data.swapaxes(1, 2)."
    )
    return replace(record, notes=(note.format(*array.shape), *record.notes))


def from_array(
    array: np.ndarray[Any, Any], options: Options, names: list[Name] | None = None
) -> Record:
    if array.ndim not in (2, 3) or not array.size:
        raise DataError(
            f"The data is an array of shape {array.shape}. Give two or more variables as "
            "(time, variable), or as (trial, time, variable)."
        )
    if array.dtype.kind not in "biuf":
        raise DataError(f"The data is an array of {array.dtype}. Give real numbers.")
    names = names or [f"x{column}" for column in range(array.shape[-1])]
    if options.columns is not None:
        picked = options.picked(names)
        array, names = array[..., picked], [names[position] for position in picked]
    rows, length = array.size // len(names), array.shape[-2]
    check_size(rows, len(names))
    if isinstance(array, np.ma.MaskedArray):
        array = np.ma.filled(array.astype(float), np.nan)
    values = np.ascontiguousarray(array, dtype=float).reshape(rows, len(names))
    index = pd.RangeIndex(length)
    if rows > length:
        index = pd.MultiIndex.from_product([range(len(array)), index], names=["trial", None])
    return Record(
        values=values,
        names=tuple(names),
        index=index,
        bounds=np.arange(0, rows + 1, length),
    )
