"""An array of (time, variable) or (trial, time, variable) as a Record, with no copy if it is clean."""

from typing import Any

import numpy as np
import pandas as pd

from rootward.data.limits import check_size
from rootward.data.options import Options
from rootward.data.record import Name, Record
from rootward.data.tables.columns import without_infinity
from rootward.runtime.errors import DataError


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
        array = array.astype(float).filled(np.nan)
    notes: list[str] = []
    values = np.ascontiguousarray(array, dtype=float).reshape(rows, len(names))
    values = without_infinity(values, names, notes)
    index = pd.RangeIndex(length)
    if rows > length:
        index = pd.MultiIndex.from_product([range(len(array)), index], names=["trial", None])
    return Record(
        values=values,
        names=tuple(names),
        index=index,
        bounds=np.arange(0, rows + 1, length),
        notes=tuple(notes),
    )
