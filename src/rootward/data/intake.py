"""Whatever a user passes as `data`, turned into a Record."""

from typing import Any

import numpy as np
import pandas as pd

from rootward.data.record import Record

Data = Any
"""A path, Record, frame, array, MNE object, or a list or iterator of them as trials."""


def as_record(data: Data, *, rate: float | None = None) -> Record:
    if isinstance(data, Record):
        return data
    single = getattr(data, "ndim", None) == 2
    frames = [pd.DataFrame(each) for each in ([data] if single else data)]
    whole = frames[0] if single else pd.concat(frames, keys=range(len(frames)))
    plain = isinstance(whole.columns, pd.RangeIndex)
    return Record(
        values=whole.to_numpy(dtype=float),
        names=tuple(f"x{name}" if plain else name for name in whole.columns),
        index=whole.index,
        bounds=np.cumsum([0, *map(len, frames)]),
        interval=None if rate is None else 1 / rate,
    )
